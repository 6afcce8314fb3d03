"""Teaching a model your own classes."""

import glob
import hashlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from vidlab import intervals, probes
from vidlab.catalog import LANGUAGE
from vidlab.data import Data, LabelledClips, labelled_clips
from vidlab.data.recordings import mark_of
from vidlab.errors import DataError, VidlabError
from vidlab.evaluation import evaluate
from vidlab.inference.features import Features, features
from vidlab.inference.pipeline import views_for
from vidlab.intervals import Estimate
from vidlab.labels import listing
from vidlab.models import Model, load_model, saved
from vidlab.storage import PathLike, local
from vidlab.tables import Table, table_of
from vidlab.training import methods

METHODS = ("probe", *methods.RECIPES)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Table):
    """Where the classifier was saved, and how well it did on clips that it did not learn from."""

    output: Path
    classes: list[str]
    method: str
    backbone: str
    clips: int
    accuracy: Estimate | None
    basis: str
    history: pd.DataFrame
    failures: list[str]

    def __fspath__(self) -> str:
        return str(self.output)

    def summary(self) -> dict[str, Any]:
        score = self.accuracy
        facts = {name: getattr(self, name) for name in ("classes", "method", "backbone", "clips", "basis", "failures")}
        figures = {"top1": score and score.value, "interval": score and [score.low, score.high]}
        return {"output": str(self.output)} | facts | figures

    def to_pandas(self) -> pd.DataFrame:
        """The loss curve, or for a probe, which has none, the summary."""
        return self.history if len(self.history) else table_of([self.summary()])

    def _shown(self) -> pd.DataFrame:
        row = {"method": self.method, "backbone": self.backbone, "classes": len(self.classes), "clips": self.clips}
        return pd.DataFrame([row | {"top-1 (95% interval)": str(self.accuracy or "not measured")}])

    def _caption(self) -> str:
        return f"Saved as {self.output.name}. {self.basis}" + f" {len(self.failures)} files failed." * bool(
            self.failures
        )


def fit(
    data: Data,
    output: PathLike,
    model: Model | PathLike = "xclip",
    *,
    method: str = "probe",
    views: str = "auto",
    epochs: int | None = None,
    learning_rate: float | None = None,
    flip: bool = False,
    overwrite: bool = False,
    seed: int = 0,
    **loading: Any,
) -> Fit:
    """Learn the data's classes, and save a classifier that `load_model(output)` opens.

    "probe" and "attentive" leave the backbone frozen; "lora" and "last-blocks" fine-tune it. If training is
    killed, the same call goes on from its last checkpoint. `loading` is passed to `load_model`.
    """
    if (
        method not in METHODS
        or (epochs is not None and epochs < 1)
        or (learning_rate is not None and learning_rate <= 0)
    ):
        raise VidlabError(f"choose a method among {', '.join(METHODS)}, with epochs and a learning rate above 0")
    if unknown := sorted(loading.keys() - ({"fast", "device", "precision", "revision"})):
        raise VidlabError(f"fit has no option {listing(unknown)}")
    if loading and isinstance(model, Model):
        raise VidlabError(f"{model.name} is loaded already, so give {listing(sorted(loading))} to load_model instead")
    output, data = local(output), labelled_clips(data)
    saved.check_vacant(output, overwrite, [model.folder if isinstance(model, Model) else Path(model)])
    given_split = "train" in data.splits and data.held_out() is not data
    train, test = data.partition(seed) if given_split else (data, None)
    _check_classes(train, data.classes)
    model = model if isinstance(model, Model) else load_model(model, **loading)
    if isinstance(model, saved.Classifier):
        raise VidlabError(f"{model.name} is already a fitted classifier; fit its backbone on all the clips instead")
    if method != "probe" and model.checkpoint.family == LANGUAGE:
        raise VidlabError(f"{model.name} is a language model, on which only a probe can be fitted")
    fed = views_for(data, model, views).single("fit")
    encode = partial(features, model=model, views=fed)
    encoded = encode(train)
    _check_classes(encoded.data, data.classes)
    seconds = float(np.median(encoded.seconds))
    facts: dict[str, Any] = {"labels": data.classes, "method": method, "window_seconds": round(seconds, 2) or None}
    history: list[dict[str, Any]] = []
    if method == "probe":
        weights = methods.probe(encoded.vectors, encoded.labels)
        accuracy, basis = _probe_accuracy(encoded, encode(test) if test else None, seed)
    else:
        usual = methods.RECIPES[method]
        recipe = replace(
            usual, epochs=epochs or usual.epochs, learning_rate=learning_rate or usual.learning_rate, seed=seed
        )
        if test is not None and "val" in data.splits:
            learn, validation, test = encoded.data, test, data.split("test") if "test" in data.splits else None
        else:
            learn, validation = encoded.data.only(replace(each, split="") for each in encoded.data).partition(seed)
            encoded = replace(encode(learn), failures=encoded.failures)
        validation = encode(validation).data
        identity = [(mark_of(each), each) for each in (*learn, *validation)]
        run = hashlib.sha256(repr((model.identity, method, recipe, flip, fed, identity)).encode()).hexdigest()[:10]
        lesson = methods.Lesson(
            model,
            fed,
            encoded,
            validation,
            recipe,
            output.absolute().with_name(f"{output.absolute().name}.{run}.training"),
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            weights, history = (
                methods.attentive(lesson) if method == "attentive" else methods.finetune(lesson, method, flip)
            )
    facts |= {
        "history": history,
        "fitted_on": sorted({mark for each in encoded.data if (mark := mark_of(each))}),
        "views": str(fed),
        "fast": model.fast and method in ("probe", "attentive"),  # the others train an exact copy
    }
    saved.save(output, model, weights, facts, overwrite)
    if method != "probe":
        for state in lesson.state.parent.glob(f"{glob.escape(output.absolute().name)}.{'[0-9a-f]' * 10}.training"):
            state.unlink()  # its own, and those of killed runs with other settings
        fitted = load_model(output.absolute(), device=model.device, precision=model.dtype)
        result = evaluate(test or validation, fitted)
        accuracy, basis = result.top1, f"Scored on {result.clips} held-out clips"
        basis += f" of {test.name}." if test else ", which also chose the epoch, so a little too high."
    clips, curve = len(encoded.data), pd.DataFrame(history)
    return Fit(output, data.classes, method, model.name, clips, accuracy, basis, curve, encoded.failures)


def _check_classes(data: LabelledClips, classes: list[str]) -> None:
    if len(classes) < 2:
        raise DataError(f"{data.name}: has only the class {classes[0]!r}; a classifier needs at least one other")
    counts = Counter(example.label for example in data)
    if few := [name for name in classes if counts[name] < 2]:
        raise DataError(f"{data.name}: too few clips of {listing(few)}; each class needs 2 readable ones to train on")


def _probe_accuracy(train: Features, test: Features | None, seed: int) -> tuple[Estimate | None, str]:
    def correct(rows: Any, on: Features, asked: Any) -> np.ndarray:
        weight, bias = probes.logistic(train.vectors[rows], train.labels[rows])
        return np.unique(train.labels[rows])[(on.vectors[asked] @ weight.T + bias).argmax(axis=1)] == on.labels[asked]

    if test is not None:
        right = correct(slice(None), test, slice(None))
        return intervals.accuracy(
            right, test.data.groups
        ), f"Scored on {len(right)} held-out clips of {test.data.name}."
    with suppress(DataError):
        right = np.zeros(len(train.data))
        for rows, asked in train.data.folds(seed=seed):
            right[asked] = correct(rows, train, asked)
        return intervals.accuracy(right, train.data.groups), "Scored by cross-validation over recordings."
    return None, "Some class comes from one recording, so nothing could be held out."
