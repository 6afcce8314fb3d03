"""Frames as they come: from a camera, a network stream, a browser or a file."""

import errno
import itertools
import os
import re
import sys
import threading
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import Any

import av
import numpy as np
import torch

from vidlab.errors import VideoError
from vidlab.storage import PathLike
from vidlab.video import Video
from vidlab.video.index import decode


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

    @abstractmethod
    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        """Frames in order of time, until the source ends or `stop` is set. The device is released at the end."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name})"


class File(Source):
    """A video file, as fast as it can be read or, with `realtime`, at its own pace like a camera."""

    def __init__(self, video: PathLike | Video, *, realtime: bool = False) -> None:
        self.video = video if isinstance(video, Video) else Video(video, threads=1 if realtime else 0)
        self.live, self.name = realtime, self.video.path.name

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        began = None
        for clip in self.video.stream(short_side=1080):
            began = began or monotonic()
            due = began + clip.times[0] if self.live else monotonic()
            if stop.wait(max(0, due - monotonic())):
                return
            yield Frame(clip.pixels[0], float(clip.times[0]), due)


class Camera(Source):
    """A camera on the machine that runs Python, through OpenCV."""

    WARM_UP = 8  # frames that pass while the exposure settles
    _in_use: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)  # noqa: RUF012

    def __init__(self, number: int = 0) -> None:
        self.number, self.name = number, f"camera {number}"

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        import cv2

        # A watch that has just been stopped may need a moment to let go.
        if not self._in_use[self.number].acquire(timeout=3):
            raise VideoError(f"{self.name}: it is already being watched; stop that first")
        capture = None
        try:
            capture = self._open(cv2, configure=True) or self._open(cv2, configure=False)
            if capture is None:
                raise VideoError(
                    f"{self.name}: cannot be opened. Check that it is plugged in, that no other program has it, and "
                    "that Python may use it. If Python runs on another machine, use the browser's camera."
                )
            began = monotonic()
            while not stop.is_set():
                if (picture := self._read(capture)) is None:
                    raise VideoError(f"{self.name}: it stopped sending pictures")
                yield Frame(_channels_first(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)), monotonic() - began)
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
    """An RTSP or HTTP stream. After a stall it reconnects, for up to `patience` seconds."""

    def __init__(self, url: str, *, timeout: float = 10, patience: float = 60) -> None:
        self._url, self.timeout, self.patience = url, timeout, patience
        # Passwords come before the host or in the query; some cameras even want them in the path.
        scheme, _, rest = url.partition("://")
        self.name = f"{scheme}://" + re.split(r"[/?#]", rest.rpartition("@")[2])[0]
        if "@" in rest and re.search(r"[?&;]", rest.rpartition("@")[0]):
            self.name = f"{scheme} stream"  # the @ may be inside a password in the query

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        began, latest = monotonic(), None
        while not stop.is_set():
            try:
                for frame in self._connection(stop, began, latest.time if latest else -1):
                    yield (latest := frame)
                return
            except (av.FFmpegError, OSError) as error:
                if latest and (error.errno == errno.EIO or isinstance(error, av.InvalidDataError | av.EOFError)):
                    return  # the server ended the stream
                cause = error.strerror if not isinstance(error, av.ExitError) else "timed out"
            # Raised out here, because FFmpeg's own error quotes the whole address.
            if latest is None or monotonic() - latest.arrived > self.patience:
                raise VideoError(f"{self.name}: cannot be read: {cause}")
            stop.wait(1)

    def _connection(self, stop: threading.Event, began: float, previous: float) -> Iterator[Frame]:
        options = {"analyzeduration": "500000"} | ({"rtsp_transport": "tcp"} if self._url.startswith("rtsp") else {})
        with av.open(self._url, container_options=options, timeout=self.timeout) as container:
            if not container.streams.video:
                raise VideoError(f"{self.name}: has no video stream")
            stamped = "jpeg" not in container.format.name  # Motion JPEG has no clock, and FFmpeg invents one
            offset = None
            for picture in itertools.chain.from_iterable(map(decode, container.demux(video=0))):
                now = monotonic() - began
                stamp = picture.time if stamped and picture.time is not None else now
                if offset is None or not 0 <= stamp + offset - previous < 5:  # its clock started or jumped
                    offset = max(now, previous) - stamp
                previous = stamp + offset
                # A recording comes all at once, so play it at its own pace. A camera must never be kept waiting.
                if stop.wait(max(0, previous - now) if container.duration else 0):
                    return
                pixels = _channels_first(picture.to_ndarray(format="rgb24"))
                yield Frame(pixels.rot90(round(picture.rotation / 90), (1, 2)), previous)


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


Watchable = Source | Video | PathLike | int


def as_source(source: Watchable, realtime: bool = False) -> Source:
    """A number is a camera, an address is a stream, and anything else is a file."""
    if isinstance(source, Source):
        return source
    if isinstance(source, str) and "://" in source:
        return Stream(source)
    if isinstance(source, int):
        return Camera(source)
    if (
        isinstance(source, str)
        and (match := re.fullmatch(r"(/dev/video)?(\d+)", source))
        and not os.path.isfile(source)
    ):
        return Camera(int(match[2]))
    return File(source, realtime=realtime)
