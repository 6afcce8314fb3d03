"""Finding the files that a table names."""

import os
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from vidlab.progress import say
from vidlab.storage import ADDRESS, local


class Locator:
    """Finds a file even with Windows separators or other letter case, or under another machine's path.

    For that, one folder of the other machine must stand for `root` in all that is `written`.
    """

    def __init__(self, root: Path, written: Iterable[str] = ()) -> None:
        self.root = root
        self._listing = cache(self._list)
        self._foreign: tuple[str, ...] = ()
        names = set(filter(None, written))
        absent = [
            PureWindowsPath(name) for name in names if PureWindowsPath(name).anchor and not os.path.exists(self(name))
        ]
        self._foreign = self._their_root([path.parts for path in absent], everything=len(absent) == len(names))
        if self._foreign:
            say(f"Took {PureWindowsPath(*self._foreign).as_posix()} in the table's paths for the folder {root.name}.")

    def __call__(self, written: str) -> Path:
        if ADDRESS.match(written):
            return local(written)
        plain = self.root / os.path.expanduser(written.replace("\\", "/"))
        if os.path.exists(plain):
            return plain
        windows = PureWindowsPath(written)
        if windows.anchor and not (self._foreign and windows.is_relative_to(PureWindowsPath(*self._foreign))):
            return plain
        return self._any_case(windows.parts[len(self._foreign) if windows.anchor else 0 :]) or plain

    def _their_root(self, paths: list[tuple[str, ...]], everything: bool) -> tuple[str, ...]:
        """The shortest beginning that these paths share, and whose remainders exist here."""
        levels = ({part.casefold() for part in level} for level in zip(*(path[:-1] for path in paths), strict=False))
        shared = [min(level) for level in takewhile(lambda level: len(level) == 1, levels)]
        for length in range(1, len(shared) + 1):
            found = [path for path in paths if self._any_case(path[length:])]
            # A file's name alone proves little, unless it is the same for the whole table or its folder's matches.
            by_name_alone = all(len(path) == length + 1 for path in found)
            vouched = shared[length - 1] == self.root.name.casefold() or (everything and len(found) > 1)
            if found and (vouched or not by_name_alone):
                return found[0][:length]
        return ()

    def _any_case(self, parts: tuple[str, ...]) -> Path | None:
        path = self.root
        for part in parts:
            matches = [part] if os.path.exists(path / part) else self._listing(path).get(part.casefold(), [])
            if len(matches) != 1:
                return None
            path /= matches[0]
        return path

    @staticmethod
    def _list(folder: Path) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():
            names.setdefault(name.casefold(), []).append(name)
        return names
