"""What is happening now?"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from vidlab.activity import Gate, Window
from vidlab.boundaries.detector import Detector, Scorer
from vidlab.cameras import File, Frame, Watchable, as_source
from vidlab.errors import VidlabError
from vidlab.inference import pipeline, windows
from vidlab.inference.windows import Pending, Windows
from vidlab.labels import Labels
from vidlab.models import Model, as_model
from vidlab.storage import PathLike
from vidlab.video.writer import Recorder

DEFAULT_WINDOW = 2.0


class Watch(Iterable[Window]):
    """Label a camera (by number), a stream (by address) or a file: iterate over it for a `Window` at a time.

    A file gives every window, unless `realtime` plays it like a camera. A live source drops the windows that the
    model has no time for. Leaving the loop releases the source. No frame is stored unless `output` names an
    annotated video to write. With `boundaries`, True or a trained head, each window also carries the boundaries that
    the causal detector has found since the window before.

    `stop()` and setting `labels` work from any thread. Each of `listeners` is called with every frame, on the
    capture thread, so it must be quick.
    """

    def __init__(
        self,
        source: Watchable = 0,
        model: Model | PathLike = "xclip",
        labels: Labels | None = None,
        *,
        window: float | None = None,
        step: float | None = None,
        gate: Gate | None = None,
        realtime: bool = False,
        output: PathLike | None = None,
        boundaries: bool | Scorer = False,
    ) -> None:
        self.source = as_source(source, realtime)
        self._duration = self.source.video.duration if isinstance(self.source, File) else math.inf
        if output is not None and Path(output).expanduser().exists():
            raise VidlabError(f"{output}: already exists; choose another name, or delete it")
        self.model, self.gate, self.output = as_model(model), gate or Gate(), output
        self.labels = labels
        if window is None:
            window = self.model.watch_seconds or DEFAULT_WINDOW
        self.window, self.step, self._boundaries = min(window, self._duration), step, boundaries
        Windows(self.model, self.window, step)  # a bad length fails now
        self.listeners: list[Callable[[Frame], object]] = []
        self._stop, self._news = threading.Event(), threading.Event()
        self._stopped = False

    @property
    def labels(self) -> Labels | None:
        return self._labels

    @labels.setter
    def labels(self, labels: Labels | None) -> None:
        self._labels = self.model.vocabulary(labels)

    def stop(self) -> None:
        """End the watch for good. Returns at once, even during inference or a stall."""
        self._stopped = True
        self._stop.set()
        self._news.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __iter__(self) -> Iterator[Window]:
        self._stop = stop = threading.Event()
        if self._stopped:
            return
        with ExitStack() as cleanup:
            listeners = list(self.listeners)
            recorder = cleanup.enter_context(Recorder(self.output)) if self.output is not None else None
            if recorder:
                listeners.append(lambda frame: recorder.add(frame.pixels, frame.time))
            found: deque[float] = deque()
            if self._boundaries:
                detector = Detector(head=None if self._boundaries is True else self._boundaries)
                listeners.append(lambda frame: found.extend(detector.add(frame.pixels, frame.time)))
            cleanup.callback(stop.set)
            pending = self._pending(listeners, stop)
            for window in self.gate.apply(self._scored(self._newest(pending, stop) if self.source.live else pending)):
                if stop.is_set():
                    return
                if recorder:
                    recorder.caption = f"{window.label}  {window.score:.0%}" if window.label else ""
                yield replace(window, boundaries=tuple(found.popleft() for _ in range(len(found))))

    def to_pandas(self) -> pd.DataFrame:
        """Watch to the end, and give a row for each window."""
        rows = [(each.start, each.end, each.label, each.score, each.motion) for each in self]
        return pd.DataFrame(rows, columns=["start", "end", "label", "score", "motion"])

    def __repr__(self) -> str:
        return f"Watch({self.source.name}, {self.model.name}, windows of {self.window:g} s): iterate over it"

    def _pending(self, listeners: list[Callable[[Frame], object]], stop: threading.Event) -> Iterator[Pending]:
        grid, source = Windows(self.model, self.window, self.step), self.source
        if isinstance(source, File) and not source.live and not listeners:  # decode only what windows use
            times = np.arange(grid.time_of(0), self._duration, grid.tick)
            side = pipeline.decoding_side(self.model)
            clips = source.video.stream(times, short_side=side, mode=self.model.checkpoint.resample)
            frames: Iterator[Frame] = (Frame(clip.pixels[0], float(clip.times[0])) for clip in clips)
        else:
            frames = source.frames(stop)
        for frame in frames:
            for listener in listeners:
                listener(frame)
            yield from (each for each in grid.add(frame, source.live) if each.end <= self._duration + 1e-3)
        if isinstance(source, File) and not stop.is_set():
            yield from (each for each in grid.until(self._duration) if each.end <= self._duration + 1e-3)

    def _newest(self, pending: Iterator[Pending], stop: threading.Event) -> Iterator[Pending]:
        """Capture on a thread of its own. Only the newest window waits, so a slow model builds no queue."""
        newest: list[Pending | None] = [None]
        ended: list[BaseException | None] = []

        def capture() -> None:
            try:
                for newest[0] in pending:
                    self._news.set()
                ended.append(None)
            except BaseException as error:  # raised again on the thread that is watching
                ended.append(error)
            self._news.set()

        threading.Thread(target=capture, name="vidlab-capture", daemon=True).start()
        taken = None
        while not stop.is_set():
            self._news.clear()
            over, latest = bool(ended), newest[0]
            if latest is not None and latest is not taken:
                yield (taken := latest)
            elif over:
                break
            else:
                self._news.wait(0.2)
        if ended and ended[0] and not stop.is_set():
            raise ended[0]

    def _scored(self, pending: Iterator[Pending]) -> Iterator[Window]:
        stretch = None
        for each in pending:
            yield windows.score(each, self.model, self._labels, fresh=each.stretch != stretch)
            stretch = each.stretch


watch = Watch
