"""Finding the videos in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".3gp", ".gif"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".vob", ".mxf", ".asf", ".dv", ".h264", ".y4m"),
)


def find_videos(folder: Path) -> Iterator[Path]:
    """Every video below `folder`, in a fixed order. Hidden files and archive litter are passed over."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        folders[:] = sorted(name for name in folders if _visible(name) and not _loops(here / name))
        yield from (here / name for name in sorted(files) if _visible(name) and name.lower().endswith(SUFFIXES))


def _visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _loops(folder: Path) -> bool:
    return folder.is_symlink() and any(folder.samefile(above) for above in folder.absolute().parents)
