"""Telling which clips come from one recording, by their names or their bytes."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vidlab.data.examples import Example
from vidlab.data.shards import Extracted
from vidlab.errors import VideoError, legible
from vidlab.labels import key
from vidlab.video import stills

KINETICS_NAME = re.compile(r"([\w-]{11})_\d{6}_\d{6}")
PUBLISHED_NAMES = (
    KINETICS_NAME,
    re.compile(r"v_(\w+_g\d\d)_c\d\d"),  # UCF101
    re.compile(r"(.+)_[fhul]_[cn]m_np\d+_[a-z]{2}_(?:goo|med|bad)_\d+"),  # HMDB51
)
NUMBERED = re.compile(r"(.+)_(\d+)_\d+")  # Class_RECORDING_clip


def with_groups(examples: list[Example]) -> list[Example]:
    """Fill in missing groups from file names. A file whose name says nothing is its own recording."""
    stems = [example.path.stem for example in examples]
    numbers: dict[int, str] = {}
    by_class = defaultdict(set)
    for position, (example, stem) in enumerate(zip(examples, stems, strict=True)):
        if (match := NUMBERED.fullmatch(stem)) and key(match[1]) == key(example.label):
            numbers[position] = f"recording {match[2]}"
            by_class[example.label].add(match[2])
    if all(len(found) == 1 for found in by_class.values()):  # a number that never varies, such as a year
        numbers = {}

    def guess(position: int) -> str:
        published = (match[1] for pattern in PUBLISHED_NAMES if (match := pattern.fullmatch(stems[position])))
        return next(published, None) or numbers.get(position) or str(examples[position].path)

    return [each if each.group else replace(each, group=guess(position)) for position, each in enumerate(examples)]


def fingerprint(path: Path) -> str | None:
    """A quick digest of a file's size and its first, middle and last 16 KB; None if it cannot be read."""
    if path.is_dir():
        with suppress(VideoError):
            frames = stills.frame_files(path)
            marks = [len(frames), *map(fingerprint, (frames[0], frames[len(frames) // 2], frames[-1]))]
            return hashlib.sha256(repr(marks).encode()).hexdigest()[:16]
    if not path.is_file():  # opening a pipe would block
        return None
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        digest = hashlib.sha256(str(size).encode())
        for offset in (0, size // 2, max(0, size - 16384)):
            file.seek(offset)
            digest.update(file.read(16384))
        return digest.hexdigest()[:16]
    return None


def mark_of(example: Example) -> str | None:
    """The fingerprint of the video that a clip comes from, by which a classifier knows what it was fitted on."""
    return example.mark if isinstance(example, Extracted) else fingerprint(example.path)


def copies(paths: Sequence[Path]) -> list[list[Path]]:
    """Sets of files with one fingerprint."""
    by_size, by_content = defaultdict(list), defaultdict(list)
    for path in dict.fromkeys(paths):
        with suppress(OSError):
            by_size[os.stat(path).st_size].append(path)
    for size, same_size in by_size.items():
        for path in same_size if size and len(same_size) > 1 else ():
            if mark := fingerprint(path):
                by_content[mark].append(path)
    return [same for same in by_content.values() if len(same) > 1]


def recordings(examples: Sequence[Example]) -> list[str]:
    """Each example's group, with groups that share a file, or a copy of one, joined into one."""
    from scipy.cluster.hierarchy import DisjointSet

    original = {path: same[0] for same in copies([each.path for each in examples]) for path in same}
    groups = [legible(each.group or each.path) for each in examples]
    joined = DisjointSet(groups)
    first_seen: dict[Path, str] = {}
    for example, group in zip(examples, groups, strict=True):
        joined.merge(first_seen.setdefault(original.get(example.path, example.path), group), group)
    return [joined[group] for group in groups]
