"""The live view in JupyterLab."""

import threading
import time
from pathlib import Path
from typing import Any, ClassVar

import anywidget
import cv2
import traitlets
from IPython import get_ipython

from vidlab.cameras import Frame, Pushed, Watchable, as_source
from vidlab.clip import resize, scaled
from vidlab.errors import VidlabError
from vidlab.labels import Labels
from vidlab.models import Model, as_model
from vidlab.storage import PathLike
from vidlab.streaming import Watch

IN_FLIGHT = 3  # pictures sent and not yet drawn; beyond that they are dropped
UNSEEN = 15  # seconds without a word from any view, after which the camera is released


class Live(anywidget.AnyWidget):
    """A picture with live labels. It starts when it is shown, and the cell returns at once.

    `source` is "browser" for the camera beside you, wherever the kernel runs, or anything that `watch` takes.
    Other options go to `watch`. A new live view stops the one before.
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

    def __init__(
        self,
        source: Watchable = "browser",
        model: Model | PathLike = "xclip",
        labels: Labels | None = None,
        **options: Any,
    ) -> None:
        self._source = None if source == "browser" else as_source(source, realtime=True)
        self._model, self._options = as_model(model), options
        self._labels = Watch(Pushed(), self._model, labels, **options).labels  # bad options fail in the cell
        self._watch: Watch | None = None
        self._heard, self._unanswered = 0.0, 0
        self.error: BaseException | None = None
        retypable = self._model.checkpoint.open_vocabulary
        typed = ", ".join(self._model.vocabulary(labels)) if retypable and labels is not None else ""
        super().__init__(browser=self._source is None, retypable=retypable, typed=typed)
        self.on_msg(self._receive)
        if Live._current is None:
            _on_interrupt(lambda: Live._current and Live._current.stop("Interrupted."))
        else:
            Live._current.stop("Stopped, because another live view was opened.")
        Live._current = self

    def start(self) -> None:
        if Live._current is not None:
            Live._current.stop()
        Live._current, self.error = self, None
        try:
            self._watch = watch = Watch(self._source or Pushed(), self._model, self._labels, **self._options)
        except VidlabError as error:
            return self._fail(error)
        self._heard, self._unanswered = time.monotonic(), 0
        self.autostart, self.running, self.status = False, True, ""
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
            self.running, self.status = False, status
        self.autostart = False

    def close(self) -> None:
        if getattr(self, "comm", None) is not None:
            self.stop()
        super().close()

    def _receive(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        self._heard, watch = time.monotonic(), self._watch
        match message["kind"]:
            case "start":
                self.start()
            case "stop":
                self.stop(message.get("why", "Stopped."))
            case "drawn":
                self._unanswered -= 1
            case "frame":
                if watch is not None and isinstance(watch.source, Pushed):
                    watch.source.push(bytes(buffers[0]), float(message["time"]))
                self.send({"kind": "taken"})
            case "labels":
                self._retype(message["text"])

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
        self.error = error
        self.stop()
        self.status = f"Error: {error}"

    def _infer(self, watch: Watch) -> None:
        for window in watch:
            facts = {name: getattr(window, name) for name in ("end", "label", "score", "age")}
            self.send({"kind": "window", "top": window.scores.top(3), "newest": window.scores.times.max()} | facts)
        if watch is self._watch:
            self.stop("The source has ended.")

    def _display(self, watch: Watch, newest: list[Frame | None], arrived: threading.Event) -> None:
        while watch is self._watch:
            if time.monotonic() - self._heard > UNSEEN and not self.browser:
                if self._unanswered > 0:
                    self.stop("Stopped, because the view was closed or the kernel was busy.")
                self._heard = time.monotonic()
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
