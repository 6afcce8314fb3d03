"""What happens in these videos?"""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from vidlab.data.examples import Example, Sources, gather
from vidlab.inference import pipeline
from vidlab.labels import Labels
from vidlab.models import Model, alternatives, as_model
from vidlab.progress import progress
from vidlab.sampling import Views
from vidlab.scores import Scores
from vidlab.storage import PathLike
from vidlab.tables import Table, table_of


class Predictions(Table, list[Scores]):
    """The `Scores` of each video, in the order given."""

    @property
    def failed(self) -> list[Scores]:
        return [scores for scores in self if scores.error]

    def to_pandas(self) -> pd.DataFrame:
        return table_of(map(row, self), COLUMNS)

    def _shown(self) -> pd.DataFrame:
        if len(self) == 1:
            return self[0]._shown()
        table = self.to_pandas()[["video", "label", "score", "label_2", "score_2"]].dropna(subset="label")
        return table.assign(video=table["video"].map(os.path.basename)).dropna(axis=1, how="all")

    def _caption(self) -> str:
        errors = [str(scores.error) for scores in self.failed]
        return "\n".join([f"{len(errors)} of {len(self)} videos failed:", *errors[:10]]) if errors else ""


RANKS = ("", "_2", "_3", "_4", "_5")
COLUMNS = ["video", *(f"{column}{rank}" for rank in RANKS for column in ("label", "score")), "error"]


def row(scores: Scores) -> dict[str, object]:
    """One video's five best labels, under `COLUMNS`."""
    cells: dict[str, object] = dict.fromkeys(COLUMNS) | {"video": scores.video, "error": scores.error}
    for rank, (label, score) in zip(RANKS, scores.top(len(RANKS)), strict=False):
        cells |= {f"label{rank}": label, f"score{rank}": score}
    return cells


def classify(
    videos: Sources,
    model: Model | PathLike = "xclip",
    labels: Labels | None = None,
    *,
    views: str | Views = "auto",
    sampling: str = "auto",
    fps: float | None = None,
) -> Predictions:
    """Score a video, a folder, frames in memory, or a list of them. A video that cannot be read gets an `error`.

    Several labels are a choice among those. A lone label is scored against everyday alternatives.
    `fps` is the rate of frames that carry no times.
    """
    examples = gather(videos, fps)
    results = classify_each(examples, as_model(model), labels, views=views, sampling=sampling)
    return Predictions(progress(results, "Classifying", len(examples)))


def classify_each(
    examples: Sequence[Example],
    model: Model,
    labels: Labels | None = None,
    *,
    views: str | Views = "auto",
    sampling: str = "auto",
) -> Iterator[Scores]:
    """As `classify`, yielding each result as it is ready and keeping none."""
    vocabulary, views = model.vocabulary(labels), pipeline.views_for(examples, model, views)
    for sample in pipeline.logits(examples, model, model.with_alternatives(vocabulary), views, sampling):
        yield as_scores(sample, vocabulary)


def as_scores(sample: pipeline.Sample, labels: tuple[str, ...]) -> Scores:
    """One answer from a sample's views."""
    name = str(sample.example.path)
    if sample.values is None or sample.times is None:
        return Scores((), np.empty(0), name, error=sample.error)
    return Scores(labels, alternatives.probabilities(sample.values, labels), name, sample.times)
