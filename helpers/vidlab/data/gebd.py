"""Event-boundary annotations: Kinetics-GEBD's, and your own, in the causal 24 fps training form."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vidlab.data.locator import Locator
from vidlab.data.pickles import read_pickle
from vidlab.data.recordings import KINETICS_NAME
from vidlab.data.spreadsheet import PATH, rows, seconds
from vidlab.errors import DataError, VideoError
from vidlab.progress import progress, say
from vidlab.storage import PathLike
from vidlab.tables import table_of
from vidlab.temporal_metrics import by_video
from vidlab.video import Video, find_videos

RATE = 24
POSITIVE_WITHIN = 0.15
MARGIN = 0.3
LEAST_CONSISTENCY = 0.3
Row = dict[str, Any]


def clean(marks: Iterable[Mapping[str, Any]], duration: float) -> list[float]:
    """One rater's boundary times, cleaned as the official release is. Its quirks are kept, and marked."""
    events: list[float] = []
    cuts: list[float] = []
    starts, ends = [], []
    for mark in marks:
        middle, kind = (mark["start_time"] + mark["end_time"]) / 2, mark["label"].partition(" ")[0]
        if not MARGIN <= middle <= duration - MARGIN:
            continue
        if kind == "ShotChangeGradualRange:":
            starts.append(mark["start_time"])
            ends.append(mark["end_time"])
        else:
            (events if kind == "EventChange" else cuts).append(middle)
    at = 0
    while at < len(starts) - 1:  # quirks: the ranges are not sorted, and removal is by value
        if ends[at] >= starts[at + 1]:
            starts.remove(starts[at + 1])
            ends.remove(min(ends[at], ends[at + 1]))
        else:
            at += 1
    ranges = list(zip(starts, ends, strict=True))
    events, cuts = (_thinned(_outside(times, ranges)) for times in (events, cuts))
    # Quirk: the last cut is never tested.
    events = [event for event in events if all(abs(cut - event) > 2 * MARGIN for cut in cuts[:-1])]
    return sorted(events + cuts + [(start + end) / 2 for start, end in ranges])


def _outside(times: list[float], ranges: list[tuple[float, float]]) -> list[float]:
    for time in times:  # quirk: the list shrinks under the loop, so the item after each removal escapes
        if any(start - MARGIN <= time <= end + MARGIN for start, end in ranges):
            times.remove(time)
    return times


def _thinned(times: list[float]) -> list[float]:
    kept: list[float] = []
    for time in sorted(times):
        if not kept or time - kept[-1] > 2 * MARGIN:
            kept.append(time)
    return kept


def training_form(
    raters: Sequence[Sequence[float]],
    duration: float,
    fps: float,
    frames: int,
    consistency: Sequence[float] | None = None,
) -> Row:
    """A video's row, from each rater's cleaned times. The training rater is the first of the most consistent.

    Source-frame indices count the file's own frames. Sample indices count steps of 1/24 s, and
    `training_boundary_sample_indices` holds the sample nearest to each boundary.
    """
    consistency = [1.0] * len(raters) if consistency is None else list(consistency)
    chosen, samples = int(np.argmax(consistency)), math.ceil(duration * RATE)
    training = np.array(raters[chosen], dtype=float)
    labels = np.zeros(samples, np.uint8)
    for time in training:
        labels[np.abs(np.arange(samples) / RATE - time) <= POSITIVE_WITHIN + 1e-9] = 1
    source_frames = [[min(frames - 1, math.floor(time * fps)) for time in rater] for rater in raters]
    return {
        "video_duration": duration,
        "fps": fps,
        "num_frames": frames,
        "f1_consis": consistency,
        "f1_consis_avg": float(np.mean(consistency)),
        "evaluation_eligible": bool(np.mean(consistency) >= LEAST_CONSISTENCY),
        "substages_timestamps": [list(rater) for rater in raters],
        "boundary_source_frame_indices": source_frames,
        "training_boundary_source_frame_indices": source_frames[chosen],
        "training_boundary_sample_indices": np.minimum(np.floor(training * RATE + 0.5), samples - 1)
        .astype(int)
        .tolist(),
        "binary_labels": labels.tolist(),
    }


def read_gebd(path: PathLike) -> dict[str, Row]:
    """A row for each video of Kinetics-GEBD's raw pickle, or of its already cleaned one."""
    raw = read_pickle(path := Path(path).expanduser())
    found, name = {}, None
    try:
        for name, video in raw.items():
            facts = [video.get(field) for field in ("video_duration", "fps", "num_frames", "f1_consis_avg")]
            if len(raters := video["substages_timestamps"]) < 3 or None in facts or math.isnan(facts[2]):
                continue
            duration, fps, frames, average = facts
            if not 0 < duration <= 86_400:
                raise ValueError(f"a duration of {duration} s")
            raters = [clean(marks, duration) if marks and isinstance(marks[0], dict) else marks for marks in raters]
            row = training_form(raters, duration, fps, int(frames), video["f1_consis"][: len(raters)])
            row |= {"f1_consis_avg": average, "evaluation_eligible": not average < LEAST_CONSISTENCY}
            found[name] = {"video_id": name, "path_video": video.get("path_video"), **row}
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DataError(f"{path}: not Kinetics-GEBD's layout (at {name!r}): {error!r}") from error
    if len(found) < len(raw):
        say(f"{path.name}: left out {len(raw) - len(found):,} videos with under three raters or no stated length.")
    return found


def read_boundaries(path: PathLike) -> dict[str, Row]:
    """Rows from a CSV of video and time, one boundary a line, with an optional rater. An empty time means none."""
    path = Path(path).expanduser().absolute()
    columns = {"video": PATH, "time": ("time", "seconds", "boundary", "timestamp"), "rater": ("rater",)}
    table = list(rows(path, columns))
    locate = Locator(path.parent, (row["video"] for _, row in table))
    marks: dict[Path, dict[str, dict[float, str]]] = {}
    for where, row in table:
        if not row["video"]:
            raise DataError(f"{where}: the video is empty")
        if (time := seconds(row["time"], where)) is not None or Path(row["video"]).suffix:
            times = marks.setdefault(locate(row["video"]), {}).setdefault(row.get("rater", "").casefold(), {})
            times.update({} if time is None else {time: where})
    found = {}
    for file, raters in marks.items():
        try:
            video = Video(file)
        except VideoError as error:
            say(f"Left out {error}")
            continue
        if late := [where for times in raters.values() for time, where in times.items() if time > video.duration]:
            raise DataError(f"{late[0]}: the time is past the end of the video, which lasts {video.duration:g} s")
        form = training_form([sorted(times) for times in raters.values()], video.duration, video.fps, len(video))
        found[str(file)] = {"video_id": str(file), "path_video": str(file), **form}
    if not found:
        raise DataError(f"{path}: names no video that can be read")
    return found


def find_files(
    annotations: Mapping[str, Mapping] | Iterable[Mapping], videos: PathLike | None = None
) -> dict[str, Path | None]:
    """Each video's file: by its stated path, else by its name or its YouTube id below the folder `videos`."""
    root = Path(videos or ".").expanduser()
    files = list(find_videos(root)) if videos else []
    named = {match[1]: file for file in files if (match := KINETICS_NAME.fullmatch(file.stem))}
    named |= {file.stem: file for file in files}
    found = {}
    for name, row in by_video(annotations).items():
        stated = root / (row.get("path_video") or name)
        found[name] = stated if stated.is_file() else named.get(stated.stem) or named.get(name)
    return found


def audit(annotations: Mapping[str, Row] | Iterable[Row], videos: PathLike | None = None) -> pd.DataFrame:
    """Whether each annotated video is present, missing or unreadable."""
    report = []
    for name, file in progress(find_files(annotations, videos).items(), "Auditing", unit="video"):
        try:
            state, detail = ("present", f"{Video(file).duration:.2f} s") if file else ("missing", "")
        except VideoError as error:
            state, detail = "unreadable", str(error)
        report.append({"video_id": name, "state": state, "path": file and str(file), "detail": detail})
    return table_of(report)
