"""Opening labelled clips, wherever they are and however they are laid out."""

import os
from dataclasses import replace
from pathlib import Path

from vidlab import hub
from vidlab.catalog import KINETICS
from vidlab.data import published, shards
from vidlab.data.examples import Example
from vidlab.data.folders import read_folders
from vidlab.data.generated import motion_clips
from vidlab.data.labelled import LabelledClips
from vidlab.data.recordings import KINETICS_NAME, with_groups
from vidlab.data.spreadsheet import read_csv
from vidlab.errors import DataError, Unavailable
from vidlab.labels import Labels, key
from vidlab.progress import say
from vidlab.storage import PathLike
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
) -> LabelledClips:
    """Open a folder, a CSV, a published layout, "builtin" or "kinetics-mini".

    With no source: VIDLAB_DATA if it is set, else kinetics-mini, else the built-in clips.
    `videos` is where the files are if not beside their annotations; `fold` picks a UCF101 or HMDB51 split.
    """
    source = source or os.environ.get("VIDLAB_DATA")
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
    data = data if classes is None else data.subset(classes)
    return data if split is None else data.split(split)


def _open(source: PathLike, videos: PathLike | None = None, fold: int = 1) -> LabelledClips:
    path = Path(os.path.abspath(Path(source).expanduser()))
    if not path.exists():
        if key(str(source)).replace("-", "") == "builtin":
            return LabelledClips(motion_clips(), "built-in clips")
        if source != "kinetics-mini":
            raise DataError(f"{source}: no such folder or file")
        path = hub.download("nateraw/kinetics-mini", ["train/*", "val/*"], kind="dataset")
        return _tidy(read_folders(path, list(find_videos(path))), "kinetics-mini")
    if fold not in (1, 2, 3):
        raise DataError(f"fold {fold}: the published folds are 1, 2 and 3")
    root = Path(videos).expanduser().absolute() if videos else path if path.is_dir() else path.parent
    name = f"{path.parent.name} {path.name}" if path.name.lower() in ("train", "val", "test") else path.name
    if tars := sorted(path.glob(shards.PATTERN)):
        return LabelledClips(shards.read_shards(tars), name)
    files = published.annotation_files(path) if path.is_dir() else [path]
    if layout := published.recognise(files, fold):
        return _tidy(published.attach(layout[1], list(find_videos(root)), root), name, layout[0])
    if path.is_file():
        if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
            raise DataError(f"{path}: give a folder or a CSV of path and label; save a spreadsheet as CSV first")
        return _tidy(read_csv(path, root), name)
    found = list(find_videos(path))
    tables = [file for file in files if file.parent == path and file.suffix.lower() == ".csv"]
    # One folder of videos beside one CSV: the CSV holds the labels.
    if len(tables) == 1 and (len({video.parent for video in found}) <= 1 or key(tables[0].stem) == "labels"):
        return _tidy(read_csv(tables[0], root), name)
    return _tidy(read_folders(path, found), name)


def _tidy(examples: list[Example], name: str, origin: str | None = None) -> LabelledClips:
    """One spelling for each class, and a group for each clip."""
    if len(examples) > MAX_CLIPS:
        raise DataError(f"{name}: {len(examples):,} clips is past the limit of {MAX_CLIPS:,}")
    spelling: dict[str, str] = {}
    for position, example in enumerate(examples):
        if (label := spelling.setdefault(key(example.label), example.label)) != example.label:
            examples[position] = replace(example, label=label)
    if origin is None and all(KINETICS_NAME.fullmatch(example.path.stem) for example in examples):
        origin = KINETICS
    return LabelledClips(with_groups(examples), name, origin)
