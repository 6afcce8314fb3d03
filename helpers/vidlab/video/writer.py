"""Writing frames as an H.264 file that any browser plays."""

from collections.abc import Iterable
from fractions import Fraction

import av
import numpy as np
import torch

from vidlab.errors import VideoError
from vidlab.storage import PathLike, atomic


def write_video(path: PathLike, frames: Iterable[torch.Tensor], fps: float, *, quality: int = 20) -> None:
    """Encode uint8 (3, height, width) frames, atomically. A lower `quality` number is a better picture."""
    rate = Fraction(fps).limit_denominator(1001)
    with atomic(path) as scratch, av.open(str(scratch.absolute()), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, {"crf": str(quality), "preset": "veryfast"})
        number = -1
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels.permute(1, 2, 0).numpy()), "rgb24")
            if number == 0:
                stream.width, stream.height = frame.width + frame.width % 2, frame.height + frame.height % 2
            container.mux(stream.encode(frame))
        if number < 0:
            raise VideoError(f"{path}: there are no frames to write")
        container.mux(stream.encode())
