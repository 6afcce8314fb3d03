"""How often is a model right on these clips?"""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vidlab import labels as names
from vidlab import metrics
from vidlab.data import Data, Example, LabelledClips, labelled_clips
from vidlab.data.recordings import mark_of
from vidlab.data.report import share
from vidlab.errors import DataError
from vidlab.inference import pipeline
from vidlab.intervals import Difference, Estimate
from vidlab.models import Model, as_model, hardware
from vidlab.progress import progress, say
from vidlab.sampling import Views
from vidlab.storage import PathLike
from vidlab.tables import Table, table_of


@dataclass(frozen=True, eq=False, slots=True)
class Outcome:
    """What a model made of one clip. `rank` is the place of the true label; 1 is right."""

    example: Example
    group: str
    truth: str
    predicted: str
    score: float
    rank: int
    times: np.ndarray
    passes: int  # how many views that took


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Table):
    """Accuracies over the clips that could be read. `failures` names the rest, and why."""

    outcomes: list[Outcome]
    failures: list[str]
    labels: tuple[str, ...]
    protocol: dict[str, Any]
    seconds: dict[str, float]  # "total" by the clock; "decode" and "model" overlap within it

    @property
    def clips(self) -> int:
        return len(self.outcomes)

    @property
    def failed(self) -> int:
        return len(self.failures)

    @property
    def top1(self) -> Estimate:
        return self.top_k(1)

    @property
    def top5(self) -> Estimate:
        return self.top_k(5)

    def top_k(self, k: int) -> Estimate:
        return metrics.accuracy([each.rank <= k for each in self.outcomes], self._all("group"))

    @property
    def mean_class(self) -> Estimate:
        return metrics.mean_class_accuracy(self._all("predicted"), self._all("truth"), self._all("group"))

    def confusion(self) -> pd.DataFrame:
        return metrics.confusion(self._all("predicted"), self._all("truth"))

    def mistakes(self, most: int | None = None) -> list[Outcome]:
        """The wrong answers, from the most confident down."""
        return sorted((each for each in self.outcomes if each.rank > 1), key=lambda each: -each.score)[:most]

    def minus(self, other: "Evaluation") -> Difference:
        """This top-1 less the other's, on the clips that both scored. Their labels must be the same."""
        if set(map(names.key, self.labels)) != set(map(names.key, other.labels)):
            raise DataError("these results chose among different labels, so they cannot be ranked together")
        theirs = {each.example: each.rank == 1 for each in other.outcomes}
        if not (both := [each for each in self.outcomes if each.example in theirs]):
            raise DataError("these results have no clip in common")
        mine = [each.rank == 1 for each in both]
        return metrics.difference(mine, [theirs[each.example] for each in both], [each.group for each in both])

    def summary(self) -> dict[str, Any]:
        """The figures as plain numbers."""
        top1, top5, mean_class = self.top1, self.top5, self.mean_class
        return {
            "clips": self.clips,
            "failed": self.failed,
            "top1": top1.value,
            "top5": top5.value,
            "mean_class": mean_class.value,
            "interval": [top1.low, top1.high],
            "top5_interval": [top5.low, top5.high],
            "mean_class_interval": [mean_class.low, mean_class.high],
            "protocol": self.protocol,
            "failures": self.failures,
        }

    def to_pandas(self) -> pd.DataFrame:
        """A row for each clip, those that failed included."""
        scored = [
            {"video": str(each.example.path), "start": each.example.start, "end": each.example.end}
            | {name: getattr(each, name) for name in ("truth", "predicted", "score", "rank")}
            | {"error": None}
            for each in self.outcomes
        ]
        return table_of(scored + [{"error": error} for error in self.failures])

    def _all(self, field: str) -> list[Any]:
        return [getattr(each, field) for each in self.outcomes]

    def _shown(self) -> pd.DataFrame:
        shown = {"top-1": self.top1, "top-5": self.top5, "mean class": self.mean_class}
        if len(self.labels) <= 5:  # it could not be less than 100%
            del shown["top-5"]
        return pd.DataFrame({"metric": list(shown), "accuracy (95% interval)": map(str, shown.values())})

    def _caption(self) -> str:
        protocol, recordings = self.protocol, len(set(self._all("group")))
        clips = f"{share(self.clips, protocol['drawn_from'])} clips" + (
            f" from {recordings} recordings" if recordings < self.clips else ""
        )
        lines = [
            f"{protocol['model']} on {protocol['data']}: {clips}, {protocol['labels']}, "
            f"{protocol['views']} views, {protocol['precision']} on {protocol['hardware']}."
        ]
        if protocol["training_clips"]:
            lines.append(f"It was fitted on {protocol['training_clips']} of these very clips, so this is too high.")
        elif protocol["trained_on_this"] in ("yes", "its classes"):
            what = "this data set" if protocol["trained_on_this"] == "yes" else "these classes"
            lines.append(f"{protocol['model']} was trained on {what}, so this is not a zero-shot score.")
        if self.failures:
            lines += [f"{self.failed} of {self.failed + self.clips} files failed and are not counted:"]
        return "\n".join(lines + self.failures[:10])


def label_space(model: Model, data: LabelledClips, labels: names.Labels | None) -> tuple[tuple[str, ...], str]:
    """The labels to score, and in words where they come from. They must cover the data's classes."""
    if not model.checkpoint.open_vocabulary:
        vocabulary, source = model.vocabulary(labels), "the model's own {} classes"
    elif labels is not None:
        vocabulary, source = model.vocabulary(labels), "the {} labels given"
    elif names.covers(names.kinetics400(), data.classes):
        vocabulary, source = names.kinetics400(), "the {} Kinetics labels"
    else:
        vocabulary, source = tuple(data.classes), "the data's own {} classes"
    if model.checkpoint.open_vocabulary and all(map(str.isdigit, vocabulary)):
        say(f"{data.name}: its classes are numbers, which mean nothing to {model.name}; give their names with --names.")
    if len(vocabulary) < 2:
        raise DataError(f"{data.name}: with only {vocabulary[0]!r} to choose, every answer is right; give labels")
    names.positions(data.classes, vocabulary, "the label list" if model.checkpoint.open_vocabulary else model.name)
    return vocabulary, source.format(len(vocabulary))


def protocol_of(model: Model, data: LabelledClips, labels: str, views: Views, sampling: str) -> dict[str, Any]:
    """Everything that a score depends on."""
    trained_on, seen = model.checkpoint.trained_on, model.training_labels
    overlap = "its classes" if names.covers(seen, data.classes) else "no" if seen else "unknown"
    learned = sum(mark_of(each) in model.fitted_on for each in data) if model.fitted_on else 0
    return {
        "model": model.name,
        "revision": model.revision,
        "data": data.name,
        "labels": labels,
        "drawn_from": data.drawn_from,
        "views": str(views),
        "picture": "whole" if views.whole(model.checkpoint) else "centre crop" if views.crops == 1 else "three crops",
        "frames": model.checkpoint.frames,
        "sampling": sampling,
        "precision": model.precision,
        "hardware": hardware.describe(model.device),
        "trained_on_this": "yes" if learned or data.origin == trained_on else overlap,
        "training_clips": learned,
    }


def tally(
    scored: Iterable[pipeline.Sample],
    data: LabelledClips,
    vocabulary: tuple[str, ...],
    protocol: dict[str, Any],
) -> Evaluation:
    """Reduce each clip's logits, one row a view, to an `Outcome`."""
    began = time.perf_counter()
    columns = dict(zip(data.classes, names.positions(data.classes, vocabulary), strict=True))
    outcomes, failures, seconds = [], [], {"decode": 0.0, "model": 0.0}
    for sample, group in zip(scored, data.groups, strict=True):
        if sample.values is None or sample.times is None:
            failures.append(str(sample.error))
            continue
        mean, truth = sample.values.softmax(-1).mean(dim=0).numpy(), columns[sample.example.label]
        best, rank = int(mean.argmax()), int(metrics.ranks([mean], [truth])[0])
        outcomes.append(
            Outcome(
                sample.example,
                group,
                vocabulary[truth],
                vocabulary[best],
                float(mean[best]),
                rank,
                sample.times,
                len(sample.values),
            )
        )
        seconds["decode"] += sample.decode_seconds
        seconds["model"] += sample.model_seconds
    if not outcomes:
        raise DataError(f"{data.name}: none of its {len(data)} files can be read; the first: {failures[0]}")
    protocol = protocol | {"most_windows": max(len(each.times) for each in outcomes)}
    return Evaluation(outcomes, failures, vocabulary, protocol, seconds | {"total": time.perf_counter() - began})


def evaluate(
    data: Data = None,
    model: Model | PathLike = "xclip",
    labels: names.Labels | None = None,
    *,
    views: str | Views = "auto",
    sampling: str = "auto",
) -> Evaluation:
    """Score a model on labelled clips. Of a set with splits, only the held-out one is used."""
    data, views = labelled_clips(data).held_out(), Views.parse(views)
    views = pipeline.views_for(data, model := as_model(model), views)
    vocabulary, source = label_space(model, data, labels)
    scored = pipeline.logits(data, model, vocabulary, views, sampling)
    protocol = protocol_of(model, data, source, views, sampling)
    return tally(progress(scored, "Evaluating", len(data)), data, vocabulary, protocol)
