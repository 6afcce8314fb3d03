"""A CSV of paths and labels, as a person or a spreadsheet saves it."""

import csv
import io
import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path, PureWindowsPath

from vidlab.data.examples import Example
from vidlab.data.labelled import SPLITS
from vidlab.errors import DataError
from vidlab.labels import key
from vidlab.storage import read_text
from vidlab.tables import unguarded
from vidlab.video.files import SUFFIXES

COLUMNS = {
    "path": ("path", "videopath", "filepath", "file", "filename", "video", "clip"),
    "label": ("label", "class", "classname", "category", "action"),
    "group": ("group", "recording"),
    "split": ("split", "subset", "set"),
    "start": ("start", "starttime", "timestart", "starts", "startseconds"),
    "end": ("end", "endtime", "timeend", "ends", "endseconds", "stop"),
}


def rows(file: Path, columns: dict[str, tuple[str, ...]], required: int = 2) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, for messages, and its cells under the names in `columns`.

    The header is the first line that names the first `required` columns, whatever separates them.
    """
    text = read_text(file)
    needed = list(columns)[:required]
    try:
        separator, header, places = _find_header(file, text, columns, needed)
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        next(islice(reader, len(header) - 1, None))
        width = len(header[-1])
        for cells in reader:
            cells = [unguarded(cell.strip()) for cell in cells]
            where = f"{file}, line {reader.line_num}"
            if any(cells[width:]):
                raise DataError(f"{where}: more cells than the header; quote any text that holds {separator!r}")
            if any(cells) and list(map(key, cells)) != list(map(key, header[-1])):
                yield (
                    where,
                    {name: cells[place] if place < len(cells) else "" for name, place in places.items()},
                )
    except csv.Error as error:
        raise DataError(f"{file}: not a valid CSV: {error}") from error


def _find_header(
    file: Path, text: str, columns: dict[str, tuple[str, ...]], needed: list[str]
) -> tuple[str, list[list[str]], dict[str, int]]:
    """The separator, the rows down to the header, and where each known column stands."""
    for separator in ",;\t|":
        above = []
        for cells in islice(csv.reader(io.StringIO(text[:65536]), delimiter=separator, skipinitialspace=True), 30):
            above.append(cells)
            keys = [key(cell) for cell in cells]
            found = {name: next((a for a in aliases if a in keys), None) for name, aliases in columns.items()}
            if all(found[name] for name in needed):
                if twice := [alias for alias in found.values() if alias and keys.count(alias) > 1]:
                    raise DataError(f"{file}: two columns are called {twice[0]!r}")
                return separator, above, {name: keys.index(alias) for name, alias in found.items() if alias}
    raise DataError(f"{file}: found no header row with the columns {' and '.join(needed)}")


def seconds(cell: str, where: str) -> float | None:
    """A time written as 12.5, 12,5 or 1:02.5; None for an empty cell."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise DataError(f"{where}: {cell!r} could be a decimal or thousands; write it with a point")
    if not re.fullmatch(r"((\d+:){0,2}(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?( ?s)?)?", cell):
        raise DataError(f"{where}: {cell!r} is not a time in seconds")
    parts = cell.removesuffix("s").replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts))) if cell else None


class Locator:
    """Finds a file that a table names, even with Windows separators, a drive, or other letter case."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listing = cache(self._list)

    def __call__(self, written: str) -> Path:
        plain = self.root / os.path.expanduser(written.replace("\\", "/"))
        if plain.exists():
            return plain
        windows = PureWindowsPath(written)
        # From another machine's absolute path, the longest ending that exists here.
        for start in range(1, len(windows.parts)) if windows.anchor else (0,):
            if found := self._any_case(windows.parts[start:]):
                return found
        return plain

    def _any_case(self, parts: tuple[str, ...]) -> Path | None:
        path = self.root
        for part in parts:
            matches = [part] if (path / part).exists() else self._listing(path).get(part.casefold(), [])
            if len(matches) != 1:
                return None
            path /= matches[0]
        return path

    @staticmethod
    def _list(folder: Path) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in os.listdir(folder) if folder.is_dir() else ():
            names.setdefault(name.casefold(), []).append(name)
        return names


def read_csv(file: Path, root: Path) -> list[Example]:
    """Examples from the columns path and label, and optionally group, split, start and end."""
    locate = Locator(root)
    examples: dict[tuple, Example] = {}
    for where, row in rows(file, COLUMNS):
        if not row["label"] and not row["path"].lower().endswith(SUFFIXES):
            continue  # a note or a total
        if empty := [name for name in ("path", "label", "split") if row.get(name) == ""]:
            raise DataError(f"{where}: the {empty[0]} is empty")
        start, end = (seconds(row.get(name, ""), where) for name in ("start", "end"))
        if end is not None and end <= (start or 0):
            raise DataError(f"{where}: the clip ends at {end:g} s, which is not after its start")
        split = key(row.get("split", ""))
        example = Example(
            locate(row["path"]),
            row["label"],
            row.get("group", "").casefold(),
            SPLITS.get(split, split),
            start,
            end,
        )
        earlier = examples.setdefault((example.path, example.split, start, end), example)
        if key(earlier.label) != key(example.label):
            raise DataError(f"{where}: this clip is already labelled {earlier.label!r}; a clip takes one label")
    splits = {example.split for example in examples.values()}
    if splits & SPLITS.keys() and (odd := splits - SPLITS.keys()):  # its clips would be left out without a word
        raise DataError(f"{file}: the split {min(odd)!r} is not train, val or test")
    if examples and not any(example.path.exists() for example in examples.values()):
        raise DataError(f"{file}: none of its files exist; the first would be {next(iter(examples))[0]}")
    return list(examples.values())
