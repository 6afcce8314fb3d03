"""Progress bars and one-line messages."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def say(message: str) -> None:
    """Tell the person something: on stderr, except in a notebook, which would paint that red."""
    print(message, file=sys.stdout if in_notebook() else sys.stderr)


def progress(items: Iterable[T], what: str, total: int | None = None, unit: str = "clip") -> Iterable[T]:
    """Show a bar once the work has taken two seconds, and remove it at the end."""
    if in_notebook():
        return tqdm(items, what, total, unit=unit, delay=2, leave=False, file=sys.stdout, mininterval=1)
    # A log file gets a line every few seconds instead of an animation.
    return tqdm(items, what, total, unit=unit, delay=2, leave=False, mininterval=0.2 if sys.stderr.isatty() else 10)
