"""CDFSL-V: a small VideoMAE that learns a new domain from its unlabelled clips.

First it fills in hidden patches of source and target clips. Then it learns the source's labels, while a curriculum
shifts the weight towards agreeing with a slower copy of itself on the target.
"""

import copy
import math
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F

from vidlab.catalog import CATALOG
from vidlab.data import Data, Example, LabelledClips, labelled_clips
from vidlab.episodes import fewshot
from vidlab.errors import DataError, VideoError, VidlabError
from vidlab.inference.pipeline import prefetch
from vidlab.labels import listing
from vidlab.models import hardware, load_model
from vidlab.models.loading import quiet_transformers
from vidlab.overlap import overlapping
from vidlab.progress import progress, say
from vidlab.sampling import crop, sample_times
from vidlab.storage import PathLike, atomic
from vidlab.training.augment import augment
from vidlab.training.loop import warm_then_cool

MOMENTUM, TEMPERATURE, HIDDEN_SHARE = 0.9, 0.1, 0.75
ARMS = ("untrained", "source only", "CDFSL-V")


@dataclass(frozen=True)
class Size:
    """The network and how long it trains. The defaults take seconds on a CPU."""

    side: int = 32
    patch: int = 8
    frames: int = 8
    width: int = 64
    layers: int = 3
    heads: int = 4
    pretraining_epochs: int = 60
    epochs: int = 120
    batch: int = 18
    learning_rate: float = 2e-3


PAPER = Size(112, 16, 16, 384, 12, 6, pretraining_epochs=400, epochs=200, batch=32, learning_rate=2e-4)


def consistency_weight(done: float) -> float:
    """How much the target counts once this share of training is over. The classifier's rate is one minus it."""
    return 0.5 + math.atan(10 * (done - 0.5)) / math.pi


class Shelf:
    """Small clips, decoded once into a temporary file, and drawn from at random."""

    def __init__(self, data: LabelledClips, size: Size) -> None:
        side = size.side * 5 // 4
        record = replace(CATALOG["videomae"], frames=size.frames, crop=side, short_side=side)

        def read(example: Example) -> torch.Tensor | None:
            try:
                video, start, length = example.open(threads=1)
                return crop(video.frames_at(start + sample_times(length, record), short_side=side).pixels, record)
            except VideoError as error:
                say(f"Left out {error}")
                return None

        self.size = size
        self.labels: list[int] = []
        with tempfile.TemporaryFile() as file:
            self.pixels = np.memmap(file, np.uint8, "w+", shape=(len(data), size.frames, 3, side, side))
        for example, pixels in zip(data, prefetch(read, data), strict=True):
            if pixels is not None:
                self.pixels[len(self.labels)] = pixels[0].numpy()
                self.labels.append(data.classes.index(example.label))
        if not self.labels:
            raise DataError(f"{data.name}: none of its files can be read")

    def draw(self, generator: np.random.Generator, *strengths: float) -> list[torch.Tensor]:
        """The labels of a random batch, then the batch once for each strength of augmentation."""
        rows, record = generator.integers(len(self.labels), size=self.size.batch), CATALOG["videomae"]
        clips = torch.from_numpy(self.pixels[rows])
        mean, std = (torch.tensor(values).view(3, 1, 1) for values in (record.mean, record.std))
        batches = [
            torch.stack([augment(clip, self.size.side, generator, each) for clip in clips]) for each in strengths
        ]
        return [torch.tensor([self.labels[row] for row in rows]), *((batch / 255 - mean) / std for batch in batches)]


def train(source: Shelf, target: Shelf | None, classes: list[str], seed: int = 0) -> Any:
    """Both stages, as a `VideoMAEForVideoClassification`. Without a target they run on the source alone."""
    import transformers as tf

    size, generator, device = source.size, np.random.default_rng(seed), hardware.pick_device()
    shape = {"image_size": size.side, "patch_size": size.patch, "num_frames": size.frames}
    for prefix, width, layers in (
        ("", size.width, size.layers),
        ("decoder_", size.width // 2, max(1, size.layers // 3)),
    ):
        shape |= {f"{prefix}hidden_size": width, f"{prefix}intermediate_size": 4 * width}
        shape |= {f"{prefix}num_hidden_layers": layers, f"{prefix}num_attention_heads": size.heads}
    config = tf.VideoMAEConfig(**shape, id2label=dict(enumerate(classes)))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        autoencoder, student = tf.VideoMAEForPreTraining(config), tf.VideoMAEForVideoClassification(config)
    steps = math.ceil(len(source.labels) / size.batch)
    _pretrain(autoencoder.to(device), [source, target or source], steps * size.pretraining_epochs, generator)
    student.videomae = autoencoder.videomae
    _teach(student.to(device), source, target, steps * size.epochs, generator)
    return student.eval()


def _schedule(optimiser: torch.optim.Optimizer, size: Size, steps: int, what: str) -> Iterable[float]:
    """The share of training done before each step, with the learning rate warmed up and wound down."""
    for step in progress(range(steps), what, unit="step"):
        done = (step + 0.5) / steps
        for group in optimiser.param_groups:
            group["lr"] = size.learning_rate * warm_then_cool(done)
        optimiser.zero_grad()
        yield done
        torch.nn.utils.clip_grad_norm_([weight for group in optimiser.param_groups for weight in group["params"]], 1)
        optimiser.step()


def _pretrain(network: Any, shelves: list[Shelf], steps: int, generator: np.random.Generator) -> None:
    size, optimiser = shelves[0].size, torch.optim.AdamW(network.parameters(), fused=True)
    places = (size.side // size.patch) ** 2
    for _ in _schedule(optimiser, size, steps, "Pretraining"):
        clips = torch.cat([shelf.draw(generator, 1)[1] for shelf in shelves]).to(network.device)
        tubes = generator.random((len(clips), places)).argsort() < HIDDEN_SHARE * places
        network(clips, torch.from_numpy(tubes).repeat(1, size.frames // 2).to(network.device)).loss.backward()


def _teach(student: Any, source: Shelf, target: Shelf | None, steps: int, generator: np.random.Generator) -> None:
    teacher, device = copy.deepcopy(student).requires_grad_(False), student.device
    body = [weight for name, weight in student.named_parameters() if not name.startswith("classifier")]
    optimiser = torch.optim.AdamW([{"params": body}, {"params": student.classifier.parameters()}], fused=True)
    for done in _schedule(optimiser, source.size, steps, "Training"):
        labels, clips = (part.to(device) for part in source.draw(generator, 1))
        loss = F.cross_entropy(student(clips).logits, labels)
        if target is not None:
            for slow, quick in zip(teacher.parameters(), student.parameters(), strict=True):
                slow.lerp_(quick.detach(), 1 - MOMENTUM)
            _, weak, strong = (part.to(device) for part in target.draw(generator, 0.5, 2))
            guesses = (teacher(weak).logits / TEMPERATURE).softmax(dim=-1)
            loss = loss + consistency_weight(done) * F.cross_entropy(student(strong).logits, guesses)
            optimiser.param_groups[1]["lr"] *= 1 - consistency_weight(done)
        loss.backward()


def study(
    source: Data,
    unlabelled: Data,
    test: Data,
    size: Size | None = None,
    *,
    seeds: Iterable[int] = (0, 1, 2),
    ways: int = 5,
    shots: int = 5,
    keep: PathLike | None = None,
) -> pd.DataFrame:
    """Few-shot accuracy on `test`, a row a seed: for an untrained network, source-only training, and the method.

    The labels of `unlabelled` are never read. Source classes that overlap the test's are left out. `keep` names a
    new folder for the last adapted backbone, which `load_model` and `fit` accept.
    """
    source, unlabelled, test = map(labelled_clips, (source, unlabelled, test))
    size = size or Size()
    if keep is not None and Path(keep).exists():
        raise VidlabError(f"{keep}: already exists; choose another folder")
    if shared := list(overlapping(source.classes, test.classes)):
        say(f"Left out source classes that overlap the target's: {listing(shared, 6)}.")
        source = source.only(example for example in source if example.label not in shared)
    both = test.only([*unlabelled, *test]).groups
    if set(both[: len(unlabelled)]) & set(both[len(unlabelled) :]):
        raise DataError(f"{test.name}: shares a recording with the unlabelled clips, which would flatter the method")
    labelled, target = Shelf(source, size), Shelf(unlabelled, size)
    untrained = copy.copy(labelled)
    untrained.size = replace(size, pretraining_epochs=0, epochs=0)
    scores: dict[int, dict[str, float]] = {}
    for seed in seeds:
        for arm, shelves in zip(ARMS, ((untrained, None), (labelled, None), (labelled, target)), strict=True):
            network = train(*shelves, source.classes, seed)
            with tempfile.TemporaryDirectory() as folder, quiet_transformers():
                network.save_pretrained(folder)
                model = load_model(folder, precision="float32")
                result = fewshot(test, model=model, ways=ways, shots=shots, episodes=100)
            scores.setdefault(seed, {})[arm] = result.accuracy.value
    if keep is not None:
        with atomic(keep) as scratch, quiet_transformers():
            network.save_pretrained(scratch)
    return pd.DataFrame(scores).T.rename_axis("seed")
