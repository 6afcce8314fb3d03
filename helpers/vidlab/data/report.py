"""What a labelled set holds, and what is wrong with it."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vidlab.data.examples import Example
from vidlab.data.recordings import copies
from vidlab.data.shards import Extracted
from vidlab.errors import VideoError
from vidlab.progress import progress
from vidlab.tables import Table
from vidlab.video.index import stated_duration


@dataclass(frozen=True, repr=False, eq=False)
class Report(Table):
    """`duplicates` are sets of identical files in more than one split; `shared` are such recordings."""

    name: str
    clips: pd.DataFrame
    unreadable: list[str]
    duplicates: list[list[Path]]
    shared: list[str]
    drawn_from: int | None = None

    def to_pandas(self) -> pd.DataFrame:
        """A row for each class: its clips in each split, its recordings and its clips' lengths."""
        clips = self.clips
        counts = pd.crosstab(clips["class"], clips["split"].replace("", "clips")).rename_axis(columns=None)
        facts = clips.groupby("class").agg(
            recordings=("group", "nunique"),
            shortest_s=("seconds", "min"),
            median_s=("seconds", "median"),
            longest_s=("seconds", "max"),
        )
        return counts.join(facts).reset_index()

    def _shown(self) -> pd.DataFrame:
        table = self.to_pandas()
        return table.assign(**{name: table[name].map("{:.1f}".format) for name in table.columns[-3:]})

    def _caption(self) -> str:
        clips = self.clips
        lines = [
            f"{self.name}: {share(len(clips), self.drawn_from)} clips in {clips['class'].nunique()} classes, from "
            f"{clips['group'].nunique():,} recordings, {clips['seconds'].sum() / 60:,.1f} minutes in all."
        ]
        if self.unreadable:
            lines += [f"{len(self.unreadable):,} unreadable:", *self.unreadable[:5]]
        if self.duplicates:
            lines += [f"{len(self.duplicates):,} files stand in more than one split:"]
            lines += [" = ".join(map(str, same[:3])) for same in self.duplicates[:5]]
        if self.shared:
            lines += [f"{len(self.shared):,} recordings have clips in more than one split."]
        return "\n".join(lines)


def share(clips: int, drawn_from: int | None) -> str:
    """A number of clips, which says so if they are a sample."""
    return f"{clips:,}" + (f" of {drawn_from:,}" if drawn_from else "")


def inspect(examples: Sequence[Example], groups: Sequence[str], name: str, drawn_from: int | None = None) -> Report:
    extracted = {example.path: example.length for example in examples if isinstance(example, Extracted)}
    files = {example.path: example for example in examples if example.path not in extracted}
    paths = list(files)
    chunks = [paths[start : start + 64] for start in range(0, len(paths), 64)]
    with ThreadPoolExecutor(4) as pool:
        read = pool.map(lambda chunk: [_duration(files[path]) for path in chunk], chunks)
        flat = progress((each for chunk in read for each in chunk), "Reading headers", len(paths), "file")
        durations = dict(zip(paths, flat, strict=True)) | extracted
    rows, unreadable = [], []
    splits_of: dict[object, set[str]] = defaultdict(set)
    for example, group in zip(examples, groups, strict=True):
        duration = durations[example.path]
        try:
            if isinstance(duration, str):
                raise VideoError(duration)
            start, end = example.bounds(duration)
        except VideoError as error:
            unreadable.append(str(error))
            start = end = float("nan")
        rows.append((example.label, example.split, group, end - start))
        splits_of[example.path].add(example.split)
        splits_of[group].add(example.split)
    return Report(
        name,
        pd.DataFrame(rows, columns=["class", "split", "group", "seconds"]),
        unreadable,
        duplicates=[same for same in copies(paths) if len(set().union(*(splits_of[path] for path in same))) > 1],
        shared=[group for group in dict.fromkeys(groups) if len(splits_of[group]) > 1],
        drawn_from=drawn_from,
    )


def _duration(example: Example) -> float | str:
    try:
        return example.video().duration if example.path.is_dir() else stated_duration(example.path)
    except VideoError as error:
        return str(error)
