"""Telling when nothing is happening, and turning a run of scores into events."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
import torch.nn.functional as F

from vidlab.errors import VidlabError
from vidlab.scores import Scores
from vidlab.span import Span, Spans


@dataclass(frozen=True, eq=False)
class Window:
    """One look at a stream. `label` is None when nothing is happening, and `score` is smoothed.

    `scores` is the model's own answer, and `motion` the share of the picture that changed. `age` is how old the
    newest frame was when the answer came. `fresh` marks a first window, or the first after a stall.
    `present` is each label's probability against everyday alternatives, for a model that was given its labels.
    """

    start: float
    end: float
    label: str | None
    score: float
    scores: Scores = field(repr=False)
    motion: float = field(repr=False)
    age: float = field(default=0.0, repr=False)
    fresh: bool = field(default=False, repr=False)
    boundaries: tuple[float, ...] = field(default=(), repr=False)
    present: np.ndarray | None = field(default=None, repr=False)

    @property
    def evidence(self) -> np.ndarray:
        """What the gate reads. The best label has its presence, however many others there are, and the rest less."""
        choice = self.scores.probabilities
        return choice if self.present is None else self.present * choice / (choice.max() or 1)

    @property
    def outcomes(self) -> int:
        """How many things that evidence decides among: the labels, or a label and its absence."""
        return len(self.scores.labels) if self.present is None else 2


def thumbnail(pixels: torch.Tensor) -> np.ndarray:
    """A 32x32 grey copy of one frame. Averaging so many pixels removes most sensor noise."""
    return F.adaptive_avg_pool2d(pixels[None].float(), 32)[0].mean(dim=0).numpy()


def motion(thumbnails: Sequence[np.ndarray]) -> float:
    """The share of the picture that changes from one frame to the next, apart from changes of exposure."""
    frames = np.stack(thumbnails).reshape(len(thumbnails), -1)
    if len(frames) < 2:
        return 0.0
    before, after = frames[:-1], frames[1:]
    gain = np.median((after + 8) / (before + 8), axis=1, keepdims=True)
    change = np.abs(after + 8 - gain * (before + 8))
    visible = np.clip(0.2 * frames.std(), 3, 8)  # a dark scene has little contrast to change by
    return float(np.mean(change > max(visible, min(5 * np.median(change), 12))))


@dataclass(frozen=True)
class Gate:
    """When a window deserves a label.

    An event starts once `motion` of the picture changes and a label's score, smoothed over `smoothing` seconds,
    reaches `threshold`. It lasts until either falls below `release` times that. The default threshold is a fifth
    of the way from chance to certainty.
    """

    threshold: float | None = None
    motion: float = 0.005
    smoothing: float = 0.5
    release: float = 0.6

    def __post_init__(self) -> None:
        if not all(0 <= value <= 1 for value in (self.threshold or 0, self.motion, self.release)) or self.smoothing < 0:
            raise VidlabError(f"{self}: threshold, motion and release run from 0 to 1, and smoothing from 0 up")

    def threshold_for(self, outcomes: int) -> float:
        return 0.2 + 0.8 / outcomes if self.threshold is None else self.threshold

    def apply(self, windows: Iterable[Window]) -> Iterator[Window]:
        """The same windows, each labelled from itself and those before it."""
        previous, smooth, held = None, np.empty(0), None
        for window in windows:
            labels, raw = window.scores.labels, window.evidence
            if previous is None or window.fresh or previous.scores.labels != labels:
                smooth, held = raw, None
            else:
                kept = np.exp((previous.end - window.end) / self.smoothing) if self.smoothing else 0.0
                smooth = kept * smooth + (1 - kept) * raw
            threshold, best = self.threshold_for(window.outcomes), int(smooth.argmax())
            if held is not None and (
                smooth[held] < self.release * max(threshold, smooth[best]) or window.motion < self.release * self.motion
            ):
                held = None
            if held is None and smooth[best] >= threshold and window.motion >= self.motion:
                held = best
            label = None if held is None else labels[held]
            yield (previous := replace(window, label=label, score=float(smooth[best if held is None else held])))


class Events(Spans):
    """Each unbroken run of one label, from the middle of its first window to the end of its last."""

    _running = False

    def add(self, window: Window) -> None:
        if self._running and window.label == self[-1].label and not window.fresh:
            self[-1] = replace(self[-1], end=window.end, score=max(self[-1].score, window.score))
        elif window.label is not None:
            span = Span((window.start + window.end) / 2, window.end, window.label, window.score)
            if self and self[-1].end > span.start:
                self[-1] = replace(self[-1], end=span.start)
            self.append(span)
        self._running = window.label is not None


def events(windows: Iterable[Window]) -> Events:
    found = Events()
    for window in windows:
        found.add(window)
    return found
