"""Finding boundaries one frame at a time, in constant memory."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch

from vidlab.boundaries.rule import Rule
from vidlab.boundaries.signals import ACTIVITY, RATE, Signals
from vidlab.video.reader import SLACK

APART = 0.5  # seconds between boundaries, at the least
EDGE = 0.3  # seconds at either end in which none is reported


class Scorer(Protocol):
    """Scores a sample from the rows around it. One or more is a boundary."""

    past: int
    future: int

    def __call__(self, rows: np.ndarray) -> float: ...


class Sampler:
    """A row of signals every 1/24 s, from frames at any rate. Sample i is the frame on screen at i / 24 s."""

    def __init__(self) -> None:
        self._signals, self._row = Signals(), np.empty(0)
        self._frame: tuple[torch.Tensor, float] | None = None
        self.next = 0

    def add(self, pixels: torch.Tensor, time: float) -> Iterator[np.ndarray]:
        if self._frame is None and not self._row.size:
            self.next = max(0, math.ceil((time - SLACK) * RATE))
        yield from self.until(time - SLACK)
        self._frame = pixels, time

    def until(self, time: float) -> Iterator[np.ndarray]:
        while self.next / RATE < time and (self._frame is not None or self._row.size):
            if self._frame is not None:
                self._row, self._frame = self._signals.measure(*self._frame), None
            else:  # a held frame keeps the speed of its arrival, and brings no news
                self._row = self._row.copy()
                self._row[ACTIVITY + 1] = 0
            self.next += 1
            yield self._row


class Detector:
    """Give it frames in order. It reports each boundary once, at most `delay` seconds after it, and never retracts.

    A causal detector looks half a second ahead, and the offline one three times as far.
    `head` replaces the built-in rule. `threshold` is how strong a change must be, as a multiple of the usual.
    """

    def __init__(self, *, causal: bool = True, head: Scorer | None = None, threshold: float = 1) -> None:
        self.scorer: Scorer = head or Rule(future=8 if causal else RATE)
        self.threshold, self._confirm = threshold, 3 if causal else RATE // 2
        self._sampler = Sampler()
        self._rows: deque[np.ndarray] = deque(maxlen=self.scorer.past + 1 + self.scorer.future)
        self._scores: deque[float] = deque([0.0] * RATE, maxlen=RATE // 2 + 1 + self._confirm)
        self._last, self._end, self._seen = -math.inf, math.inf, 0
        self.score: tuple[float, float] | None = None  # the latest sample to be scored: its time and score

    @property
    def delay(self) -> float:
        return (self.scorer.future + self._confirm + 1) / RATE

    def add(self, pixels: torch.Tensor, time: float) -> list[float]:
        """Take a uint8 (3, height, width) frame, and give any boundary that has just become certain."""
        return [found for row in self._sampler.add(pixels, time) for found in self.add_row(row, self._sampler.next - 1)]

    def finish(self, duration: float) -> list[float]:
        """The boundaries that were still waiting for frames when the video ended."""
        self._end = duration
        found = [each for row in self._sampler.until(duration) for each in self.add_row(row, self._sampler.next - 1)]
        return found + self.flush(self._sampler.next)

    def add_row(self, row: np.ndarray, number: int) -> list[float]:
        """As `add`, for sample `number` of signals that are already measured."""
        self._seen += 1
        if self._seen == 1:  # the first frame has nothing to be compared with
            self._last = number / RATE + EDGE - APART
            return []
        self._rows.extend([row] * (1 if self._rows else self.scorer.past + 1))
        if len(self._rows) != self._rows.maxlen:
            return []
        self._scores.append(self.scorer(np.array(self._rows)))
        self.score = (number - self.scorer.future) / RATE, self._scores[-1]
        time, scores = (number - self.scorer.future - self._confirm) / RATE, list(self._scores)
        peak = scores[-1 - self._confirm]
        highest = peak > max(scores[: -1 - self._confirm]) and peak >= max(scores[-self._confirm :])
        if highest and peak >= self.threshold and self._last + APART <= time <= self._end - EDGE:
            self._last = time
            return [time]
        return []

    def flush(self, samples: int) -> list[float]:
        """Look past the end of this many samples by mirroring the last ones."""
        self._end = min(self._end, samples / RATE)
        mirrored = (list(self._rows)[::-1] * 2)[: self.scorer.future + self._confirm]
        return [found for step, row in enumerate(mirrored) for found in self.add_row(row, samples + step)]
