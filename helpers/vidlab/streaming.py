"""What is happening now?"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from vidlab.activity import Events, Gate, Window
from vidlab.boundaries.detector import Detector, Scorer
from vidlab.cameras import File, Frame, Frames, Watchable, as_source
from vidlab.errors import VidlabError
from vidlab.inference import pipeline, windows
from vidlab.inference.windows import Pending, Windows
from vidlab.labels import Labels
from vidlab.models import Model, as_model
from vidlab.span import Span
from vidlab.storage import PathLike, check_output
from vidlab.video.recorder import Recorder

DEFAULT_WINDOW = 2.0
LONGEST_UNSAVED = 10.0  # seconds for which a camera's frames may wait for their label


class Watch(Iterable[Window]):
    """Label a camera (by number), a stream (by address), a file or frames: iterate over it for a `Window` at a time.

    A file gives every window, unless `realtime` plays it like a camera. A live source drops the windows that the
    model has no time for. Leaving the loop releases the source. No frame is stored unless `output` names an
    annotated video to write. With `boundaries`, True or a trained head, each window also carries the boundaries that
    the causal detector has found since the window before. `fps` is the rate of frames that carry no times, and
    `events` holds the events so far.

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
        views: str = "auto",
        fps: float | None = None,
        overwrite: bool = False,
    ) -> None:
        self.source = as_source(source, realtime, fps)
        if output is not None:
            check_output(output, [self.source.video if isinstance(self.source, File) else None], overwrite)
        self.model, self.gate, self.output = as_model(model), gate or Gate(), output
        self.views, self.events, self._overwrite = self.model.views(views), Events(), overwrite
        if self.views.clips > 1:
            raise VidlabError(f"views {views}: a window is one clip; use auto, 1x1 or 1x3")
        self.labels = labels
        if window is None:
            window = self.model.watch_seconds or DEFAULT_WINDOW
        self.window, self.step, self._boundaries = min(window, self.source.end - self.source.start), step, boundaries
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
        self.source.ask()
        self.events = Events()
        with ExitStack() as cleanup:
            listeners, recorder = list(self.listeners), None
            if self.output is not None:
                patience = math.inf if isinstance(self.source, File) else LONGEST_UNSAVED
                recorder = cleanup.enter_context(Recorder(self.output, self._overwrite, patience))
                listeners.append(lambda frame: recorder.add(frame.pixels, frame.time))
            found: deque[float] = deque()
            endings: list[Callable[[], object]] = []
            if self._boundaries:
                detector, origin = (
                    Detector(head=None if self._boundaries is True else self._boundaries),
                    self.source.start,
                )
                listeners.append(lambda frame: found.extend(detector.add(frame.pixels, frame.time - origin)))
                endings.append(lambda: found.extend(detector.finish(self.source.end - origin)))
            cleanup.callback(stop.set)
            pending = self._pending(listeners, endings, stop)
            for window in self.gate.apply(self._scored(self._newest(pending, stop) if self.source.live else pending)):
                if stop.is_set():
                    return
                if recorder:
                    recorder.caption(Span(window.start, window.end, window.label, window.score))
                self.events.add(window)
                boundaries = tuple(self.source.start + found.popleft() for _ in range(len(found)))
                yield replace(window, boundaries=boundaries)

    def to_pandas(self) -> pd.DataFrame:
        """Watch to the end, and give a row for each window."""
        rows = [(each.start, each.end, each.label, each.score, each.motion) for each in self]
        return pd.DataFrame(rows, columns=["start", "end", "label", "score", "motion"])

    def __repr__(self) -> str:
        return f"Watch({self.source.name}, {self.model.name}, windows of {self.window:g} s): iterate over it"

    def _pending(
        self, listeners: list[Callable[[Frame], object]], endings: list[Callable[[], object]], stop: threading.Event
    ) -> Iterator[Pending]:
        """Windows as they fill. Where the source has an end, `endings` are called before its last window is given."""
        source = self.source
        grid = Windows(self.model, self.window, self.step, source.start)
        if isinstance(source, File) and not source.live and not listeners:  # decode only what windows use
            times = np.arange(grid.time_of(0), source.end, grid.tick)
            side = pipeline.decoding_side(self.model, self.views.crops)
            clips = source.video.stream(times, short_side=side, mode=self.model.checkpoint.resample)
            frames: Iterator[Frame] = (Frame(clip.pixels[0], float(clip.times[0])) for clip in clips)
        else:
            frames = source.frames(stop)
        held: list[Pending] = []
        for frame in frames:
            for listener in listeners:
                listener(frame)
            for each in grid.add(frame, source.live):
                # An iterator's end is not known until it comes, so there any window may be the last.
                if endings and isinstance(source, Frames):
                    yield from held
                    held = [each]
                elif each.end + grid.step * bool(endings) <= source.end + 1e-3:
                    yield each
                else:
                    held.append(each)
        if source.end < math.inf and not stop.is_set():
            for ending in endings:
                ending()
            yield from (each for each in [*held, *grid.until(source.end)] if each.end <= source.end + 1e-3)
            if source.end - source.start < self.window - 1e-3:
                raise VidlabError(f"the frames last {source.end:g} s, which is less than a window of {self.window:g} s")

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
            yield windows.score(each, self.model, self._labels, self.views, fresh=each.stretch != stretch)
            stretch = each.stretch


watch = Watch
