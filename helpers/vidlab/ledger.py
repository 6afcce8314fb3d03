"""A results file that survives a kill. Rows gather in SQLite beside it, and replace it whole at the end."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from vidlab.errors import VidlabError
from vidlab.storage import PathLike, atomic, local
from vidlab.tables import LINE_END, as_text, unguarded

FORMATS = (".csv", ".parquet", ".jsonl")
CHUNK = 20_000


def check_format(output: PathLike) -> None:
    if Path(output).suffix.lower() not in FORMATS:
        raise VidlabError(f"{output}: name the output {', '.join(FORMATS[:-1])} or {FORMATS[-1]}")


class Ledger:
    """One row for each key, the first of `columns`. Every row's `run` is a name, then the settings that made it.

    A new file takes the first of `settings`. An existing one is resumed if it has any of them.
    """

    def __init__(
        self, output: PathLike, columns: Mapping[str, type], name: str, settings: Sequence[str], overwrite: bool = False
    ) -> None:
        check_format(output)
        self.output, self.columns, self.key = local(output), {**columns, "run": str}, next(iter(columns))
        self.run, self.settings = f"{name} {settings[0]}", settings[0]
        self._accepted, self._overwrite, self._changed = settings, overwrite, True
        self._format = self.output.suffix.lower()
        self._file = self.output.with_name(self.output.name + ".progress")

    def __enter__(self) -> Self:
        with self._explained():
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._file, timeout=0, isolation_level=None)
            new = False
            try:
                self._db.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=1")
                self._db.execute("BEGIN EXCLUSIVE")
                self._db.row_factory = sqlite3.Row
                new = not self._db.execute("SELECT 1 FROM sqlite_master").fetchone()
                self._resume(new)
                self._db.execute("COMMIT")
            except BaseException:
                self._db.close()
                if new:
                    self._file.unlink()
                raise
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if error is None and self._changed:
                self._publish()
        finally:
            self._db.close()
        if error is None:
            self._file.unlink()

    def get(self, key: str) -> Mapping[str, Any] | None:
        return self._db.execute(f"SELECT * FROM results WHERE {self.key} = ?", [key]).fetchone()

    def some_scored(self) -> list[Mapping[str, Any]]:
        return self._db.execute("SELECT * FROM results WHERE error IS NULL LIMIT 100").fetchall()

    def put(self, row: Mapping[str, Any]) -> None:
        """Store a row durably, in place of any with its key."""
        cells = [{"run": self.run, **row}[name] for name in self.columns]
        self._changed = self._changed or cells != list(self.get(cells[0]) or ())
        with self._explained():
            self._db.execute(f"INSERT OR REPLACE INTO results VALUES ({', '.join('?' * len(cells))})", cells)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = "another run is writing it" if "locked" in str(error) else f"cannot be written: {error}"
            raise VidlabError(f"{self.output}: {cause}") from error

    def _resume(self, new: bool) -> None:
        """Take up the progress of a killed run, or else the results of a finished one."""
        problem = None
        if new:
            self._db.execute(f"CREATE TABLE results ({', '.join(self.columns)}, PRIMARY KEY ({self.key}))")
            try:
                self._take_in_earlier_output()
            except VidlabError:
                raise
            except (ValueError, OSError, TypeError):
                problem = f"{self.output}: exists and is not vidlab's results"
        runs = [str(run) for (run,) in self._db.execute("SELECT DISTINCT run FROM results")]
        found = [each for each in self._accepted if len(runs) == 1 and runs[0].endswith(f" {each}")]
        if found and not problem:
            self.run, self.settings, self._changed = runs[0], found[0], not new
        elif runs or problem:
            problem = problem or f"{self.output if new else self._file}: holds results of other settings ({runs[0]})"
            if not self._overwrite:
                raise VidlabError(f"{problem}; choose another name, or ask to overwrite it (--overwrite)")
            self._db.execute("DELETE FROM results")

    def _take_in_earlier_output(self) -> None:
        if not self.output.exists() or not self.output.stat().st_size:
            return
        for chunk in self._read():
            if list(chunk.columns) != list(self.columns):
                raise ValueError("its columns differ")
            for row in chunk.astype(object).where(chunk.notna(), None).to_dict("records"):
                self.put(row)

    def _read(self) -> Iterator[pd.DataFrame]:
        if self._format == ".parquet":
            yield from (batch.to_pandas() for batch in pq.ParquetFile(self.output).iter_batches(CHUNK))
        elif self._format == ".jsonl":
            with pd.read_json(self.output, lines=True, chunksize=CHUNK, dtype=False, precise_float=True) as chunks:
                yield from chunks
        else:
            with self.output.open("rb") as file:  # in a file with bare line feeds, carriage returns are not quoted
                ending = None if file.readline().endswith(b"\r\n") else "\n"
            options = {"dtype": object, "na_filter": False, "lineterminator": ending, "chunksize": CHUNK}
            with pd.read_csv(self.output, **options) as chunks:
                for chunk in chunks:
                    for name in chunk.columns:
                        kind = float if self.columns.get(name) is float else unguarded
                        chunk[name] = pd.Series(
                            [kind(cell) if cell else None for cell in chunk[name]], chunk.index, object
                        )
                    yield chunk

    def _publish(self) -> None:
        chunks = pd.read_sql(f"SELECT * FROM results ORDER BY {self.key}", self._db, chunksize=CHUNK)
        with atomic(self.output) as scratch:
            if self._format == ".parquet":
                schema = pa.schema(
                    {name: pa.string() if k is str else pa.float64() for name, k in self.columns.items()}
                )
                with pq.ParquetWriter(scratch, schema) as writer:
                    for chunk in chunks:
                        writer.write_table(pa.Table.from_pandas(chunk, schema, preserve_index=False))
                return
            with scratch.open("w", encoding="utf-8", newline="") as file:
                for number, chunk in enumerate(chunks):
                    if self._format == ".csv":
                        as_text(chunk).to_csv(file, index=False, header=number == 0, lineterminator=LINE_END)
                    else:
                        chunk.to_json(file, orient="records", lines=True, force_ascii=False)
