"""Results as tables: printed, shown in a notebook, or saved for a spreadsheet."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

from vidlab.errors import legible
from vidlab.storage import PathLike, atomic

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
LINE_END = "\r\n"  # with a bare line feed, a carriage return in a cell would not be quoted


class Table(ABC):
    """A result that prints well and converts to pandas."""

    @abstractmethod
    def to_pandas(self) -> pd.DataFrame:
        """The result at full precision."""

    def _caption(self) -> str:
        """What the numbers were measured on, and what follows from them."""
        return ""

    def _shown(self) -> pd.DataFrame:
        """The result as a person should read it."""
        return self.to_pandas()

    def to_csv(self, path: PathLike) -> None:
        """Save `to_pandas()` atomically, so that a spreadsheet reads its text as text."""
        with atomic(path) as scratch:
            as_text(self.to_pandas()).to_csv(scratch, index=False, encoding="utf-8-sig", lineterminator=LINE_END)

    def __repr__(self) -> str:
        shown = self._shown()
        body = shown.to_string(index=False, float_format="{:.3f}".format, max_rows=60) if len(shown) else ""
        return f"{body}\n{legible(self._caption())}".strip("\n")

    def _repr_html_(self) -> str:
        shown = self._shown()
        body = shown.to_html(index=False, float_format="{:.3f}".format, max_rows=40, border=0)
        # The classes keep JupyterLab from typesetting a label such as "$5 or $10" as a formula.
        caption = escape(legible(self._caption())).replace("\n", "<br>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{body if len(shown) else ""}<p>{caption}</p></div>'


def table_of(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Rows that may hold file names, which pandas refuses unless they are valid text."""
    valid = [{name: legible(cell) if isinstance(cell, str) else cell for name, cell in row.items()} for row in rows]
    return pd.DataFrame(valid, columns=columns)


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""

    def guard(cell: object) -> object:
        risky = isinstance(cell, str) and cell.startswith(FORMULA_STARTS)
        return f"'{cell}" if risky else cell

    return frame.map(guard)


def unguarded(cell: str) -> str:
    """The text that `as_text` was given."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
