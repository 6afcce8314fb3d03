"""Decoding with torchcodec, which needs FFmpeg's shared libraries on the system."""

from collections.abc import Iterator, Sequence
from functools import cache

import torch

from vidlab.storage import ASSETS
from vidlab.video import pyav
from vidlab.video.index import LONG, Index


@cache
def works() -> bool:
    """torchcodec imports without FFmpeg and fails on first use, so use it once."""
    try:
        from torchcodec.decoders import VideoDecoder

        VideoDecoder(ASSETS / "parkour.mp4", seek_mode="approximate")
    except (ImportError, OSError, RuntimeError):
        return False
    return True


def read(index: Index, numbers: Sequence[int], threads: int) -> Iterator[torch.Tensor]:
    """As `pyav.read`, which takes over at the first frame that torchcodec gets wrong or cannot decode."""
    done = 0
    for frame in _verified(index, numbers, threads):
        done += 1
        yield frame
    if done < len(numbers):
        yield from pyav.read(index, numbers[done:], threads)


def _verified(index: Index, numbers: Sequence[int], threads: int) -> Iterator[torch.Tensor]:
    """Frames for as long as each carries the timestamp asked for."""
    from torchcodec.decoders import VideoDecoder

    # It trusts the container. Outside MP4, or from a false keyframe, it can give wrong frames with the right stamps.
    plain = index.container.startswith("mov") and not (index.damaged or index.orientation.mirrored)
    # And each decoder that it makes reads the whole file again.
    if index.stamps is None or not plain or len(index.times) >= LONG or not pyav.jumps_are_sound(index, numbers):
        return
    try:
        decoder = VideoDecoder(
            index.path,
            stream_index=index.stream,
            num_ffmpeg_threads=threads,
            output_dtype=torch.float32 if index.hdr else torch.uint8,
        )
        for number in numbers:
            frame = decoder.get_frame_at(number)
            if round(frame.pts_seconds / index.time_base) != index.stamps[number]:
                return
            yield frame.data
    except (RuntimeError, ValueError, IndexError, TypeError):  # TypeError: a name that is not UTF-8
        return
