"""What happens in these videos?"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from vidlab.data.examples import Example
from vidlab.errors import VideoError
from vidlab.inference import pipeline
from vidlab.labels import Labels
from vidlab.models import Model, as_model
from vidlab.progress import progress
from vidlab.sampling import Views
from vidlab.scores import Scores
from vidlab.storage import PathLike
from vidlab.tables import Table
from vidlab.video import find_videos

Sources = PathLike | Iterable[PathLike]  # a `Video` and an `Example` are paths too


class Predictions(Table, list[Scores]):
    """The `Scores` of each video, in the order given."""

    @property
    def failed(self) -> list[Scores]:
        return [scores for scores in self if scores.error]

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame([row(scores) for scores in self], columns=COLUMNS)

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


def gather(videos: Sources) -> list[Example]:
    """One example for each file. A folder stands for all the videos below it."""
    found = []
    for source in [videos] if isinstance(videos, str | os.PathLike) else videos:
        if isinstance(source, Example):
            found.append(source)
        elif (path := Path(source).expanduser()).is_dir():
            if not (inside := [Example(file) for file in find_videos(path)]):
                raise VideoError(f"{path}: holds no videos")
            found += inside
        else:
            found.append(Example(path))
    return found


def classify(
    videos: Sources,
    model: Model | PathLike = "xclip",
    labels: Labels | None = None,
    *,
    views: str | Views = "1x1",
    sampling: str = "auto",
) -> Predictions:
    """Score a video, a folder or a list of them. A video that cannot be read gets an `error`."""
    examples = gather(videos)
    results = classify_each(examples, as_model(model), labels, views=views, sampling=sampling)
    return Predictions(progress(results, "Classifying", len(examples)))


def classify_each(
    examples: Iterable[Example],
    model: Model,
    labels: Labels | None = None,
    *,
    views: str | Views = "1x1",
    sampling: str = "auto",
) -> Iterator[Scores]:
    """As `classify`, yielding each result as it is ready and keeping none."""
    vocabulary = model.vocabulary(labels)
    for sample in pipeline.logits(examples, model, vocabulary, Views.parse(views), sampling):
        yield as_scores(sample, vocabulary)


def as_scores(sample: pipeline.Sample, labels: tuple[str, ...]) -> Scores:
    """Average the probabilities of a sample's views."""
    name = str(sample.example.path)
    if sample.values is None or sample.times is None:
        return Scores((), np.empty(0), name, error=sample.error)
    return Scores(labels, sample.values.softmax(-1).mean(dim=0).numpy(), name, sample.times)
