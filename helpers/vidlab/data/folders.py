"""A folder for each class, with or without train, val and test."""

from pathlib import Path

from vidlab.data.examples import Example
from vidlab.data.labelled import SPLITS
from vidlab.errors import DataError
from vidlab.labels import key, listing


def read_folders(root: Path, videos: list[Path]) -> list[Example]:
    """Read [split/]class/[recording/]clip. The split's folder may also stand below the class's."""
    if not videos:
        raise DataError(f"{root}: holds no videos")
    places = [video.parts[len(root.parts) : -1] for video in videos]
    tops = {place[0] for place in places if place}
    # An unpacked archive often adds one folder around everything.
    if len(tops) == 1 and all(len(place) > 1 for place in places) and not tops & SPLITS.keys():
        return read_folders(root / tops.pop(), videos)
    # "train" alone could be a class, so it is a split only if folders lie below it.
    above = any(len(place) > 1 and place[0].lower() in SPLITS for place in places)
    above = above and ({top.lower() for top in tops} <= SPLITS.keys() or sum(t.lower() in SPLITS for t in tops) > 1)
    examples, loose = [], []
    for video, place in zip(videos, places, strict=True):
        folders = list(place)
        split = SPLITS.get(root.name.lower(), "")
        if above and folders:
            split = key(folders.pop(0))
        elif len(folders) > 1 and folders[1].lower() in SPLITS:
            split = folders.pop(1).lower()
        if folders:
            examples.append(Example(video, folders[0], "/".join(folders[1:2]), SPLITS.get(split, split)))
        elif not (above and SPLITS.get(split) == "test"):  # test sets are often published without labels
            loose.append(video.relative_to(root))
    if loose:
        raise DataError(f"{root}: no class folder holds {listing(loose)}; give each class a folder, or use a CSV")
    return examples
