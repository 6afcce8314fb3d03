"""Rows of a CSV, as a person or a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from vidlab.errors import DataError
from vidlab.labels import key, listing
from vidlab.progress import say_once
from vidlab.storage import read_text
from vidlab.tables import unguarded

SEPARATORS = ",;\t|"
PATH = ("path", "videopath", "filepath", "file", "filename", "video", "videofile", "videoname", "clip")
TIMES = ("start", "end", "duration", "time")  # columns whose titles may carry a unit
UNITS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds", "hh:mm:ss", "h:mm:ss", "mm:ss"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
}
Columns = dict[str, tuple[str, ...]]
Row = tuple[str, dict[str, str]]  # its place, for messages, and its cells


class NoHeader(DataError):
    """The file has no row that names the columns."""


def rows(file: Path, columns: Columns, required: int = 2, ignored: tuple[str, ...] = ()) -> Iterator[Row]:
    """Each row's cells under the names in `columns`, with times in seconds. Other columns are named once.

    The header is the first line that names the first `required` columns, whatever separates them.
    """
    text = read_text(file)
    try:
        separator, above, places = find_header(file, text, columns, required)
        header, used = above[-1], {place for place, _ in places.values()}
        unused = [cell for place, cell in enumerate(header) if place not in used and key(cell) not in ("", *ignored)]
        if missed := [title for title in unused for name in ("start", "end") if _unread(name, title, columns, places)]:
            raise DataError(f"{file}: cannot tell what {missed[0]!r} holds; give seconds, in columns start and end")
        if unused:
            say_once(f"{file.name}: did not use the columns {listing(unused, 8)}.")
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        for cells in islice(reader, len(above), None):
            cells = [unguarded(cell.strip()) for cell in cells] + [""] * len(header)
            where = f"{file}, line {reader.line_num}"
            if any(cells[len(header) :]):
                raise DataError(f"{where}: more cells than the header; quote any text that holds {separator!r}")
            if any(cells) and list(map(key, cells[: len(header)])) != list(map(key, header)):
                yield where, {name: _scaled(cells[place], unit, where) for name, (place, unit) in places.items()}
    except csv.Error as error:
        raise DataError(f"{file}: not a valid CSV: {error}") from error


def find_header(
    file: Path, text: str, columns: Columns, required: int = 2
) -> tuple[str, list[list[str]], dict[str, tuple[int, float]]]:
    """The separator, the rows down to the header, and each known column's place and unit."""
    needed = list(columns)[:required]
    for separator in SEPARATORS:
        above = []
        for cells in islice(csv.reader(io.StringIO(text[:65536]), delimiter=separator, skipinitialspace=True), 30):
            above.append(cells)
            found = {name: _titled(cells, name, aliases) for name, aliases in columns.items()}
            if all(found[name] for name in needed):
                if twice := [name for name, places in found.items() if len(places) > 1]:
                    raise DataError(f"{file}: two columns are called {twice[0]!r}")
                return separator, above, {name: places[0] for name, places in found.items() if places}
    raise NoHeader(f"{file}: found no header row with the columns {' and '.join(needed)}")


def _titled(titles: list[str], name: str, aliases: tuple[str, ...]) -> list[tuple[int, float]]:
    """The place and unit of each column under the first of these aliases that any has."""
    for alias in aliases:
        rests = {place: key(title)[len(alias) :] for place, title in enumerate(titles) if key(title).startswith(alias)}
        if name in TIMES:
            rests = {place: re.sub(r"^(timestamp|timecode|time)?(in)?", "", rest) for place, rest in rests.items()}
        units = UNITS if name in TIMES else {"": 1.0}
        if found := [(place, units[rest]) for place, rest in rests.items() if rest in units]:
            return found
    return []


def _unread(name: str, title: str, columns: Columns, places: dict[str, tuple[int, float]]) -> bool:
    """Whether a column such as "start_frame" says where clips start or end, though no column was taken for that."""
    words = re.findall("[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())
    return name in columns and name not in places and name in words and "date" not in words


def _scaled(cell: str, unit: float, where: str) -> str:
    return cell if unit == 1 or not cell or ":" in cell else f"{(seconds(cell, where) or 0) * unit:.6f}"


def seconds(cell: str, where: str) -> float | None:
    """A time written as 12.5, 12,5 or 1:02.5; None for an empty cell."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise DataError(f"{where}: {cell!r} could be a decimal or thousands; write it with a point")
    if not re.fullmatch(r"((\d+:){0,2}(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?( ?s)?)?", cell):
        raise DataError(f"{where}: {cell!r} is not a time in seconds")
    parts = cell.removesuffix("s").replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts))) if cell else None
