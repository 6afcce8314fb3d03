"""Progress bars and one-line messages."""

import sys
from collections.abc import Iterable
from functools import cache
from typing import Any, TextIO, TypeVar
from weakref import WeakSet

from tqdm import tqdm

from vidlab.errors import legible

T = TypeVar("T")
_drawn: WeakSet["Bar"] = WeakSet()


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def _channel() -> TextIO:
    """Standard error, except in a notebook, which would paint that red."""
    return sys.stdout if in_notebook() else sys.stderr


def say(message: str) -> None:
    for bar in list(_drawn):  # or the message would run on from the end of it
        bar.clear()
    print(legible(message), file=_channel(), flush=True)


@cache
def say_once(message: str) -> None:
    """For an assumption that a loop would repeat."""
    say(message)


class Bar(tqdm):
    """Appears once the work has taken two seconds, and goes when it ends."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options.pop("name", None)  # the Hub client's own addition
        pace = 0.3 if in_notebook() or sys.stderr.isatty() else 10  # a log file needs no animation
        options |= {"delay": 2, "leave": False, "file": _channel(), "mininterval": pace}
        options |= {"position": 0} if in_notebook() else {}  # which cannot move the cursor up for a nested bar
        super().__init__(*arguments, **options)

    def display(self, *arguments: Any, **options: Any) -> Any:
        _drawn.add(self)
        return super().display(*arguments, **options)


def progress(items: Iterable[T], what: str, total: int | None = None, unit: str = "clip") -> Iterable[T]:
    return Bar(items, what, total, unit=unit)
