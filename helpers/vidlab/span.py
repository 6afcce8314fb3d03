"""A stretch of time in a video."""

import re
from dataclasses import dataclass
from pathlib import PurePath

import pandas as pd

from vidlab.tables import Table, table_of


@dataclass(frozen=True)
class Span:
    """From `start` to `end` in seconds, with what happens there if that is known.

    `key_time` is the moment that shows it best. A search marks a span `weak` if it shows no clear sign of the words.
    """

    start: float
    end: float
    label: str | None = None
    score: float = 1.0
    video: str = ""
    key_time: float | None = None
    weak: bool | None = None

    def __post_init__(self) -> None:
        if not self.start <= self.end:
            raise ValueError(f"a span cannot run from {self.start} s to {self.end} s")

    @property
    def duration(self) -> float:
        return self.end - self.start

    def overlap(self, other: "Span") -> float:
        """The seconds that both spans cover."""
        return max(0.0, min(self.end, other.end) - max(self.start, other.start))

    def iou(self, other: "Span") -> float:
        """Temporal intersection over union."""
        shared = self.overlap(other)
        return shared / (self.duration + other.duration - shared) if shared else 0.0


class Spans(Table, list[Span]):
    """A list of spans that prints as a table."""

    def to_pandas(self) -> pd.DataFrame:
        searched = ["weak"] * any(span.weak is not None for span in self)
        return table_of(map(vars, self), ["video", "start", "end", "label", "score", "key_time", *searched])

    def _shown(self) -> pd.DataFrame:
        table = self.to_pandas().dropna(axis=1, how="all") if self else self.to_pandas()
        names = table.pop("video").map(lambda video: PurePath(video).name)
        return table if len({span.video for span in self}) < 2 else pd.concat([names, table], axis=1)

    def _caption(self) -> str:
        if self and all(span.weak for span in self):
            return "Every match is weak: the model sees no clear sign of this in the footage."
        return "" if self else "Nothing found."


def video_id(video: str) -> str:
    """A file's name as annotations give it: "clips/v_GGSY1Qvo990.mp4" is "GGSY1Qvo990"."""
    return re.sub(r"^v_(?=[\w-]{11}$)", "", re.sub(r"\.[a-zA-Z]\w{1,3}$", "", PurePath(video).name))
