"""A set of labelled clips, and ways to take part of it without leaking."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import overload

import numpy as np
import pandas as pd

from vidlab import labels as names
from vidlab.data.examples import Example
from vidlab.data.recordings import recordings
from vidlab.data.report import Report, inspect
from vidlab.errors import DataError, legible
from vidlab.progress import say
from vidlab.tables import Table, table_of

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "eval"), "val"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), "test"),
}


def split_named(name: str) -> str:
    """The split that a name such as "Training_set" stands for: train, val or test. Otherwise nothing."""
    filler = "(?:data|set|split|videos?|clips?|list|-)*"
    match = re.fullmatch(f"{filler}({'|'.join(SPLITS)}){filler}", names.key(name))
    return SPLITS[match[1]] if match else ""


class LabelledClips(Table, Sequence[Example]):
    """A sequence of `Example`s. `origin` names the public data set they come from, if any.

    `files` are the annotations that they were read from. `drawn_from` is the size of the set, if this is a sample.
    """

    files: tuple[Path, ...] = ()
    drawn_from: int | None = None

    def __init__(self, examples: Iterable[Example], name: str, origin: str | None = None) -> None:
        self._examples, self.name, self.origin = list(examples), legible(name), origin
        if not self._examples:
            raise DataError(f"{name}: holds no clips")

    @overload
    def __getitem__(self, position: int) -> Example: ...
    @overload
    def __getitem__(self, position: slice) -> LabelledClips: ...
    def __getitem__(self, position: int | slice) -> Example | LabelledClips:
        return self.only(self._examples[position]) if isinstance(position, slice) else self._examples[position]

    def __len__(self) -> int:
        return len(self._examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self._examples)

    @cached_property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self})

    @cached_property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(example.split for example in self))

    @cached_property
    def groups(self) -> list[str]:
        """Each clip's recording. Copies of one file count as one recording."""
        return recordings(self._examples)

    @cached_property
    def report(self) -> Report:
        """Classes, counts, durations, unreadable files and leaks between splits, from file headers."""
        return inspect(self._examples, self.groups, self.name, self.drawn_from)

    def only(self, examples: Iterable[Example]) -> LabelledClips:
        """Other examples under this set's name."""
        part = LabelledClips(examples, self.name, self.origin)
        part.files, part.drawn_from = self.files, self.drawn_from if len(part) == len(self) else None
        return part

    def readable(self) -> LabelledClips:
        """Without the files that `report` finds unreadable, each of which is named."""
        for error in self.report.unreadable:
            say(f"Left out {error}")
        return self.only(compress(self, self.report.clips["seconds"].notna()))

    def split(self, name: str) -> LabelledClips:
        wanted = split_named(name) or name.lower()
        if wanted not in self.splits:
            have = ", ".join(filter(None, self.splits)) or "none"
            raise DataError(f"{self.name}: has no split {name!r}; its splits: {have}")
        part = self.only(each for each in self if each.split == wanted)
        part.name = self.name if len(self.splits) == 1 else f"{self.name} {wanted}"
        return part

    def held_out(self) -> LabelledClips:
        """The clips to report on: the val split, else the test split, else all."""
        return next((self.split(name) for name in ("val", "test") if name in self.splits), self)

    def subset(self, classes: names.Labels) -> LabelledClips:
        """Only these classes, given as a list or a file."""
        wanted = {self.classes[i] for i in names.positions(names.read_labels(classes), self.classes, self.name)}
        return self.only(example for example in self if example.label in wanted)

    def sample(self, clips: int, seed: int = 0) -> LabelledClips:
        """At most this many clips, drawn at random and as evenly as possible from the classes."""
        turns: dict[str, int] = defaultdict(int)
        queue: list[tuple[int, int, int]] = []
        for position in np.random.default_rng(seed).permutation(len(self)).tolist():
            turns[self[position].label] += 1
            queue.append((turns[self[position].label], len(queue), position))
        part = self.only(self[position] for position in sorted(row[2] for row in sorted(queue)[:clips]))
        if len(part) < len(self):
            part.drawn_from = self.drawn_from or len(self)
        return part

    def folds(self, count: int = 4, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
        """Positions to train and to test on, for cross-validation that keeps each recording whole."""
        from sklearn.model_selection import StratifiedGroupKFold

        labels = [example.label for example in self]
        spread = pd.Series(self.groups).groupby(labels).nunique()
        if spread.min() < 2:
            raise DataError(
                f"{self.name}: class {spread.idxmin()!r} comes from one recording, so none can be held out; "
                "add clips of it from another, or set the groups in a CSV"
            )
        splitter = StratifiedGroupKFold(min(count, spread.min()), shuffle=True, random_state=seed)
        return [fold for fold in splitter.split(labels, labels, self.groups) if len(fold[1])]

    def partition(self, seed: int = 0) -> tuple[LabelledClips, LabelledClips]:
        """Clips to train on and clips to report on, with no recording in both.

        The data's own splits are used if it has them; otherwise about a quarter is held out.
        """
        if "train" in self.splits and (held_out := self.held_out()) is not self:
            pairs = list(zip(self, self.groups, strict=True))
            taken = {group for example, group in pairs if example.split in ("val", "test")}
            train = self.split("train")
            kept = [example for example, group in pairs if example.split == "train" and group not in taken]
            if not kept:
                raise DataError(f"{self.name}: every training clip shares a recording with a held-out clip")
            if len(kept) < len(train):
                say(f"Left out {len(train) - len(kept)} training clips that share a recording with held-out ones.")
            return train.only(kept), held_out
        for fold in sorted(self.folds(seed=seed), key=lambda fold: abs(len(fold[1]) - len(self) / 4)):
            train, held_out = (self.only(self[i] for i in part.tolist()) for part in fold)
            if train.classes == self.classes:
                return train, held_out
        raise DataError(f"{self.name}: no recordings can be held out without losing a class; add a split column")

    def to_pandas(self) -> pd.DataFrame:
        rows = (vars(example) | {"path": str(example.path)} for example in self)
        return table_of(rows, ["path", "label", "group", "split", "start", "end"])

    def _shown(self) -> pd.DataFrame:
        return self.report._shown()

    def _caption(self) -> str:
        return self.report._caption()
