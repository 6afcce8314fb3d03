"""One clip of a data set."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidlab.errors import VideoError
from vidlab.video import Video


@dataclass(frozen=True)
class Example:
    """A file, or its part from `start` to `end` seconds. Clips of one recording share a `group`."""

    path: Path
    label: str = ""
    group: str = ""
    split: str = ""
    start: float | None = None
    end: float | None = None

    def __fspath__(self) -> str:
        return str(self.path)

    def open(self, **options: Any) -> tuple[Video, float, float]:
        """The file, and the start and the length of this clip within it."""
        video = Video(self.path, **options)
        start, end = self.bounds(video.duration)
        return video, start, end - start

    def bounds(self, duration: float) -> tuple[float, float]:
        """Its start and end within a file of this duration."""
        start, end = self.start or 0.0, duration if self.end is None else min(self.end, duration)
        if start >= end:
            raise VideoError(f"{self.path}: the clip starts at {start:g} s, but the video lasts {duration:g} s")
        return start, end
