"""Sliding windows over a stream of frames, in seconds, with each frame's work done once."""

import math
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from vidlab import activity
from vidlab.activity import Window
from vidlab.cameras import Frame
from vidlab.clip import resize, scaled
from vidlab.errors import VidlabError
from vidlab.inference.pipeline import decoding_side
from vidlab.models import Model, alternatives
from vidlab.sampling import Views
from vidlab.scores import Scores
from vidlab.video.reader import SLACK

IMAGE_MODEL_FRAMES = 8
LONGEST_WINDOW = 600
STALL = 1.0  # seconds without a frame, after which a live window starts afresh


class Slot:
    """A frame that some window wants. It is prepared when first used, so a dropped window costs nothing."""

    def __init__(self, frame: Frame) -> None:
        self.time, self.arrived, self.pixels = frame.time, frame.arrived, frame.pixels
        self.thumbnails: list[np.ndarray] = []
        self.vector: torch.Tensor | None = None

    def prepare(self, model: Model, views: Views) -> list[np.ndarray]:
        """Make its squares, and give a thumbnail of each."""
        if not self.thumbnails:
            pixels, side, checkpoint = self.pixels[None], decoding_side(model, views.crops), model.checkpoint
            if side < min(pixels.shape[2:]):  # as a file's frames are when they are decoded, so that the scores agree
                pixels = resize(pixels, scaled(pixels.shape[2], pixels.shape[3], side), checkpoint.resample)
            self.pixels = views.squares(pixels, checkpoint)[:, 0]
            self.thumbnails = list(map(activity.thumbnail, self.pixels))
        return self.thumbnails


@dataclass(frozen=True)
class Pending:
    """A window whose frames have all arrived."""

    start: float
    end: float
    slots: list[Slot]
    stretch: int  # goes up by one at each stall


class Windows:
    """Picks frames on a fixed grid of times, so that overlapping windows share them.

    A window's frames are the centres of its equal segments, as in `classify`. `step` is rounded to fit the grid.
    """

    def __init__(self, model: Model, seconds: float, step: float | None = None, origin: float = 0) -> None:
        step = max(0.25, seconds / 8) if step is None else step
        if not (0 < seconds <= LONGEST_WINDOW and seconds / 256 <= step < math.inf):
            raise VidlabError(f"a window lasts up to {LONGEST_WINDOW} s, and moves by at least 1/256 of its length")
        self.seconds, self._origin = seconds, origin
        self.frames = IMAGE_MODEL_FRAMES if model.checkpoint.frames == 1 else model.checkpoint.frames
        self._spacing = math.ceil(seconds / self.frames / step - 1e-9)  # in ticks, like the next two
        self.tick = seconds / self.frames / self._spacing
        self._stride = max(1, round(step / self.tick))
        self.step = self._stride * self.tick
        self._slots: deque[Slot] = deque(maxlen=(self.frames - 1) * self._spacing + 1)
        self._next, self._stretch, self._interval = 0, 0, 0.0
        self._latest: Slot | None = None
        self._shape = torch.Size()

    def time_of(self, tick: int) -> float:
        return self._origin + (tick + self._spacing / 2) * self.tick

    def add(self, frame: Frame, live: bool = False) -> Iterator[Pending]:
        """Take the next frame, and yield any window that it completes."""
        latest = self._latest
        gap = 0.0 if latest is None else max(frame.time - latest.time, frame.arrived - latest.arrived)
        reshaped = frame.pixels.shape != self._shape  # as when a phone is turned
        self._shape = frame.pixels.shape
        if live and (reshaped or gap > max(STALL, 3 * self._interval)):
            self._slots.clear()
            self._next = max(0, math.ceil((frame.time - self.time_of(0)) / self.tick))
            self._stretch += 1
        else:
            yield from self.until(frame.time - SLACK)
        self._latest, self._interval = Slot(frame), min(gap, 2 * STALL)

    def until(self, seconds: float) -> Iterator[Pending]:
        """Declare that the latest frame stayed on screen until this time."""
        while self._latest is not None and self.time_of(self._next) < seconds:
            self._slots.append(self._latest)
            self._next += 1
            first = self._next - len(self._slots)
            if len(self._slots) == self._slots.maxlen and first % self._stride == 0:
                start = self._origin + first * self.tick
                slots = list(self._slots)[:: self._spacing]
                yield Pending(round(start, 6), round(start + self.seconds, 6), slots, self._stretch)


def score(pending: Pending, model: Model, labels: tuple[str, ...], views: Views, fresh: bool) -> Window:
    """The model's answer for a window, not yet smoothed or gated."""
    slots, scored = pending.slots, model.with_alternatives(labels, always=True)
    moving = max(map(activity.motion, zip(*(slot.prepare(model, views) for slot in slots), strict=True)))
    if model.checkpoint.frames > 1:
        batch = torch.stack([slot.pixels for slot in slots], dim=1)
        logits = model.run(batch, lambda inputs: model.score(inputs, scored))[:, None]
    else:
        if new := [slot for slot in dict.fromkeys(slots) if slot.vector is None]:
            vectors = model.features(torch.cat([slot.pixels for slot in new])[:, None])
            for slot, vector in zip(new, vectors.chunk(len(new)), strict=True):
                slot.vector = vector
        logits = model.match(torch.stack([slot.vector for slot in slots if slot.vector is not None], dim=1), scored)
    # Logits are shaped (places in the picture, looks at each, labels).
    present = None if scored == labels else alternatives.presence(logits, labels).mean(dim=1).amax(dim=0).numpy()
    choice = (
        present
        if present is not None and len(labels) == 1
        else alternatives.probabilities(logits.flatten(0, 1), labels)
    )
    scores = Scores(labels, choice, times=np.array([[slot.time for slot in slots]]))
    label, best = scores.top(1)[0]
    age = time.monotonic() - slots[-1].arrived
    return Window(pending.start, pending.end, label, best, scores, moving, age, fresh, present=present)
