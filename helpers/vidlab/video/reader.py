"""A video, read by time."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import repeat
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from vidlab.clip import Clip, resize, scaled
from vidlab.errors import VideoError, VidlabError
from vidlab.storage import PathLike, file_sha256, local
from vidlab.video import hdr, pyav, stills, torchcodec
from vidlab.video.containers import explained, file_state
from vidlab.video.index import Index, scan
from vidlab.video.stills import Pixels

DECODERS = {"pyav": pyav.read, "torchcodec": torchcodec.read}
SLACK = 6e-4  # containers round timestamps, Matroska to the millisecond: 2/30 s must still find frame 2
IN_MEMORY = Path("<frames>")
Footage = PathLike | Clip | Pixels | Iterable[Pixels]


def default_decoder() -> str:
    """VIDLAB_DECODER if set; otherwise PyAV, which alone reports a frame that the decoder had to patch up."""
    return os.environ.get("VIDLAB_DECODER") or "pyav"


def content_digest(path: Path) -> str:
    """The SHA-256 of a file or a folder of frames, computed once in a process for as long as it stays as it is."""
    files = stills.frame_files(path) if path.is_dir() else [path]
    with explained(path):
        digests = [_digest(file.absolute(), file_state(file)) for file in files]
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


@lru_cache(maxsize=100_000)
def _digest(path: Path, _: tuple[int, ...]) -> str:
    return file_sha256(path)


class Video:
    """A video file, a folder of numbered pictures, a `Clip`, or uint8 RGB frames shaped (frames, height, width, 3).

    Times are seconds from its first frame, as a player shows them. `fps` is the rate of frames that carry no times.
    Of a file it holds only an index, and no two reads share a decoder, so threads and processes may share it.
    `threads` is how many a decoder may use; 0 lets FFmpeg choose.
    """

    def __init__(
        self, path: Footage, *, fps: float | None = None, decoder: str | None = None, threads: int = 0
    ) -> None:
        self.path = local(path) if isinstance(path, str | os.PathLike) else IN_MEMORY
        self.decoder, self.threads = decoder or default_decoder(), threads
        if self.decoder not in DECODERS:
            raise VidlabError(f"decoder {self.decoder!r}: choose {' or '.join(DECODERS)}")
        if self.decoder == "torchcodec" and not torchcodec.works():
            raise VidlabError("torchcodec cannot load FFmpeg's libraries; install FFmpeg, or use pyav")
        self._frames: Index | list[Path] | torch.Tensor
        self._source = None if self.path is IN_MEMORY else self.path.absolute()
        if isinstance(path, Clip):
            self._frames, self._source, self.codec = path.pixels, path.source, "raw"
            self.height, self.width = path.pixels.shape[-2:]
            # Its frames play in the order that it holds them, even if their times run backwards or repeat.
            steps = np.abs(np.diff(path.times))
            usual = float(np.median(steps[steps > 0])) if steps.any() else 1 / stills.rate(fps)
            self.times = np.r_[0, np.where(steps > 0, steps, usual).cumsum()]
            self.duration = float(self.times[-1] + usual)
        elif not isinstance(path, str | os.PathLike):
            self._frames, self.codec = stills.stacked(path), "raw"
            self.height, self.width = self._frames.shape[-2:]
            self._evenly(len(self._frames), stills.rate(fps))
        elif self.path.is_dir():
            self._frames, self.codec = stills.frame_files(self.path.absolute()), "pictures"
            self.height, self.width = stills.read_picture(self._frames[0]).shape[-2:]
            self._evenly(len(self._frames), stills.rate(fps))
        else:
            self._frames = index = scan(self.path)
            self.times, self.duration, self.codec = index.times, index.duration, index.codec
            self.height, self.width = index.size

    def _evenly(self, count: int, fps: float) -> None:
        self.times, self.duration = np.arange(count) / fps, count / fps

    @cached_property
    def digest(self) -> str:
        """What tells this video's content from any other's."""
        if isinstance(self._frames, Index):
            return content_digest(self._frames.path)
        if isinstance(self._frames, list):
            return f"{content_digest(self._frames[0].parent)} in {self.duration} s"
        digest = hashlib.sha256(repr(self._frames.shape).encode() + self.times.tobytes())
        for frame in self._frames:
            digest.update(frame.contiguous().numpy().data)
        return digest.hexdigest()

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
        index = self._frames
        return self.times[np.sort(index.frames[index.keys])] if isinstance(index, Index) else np.empty(0)

    def frames_at(self, seconds: ArrayLike, *, short_side: int | None = None, mode: str = "bilinear") -> Clip:
        """The frame on screen at each time, in the order asked. A time outside the video is an error.

        `short_side` shrinks each frame as it is decoded, so full-size frames never pile up.
        """
        numbers = self._on_screen(seconds)
        height, width = size = self._size(short_side)
        if len(numbers) * 3 * height * width > stills.MAX_BYTES:
            raise VideoError(
                f"{self.path}: {len(numbers):,} frames of {width}x{height} pass the limit of "
                f"{stills.MAX_BYTES >> 30} GB for one clip; give short_side, or use stream()"
            )
        pixels = torch.empty(len(numbers), height, width, 3, dtype=torch.uint8).permute(0, 3, 1, 2)
        distinct = np.unique(numbers)
        for number, frame in zip(distinct, self._decode(distinct, size, mode), strict=True):
            for place in np.flatnonzero(numbers == number):
                pixels[place] = frame[0]
        return Clip(pixels, self.times[numbers], self._source)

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
            yield from repeat(Clip(frame, self.times[[number]], self._source), count)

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
        held, wanted = self._frames, numbers.tolist()
        if isinstance(held, Index):
            frames = DECODERS[self.decoder](held, wanted, self.threads)
        elif isinstance(held, list):
            frames = stills.read_pictures(held, wanted, (self.height, self.width))
        else:
            frames = (held[number] for number in wanted)
        for frame in frames:
            frame = resize(frame[None], size, mode)
            yield hdr.to_sdr(frame, held.transfer) if isinstance(held, Index) and held.hdr else frame

    def __repr__(self) -> str:
        return (
            f"Video({self.path.name!r}, {self.width}x{self.height}, {self.duration:.2f} s, "
            f"{len(self)} frames, {self.fps:.1f} fps, {self.codec})"
        )
