"""Labelled clips from a CSV with a header, or from another toolbox's list without one."""

import csv
import os
import re
from collections.abc import Iterator
from pathlib import Path

from vidlab.data.examples import Example
from vidlab.data.labelled import SPLITS, split_named
from vidlab.data.locator import Locator
from vidlab.data.spreadsheet import PATH, SEPARATORS, NoHeader, Row, find_header, rows, seconds
from vidlab.errors import DataError
from vidlab.labels import key
from vidlab.progress import say
from vidlab.storage import read_text
from vidlab.video.files import SUFFIXES
from vidlab.video.stills import series

COLUMNS = {
    "path": PATH,
    "label": ("label", "class", "classname", "category", "action"),
    "group": ("group", "recording"),
    "split": ("split", "subset", "set"),
    "start": ("start", "timestart", "begin", "from", "onset", "clipstart", "segmentstart", "tstart"),
    "end": ("end", "timeend", "stop", "finish", "to", "clipend", "segmentend", "tend"),
    "duration": ("duration", "length"),
}
SUFFIX = re.compile(r"\.\w{2,5}$")


def lists_clips(file: Path, root: Path) -> bool:
    """Whether a file that lies in a folder of videos gives their labels. vidlab's own results do not."""
    try:
        text = read_text(file)
        try:
            return not {"score", "error"} <= set(map(key, find_header(file, text, COLUMNS)[1][-1]))
        except NoHeader:
            return _separator(text.splitlines()[:30], Locator(root)) is not None
    except (DataError, csv.Error):
        return key(file.stem) == "labels"  # so that what is wrong with it is reported


def read_list(file: Path, root: Path) -> list[Example]:
    """Examples from the columns path and label, and optionally group, split, start, and end or duration."""
    try:
        table = list(rows(file, COLUMNS))
    except NoHeader as error:
        table = list(_without_header(file, Locator(root), error))
    locate = Locator(root, (row["path"] for _, row in table))
    examples: dict[tuple, Example] = {}
    notes = 0
    for where, row in table:
        path = locate(row["path"])
        if not (row["label"] or SUFFIX.search(row["path"]) or (row["path"] and os.path.exists(path))):
            notes += 1  # or a total
            continue
        if empty := [name for name in ("path", "label", "split") if row.get(name) == ""]:
            raise DataError(f"{where}: the {empty[0]} is empty")
        split = split_named(row.get("split", "")) or key(row.get("split", ""))
        example = Example(path, row["label"], row.get("group", "").casefold(), split, *_stretch(row, where))
        earlier = examples.setdefault((path, split, example.start, example.end), example)
        if key(earlier.label) != key(example.label):
            raise DataError(f"{where}: this clip is already labelled {earlier.label!r}; a clip takes one label")
    splits = {example.split for example in examples.values()}
    if splits & SPLITS.keys() and (odd := splits - SPLITS.keys()):  # its clips would be left out without a word
        raise DataError(f"{file}: the split {min(odd)!r} is not train, val or test")
    if examples and not any(os.path.exists(example.path) for example in examples.values()):
        raise DataError(f"{file}: none of its files exist; the first would be {next(iter(examples))[0]}")
    if len(examples) < len(table):
        say(f"{file.name}: passed over {len(table) - len(examples) - notes} repeated rows, and {notes} with no clip.")
    return list(examples.values())


def _stretch(row: dict[str, str], where: str) -> tuple[float | None, float | None]:
    start, end = (seconds(row.get(name, ""), where) for name in ("start", "end"))
    # With no start, a duration only describes the file.
    if end is None and start is not None and (length := seconds(row.get("duration", ""), where)) is not None:
        end = start + length
    if end is not None and end <= (start or 0):
        raise DataError(f"{where}: the clip ends at {end:g} s, which is not after its start")
    return start, end


def _without_header(file: Path, locate: Locator, otherwise: NoHeader) -> Iterator[Row]:
    """Lines of a path and a label. MMAction2 puts a count of frames between a folder and its label."""
    lines = read_text(file).splitlines()
    if (separator := _separator(lines, locate)) is None:
        raise otherwise
    split = [(number, _cells(line, separator, locate)) for number, line in enumerate(lines, start=1)]
    of_frames = any(len(cells) == 3 and os.path.isdir(locate(cells[0])) for _, cells in split)
    for number, cells in split:
        if of_frames and len(cells) == 3 and cells[1].isdigit():
            del cells[1]
        if separator == " " and len(cells) > 2 and not any(map(str.isdigit, cells[1:])):
            cells = [cells[0], " ".join(cells[1:])]
        if len(cells) > 2:
            raise DataError(f"{file}, line {number}: more than a path and one label; add a header to name the columns")
        if cells:
            yield f"{file}, line {number}", {"path": cells[0], "label": "".join(cells[1:])}


def _separator(lines: list[str], locate: Locator) -> str | None:
    """The one before which some line names a video. None if the first row is a header of other columns."""
    for separator in f"{SEPARATORS} ":
        paths = [cells[0] for line in lines[:1000] if len(cells := _cells(line, separator, locate)) > 1 and cells[0]]
        if any(_is_clip(path, locate) for path in paths):
            return separator if re.search(r"[./\\\d]", paths[0]) or _is_clip(paths[0], locate) else None
    return None


def _is_clip(written: str, locate: Locator) -> bool:
    path = locate(written)
    if os.path.isdir(path):
        return bool(series(os.listdir(path)))
    return os.path.isfile(path) or (path.suffix.lower() in SUFFIXES and ("/" in written or "\\" in written))


def _cells(line: str, separator: str, locate: Locator) -> list[str]:
    if separator != " ":
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
        return cells[: max((place + 1 for place, cell in enumerate(cells) if cell), default=0)]
    words = line.split()  # a path may hold spaces: it ends at a video's suffix, or where it names something
    ends = (n for n in range(1, len(words)) if words[n - 1].lower().endswith(SUFFIXES))
    end = next(ends, None) or next(
        (n for n in range(len(words) - 1, 0, -1) if os.path.exists(locate(" ".join(words[:n])))), 1
    )
    return [" ".join(words[:end]), *words[end:]] if words else []
