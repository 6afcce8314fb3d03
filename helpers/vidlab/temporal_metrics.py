"""Scoring answers to "when?": boundaries as Kinetics-GEBD does, and spans as ActivityNet does."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from vidlab.errors import DataError
from vidlab.labels import key, listing
from vidlab.span import Span, video_id

BOUNDARY_THRESHOLDS = tuple(step / 20 for step in range(1, 11))
ACTIVITYNET_THRESHOLDS = tuple(step / 20 for step in range(10, 20))
THUMOS_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7)
Row = Mapping[str, Any]


def boundary_f1(
    annotations: Mapping[str, Row] | Iterable[Row], detections: Mapping[str, Iterable[float]], threshold: float = 0.05
) -> float:
    """The official F1. A detection may miss by `threshold` times the video's duration.

    Each video is judged against whichever rater suits its detections best. Videos whose raters disagree
    too much are skipped.
    """
    rows = by_video(annotations)
    _check_ids(rows, detections)
    hits = true = detected = 0
    for name, row in rows.items():
        if not row.get("evaluation_eligible", True) or row.get("f1_consis_avg", 1) < 0.3:
            continue
        duration, raters = _duration_and_raters(row)
        times = [time for time in detections.get(name, ()) if 0 <= time <= duration]
        if not times:
            true += len(raters[0])
            continue
        matched = [(_hits(rater, times, threshold * duration), len(rater)) for rater in raters]
        best = max(matched, key=lambda pair: _f1(pair[0], pair[1], len(times)))
        hits, true, detected = hits + best[0], true + best[1], detected + len(times)
    return _f1(hits, true, detected)


def by_video(annotations: Mapping[str, Row] | Iterable[Row]) -> Mapping[str, Row]:
    """Rows by their video's id, whether they come that way or as a list, such as a Hub data set."""
    return annotations if isinstance(annotations, Mapping) else {column(row, "video_id"): row for row in annotations}


def column(row: Row, *names: str) -> Any:
    """The first of these that the row has."""
    for name in names:
        if row.get(name) is not None:
            return row[name]
    raise DataError(f"a row of annotations needs {' or '.join(names)}; its columns are {listing(list(row), 40)}")


def _duration_and_raters(row: Row) -> tuple[float, Sequence[Sequence[float]]]:
    """From seconds where the row has them, else from source frames, as the Hub's rows may."""
    lengths, rates = ("video_duration", "duration_seconds", "duration"), ("fps", "source_fps")
    duration = column(row, *lengths, "num_frames")
    if all(row.get(name) is None for name in lengths):
        duration /= column(row, *rates)
    raters = column(row, "substages_timestamps", "boundary_source_frame_indices")
    if row.get("substages_timestamps") is None:
        raters = [np.divide(frames, column(row, *rates)).tolist() for frames in raters]
    return duration, raters


def _ids(spans: Iterable[Span]) -> Collection[str]:
    videos: dict[str, str] = {}
    for span in spans:
        if (other := videos.setdefault(video_id(span.video), span.video)) != span.video:
            raise DataError(f"{other} and {span.video} share an id, so they cannot be told apart; rename one")
    return videos


def _check_ids(true: Collection[str], found: Collection[str]) -> None:
    if true and found and not any(name in true for name in found):
        raise DataError(
            f"no video id matches: the truth has {listing(list(true))}, and the results {listing(list(found))}"
        )


def _hits(truth: Sequence[float], detections: list[float], reach: float) -> int:
    """Each true boundary, in its stored order, takes the nearest unused detection. That is not the best matching."""
    unused = np.array(detections, dtype=float)
    for time in truth:
        if (gaps := np.abs(unused - time)).min() <= reach:
            unused[gaps.argmin()] = np.inf
    return int(np.isinf(unused).sum())


def _f1(hits: int, true: int, detected: int) -> float:
    recall, precision = hits / true if true else 1.0, hits / detected if detected else 0.0
    return 2 * recall * precision / (recall + precision) if recall + precision else 0.0


def temporal_map(
    truth: Iterable[Span], found: Iterable[Span], thresholds: float | Sequence[float] = ACTIVITYNET_THRESHOLDS
) -> float:
    """Mean average precision over the true classes, and over these thresholds of temporal IoU."""
    truth, found = list(truth), list(found)
    _check_ids(_ids(truth), _ids(found))
    real: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    guesses = defaultdict(list)
    for span in truth:
        real[key(span.label or "")][video_id(span.video)].append(span)
    for span in sorted(found, key=lambda span: -span.score):
        guesses[key(span.label or "")].append(span)
    if not real:
        raise DataError("there are no true spans to score against")
    levels = np.atleast_1d(thresholds)
    return float(np.mean([_average_precision(real[name], guesses[name], level) for name in real for level in levels]))


def _average_precision(real: dict[str, list[Span]], ranked: list[Span], threshold: float) -> float:
    unclaimed = defaultdict(list, {video: list(spans) for video, spans in real.items()})
    right = np.zeros(len(ranked))
    for rank, guess in enumerate(ranked):
        candidates = unclaimed[video_id(guess.video)]
        if candidates and guess.iou(best := max(candidates, key=guess.iou)) >= threshold:
            candidates.remove(best)
            right[rank] = 1
    precision = right.cumsum() / np.arange(1, len(ranked) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ right / sum(map(len, real.values())))
