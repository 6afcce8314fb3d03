"""The ways that `fit` can learn. Each gives the weights to save."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from vidlab import probes
from vidlab.data import Example, LabelledClips, shards
from vidlab.errors import VideoError
from vidlab.inference import pipeline
from vidlab.inference.features import Features, cached
from vidlab.inference.pipeline import Sample
from vidlab.models import Model, hardware
from vidlab.models.heads import AttentivePool
from vidlab.models.loading import open_model
from vidlab.progress import progress
from vidlab.sampling import Views
from vidlab.training.augment import augment, jittered_times
from vidlab.training.loop import Job, Pair, Recipe, Trainer
from vidlab.training.unfreeze import time_marks, unfreeze

RECIPES = {
    "attentive": Recipe(epochs=30, learning_rate=1e-3, patience=6),
    "lora": Recipe(epochs=10, learning_rate=1e-3),
    "last-blocks": Recipe(epochs=10, learning_rate=1e-4),
}
Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Lesson:
    """What a method learns from, and where it keeps its state meanwhile."""

    model: Model
    views: Views
    train: Features
    validation: LabelledClips
    recipe: Recipe
    state: Path

    def label(self, example: Example) -> int:
        return self.train.data.classes.index(example.label)

    def pairs(self, samples: Iterable[Sample], epoch: int | None = None) -> Iterator[Pair]:
        """A long clip has several windows: all of them, or in training another at each epoch."""
        for sample in samples:
            if (views := sample.values) is not None:
                step = next(step for step in (5, 7) if len(views) % step)  # a stride that visits them all
                chosen = views if epoch is None else [views[epoch * step % len(views)]]
                yield from ((view.cpu(), self.label(sample.example)) for view in chosen)

    def run(self, weights: Iterable[nn.Parameter], *parts: Any, **options: Any) -> list[dict[str, Any]]:
        counts = np.unique(self.train.labels, return_counts=True)[1].tolist()
        options["class_counts"] = counts
        job = Job([weight for weight in weights if weight.requires_grad], *parts, **options)
        return Trainer(job, self.recipe, self.state).run()


def probe(vectors: np.ndarray, labels: np.ndarray) -> Weights:
    weight, bias = probes.logistic(vectors, labels)
    return {"head.weight": torch.tensor(weight).float(), "head.bias": torch.tensor(bias).float()}


def attentive(lesson: Lesson) -> tuple[Weights, list[dict[str, Any]]]:
    """Attention over the frozen backbone's tokens, which are read from the cache at every epoch."""
    model, data = lesson.model, lesson.train.data

    def pairs(clips: LabelledClips, epoch: int | None = None) -> Iterator[Pair]:
        return lesson.pairs(cached(clips, model, lesson.views, "tokens"), epoch)

    for tokens, _ in progress(pairs(data), "Encoding tokens", len(data)):
        shape = tokens.shape
    pool = AttentivePool(shape[0], shape[1])
    network = nn.ModuleDict({"pool": pool, "head": nn.Linear(pool.features, len(data.classes))}).to(model.device)
    history = lesson.run(
        network.parameters(),
        nn.Sequential(*network.values()),
        lambda positions, epoch: pairs(data.only(data[i] for i in positions), epoch) if positions else (),
        lambda: pairs(lesson.validation),
    )
    return network.state_dict(), history


def finetune(lesson: Lesson, method: str, flip: bool) -> tuple[Weights, list[dict[str, Any]]]:
    """Train part of a fresh copy of the backbone, in mixed precision, under a head that starts from the class means."""
    frozen, data = lesson.model, lesson.train.data
    source, checkpoint = frozen.checkpoint.source, frozen.checkpoint
    revision = None if Path(source).is_absolute() else frozen.revision
    model = open_model(source, frozen.device, frozen.dtype, revision)
    changes = unfreeze(model.network, method)
    with hardware.needing_memory(f"a second copy of {model.name}"):
        model.network.to(model.device)
    head = StandardisedHead(lesson.train.vectors, lesson.train.labels).to(model.device)

    def load(position: int, epoch: int) -> Pair:
        example, generator = data[position], np.random.default_rng([lesson.recipe.seed, epoch, position])
        video, start, length = example.open(threads=1)
        clips = shards.CLIPS if isinstance(example, shards.Extracted) else 16
        times = start + jittered_times(length, checkpoint, generator, clips, lesson.views)
        clip = video.frames_at(times, short_side=checkpoint.crop * 8 // 7)
        return augment(clip.pixels, checkpoint.crop, generator, flip=flip, whole=lesson.views.auto), lesson.label(
            example
        )

    def readable(position: int, epoch: int) -> Pair:
        try:
            return load(position, epoch)
        except VideoError:  # damaged at these times; its usual frames were read for the features
            return next(centred(data[position : position + 1]))

    def centred(clips: LabelledClips) -> Iterator[Pair]:
        return lesson.pairs(pipeline.samples(clips, model, lesson.views, tiled=False))

    at_once = max(1, min(8, 2_500_000 // model.hidden_values))  # keeps a backward pass to about 4 GB
    history = replace(lesson, recipe=replace(lesson.recipe, at_once=at_once)).run(
        [*model.network.parameters(), *head.parameters()],
        lambda views: head(model.embed(model.normalise(views))),
        lambda positions, epoch: pipeline.prefetch(lambda position: readable(position, epoch), positions, at_once),
        lambda: centred(lesson.validation),
        dtype=model.dtype,
        hurried=list(time_marks(model.network).values()),
    )
    return {f"network.{name}": weight for name, weight in changes().items()} | head.weights(), history


class StandardisedHead(nn.Module):
    """A linear head on centred and scaled features, so that one learning rate suits every backbone.

    It starts from the class means, softly. A random head would push noise into the backbone, and a probe that
    already fits the training clips would leave it nothing to learn from.
    """

    centre: torch.Tensor

    def __init__(self, vectors: np.ndarray, labels: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(vectors.mean(axis=0)))
        self.scale = 8 / (float(np.linalg.norm(vectors.std(axis=0))) or 1)
        directions = torch.tensor(probes.prototypes(vectors, labels)[0])
        self.linear = nn.Linear(vectors.shape[1], len(directions))
        self.linear.weight.data, self.linear.bias.data = directions / 2, torch.zeros(len(directions))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.linear((features - self.centre) * self.scale)

    def weights(self) -> Weights:
        weight = self.linear.weight * self.scale
        return {"head.weight": weight, "head.bias": self.linear.bias - weight @ self.centre}
