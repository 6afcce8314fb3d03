"""Does motion matter? One model on the same frames, in different orders."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from vidlab import probes
from vidlab.data import Data, LabelledClips, labelled_clips
from vidlab.errors import DataError, LabelMismatch, Unavailable
from vidlab.evaluation import Evaluation, label_space, protocol_of, tally
from vidlab.inference import pipeline
from vidlab.inference.pipeline import Sample
from vidlab.intervals import NEGLIGIBLE
from vidlab.labels import Labels
from vidlab.metrics import confusion
from vidlab.models import Model, as_model, load_model
from vidlab.progress import progress, say
from vidlab.sampling import Views
from vidlab.storage import PathLike
from vidlab.tables import Table
from vidlab.variants import VARIANTS, frame_order

SINGLE = "single-frame"


@dataclass(frozen=True, repr=False, eq=False)
class Ablation(Table):
    """An `Evaluation` for each variant. "single-frame" is another model, so it is not a controlled test."""

    results: dict[str, Evaluation]

    def __getitem__(self, variant: str) -> Evaluation:
        return self.results[variant]

    @property
    def verdict(self) -> str:
        """What the paired intervals allow one to say."""
        normal = self["normal"]
        if normal.protocol["frames"] == 1:
            return "This model sees one frame, so it has no motion to lose. Ablate a video model."
        change = {variant: self[variant].minus(normal) for variant in VARIANTS[1:]}
        costly = [variant for variant, gap in change.items() if gap.high < 0]
        if set(costly) - {"static"}:
            return f"Motion matters: these variants clearly lower the accuracy: {', '.join(costly)}."
        if costly:
            return "One frame is not enough, but there is no clear sign that the order of frames matters."
        if normal.top1.low <= 1 / len(normal.labels):
            return "Too few clips to tell, or the wrong model: it is not clearly above chance even with motion."
        if (worst := min(gap.low for gap in change.values())) > -NEGLIGIBLE:
            return "Motion does not matter to this model here: no variant costs as much as 5 points."
        return f"Too few clips to tell: no variant clearly hurts, but one could cost up to {-100 * worst:.0f} points."

    def swaps(self, variant: str = "reversed") -> pd.DataFrame:
        """How often each normal answer (rows) became each other answer (columns) under the variant."""
        before, after = ([each.predicted for each in self[name].outcomes] for name in ("normal", variant))
        return confusion(after, before).rename_axis(index="normal", columns=variant)

    def summary(self) -> list[dict[str, Any]]:
        """One record for each variant, in plain numbers."""
        records = []
        for variant, result in self.results.items():
            gap = result.minus(self["normal"])
            change = {"change": gap.value, "change_interval": [gap.low, gap.high]} if variant != "normal" else {}
            extra = {"controlled": variant != SINGLE, "verdict": self.verdict}
            records.append({"variant": variant} | result.summary() | change | extra)
        return records

    def to_pandas(self) -> pd.DataFrame:
        rows = [
            {"variant": record["variant"], "model": record["protocol"]["model"]}
            | {name: record[name] for name in ("controlled", "clips", "failed", "top1")}
            | dict(zip(("low", "high"), record["interval"], strict=True))
            | {"change": record.get("change")}
            | dict(zip(("change_low", "change_high"), record.get("change_interval", ()), strict=False))
            for record in self.summary()
        ]
        return pd.DataFrame(rows)

    def _shown(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "variant": f"{variant} ({result.protocol['model']})" if variant == SINGLE else variant,
                "top-1 (95% interval)": str(result.top1),
                "against normal": "" if variant == "normal" else str(result.minus(self["normal"])),
            }
            for variant, result in self.results.items()
        )

    def _caption(self) -> str:
        note = ["The single-frame row is a different model, not a controlled ablation."] * (SINGLE in self.results)
        return "\n".join([self.verdict, self["normal"]._caption(), *note])


def ablate(
    data: Data = None,
    model: Model | PathLike = "xclip",
    labels: Labels | None = None,
    *,
    single_frame: Model | PathLike | None = "auto",
    views: str | Views = "auto",
    sampling: str = "auto",
    seed: int = 0,
) -> Ablation:
    """Score each clip normal, reversed, shuffled and static, from one decode.

    `single_frame` is the image model shown beside them: CLIP, else SigLIP 2, or None for none.
    If a fixed head cannot name the data's classes, a cross-validated probe on its features stands in.
    """
    data, model = labelled_clips(data).held_out(), as_model(model)
    views = pipeline.views_for(data, model, views).single("ablate")
    vocabulary: tuple[str, ...] | None
    try:
        if model.labels is None and not model.checkpoint.open_vocabulary:
            raise LabelMismatch(f"{model.name} has no head")
        vocabulary, source = label_space(model, data, labels)
    except LabelMismatch as error:
        if labels is not None:
            raise
        data.folds()  # fail now if nothing can be held out
        say(f"{error}, so a probe on its features is used.")
        vocabulary, source = None, f"a cross-validated probe over {len(data.classes)} classes"
    models = dict.fromkeys(VARIANTS, model)
    if single_frame is not None and (image_model := _image_model(single_frame, model)):
        models[SINGLE] = image_model
    outputs = _outputs(data, models, vocabulary, views, sampling, seed)
    if vocabulary is None:
        vocabulary = tuple(data.classes)
        _probe(data, outputs)
    protocols = {name: protocol_of(each, data, source, views, sampling) for name, each in models.items()}
    return Ablation({name: tally(outputs[name], data, vocabulary, protocols[name]) for name in models})


def _image_model(choice: Model | PathLike, beside: Model) -> Model | None:
    if choice != "auto":
        return as_model(choice, beside)
    for name in ("clip", "siglip2"):
        try:
            return load_model(name, device=beside.device)
        except Unavailable as error:
            say(f"{error}.")
    return None


def _outputs(
    data: LabelledClips,
    models: dict[str, Model],
    vocabulary: tuple[str, ...] | None,
    views: Views,
    sampling: str,
    seed: int,
) -> dict[str, list[Sample]]:
    """For each variant, every clip's logits; without a vocabulary, its features."""
    model, image_model = models["normal"], models.get(SINGLE)
    frames = model.checkpoint.frames

    tiled = vocabulary is not None

    def run(runner: Model, batch: torch.Tensor) -> torch.Tensor:
        return runner.features(batch) if vocabulary is None else pipeline.scoring(runner, vocabulary)(batch)

    def variants() -> Iterator[dict[str, Sample]]:
        decoded = pipeline.samples(data, model, views, sampling, tiled)
        for number, sample in enumerate(decoded):
            if sample.values is None or sample.centre is None:
                yield dict.fromkeys(models, sample)
                continue
            orders = np.stack([frame_order(variant, frames, seed + number) for variant in VARIANTS])
            reordered = sample.values[:, torch.from_numpy(orders)].transpose(0, 1).flatten(0, 1)
            rows = list(run(model, reordered).split(len(sample.values)))
            if image_model:
                rows.append(run(image_model, views.squares(sample.centre, image_model.checkpoint, tiled)))
            yield {name: replace(sample, values=row, centre=None) for name, row in zip(models, rows, strict=True)}

    clips = list(progress(variants(), "Ablating", len(data)))
    return {name: [clip[name] for clip in clips] for name in models}


def _probe(data: LabelledClips, outputs: dict[str, list[Sample]]) -> None:
    """Turn features into logits, with probes fitted on the normal clips of other recordings."""
    if not (good := [i for i, sample in enumerate(outputs["normal"]) if sample.values is not None]):
        return
    readable = data.only(data[i] for i in good)
    if lost := set(data.classes) - set(readable.classes):
        raise DataError(f"{data.name}: no clip of class {lost.pop()!r} can be read")
    truth = np.array([data.classes.index(example.label) for example in readable])
    features = {
        name: np.stack([np.mean(np.asarray(each[i].values), axis=0) for i in good]) for name, each in outputs.items()
    }
    for train, test in readable.folds():
        heads = {name: probes.logistic(features[name][train], truth[train]) for name in {"normal", SINGLE} & {*outputs}}
        for name, samples in outputs.items():
            weight, bias = heads[SINGLE if name == SINGLE else "normal"]
            logits = np.full((len(test), len(data.classes)), -np.inf)
            logits[:, np.unique(truth[train])] = features[name][test] @ weight.T + bias
            for position, row in zip(test, torch.from_numpy(logits), strict=True):
                samples[good[position]].values = row[None]
