"""Frames as they come: from a camera, a network stream, a browser or a file."""

import math
import os
import re
import sys
import threading
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from time import monotonic, sleep
from typing import Any
from urllib.request import url2pathname

import av
import numpy as np
import torch

from vidlab.clip import Clip
from vidlab.data import as_example
from vidlab.errors import VideoError
from vidlab.progress import say
from vidlab.storage import without_secrets
from vidlab.video import stills
from vidlab.video.containers import decode
from vidlab.video.orientation import Orientation
from vidlab.video.reader import SLACK, Footage

NETWORK = "http,https,httpproxy,tcp,tls,udp,rtp,srtp,rtmp,rtmps,srt,crypto"  # so that a stream cannot name a file


@dataclass(frozen=True, eq=False)
class Frame:
    """uint8 RGB (3, height, width), its second in the stream, and when it arrived by `time.monotonic`."""

    pixels: torch.Tensor
    time: float
    arrived: float = field(default_factory=monotonic)


def _channels_first(rgb: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(rgb).permute(2, 0, 1)


class Source(ABC):
    """Something to watch. A `live` one does not wait for its reader."""

    live = True
    name = "camera"
    start, end = 0.0, math.inf  # in its own seconds

    def ask(self) -> None:  # noqa: B027
        """Do, on the calling thread, whatever must not be left to the thread that captures."""

    @abstractmethod
    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        """Frames in order of time, until the source ends or `stop` is set. The device is released at the end."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name})"


class File(Source):
    """A video file, as fast as it can be read or, with `realtime`, at its own pace like a camera."""

    def __init__(self, video: Footage, *, realtime: bool = False, fps: float | None = None) -> None:
        self.video, self.start, length = as_example(video, fps).open(threads=1 if realtime else 0)
        self.live, self.name, self.end = realtime, self.video.path.name, self.start + length

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        began, shown = None, self.video.times
        times = np.r_[self.start, shown[(self.start + SLACK < shown) & (shown < self.end - SLACK)]]
        if self.live:  # a camera goes on sending a scene that stands still, and a gap would be taken for a stall
            held = [np.arange(at, until, 0.5) for at, until in pairwise([*times, self.end]) if until - at > 1]
            times = np.unique(np.concatenate([times, *held]))
        for time, clip in zip(times.tolist(), self.video.stream(times, short_side=1080), strict=True):
            began = began or monotonic() - time
            due = began + time if self.live else monotonic()
            if stop.wait(max(0, due - monotonic())):
                return
            yield Frame(clip.pixels[0], time, due)


class Frames(Source):
    """Frames from any iterator, which may never end. Each is taken only when the model is ready for it."""

    live, name = False, "frames"

    def __init__(self, frames: Iterable[stills.Pixels | Clip], fps: float | None = None) -> None:
        self._frames, self._fps = frames, fps and stills.rate(fps)

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        shape, latest, period = None, None, 0.0
        for number, item in enumerate(self._frames):
            if isinstance(item, Clip):  # as `Video.stream` gives them
                timed = list(zip(item.pixels, item.times.tolist(), strict=True))
            else:  # a copy, because a camera may fill the same buffer again
                self._fps = self._fps or stills.rate(None)
                timed = [(stills.channels_first(item).clone(), number / self._fps)]
            for pixels, time in timed:
                if pixels.shape != (shape := shape or pixels.shape) or time < (latest or 0):
                    raise VideoError(f"frame {number} is not the size of the first, or its time runs backwards")
                latest, period = time, 0.0 if latest is None else time - latest
                yield Frame(pixels, time)
            if stop.is_set():
                return
        self.end = (latest or 0) + period


class Camera(Source):
    """A camera on the machine that runs Python, through OpenCV."""

    WARM_UP = 8  # frames that pass while the exposure settles
    _in_use: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)  # noqa: RUF012

    def __init__(self, number: int = 0, *, patience: float = 10) -> None:
        self.number, self.name, self.patience = number, f"camera {number}", patience

    def ask(self) -> None:
        """macOS shows its prompt for permission only if the camera is first opened on the main thread."""
        import cv2

        if self.number not in self._in_use:
            cv2.VideoCapture(self.number).release()

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        import cv2

        # A watch that has just been stopped may need a moment to let go.
        if not self._in_use[self.number].acquire(timeout=3):
            raise VideoError(f"{self.name}: it is already being watched; stop that first")
        capture, began, latest = None, None, monotonic()
        try:
            while not stop.is_set():
                capture = capture or self._open(cv2, configure=True) or self._open(cv2, configure=False)
                if capture is None and began is None:
                    raise VideoError(
                        f"{self.name}: cannot be opened. Check that it is plugged in, that no other program has it, "
                        "and that Python may use it. If Python runs on another machine, use the browser's camera."
                    )
                if capture is not None and (picture := self._read(capture)) is not None:
                    began = began or monotonic()
                    yield Frame(_channels_first(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)), monotonic() - began)
                    latest = monotonic()
                    continue
                if monotonic() - latest > self.patience:
                    raise VideoError(f"{self.name}: it stopped sending pictures")
                capture = capture and capture.release()  # it may be plugged in again
                stop.wait(0.5)
        finally:
            if capture is not None:
                capture.release()
            self._in_use[self.number].release()

    def _open(self, cv2: Any, configure: bool) -> Any:
        """OpenCV picks the system's own backend. The buffer size is left alone: 1 halves V4L2's rate."""
        capture = cv2.VideoCapture(self.number)
        settings = {
            cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"MJPG"),
            cv2.CAP_PROP_FRAME_WIDTH: 640,
            cv2.CAP_PROP_FRAME_HEIGHT: 480,
            # A camera keeps the manual exposure that the last program set. V4L2 calls automatic 3.
            cv2.CAP_PROP_AUTO_EXPOSURE: 3 if sys.platform == "linux" else 1,
        }
        for setting, value in settings.items() if configure and capture.isOpened() else ():
            try:
                capture.set(setting, value)
            except cv2.error:
                continue
        if capture.isOpened() and all(self._read(capture) is not None for _ in range(self.WARM_UP)):
            return capture
        capture.release()
        return None

    @staticmethod
    def _read(capture: Any) -> np.ndarray | None:
        for _ in range(5):  # cameras drop the odd frame
            worked, picture = capture.read()
            if worked:
                return picture
            sleep(0.02)
        return None


class Stream(Source):
    """An RTSP or HTTP stream. If it stalls, closes or resets, it is reconnected for up to `patience` seconds.

    Only a recording, which states its length, may end without an error.
    """

    def __init__(self, url: str, *, timeout: float = 10, patience: float = 60) -> None:
        self._url, self.timeout, self.patience, self.name = url, timeout, patience, without_secrets(url)
        self._recording = False

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        began, latest, told = monotonic(), None, None
        while not stop.is_set():
            cause = "it closed the connection"
            try:
                for frame in self._connection(stop, began, latest.time if latest else -1):
                    yield (latest := frame)
                if stop.is_set() or (self._recording and latest):
                    return
            except (av.FFmpegError, OSError) as error:
                cause = "timed out" if isinstance(error, av.ExitError) else error.strerror or cause
            # Raised out here, because FFmpeg's own error quotes the whole address.
            if latest is None or self._recording:
                raise VideoError(f"{self.name}: cannot be read: {cause}")
            if monotonic() - latest.arrived > self.patience:
                raise VideoError(f"{self.name}: lost, and not back within {self.patience:g} s: {cause}")
            if told is not latest:
                say(f"{self.name}: {cause}; reconnecting.")
            told = latest
            stop.wait(1)

    def _connection(self, stop: threading.Event, began: float, previous: float) -> Iterator[Frame]:
        options = {"analyzeduration": "500000", "protocol_whitelist": NETWORK}
        options |= {"rtsp_transport": "tcp"} if self._url.lower().startswith("rtsp") else {}
        with av.open(self._url, container_options=options, timeout=self.timeout) as container:
            if not container.streams.video:
                raise VideoError(f"{self.name}: has no video stream")
            stamped = "jpeg" not in container.format.name  # Motion JPEG has no clock, and FFmpeg invents one
            self._recording = bool(container.duration) or (stamped and 0 < (container.size or 0) < 2**31 - 1)
            offset = orientation = None
            for picture in (each for packet in container.demux(video=0) for each in decode(packet) or ()):
                now = monotonic() - began
                stamp = picture.time if stamped and picture.time is not None else now
                if offset is None or not 0 <= stamp + offset - previous < 5:  # its clock started or jumped
                    offset = max(now, previous) - stamp
                previous = stamp + offset
                # A recording comes all at once, so play it at its own pace. A camera must never be kept waiting.
                if stop.wait(max(0, previous - now) if self._recording else 0):
                    return
                rgb = torch.from_numpy(picture.to_ndarray(format="rgb24"))
                orientation = orientation or Orientation.of(picture)
                yield Frame(orientation.upright(rgb), previous)


class Pushed(Source):
    """JPEG frames that someone else delivers, such as the browser. Only the newest few are ever held."""

    name = "the browser's camera"

    def __init__(self) -> None:
        self._waiting: deque[tuple[bytes, float, float]] = deque(maxlen=4)
        self._news = threading.Event()

    def push(self, jpeg: bytes, seconds: float) -> None:
        self._waiting.append((jpeg, seconds, monotonic()))
        self._news.set()

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        import cv2

        while not stop.is_set():
            self._news.wait(0.1)
            self._news.clear()
            while self._waiting:
                jpeg, seconds, arrived = self._waiting.popleft()
                if (picture := cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)) is not None:
                    yield Frame(_channels_first(picture), seconds, arrived)


Watchable = Source | Footage | Iterable[Clip] | int


def as_source(source: Watchable, realtime: bool = False, fps: float | None = None) -> Source:
    """A number is a camera, an address is a stream, an iterator gives frames, and anything else is a video."""
    if isinstance(source, Source):
        return source
    if isinstance(source, str) and "://" in source:
        return File(url2pathname(source[7:]), realtime=realtime) if source.startswith("file://") else Stream(source)
    if isinstance(source, int):
        return Camera(source)
    if (
        isinstance(source, str)
        and (match := re.fullmatch(r"(/dev/video)?(\d+)", source))
        and not os.path.isfile(source)
    ):
        return Camera(int(match[2]))
    if isinstance(source, str | os.PathLike | Clip | stills.Pixels):
        return File(source, realtime=realtime, fps=fps)
    if not isinstance(source, Iterable):
        raise VideoError(f"a {type(source).__name__} cannot be watched; give a camera, an address, a file or frames")
    return Frames(source, fps)
