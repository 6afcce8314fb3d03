"""A folder for each class, with or without train, val and test."""

import re
from collections import Counter
from pathlib import Path

from vidlab.data.examples import Example
from vidlab.data.labelled import SPLITS, split_named
from vidlab.errors import DataError, legible
from vidlab.labels import listing
from vidlab.progress import say

Place = tuple[str, ...]  # the folders between the root and a clip


def read_folders(root: Path, videos: list[Path]) -> list[Example]:
    """Read [split/]class/[recording/]clip. The split's folder may also stand below the class's."""
    if not videos:
        raise DataError(f"{root}: holds no videos")
    places = [tuple(map(legible, video.parts[len(root.parts) : -1])) for video in videos]
    tops = {place[0] for place in places if place}
    # An unpacked archive often adds one folder around everything.
    if len(tops) == 1 and all(len(place) > 1 for place in places) and not split_named(min(tops)):
        return read_folders(root / videos[0].parts[len(root.parts)], videos)
    above = _splits_stand_above(root, places)
    examples, loose, unlabelled = [], [], 0
    for video, place in zip(videos, places, strict=True):
        folders = list(place)
        split = split_named(root.name)
        if above and folders:
            split = split_named(top := folders.pop(0)) or top.lower()
        elif len(folders) > 1 and split_named(folders[1]):
            split = split_named(folders.pop(1))
        if folders:
            examples.append(Example(video, folders[0], "/".join(folders[1:2]), split))
        elif above and split == "test":  # test sets are often published without labels
            unlabelled += 1
        else:
            loose.append(video.relative_to(root))
    if loose:
        raise DataError(f"{root}: no class folder holds {listing(loose)}; give each class a folder, or use a CSV")
    if unlabelled:
        say(f"{root.name}: left out {unlabelled:,} test clips that are in no class folder.")
    return examples


def _splits_stand_above(root: Path, places: list[Place]) -> bool:
    """Whether the top folders are splits and not classes. "train" alone could be a class."""
    tops = {place[0] for place in places if place}
    pairs = {place[:2] for place in places if len(place) > 1 and not split_named(place[1])}
    named = {top for top in tops if split_named(top)}
    if named & {top for top, _ in pairs} and (named == tops or len(named) > 1):
        return True
    # The same folders under several tops: classes within splits, or recordings within classes.
    if shared := sorted(name for name, count in Counter(below for _, below in pairs).items() if count > 1):
        if doubtful := sorted({top for top, below in pairs if below in shared and _like_a_split(top)}):
            raise DataError(
                f"{root}: {doubtful[0]!r} could be a class or a split, since {listing(shared)} stand below it and "
                "elsewhere. Call the splits train, val and test, or list the clips in a CSV"
            )
        say(f"{root.name}: took {listing(sorted(tops))} for classes, and {listing(shared)} below them for recordings.")
    return False


def _like_a_split(name: str) -> bool:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return any(word in SPLITS for word in words) or bool(re.fullmatch(r"(?i)(fold|split)[ _-]?\d+", name))
