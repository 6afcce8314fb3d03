"""Class names: matching them however they are spelled, and reading lists of them."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path

from vidlab.errors import DataError, LabelMismatch
from vidlab.storage import ASSETS, PathLike, read_text

Labels = Iterable[str] | PathLike
MAX_LABELS = 50_000


@lru_cache(maxsize=2 * MAX_LABELS)
def key(name: str) -> str:
    """What is left of a name without its spelling: "HighJump" and "high_jump" share a key."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"""[\s_\[\]()'’",]|(?<=[^\W\d])-(?=[^\W\d])""", "", folded)


def phrase(name: str) -> str:
    """A class name as words for a text encoder: "ApplyEyeMakeup" becomes "apply eye makeup"."""
    if " " not in name:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.sub(r"[\[\]]", "", name).replace("_", " ").lower().split())


@cache
def kinetics400() -> tuple[str, ...]:
    """The 400 Kinetics class names, in the order every published head uses."""
    return tuple(read_text(ASSETS / "kinetics400.txt").splitlines())


def read_labels(labels: Labels, repeats: bool = False) -> tuple[str, ...]:
    """Names from a list, a comma-separated string or a file of one a line. Repeats go, unless asked for."""
    where = "labels"
    if isinstance(labels, str) and not os.path.isfile(labels) and not labels.lower().endswith((".txt", ".csv")):
        names: Iterable[str] = labels.split(",")
    elif isinstance(labels, str | os.PathLike):
        where = os.fspath(labels)
        names = [re.sub(r'^"(.*)"$', r"\1", line.strip()) for line in read_text(Path(where)).splitlines()]
    else:
        names = labels
    distinct: dict[object, str] = {}
    for place, name in enumerate(map(str, names)):
        if key(name):
            distinct.setdefault(place if repeats else key(name), name.strip())
    if not 0 < len(distinct) <= MAX_LABELS:
        raise DataError(f"{where}: found {len(distinct):,} labels; give between 1 and {MAX_LABELS:,}")
    return tuple(distinct.values())


def covers(vocabulary: Iterable[str], names: Iterable[str]) -> bool:
    """Whether every one of `names` is in `vocabulary`."""
    return set(map(key, names)) <= set(map(key, vocabulary))


def positions(names: Sequence[str], vocabulary: Sequence[str], owner: str = "the label list") -> list[int]:
    """Where each name stands in `vocabulary`. A name that is not there is an error, never a miss."""
    index = {key(name): position for position, name in enumerate(vocabulary)}
    if unknown := [name for name in dict.fromkeys(names) if key(name) not in index]:
        raise LabelMismatch(f"{owner} has no class for {listing(unknown)}")
    return [index[key(name)] for name in names]


def listing(names: Sequence[object], most: int = 3) -> str:
    """The first few names, for a message."""
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
