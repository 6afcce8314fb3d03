"""Scoring answers to "when?": boundaries as Kinetics-GEBD does, and spans as ActivityNet does."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from vidlab.labels import key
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
    rows = annotations.items() if isinstance(annotations, Mapping) else ((row["video_id"], row) for row in annotations)
    hits = true = detected = 0
    for name, row in rows:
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


def _duration_and_raters(row: Row) -> tuple[float, Sequence[Sequence[float]]]:
    """From seconds where the row has them, else from source frames, as the Hub's rows may."""
    duration = row.get("video_duration") or row.get("duration") or row["num_frames"] / row["fps"]
    if "substages_timestamps" in row:
        return duration, row["substages_timestamps"]
    return duration, [np.divide(frames, row["fps"]).tolist() for frames in row["boundary_source_frame_indices"]]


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
    real: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    guesses = defaultdict(list)
    for span in truth:
        real[key(span.label or "")][video_id(span.video)].append(span)
    for span in sorted(found, key=lambda span: -span.score):
        guesses[key(span.label or "")].append(span)
    if not real:
        raise ValueError("there are no true spans to score against")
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
