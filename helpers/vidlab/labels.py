"""Class names: matching them however they are spelled, and reading lists of them."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path

from vidlab.errors import DataError, LabelMismatch, legible
from vidlab.progress import say_once
from vidlab.storage import ASSETS, PathLike, local, read_text

Labels = Iterable[str] | PathLike
MAX_LABELS = 50_000
NAME_COLUMNS = {"name", "names", "label", "labels", "class", "classname", "labelname", "category", "displayname"}


@lru_cache(maxsize=2 * MAX_LABELS)
def key(name: str) -> str:
    """What is left of a name without its spelling: "HighJump" and "high_jump" share a key.

    Marks between digits, and primes, are not spelling: "1_1" is not "11", and "R'" is not "R".
    """

    def kept(marks: re.Match[str]) -> str:
        between_digits = folded[: marks.start()][-1:].isdigit() and folded[marks.end() :][:1].isdigit()
        return "" if not between_digits else "," if "," in marks[0] else "_"

    folded = unicodedata.normalize("NFKC", name).casefold().replace("’", "'")
    return re.sub(r"""[\s_\[\]()",]+|(?<=[^\W\d])[-'](?=[^\W\d])""", kept, folded)


def one_spelling(names: Iterable[str], where: str) -> dict[str, str]:
    """Each name under the first spelling of it. Any merge is reported."""
    first: dict[str, str] = {}
    spelling = {name: first.setdefault(key(name), name) for name in dict.fromkeys(names)}
    if merged := [f"{name} = {kept}" for name, kept in spelling.items() if name != kept]:
        say_once(f"{where}: took these for spellings of one name: {listing(merged)}.")
    return spelling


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
    """Names from a list, a comma-separated string or a file. Repeats go, unless asked for."""
    where = "labels"
    if isinstance(labels, os.PathLike) or (isinstance(labels, str) and _names_a_file(labels)):
        where, names = str(local(labels)), _read_file(local(labels))
    else:
        names = labels.split(",") if isinstance(labels, str) else list(map(str, labels))
    names = [legible(name.strip()) for name in names if key(name)]
    if not repeats:
        names = list(dict.fromkeys(one_spelling(names, where).values()))
    if not 0 < len(names) <= MAX_LABELS:
        raise DataError(f"{where}: found {len(names):,} labels; give between 1 and {MAX_LABELS:,}")
    return tuple(names)


def _names_a_file(text: str) -> bool:
    """One label with a slash in it would look like a path, so that takes a comma after it."""
    like_a_path = "," not in text and re.search(r"[/\\]|\.[a-zA-Z]{3,6}$", text)
    return os.path.isfile(text) or bool(like_a_path) or text.lower().endswith((".txt", ".csv"))


def _read_file(file: Path) -> list[str]:
    """One name a line, or a table: under a header, or of numbers and names."""
    lines = [line.strip(" ") for line in read_text(file).splitlines() if line.strip(" \t,;")]
    if file.suffix.lower() in (".json", ".yaml", ".yml", ".pbtxt"):
        raise DataError(f"{file}: give one label a line, or a CSV with a column called name")
    text = [f"{line} " for line in lines]  # so that a cell's own line break becomes a space
    for separator in ",;\t|":
        rows = [[cell.strip() for cell in row] for row in csv.reader(text, delimiter=separator, skipinitialspace=True)]
        if (names := _name_column(rows, file)) is not None:
            return names
    numbers = [int(match[1]) for line in lines if (match := re.match(r"(\d+)[.:)]? ", line))]
    if len(lines) > 1 and numbers in (list(range(len(lines))), list(range(1, len(lines) + 1))):
        raise DataError(
            f"{file}: its lines are numbered, as in {lines[0]!r}. If the numbers are not part of the labels, put a "
            "comma after each; if they are, put each line in double quotes"
        )
    names = [re.sub(r'^"(.*)"$', r"\1", line.strip()) for line in lines]
    return names[1:] if names and key(names[0]) in NAME_COLUMNS else names


def _name_column(rows: list[list[str]], file: Path) -> list[str] | None:
    for top, header in enumerate(rows[:10]):
        body = [row for row in rows[top + 1 :] if row != header]
        titled = [place for place, cell in enumerate(header) if key(cell) in NAME_COLUMNS]
        if len(header) > 1 and titled:
            if ragged := [row for row in body if any(row[len(header) :])]:
                raise DataError(f"{file}: the row of {ragged[0][0]!r} has more cells than the header; quote its name")
            columns = [[row[place] for row in body if place < len(row)] for place in titled]
            if len(worded := [column for column in columns if not all(map(str.isdigit, column))] or columns) > 1:
                raise DataError(f"{file}: the labels could be in any of {listing([header[place] for place in titled])}")
            return worded[0]
    if len(rows) > 1 and all(len(row) == 2 for row in rows):
        for numbers, names in (zip(*rows, strict=True), list(zip(*rows, strict=True))[::-1]):
            if all(map(str.isdigit, numbers)) and not any(map(str.isdigit, names)):
                return list(names)
    return None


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
