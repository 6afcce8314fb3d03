"""Scoring predictions. `scores` is (clips, labels), and `truth` holds each clip's column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vidlab.intervals import Difference, Estimate, accuracy, difference
from vidlab.temporal_metrics import boundary_f1, temporal_map

__all__ = [
    "Difference",
    "Estimate",
    "accuracy",
    "boundary_f1",
    "confusion",
    "difference",
    "mean_average_precision",
    "mean_class_accuracy",
    "ranks",
    "temporal_map",
    "top_k",
]


def ranks(scores: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """The true label's place for each clip; 1 is first. Ties go to the earlier label, as with argmax."""
    table, columns = np.asarray(scores, dtype=float), np.asarray(truth)
    if table.ndim != 2 or columns.shape != table.shape[:1] or not np.isfinite(table).all():
        raise ValueError(f"need finite (clips, labels) scores and a truth a clip, not {table.shape}, {columns.shape}")
    if ((columns < 0) | (columns >= table.shape[1])).any():
        raise ValueError(f"truth must be a column of the scores, 0 to {table.shape[1] - 1}")
    own = np.take_along_axis(table, columns[:, None], axis=1)
    earlier = np.arange(table.shape[1]) < columns[:, None]
    return 1 + ((table > own) | ((table == own) & earlier)).sum(axis=1)


def top_k(scores: ArrayLike, truth: ArrayLike, k: int = 1, groups: ArrayLike | None = None) -> Estimate:
    """The share of clips whose true label is among their `k` best."""
    return accuracy(ranks(scores, truth) <= k, groups)


def mean_class_accuracy(predicted: ArrayLike, truth: ArrayLike, groups: ArrayLike | None = None) -> Estimate:
    """Accuracy with every class that has clips counting the same, however many it has."""
    _, member, counts = np.unique(np.asarray(truth), return_inverse=True, return_counts=True)
    return accuracy(np.asarray(predicted) == np.asarray(truth), groups, weights=1 / counts[member])


def confusion(predicted: Sequence[str], truth: Sequence[str]) -> pd.DataFrame:
    """Counts, a row for each true class. Labels that were only predicted follow them, commonest first."""
    counts = pd.crosstab(pd.Series(list(truth), name="true"), pd.Series(list(predicted), name="predicted"))
    others = counts.sum().drop(counts.index, errors="ignore").sort_values(ascending=False, kind="stable")
    return counts.reindex(columns=pd.Index([*counts.index, *others.index], name="predicted"), fill_value=0)


def mean_average_precision(scores: ArrayLike, present: ArrayLike) -> float:
    """Multi-label mAP as Charades defines it, from (clips, labels) scores and true-or-false marks.

    Precision is not interpolated, clips with no label rank last, and classes with no clip are left out.
    """
    from sklearn.metrics import average_precision_score

    table, marks = np.array(scores, dtype=float), np.asarray(present, dtype=bool)
    if table.ndim != 2 or table.shape != marks.shape or not marks.any():
        raise ValueError("scores and marks must both be (clips, labels), with at least one mark")
    table[~marks.any(axis=1)] = table.min() - 1
    classes = np.flatnonzero(marks.any(axis=0))
    return float(np.mean([average_precision_score(marks[:, label], table[:, label]) for label in classes]))
