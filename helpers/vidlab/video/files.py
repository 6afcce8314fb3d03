"""Finding the videos in a folder."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from vidlab.errors import VideoError
from vidlab.labels import listing
from vidlab.progress import say
from vidlab.video import stills
from vidlab.video.containers import HEADERS_ONLY, opened, video_stream

# A file with one of these is taken at its word, so that a broken one is reported. FFmpeg looks into any other.
SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".3gp", ".3g2", ".gif", ".insv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2t", ".m2ts", ".mod", ".vob", ".mxf", ".asf", ".dv", ".dav", ".y4m"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
)


def find_videos(folder: Path, known: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every video below `folder`, in a fixed order. A folder of numbered pictures is one video.

    Whatever else is there is counted in one line, bar hidden files, archive litter and the `known` files.
    """
    others: list[Path] = []
    locked: list[str] = []
    of_frames = 0
    for parent, folders, files in os.walk(
        folder, onerror=lambda error: locked.append(error.filename), followlinks=True
    ):
        here = Path(parent)
        folders[:] = sorted(name for name in folders if _visible(name) and not _loops(here / name))
        names = {name for name in files if _visible(name)}
        numbered = {name for same in stills.series(names) for name in same}
        videos = {name for name in names - numbered if is_video(here / name)}
        if numbered and not (videos or folders):
            of_frames += 1
            yield here
            names -= {name for name in names if name in numbered or name.startswith("flow_")}
        yield from (here / name for name in sorted(videos))
        others += [here / name for name in sorted(names - videos) if here / name not in known]
    notes = [f"took {of_frames:,} folders of numbered pictures as clips"] * bool(of_frames)
    for passed, what in ((others, "files that are not videos"), (locked, "folders that cannot be read")):
        if passed:
            notes.append(
                f"passed over {len(passed):,} {what} ({listing([os.path.relpath(p, folder) for p in passed])})"
            )
    if notes:
        say(f"{Path(os.path.abspath(folder)).name}: {'; '.join(notes)}.")


def is_video(file: Path) -> bool:
    if file.name.lower().endswith(SUFFIXES):
        return True
    try:
        with opened(file, **HEADERS_ONLY) as container:
            if container.format.name in ("mpeg", "mpegts", "flv", "dhav"):  # whose headers need not list their streams
                return True
            stream = video_stream(container, file)
            # A photograph is one packet, or two with its thumbnail.
            return sum(1 for packet in islice(container.demux(stream), 3) if packet.size) == 3
    except VideoError:
        return False


def _visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")


def _loops(folder: Path) -> bool:
    return folder.is_symlink() and any(folder.samefile(above) for above in folder.absolute().parents)
