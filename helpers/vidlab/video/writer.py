"""Writing frames as an H.264 file that any browser plays."""

from collections.abc import Iterable
from fractions import Fraction

import av
import numpy as np
import torch

from vidlab.errors import VideoError
from vidlab.storage import PathLike, atomic


def encode(stream: av.VideoStream, frame: av.VideoFrame | None) -> None:
    """Add a frame to the stream's file; None flushes it. The first frame sets the size."""
    if frame is not None and not stream.cctx.is_open:
        stream.cctx.width, stream.cctx.height = frame.width + frame.width % 2, frame.height + frame.height % 2
    assert isinstance(stream.container, av.container.OutputContainer)
    stream.container.mux(stream.encode(frame))


def as_rgb(pixels: torch.Tensor) -> np.ndarray:
    return np.ascontiguousarray(pixels.permute(1, 2, 0).numpy())


def write_video(path: PathLike, frames: Iterable[torch.Tensor], fps: float, *, quality: int = 20) -> None:
    """Encode uint8 (3, height, width) frames, atomically. A lower `quality` number is a better picture."""
    with atomic(path) as scratch, scratch.open("wb") as file, av.open(file, "w", format="mp4") as container:
        options = {"crf": str(quality), "preset": "veryfast"}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        for pixels in frames:
            encode(stream, av.VideoFrame.from_ndarray(as_rgb(pixels), "rgb24"))
        if not stream.cctx.is_open:
            raise VideoError(f"{path}: there are no frames to write")
        encode(stream, None)
