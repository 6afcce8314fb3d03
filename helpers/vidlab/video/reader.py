"""A video file, read by time."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from vidlab.clip import Clip, resize, scaled
from vidlab.errors import VideoError, VidlabError
from vidlab.storage import PathLike
from vidlab.video import hdr, pyav, torchcodec
from vidlab.video.index import scan

DECODERS = {"torchcodec": torchcodec.read, "pyav": pyav.read}
MAX_CLIP_BYTES = 4 << 30
SLACK = 6e-4  # containers round timestamps, Matroska to the millisecond: 2/30 s must still find frame 2


def default_decoder() -> str:
    """VIDLAB_DECODER if set; otherwise torchcodec where FFmpeg's libraries are present, else PyAV."""
    return os.environ.get("VIDLAB_DECODER") or ("torchcodec" if torchcodec.works() else "pyav")


class Video:
    """A video file. Times are seconds from its first frame, as a player shows them.

    It holds only an index. Every read opens a decoder of its own, so threads and processes may share it.
    `threads` is how many a decoder may use; 0 lets FFmpeg choose.
    """

    def __init__(self, path: PathLike, *, decoder: str | None = None, threads: int = 0) -> None:
        self.path = Path(path).expanduser()
        self.decoder = decoder or default_decoder()
        self.threads = threads
        if self.decoder not in DECODERS:
            raise VidlabError(f"decoder {self.decoder!r}: choose {' or '.join(DECODERS)}")
        if self.decoder == "torchcodec" and not torchcodec.works():
            raise VidlabError("torchcodec cannot load FFmpeg's libraries; install FFmpeg, or use pyav")
        self._index = scan(self.path)
        self.times, self.duration, self.codec = self._index.times, self._index.duration, self._index.codec
        self.height, self.width = self._index.size

    def __fspath__(self) -> str:
        return str(self.path)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def fps(self) -> float:
        """The average frame rate."""
        return len(self) / self.duration

    @property
    def keyframe_times(self) -> np.ndarray:
        """The moments that decoding can start from."""
        stamps = self._index.stamps
        return np.zeros(1) if stamps is None else self.times[np.isin(stamps, self._index.keyframes[:, 0])]

    def frames_at(self, seconds: ArrayLike, *, short_side: int | None = None, mode: str = "bilinear") -> Clip:
        """The frame on screen at each time, in the order asked. A time outside the video is an error.

        `short_side` shrinks each frame as it is decoded, so full-size frames never pile up.
        """
        numbers = self._on_screen(seconds)
        height, width = size = self._size(short_side)
        if len(numbers) * 3 * height * width > MAX_CLIP_BYTES:
            raise VideoError(
                f"{self.path}: {len(numbers):,} frames of {width}x{height} pass the limit of "
                f"{MAX_CLIP_BYTES >> 30} GB for one clip; give short_side, or use stream()"
            )
        pixels = torch.empty(len(numbers), height, width, 3, dtype=torch.uint8).permute(0, 3, 1, 2)
        distinct = np.unique(numbers)
        for number, frame in zip(distinct, self._decode(distinct, size, mode), strict=True):
            for place in np.flatnonzero(numbers == number):
                pixels[place] = frame[0]
        return Clip(pixels, self.times[numbers], self._index.path)

    def stream(
        self, seconds: ArrayLike | None = None, *, short_side: int | None = None, mode: str = "bilinear"
    ) -> Iterator[Clip]:
        """One frame at a time, in constant memory: every frame, or the one on screen at each rising time."""
        numbers = np.arange(len(self)) if seconds is None else self._on_screen(seconds)
        if (np.diff(numbers) < 0).any():
            raise VideoError(f"{self.path}: stream() needs rising times; frames_at() takes any order")
        distinct, repeats = np.unique(numbers, return_counts=True)
        frames = self._decode(distinct, self._size(short_side), mode)
        for number, count, frame in zip(distinct, repeats, frames, strict=True):
            yield from [Clip(frame, self.times[[number]], self._index.path)] * count

    def _on_screen(self, seconds: ArrayLike) -> np.ndarray:
        times = np.asarray(seconds, dtype=float).ravel()
        if not times.size:
            raise VideoError(f"{self.path}: no times were asked for")
        slack = min(SLACK, 0.25 / self.fps)
        if (outside := ~((times >= -slack) & (times <= self.duration + 2 * slack))).any():
            raise VideoError(f"{self.path}: no frame at {times[outside][0]:g} s; it lasts {self.duration:g} s")
        return np.searchsorted(self.times, times + slack, side="right") - 1

    def _size(self, short_side: int | None) -> tuple[int, int]:
        if short_side is None or short_side >= min(self.height, self.width):
            return self.height, self.width
        return scaled(self.height, self.width, short_side)

    def _decode(self, numbers: np.ndarray, size: tuple[int, int], mode: str) -> Iterator[torch.Tensor]:
        for frame in DECODERS[self.decoder](self._index, numbers.tolist(), self.threads):
            frame = resize(frame[None], size, mode)
            yield hdr.to_sdr(frame, self._index.transfer) if self._index.hdr else frame

    def __repr__(self) -> str:
        return (
            f"Video({self.path.name!r}, {self.width}x{self.height}, {self.duration:.2f} s, "
            f"{len(self)} frames, {self.fps:.1f} fps, {self.codec})"
        )


def as_video(video: PathLike | Video) -> Video:
    return video if isinstance(video, Video) else Video(video)
