"""The one interface that every model has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vidlab import labels as names
from vidlab.catalog import KINETICS, Checkpoint
from vidlab.clip import Clip
from vidlab.errors import ModelError
from vidlab.labels import Labels
from vidlab.models import alternatives, hardware
from vidlab.sampling import Views, segments
from vidlab.scores import Scores
from vidlab.video.stills import Pixels, stacked


class Model(ABC):
    """Turns views into logits and features.

    A batch of views is uint8 (views, frames, 3, side, side), as `prepare` makes from a clip.
    `network` is the transformers module. `labels` is the head's classes; None if there is no head.
    """

    labels: tuple[str, ...] | None = None
    fast = False
    reentrant = True  # whether several threads may run it at once
    fitted_on: frozenset[str] = frozenset()  # fingerprints of the files that a fitted classifier learned from
    watch_seconds: float | None = None  # the window that a fitted classifier was taught on
    revision = ""  # tells these weights from any others
    folder: Path | None = None  # where they were read from

    def __init__(self, checkpoint: Checkpoint, network: Any, device: torch.device, dtype: torch.dtype) -> None:
        self.checkpoint, self.device, self.dtype = checkpoint, device, dtype
        self.network = network
        self.parameters = sum(weight.numel() for weight in network.parameters())
        self.batch_size = 1
        std = torch.tensor(checkpoint.std, device=device).view(3, 1, 1)
        self._scale = 1 / (255 * std)
        self._shift = -torch.tensor(checkpoint.mean, device=device).view(3, 1, 1) / std

    @abstractmethod
    def embed(self, inputs: torch.Tensor) -> torch.Tensor:
        """One feature vector for each normalised view. Gradients are left as the caller set them."""

    @abstractmethod
    def score(self, inputs: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        """Logits for each normalised view, over labels that `vocabulary` returned."""

    def tokens(self, inputs: torch.Tensor) -> torch.Tensor:
        """The backbone's output before pooling, for normalised views: (views, tokens, features)."""
        raise ModelError(f"{self.name} does not give its tokens")

    @property
    def hidden_values(self) -> int:
        """Roughly tokens times width for one view, which is what memory depends on."""
        config = getattr(self.network.config, "vision_config", self.network.config)
        patches = max(1, self.checkpoint.crop // getattr(config, "patch_size", 16)) ** 2
        return self.checkpoint.frames * patches * config.hidden_size

    @property
    def identity(self) -> str:
        """Everything about the model that its output depends on."""
        return repr((self.revision, self.checkpoint.feeding, self.precision, self.device.type, self.fast))

    @property
    def training_labels(self) -> tuple[str, ...]:
        """The classes that it was taught with labels, as far as is known."""
        return self.labels or (names.kinetics400() if self.checkpoint.trained_on == KINETICS else ())

    def warm(self, labels: tuple[str, ...]) -> None:  # noqa: B027
        """Do now, on all cores, whatever these labels need done once."""

    def match(self, features: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        """Logits from vectors that `features` gave earlier. X-CLIP cannot: it adapts its labels to the video."""
        raise ModelError(f"{self.name} cannot score stored features")

    @property
    def name(self) -> str:
        return self.checkpoint.name

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def vocabulary(self, labels: Labels | None = None) -> tuple[str, ...]:
        """What will be scored, spelled as given. A fixed head is always scored whole."""
        given = () if labels is None else names.read_labels(labels)
        if self.checkpoint.open_vocabulary:
            return given or names.kinetics400()
        if self.labels is None:
            raise ModelError(f"{self.name} gives features but has no trained head; teach it classes with fit")
        spelling = dict(zip(names.positions(given, self.labels, self.name), given, strict=True))
        return tuple(spelling.get(position, name) for position, name in enumerate(self.labels))

    def with_alternatives(self, labels: tuple[str, ...], always: bool = False) -> tuple[str, ...]:
        """All that must be scored to answer for these labels. A lone label needs something to lose to."""
        open_choice = self.checkpoint.open_vocabulary and labels != names.kinetics400()
        return (*labels, *alternatives.EVERYDAY) if open_choice and (always or len(labels) == 1) else labels

    def views(self, views: str | Views = "auto", *fed: str | None) -> Views:
        """What these views mean for this model, and for clips that were `fed` in a certain way."""
        return Views.parse(views, self.checkpoint.fitted_views, *fed)

    def prepare(self, clip: Clip | Pixels, crops: int | str = "auto") -> torch.Tensor:
        """The views of one clip, still as bytes: the whole picture, or the published 1 or 3 crops."""
        pixels = clip.pixels if isinstance(clip, Clip) else stacked(clip)
        return self.views(crops if crops == "auto" else f"1x{crops}").squares(pixels, self.checkpoint)

    def normalise(self, views: torch.Tensor) -> torch.Tensor:
        """Bytes as the numbers that the network was trained on, on its device."""
        return torch.addcmul(self._shift, views.to(self.device, non_blocking=True), self._scale).to(self.dtype)

    def logits(self, views: torch.Tensor, labels: Labels | None = None) -> torch.Tensor:
        """Float32 (views, labels), on the CPU."""
        vocabulary = self.vocabulary(labels)
        return self.run(views, lambda inputs: self.score(inputs, vocabulary))

    def features(self, views: torch.Tensor) -> torch.Tensor:
        """Float32 (views, features), on the CPU: what a classifier on top of this model would see."""
        return self.run(views, self.embed)

    def scores(
        self, clip: Clip | Pixels | Iterable[Pixels], labels: Labels | None = None, *, crops: int | str = "auto"
    ) -> Scores:
        """Classify these frames, in this order. If the model takes another number, they are sampled evenly.

        An array is uint8 RGB, shaped (frames, height, width, 3), and its `times` are the frames' numbers.
        """
        if not isinstance(clip, Clip):
            clip = Clip(pixels := stacked(clip), np.arange(len(pixels)))
        if self.checkpoint.frames not in (1, len(clip)):
            clip = clip[segments(len(clip), self.checkpoint.frames)[0].astype(int)]
        vocabulary = self.vocabulary(labels)
        scored = self.with_alternatives(vocabulary)
        logits = self.run(self.prepare(clip, crops), lambda inputs: self.score(inputs, scored))
        return Scores(
            vocabulary, alternatives.probabilities(logits, vocabulary), str(clip.source or ""), clip.times[None]
        )

    def run(self, views: torch.Tensor, step: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        """Apply `step` in batches and without gradients, halving the batch whenever memory runs out."""
        self._check(views)
        parts: list[torch.Tensor] = []
        done = 0
        with torch.no_grad():
            while done < len(views):
                batch = views[done : done + self.batch_size]
                try:
                    parts.append(step(self.normalise(batch)).float().cpu())
                    done += len(batch)
                except RuntimeError as error:
                    if not hardware.out_of_memory(error):
                        raise
                    if len(batch) == 1:
                        raise ModelError(f"{self.name}: even one view does not fit on {self.device}") from error
                    self.batch_size = len(batch) // 2
        return self.check_finite(torch.cat(parts))

    def check_finite(self, result: torch.Tensor) -> torch.Tensor:
        if not result.isfinite().all():
            raise ModelError(f"{self.name} overflowed in {self.precision}; load it with precision='float32'")
        return result

    def unload(self) -> None:
        """Drop the weights. The model cannot be used afterwards."""
        self.network = None

    def _check(self, views: torch.Tensor) -> None:
        if self.network is None:
            raise ModelError(f"{self.name} was unloaded by free_memory; load it again")
        side, frames = self.checkpoint.crop, self.checkpoint.frames
        # V-JEPA 2 would accept another size, and put every patch in the wrong place.
        fits = views.ndim == 5 and views.shape[2:] == (3, side, side) and frames in (1, views.shape[1])
        if views.dtype != torch.uint8 or not fits:
            wanted: Sequence[object] = ("views", frames, 3, side, side)
            raise ModelError(f"{self.name} takes uint8 {wanted}, not {views.dtype} {tuple(views.shape)}")

    def __repr__(self) -> str:
        kind = "any labels" if self.checkpoint.open_vocabulary else f"{len(self.labels or ())} labels"
        return (
            f"Model({self.name}: {self.parameters / 1e6:.0f}M parameters, {self.checkpoint.frames} frames, "
            f"{kind}, {self.precision} on {self.device}, licence: {self.checkpoint.terms})"
        )
