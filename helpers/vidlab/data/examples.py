"""One clip of a data set, and turning whatever someone holds into such clips."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from vidlab.clip import Clip
from vidlab.errors import VideoError
from vidlab.storage import local
from vidlab.video import Video, find_videos
from vidlab.video.reader import Footage, content_digest
from vidlab.video.stills import Pixels

Sources = Footage | Iterable[Footage]  # a `Video` and an `Example` are paths too


@dataclass(frozen=True)
class Example:
    """A file, or its part from `start` to `end` seconds. Clips of one recording share a `group`.

    `fps` is the rate of a folder of frames.
    """

    path: Path
    label: str = ""
    group: str = ""
    split: str = ""
    start: float | None = None
    end: float | None = None
    fps: float | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.path, str):
            object.__setattr__(self, "path", local(self.path))

    def __fspath__(self) -> str:
        return str(self.path)

    def video(self, **options: Any) -> Video:
        """The whole of its file."""
        return Video(self.path, fps=self.fps, **options)

    def open(self, **options: Any) -> tuple[Video, float, float]:
        """The file, and the start and the length of this clip within it."""
        video = self.video(**options)
        start, end = self.bounds(video.duration)
        return video, start, end - start

    def content(self) -> str:
        """What tells its file's content from any other's. A video file is not opened for it."""
        return self.video().digest if self.path.is_dir() else content_digest(self.path)

    def bounds(self, duration: float) -> tuple[float, float]:
        """Its start and end within a file of this duration."""
        start, end = self.start or 0.0, duration if self.end is None else min(self.end, duration)
        if start >= end:
            raise VideoError(f"{self.path}: the clip starts at {start:g} s, but the video lasts {duration:g} s")
        return start, end


@dataclass(frozen=True)
class Opened(Example):
    """A clip of a video that is open already, and that may exist only in memory."""

    held: Video | None = field(default=None, repr=False)

    def video(self, **_: Any) -> Video:
        assert self.held is not None
        return self.held

    def content(self) -> str:
        return self.video().digest


def as_example(source: Footage, fps: float | None = None) -> Example:
    """One video, or one stretch of one. A folder is taken for its frames."""
    if isinstance(source, Example):
        return source
    if isinstance(source, str | os.PathLike) and not isinstance(source, Video):
        return Example(local(source), fps=fps)
    video = source if isinstance(source, Video) else Video(source, fps=fps)
    return Opened(video.path, held=video)


def gather(videos: Sources, fps: float | None = None) -> list[Example]:
    """One example for each video. A folder stands for all the videos below it, and a run of frames for one video."""
    sources: Iterable[Any] = [videos]
    if not isinstance(videos, str | os.PathLike | Clip) and getattr(videos, "ndim", 1) in (1, 5):
        if not isinstance(videos, Iterable):
            raise VideoError(f"a {type(videos).__name__} is not a video; give a path, a Clip or frames")
        if (first := next(rest := iter(videos), None)) is None:
            return []
        sources = chain([first], rest)
        if isinstance(first, Pixels) and getattr(first, "ndim", 3) < 4:
            sources = [sources]
    found = []
    for source in sources:
        if type(example := as_example(source, fps)) is Example and source is not example and example.path.is_dir():
            if not (inside := [Example(file, fps=fps) for file in find_videos(example.path)]):
                raise VideoError(f"{example.path}: holds no videos")
            found += inside
        else:
            found.append(example)
    return found
