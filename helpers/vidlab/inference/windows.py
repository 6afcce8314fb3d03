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
from vidlab.errors import VidlabError
from vidlab.models import Model
from vidlab.sampling import crop
from vidlab.scores import Scores
from vidlab.video.reader import SLACK

IMAGE_MODEL_FRAMES = 8
LONGEST_WINDOW = 600
STALL = 1.0  # seconds without a frame, after which a live window starts afresh


class Slot:
    """A frame that some window wants. It is prepared when first used, so a dropped window costs nothing."""

    def __init__(self, frame: Frame) -> None:
        self.time, self.arrived, self.pixels = frame.time, frame.arrived, frame.pixels
        self.thumbnail: np.ndarray | None = None
        self.vector: torch.Tensor | None = None

    def prepare(self, model: Model) -> np.ndarray:
        if self.thumbnail is None:
            self.pixels = crop(self.pixels[None], model.checkpoint)[0, 0]
            self.thumbnail = activity.thumbnail(self.pixels)
        return self.thumbnail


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

    def __init__(self, model: Model, seconds: float, step: float | None = None) -> None:
        step = max(0.25, seconds / 8) if step is None else step
        if not (0 < seconds <= LONGEST_WINDOW and seconds / 256 <= step < math.inf):
            raise VidlabError(f"a window lasts up to {LONGEST_WINDOW} s, and moves by at least 1/256 of its length")
        self.seconds = seconds
        self.frames = IMAGE_MODEL_FRAMES if model.checkpoint.frames == 1 else model.checkpoint.frames
        self._spacing = math.ceil(seconds / self.frames / step - 1e-9)  # in ticks, like the next two
        self.tick = seconds / self.frames / self._spacing
        self._stride = max(1, round(step / self.tick))
        self._slots: deque[Slot] = deque(maxlen=(self.frames - 1) * self._spacing + 1)
        self._next, self._stretch, self._interval = 0, 0, 0.0
        self._latest: Slot | None = None

    def time_of(self, tick: int) -> float:
        return (tick + self._spacing / 2) * self.tick

    def add(self, frame: Frame, live: bool = False) -> Iterator[Pending]:
        """Take the next frame, and yield any window that it completes."""
        latest = self._latest
        gap = 0.0 if latest is None else max(frame.time - latest.time, frame.arrived - latest.arrived)
        if live and (latest is None or gap > max(STALL, 3 * self._interval)):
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
                start = first * self.tick
                slots = list(self._slots)[:: self._spacing]
                yield Pending(round(start, 6), round(start + self.seconds, 6), slots, self._stretch)


def score(pending: Pending, model: Model, labels: tuple[str, ...], fresh: bool) -> Window:
    """The model's answer for a window, not yet smoothed or gated."""
    slots = pending.slots
    thumbnails = [slot.prepare(model) for slot in slots]
    if model.checkpoint.frames > 1:
        logits = model.logits(torch.stack([slot.pixels for slot in slots])[None], labels)
    else:
        new = [slot for slot in dict.fromkeys(slots) if slot.vector is None]
        for slot, vector in zip(new, model.features(_one_frame_views(new)) if new else (), strict=True):
            slot.vector = vector
        logits = model.match(torch.stack([slot.vector for slot in slots if slot.vector is not None]), labels)
    scores = Scores(labels, logits.softmax(-1).mean(0).numpy(), times=np.array([[slot.time for slot in slots]]))
    label, best = scores.top(1)[0]
    age = time.monotonic() - slots[-1].arrived
    return Window(pending.start, pending.end, label, best, scores, activity.motion(thumbnails), age, fresh)


def _one_frame_views(slots: list[Slot]) -> torch.Tensor:
    return torch.stack([slot.pixels for slot in slots])[:, None]
