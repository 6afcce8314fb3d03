"""Writing frames as an H.264 file that any browser plays."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from typing import Any, Self

import av
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from vidlab.errors import VideoError
from vidlab.storage import PathLike, atomic


@contextmanager
def _encoder(path: PathLike, rate: Fraction, quality: int) -> Iterator[av.VideoStream]:
    with atomic(path) as scratch, av.open(str(scratch.absolute()), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, {"crf": str(quality), "preset": "veryfast"})
        yield stream
        if not stream.cctx.is_open:
            raise VideoError(f"{path}: there are no frames to write")
        _encode(stream, None)


def _encode(stream: av.VideoStream, frame: av.VideoFrame | None) -> None:
    if frame is not None and not stream.cctx.is_open:
        stream.cctx.width, stream.cctx.height = frame.width + frame.width % 2, frame.height + frame.height % 2
    assert isinstance(stream.container, av.container.OutputContainer)
    stream.container.mux(stream.encode(frame))


def _rgb(pixels: torch.Tensor) -> np.ndarray:
    return np.ascontiguousarray(pixels.permute(1, 2, 0).numpy())


def write_video(path: PathLike, frames: Iterable[torch.Tensor], fps: float, *, quality: int = 20) -> None:
    """Encode uint8 (3, height, width) frames, atomically. A lower `quality` number is a better picture."""
    with _encoder(path, Fraction(fps).limit_denominator(1001), quality) as stream:
        for pixels in frames:
            _encode(stream, av.VideoFrame.from_ndarray(_rgb(pixels), "rgb24"))


class Recorder:
    """Records frames at their own times, with `caption` on them. However it ends, what came so far is kept."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.caption = path, ""
        self._lock, self._files, self._last = threading.Lock(), ExitStack(), -1
        self._stream: av.VideoStream | None = None

    def __enter__(self) -> Self:
        self._stream = self._files.enter_context(_encoder(self.path, Fraction(30), quality=23))
        self._stream.cctx.time_base = Fraction(1, 1000)
        return self

    def __exit__(self, *raised: Any) -> None:
        with self._lock:
            self._stream = None
            self._files.__exit__(*(raised if self._last < 0 else (None, None, None)))

    def add(self, pixels: torch.Tensor, seconds: float) -> None:
        picture = Image.fromarray(_rgb(pixels))
        if caption := self.caption:
            pen, font = ImageDraw.Draw(picture), ImageFont.load_default(max(12, picture.height // 16))
            pen.rectangle((0, 0, font.getlength(caption) + 16, max(12, picture.height // 16) * 1.3 + 8), "black")
            pen.text((8, 4), caption, "white", font)
        frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
        with self._lock:
            if self._stream is not None:
                self._last = max(self._last + 1, round(1000 * seconds))
                frame.pts, frame.time_base = self._last, Fraction(1, 1000)
                _encode(self._stream, frame)
