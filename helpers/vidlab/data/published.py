"""The published layouts of Kinetics, UCF101, HMDB51, Something-Something v2 and Diving48."""

import json
import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from vidlab.catalog import KINETICS, SOMETHING
from vidlab.data.examples import Example
from vidlab.data.labelled import SPLITS
from vidlab.data.spreadsheet import rows, seconds
from vidlab.errors import DataError, VideoError
from vidlab.labels import listing
from vidlab.progress import say
from vidlab.storage import read_text
from vidlab.video.index import stated_duration


class Entry(NamedTuple):
    name: str  # of a video, without its suffix
    label: str
    group: str
    split: str
    stretch: tuple[float, float] | None = None  # within the recording, for a file that holds all of that


Reader = Callable[[Path], Iterator[Entry]]
KINETICS_COLUMNS: dict[str, tuple[str, ...]] = {
    "id": ("youtubeid",),
    "start": ("timestart",),
    "end": ("timeend",),
    "label": ("label",),
    "split": ("split",),
}


def annotation_files(root: Path) -> list[Path]:
    """Text files in the folder, or up to two levels below it."""
    found = []
    for parent, folders, files in os.walk(root):
        deep = len(Path(parent).parts) - len(root.parts) >= 2
        folders[:] = [] if deep else [name for name in folders if not name.startswith((".", "__"))]
        found += [Path(parent, name) for name in files if name.lower().endswith((".txt", ".json", ".csv", ".tsv"))]
    return sorted(file for file in found if not file.name.startswith(".") and file.is_file())


def recognise(files: list[Path], fold: int) -> tuple[str, Iterator[Entry]] | None:
    """The data set that these annotation files describe, and its entries."""
    layouts: list[tuple[str, list[str], bytes, Reader]] = [
        ("UCF101", [f"trainlist0{fold}.txt", f"testlist0{fold}.txt"], b"", _ucf101),
        ("HMDB51", [f"*_test_split{fold}.txt"], b"", _hmdb51),
        ("Diving48", ["diving48_v2_train.json", "diving48_v2_test.json"], b"", _diving48),
        (SOMETHING, ["*train.json", "*validation.json"], b'"template"', _something),
        (KINETICS, ["*.csv"], b"youtube_id", _kinetics),
    ]
    for name, patterns, mark, reader in layouts:
        named = [file for file in files if any(fnmatch(file.name.lower(), pattern) for pattern in patterns)]
        if matching := [file for file in named if mark in _opening(file)]:
            later = name == KINETICS and any(re.search(r"(?<!\d)[67]00(?!\d)", file.name) for file in matching)
            return "Kinetics" if later else name, (entry for file in matching for entry in _read(reader, file, name))
    return None


def attach(entries: Iterator[Entry], videos: list[Path], root: Path) -> list[Example]:
    """Pair entries with files. Missing ones stay, to be counted, unless their whole split is absent."""
    by_name: dict[str, list[Path]] = {}
    for video in videos:
        by_name.setdefault(video.name if video.is_dir() else video.stem, []).append(video)
    examples, present = [], set()
    for name, label, group, split, stretch in entries:
        candidates = by_name.get(name) or by_name.get(group if stretch else name, [])  # Kinetics, by its bare id
        in_class = [path for path in candidates if path.parent.name == label]
        path = (in_class or candidates or [root / f"{name}.mp4"])[0]
        untrimmed = stretch and candidates and name not in by_name and _outlasts(path, stretch[1] - stretch[0])
        examples.append(Example(path, label, group, split, *(stretch if stretch and untrimmed else ())))
        present |= {split} if candidates else set()
    if not present:
        raise DataError(f"{root}: has annotations but none of their videos; say where they are with videos=")
    if absent := sorted({example.split for example in examples} - present):
        say(f"{root.name}: left out the splits {listing(absent)}, none of whose videos is there.")
    return [example for example in examples if example.split in present]


def _outlasts(path: Path, seconds: float) -> bool:
    """Whether a file is clearly longer than its clip. Cutting without re-encoding leaves a little extra."""
    try:
        return stated_duration(path) > seconds + 2
    except VideoError:  # which is reported when it is read
        return False


def _opening(file: Path) -> bytes:
    with file.open("rb") as handle:
        return handle.read(4096).lower()


def _read(reader: Reader, file: Path, name: str) -> Iterator[Entry]:
    try:
        yield from reader(file)
    except (json.JSONDecodeError, LookupError, TypeError) as error:
        raise DataError(f"{file}: not in {name}'s published format: {error!r}") from error


def _lines(file: Path) -> list[list[str]]:
    return [line.split() for line in read_text(file).splitlines() if line.strip()]


def _json(file: Path) -> Any:
    return json.loads(read_text(file))


def _ucf101(file: Path) -> Iterator[Entry]:
    for written, *_ in _lines(file):
        path = PureWindowsPath(written)
        yield Entry(path.stem, path.parts[-2], "", "train" if file.name.lower().startswith("train") else "test")


def _hmdb51(file: Path) -> Iterator[Entry]:
    label = file.name.rpartition("_test_split")[0]
    for words in _lines(file):
        if words[-1] != "0":
            name = os.path.splitext(" ".join(words[:-1]))[0]
            yield Entry(name, label, name.rpartition(f"_{label}_")[0], {"1": "train", "2": "test"}[words[-1]])


def _diving48(file: Path) -> Iterator[Entry]:
    vocabulary = _json(file.with_name("Diving48_vocab.json"))
    for record in _json(file):
        name, dive = record["vid_name"], vocabulary[record["label"]]
        label = dive if isinstance(dive, str) else " ".join(dive)
        yield Entry(name, label, name.rpartition("_")[0], file.stem.lower().rpartition("_")[2])


def _something(file: Path) -> Iterator[Entry]:
    for record in _json(file):
        label = record["template"].replace("[", "").replace("]", "")
        yield Entry(str(record["id"]), label, "", "train" if file.stem.lower().endswith("train") else "val")


def _kinetics(file: Path) -> Iterator[Entry]:
    unlabelled = 0
    for where, row in rows(file, KINETICS_COLUMNS, required=3, ignored=("iscc",)):
        if not row.get("label"):
            unlabelled += 1
            continue
        start, end = (int(seconds(row[name], where) or 0) for name in ("start", "end"))
        name, split = f"{row['id']}_{start:06d}_{end:06d}", row.get("split", "").lower()
        yield Entry(name, row["label"], row["id"], SPLITS.get(split, split), (start, end))
    if unlabelled:
        say(f"{file.name}: left out {unlabelled:,} rows that have no label.")
