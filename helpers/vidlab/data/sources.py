"""Opening labelled clips, wherever they are and however they are laid out."""

import os
import re
from dataclasses import replace
from pathlib import Path

from vidlab import hub, settings
from vidlab.catalog import KINETICS
from vidlab.data import published, shards
from vidlab.data.examples import Example
from vidlab.data.folders import read_folders
from vidlab.data.generated import motion_clips
from vidlab.data.labelled import SPLITS, LabelledClips, split_named
from vidlab.data.lists import lists_clips, read_list
from vidlab.data.recordings import KINETICS_NAME, with_groups
from vidlab.errors import DataError, Unavailable
from vidlab.labels import Labels, covers, key, kinetics400, listing, one_spelling, read_labels
from vidlab.progress import say
from vidlab.storage import PathLike, local
from vidlab.video.files import find_videos

Data = LabelledClips | PathLike | None
MAX_CLIPS = 2_000_000


def labelled_clips(
    source: Data = None,
    split: str | None = None,
    *,
    classes: Labels | None = None,
    videos: PathLike | None = None,
    fold: int = 1,
    names: Labels | None = None,
    fps: float | None = None,
) -> LabelledClips:
    """Open a folder, a CSV or list, a published layout, "builtin" or "kinetics-mini".

    With no source: VIDLAB_DATA if it is set, else kinetics-mini, else the built-in clips.
    `videos` is where the files are if not beside their annotations; `fold` picks a UCF101 or HMDB51 split.
    `names` are those of classes that are given as numbers, from 0. `fps` is the rate of folders of frames.
    """
    source = source or settings.own_data()
    if isinstance(source, LabelledClips):
        data = source
    elif source:
        data = _open(source, videos, fold)
    else:
        try:
            data = _open("kinetics-mini")
        except Unavailable as error:
            say(f"{error}; using the built-in clips.")
            data = _open("builtin")
    data = data if names is None else _named(data, read_labels(names, repeats=True))
    data = data if fps is None else data.only(replace(example, fps=fps) for example in data)
    data = data if classes is None else data.subset(classes)
    return data if split is None else data.split(split)


def _open(source: PathLike, videos: PathLike | None = None, fold: int = 1) -> LabelledClips:
    path = Path(os.path.abspath(local(source)))
    if not path.exists():
        if key(str(source)).replace("-", "") == "builtin":
            return LabelledClips(motion_clips(), "built-in clips")
        if source != "kinetics-mini":
            raise DataError(f"{local(source)}: no such folder or file")
        path = hub.download("nateraw/kinetics-mini", ["train/*", "val/*"], kind="dataset")
        return _tidy(read_folders(path, list(find_videos(path))), "kinetics-mini")
    if fold not in (1, 2, 3):
        raise DataError(f"fold {fold}: the published folds are 1, 2 and 3")
    root = local(videos).absolute() if videos else path if path.is_dir() else path.parent
    name = f"{path.parent.name} {path.name}" if split_named(path.name) else path.name
    if tars := sorted(path.glob(shards.PATTERN)):
        return _from(tars, LabelledClips(shards.read_shards(tars), name))
    files = published.annotation_files(path) if path.is_dir() else [path]
    if layout := published.recognise(files, fold):
        found = list(find_videos(root, frozenset(files)))
        return _from(files, _tidy(published.attach(layout[1], found, root), name, layout[0]))
    if path.is_dir():
        return _folder(path, root, name, [file for file in files if file.parent == path])
    if path.suffix.lower() not in (".csv", ".tsv", ".txt", ".list"):
        raise DataError(f"{path}: give a folder or a CSV of path and label; save a spreadsheet as CSV first")
    return _from([path], _tidy(read_list(path, root), name))


def _folder(path: Path, root: Path, name: str, texts: list[Path]) -> LabelledClips:
    """A folder is labelled by the folders in it, or by the lists beside them. If both could be meant, it is asked."""
    lists = [file for file in texts if file.suffix.lower() != ".json" and lists_clips(file, root)]
    called_labels = [file for file in lists if key(file.stem) == "labels"]
    found = list(find_videos(path, frozenset(called_labels or lists)))
    if not (lists := called_labels or lists):
        return _tidy(read_folders(path, found), name)
    if len(lists) > 1 and not all(split_named(file.stem) for file in lists):
        raise DataError(
            f"{path}: {listing([file.name for file in lists])} could each hold its labels; name one of them"
        )
    examples = [
        replace(example, split=example.split or split_named(file.stem))
        for file in lists
        for example in read_list(file, root)
    ]
    if not called_labels and len({video.parent for video in found}) > 1:
        try:
            by_folders = read_folders(path, found)
        except DataError:
            by_folders = []
        labels = {(example.path, key(example.label), None, None) for example in by_folders}
        if by_folders and labels >= {(each.path, key(each.label), each.start, each.end) for each in examples}:
            say(f"{name}: took its labels from its folders, and did not use {listing([file.name for file in lists])}.")
            return _from(lists, _tidy(by_folders, name))
        if by_folders:
            raise DataError(
                f"{path}: its folders and {lists[0].name} give different labels. Name that file to use it, or move it"
            )
    if unlisted := sorted(set(found) - {example.path for example in examples}):
        say(f"{name}: left out {len(unlisted):,} videos that no list names ({listing([p.name for p in unlisted])}).")
    return _from(lists, _tidy(examples, name))


def _from(files: list[Path], data: LabelledClips) -> LabelledClips:
    data.files = tuple(files)
    return data


def _named(data: LabelledClips, names: tuple[str, ...]) -> LabelledClips:
    if odd := [label for label in data.classes if not (label.isdecimal() and int(label) < len(names))]:
        raise DataError(
            f"{data.name}: the {len(names)} names are for classes 0 to {len(names) - 1}, not {listing(odd)}"
        )
    return data.only(replace(example, label=names[int(example.label)]) for example in data)


def _tidy(examples: list[Example], name: str, origin: str | None = None) -> LabelledClips:
    """One spelling for each class, and a group for each clip."""
    if len(examples) > MAX_CLIPS:
        raise DataError(f"{name}: {len(examples):,} clips is past the limit of {MAX_CLIPS:,}")
    spelling = one_spelling((example.label for example in examples), name)
    examples = [
        each if spelling[each.label] == each.label else replace(each, label=spelling[each.label]) for each in examples
    ]
    if 0 < len(aside := [each.path.name for each in examples if each.split not in SPLITS]) < len(examples):
        say(f"{name}: {len(aside):,} clips are not in train, val or test, and go unused by default ({listing(aside)}).")
    if origin is None and all(KINETICS_NAME.fullmatch(example.path.stem) for example in examples):
        origin = KINETICS
    if origin == KINETICS and (not covers(kinetics400(), spelling) or re.search(r"(?<!\d)[67]00(?!\d)", name)):
        origin = "Kinetics"  # a later edition
    return LabelledClips(with_groups(examples), name, origin)
