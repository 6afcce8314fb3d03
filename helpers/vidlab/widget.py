"""The live view in JupyterLab."""

import itertools
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import anywidget
import cv2
import traitlets
from IPython import get_ipython

from vidlab.activity import Events
from vidlab.cameras import Frame, Pushed, Watchable, as_source
from vidlab.clip import resize, scaled
from vidlab.errors import VidlabError, legible
from vidlab.labels import Labels
from vidlab.models import Model, as_model
from vidlab.storage import PathLike, local
from vidlab.streaming import Watch

IN_FLIGHT = 3  # pictures sent and not yet drawn; beyond that they are dropped
UNSEEN = 15  # seconds without a word from any view, after which the source is released
EVENTS_SHOWN = 50


class Live(anywidget.AnyWidget):
    """A picture with live labels. It starts when it is shown, and the cell returns at once.

    `source` is "browser" for the camera beside you, wherever the kernel runs, or anything that `watch` takes.
    Other options go to `watch`. A new live view stops the one before. `events` holds those of the latest run, and
    `recordings` the files written: each further start takes the next free name, such as out-2.mp4.
    """

    _esm = Path(__file__).with_name("widget.js")
    _css = Path(__file__).with_name("widget.css")
    _current: ClassVar["Live | None"] = None

    browser = traitlets.Bool().tag(sync=True)
    retypable = traitlets.Bool().tag(sync=True)
    typed = traitlets.Unicode().tag(sync=True)
    autostart = traitlets.Bool(True).tag(sync=True)
    running = traitlets.Bool(False).tag(sync=True)
    status = traitlets.Unicode().tag(sync=True)
    run = traitlets.Unicode().tag(sync=True)  # names the latest start, so that a view knows whether it is its own
    listed = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        source: Watchable = "browser",
        model: Model | PathLike = "xclip",
        labels: Labels | None = None,
        **options: Any,
    ) -> None:
        browser = isinstance(source, str) and source == "browser"
        self._source = None if browser else as_source(source, True, options.pop("fps", None))
        self._model, self._options = as_model(model), options
        self._labels = Watch(self._source or Pushed(), self._model, labels, **options).labels  # bad options fail here
        if self._source:
            self._source.ask()
        self._watch: Watch | None = None
        self._heard, self._unanswered = 0.0, 0
        self.error: BaseException | None = None
        self.events = Events()
        self.recordings: list[Path] = []
        retypable = self._model.checkpoint.open_vocabulary
        typed = ", ".join(self._model.vocabulary(labels)) if retypable and labels is not None else ""
        super().__init__(browser=browser, retypable=retypable, typed=typed)
        self.on_msg(self._receive)
        if Live._current is None:
            _on_interrupt(lambda: Live._current and Live._current.stop("Interrupted."))
        else:
            Live._current.stop("Stopped, because another live view was opened.")
        Live._current = self

    def start(self, run: str = "") -> None:
        if Live._current is not None:
            Live._current.stop()
        Live._current, self.error = self, None
        options: dict[str, Any] = self._options | ({"output": self._next_name()} if self.recordings else {})
        try:
            self._watch = watch = Watch(self._source or Pushed(), self._model, self._labels, **options)
        except VidlabError as error:
            self._fail(error)
            self.run = run
            return
        self.recordings += [] if watch.output is None else [local(watch.output)]
        self._heard, self._unanswered = time.monotonic(), 0
        with self.hold_sync():
            self.autostart, self.running, self.status, self.listed, self.run = False, True, "", "", run
        newest: list[Frame | None] = [None]
        arrived = threading.Event()

        def keep(frame: Frame) -> None:
            newest[0] = frame
            arrived.set()

        watch.listeners.append(keep)
        for work, arguments in ((self._infer, (watch,)), (self._display, (watch, newest, arrived))):
            threading.Thread(target=self._guarded, args=(work, *arguments), name="vidlab-live", daemon=True).start()

    def stop(self, status: str = "Stopped.") -> None:
        """Release the camera. Returns at once."""
        watch, self._watch = self._watch, None
        if watch is not None:
            watch.stop()
            written = watch.output is not None and local(watch.output).exists()
            with self.hold_sync():
                self.running, self.status = False, legible(status + (f" The video is in {watch.output}." * written))
        self.autostart = False

    def close(self) -> None:
        if getattr(self, "comm", None) is not None:
            self.stop()
        super().close()

    def _next_name(self) -> Path:
        first = self.recordings[0]
        names = itertools.chain([first], (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2)))
        return next(name for name in names if not name.exists())

    def _receive(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        self._heard, watch = time.monotonic(), self._watch
        match message["kind"]:
            case "start" if message["run"] != self.run:  # a view repeats itself until it is answered
                self.start(message["run"])
            case "stop" if message["run"] == self.run:
                self.stop(message["why"])
            case "drawn":
                self._unanswered -= 1
            case "frame":
                if watch is not None and isinstance(watch.source, Pushed) and message["run"] == self.run:
                    watch.source.push(bytes(buffers[0]), float(message["time"]))
                self.send({"kind": "taken"})
            case "labels":
                self._retype(message["text"])
        if message["kind"] in ("hello", "start", "stop"):  # changes may have been lost with the link
            self.send_state(["running", "status", "run", "listed"])
            self.send({"kind": "beat"})

    def _retype(self, text: str) -> None:
        try:
            # Split here, so that what is typed is never taken for the name of a file.
            self._labels = self._model.vocabulary(text.split(",") if text.strip() else None)
        except VidlabError as error:
            self.status = str(error)
            return
        self.typed, self.status = text, ""
        if watch := self._watch:
            watch.labels = self._labels

    def _guarded(self, work: Any, watch: Watch, *arguments: Any) -> None:
        """An error on a thread would otherwise vanish, and leave the camera on."""
        try:
            work(watch, *arguments)
        except Exception as error:
            if watch is self._watch:
                self._fail(error)

    def _fail(self, error: Exception) -> None:
        self.error, self.status = error, f"Error: {error}"
        self.stop(self.status)

    def _infer(self, watch: Watch) -> None:
        for window in watch:
            facts = {name: getattr(window, name) for name in ("end", "label", "score", "age")}
            top = replace(window.scores, probabilities=window.evidence).top(3)
            self.send({"kind": "window", "top": top, "newest": window.scores.times.max()} | facts)
            self.events = events = watch.events
            lines = [f"{each.start:.1f} to {each.end:.1f} s  {each.label}" for each in events[-EVENTS_SHOWN:]]
            heading = [f"The last {EVENTS_SHOWN} of {len(events)} events:"] * (len(events) > EVENTS_SHOWN)
            self.listed = "\n".join(heading + lines[::-1])
        if watch is self._watch:
            self.stop("The source has ended" + ("." if watch.events else ", with no event."))

    def _display(self, watch: Watch, newest: list[Frame | None], arrived: threading.Event) -> None:
        beaten = 0.0
        while watch is self._watch:
            if (now := time.monotonic()) - self._heard > UNSEEN:
                self.stop("Stopped, because the view was closed or out of reach, or the kernel was busy.")
            if now - beaten > 1:  # a view answers this, and takes silence for a dead kernel
                beaten, self._unanswered = now, 0
                self.send({"kind": "beat"})
            if not arrived.wait(0.2):
                continue
            arrived.clear()
            if (frame := newest[0]) and not self.browser and self._unanswered < IN_FLIGHT:
                self._unanswered += 1
                self.send({"kind": "picture"}, [_jpeg(frame)])


def _jpeg(frame: Frame) -> bytes:
    height, width = frame.pixels.shape[1:]
    pixels = resize(frame.pixels[None], scaled(height, width, min(height, width, 480)))[0]
    picture = cv2.cvtColor(pixels.permute(1, 2, 0).contiguous().numpy(), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()


def _on_interrupt(action: Any) -> None:
    """Act when the kernel is interrupted, whether or not a cell is running."""
    shell = get_ipython()
    if hasattr(shell, "kernel"):
        # ipykernel installs this handler between cells. Its own ignores the signal.
        shell.kernel.saved_sigint_handler = lambda *_: threading.Thread(target=action).start()
        shell.events.register(
            "post_run_cell", lambda run: isinstance(run.error_in_exec, KeyboardInterrupt) and action()
        )


live = Live
