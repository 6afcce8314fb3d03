"""A results file that survives a kill. Rows gather in SQLite beside it, and replace it whole at the end."""

import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from vidlab.errors import VidlabError
from vidlab.storage import PathLike, atomic
from vidlab.tables import as_text, unguarded

FORMATS = (".csv", ".parquet", ".jsonl")
CHUNK = 20_000


def check_format(output: PathLike) -> None:
    if Path(output).suffix.lower() not in FORMATS:
        raise VidlabError(f"{output}: name the output {', '.join(FORMATS[:-1])} or {FORMATS[-1]}")


class Ledger:
    """One row for each key, the first of `columns`. Every row carries `run`, which names its settings."""

    def __init__(self, output: PathLike, columns: Mapping[str, type], run: str) -> None:
        check_format(output)
        self.output, self.run = Path(output).expanduser(), run
        self.columns = {**columns, "run": str}
        self.key = next(iter(columns))
        self._format = self.output.suffix.lower()
        self._file = self.output.with_name(self.output.name + ".progress")

    def __enter__(self) -> Self:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._file, timeout=0, isolation_level=None)
            self._db.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=1")
            self._db.execute("BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            cause = "another run is writing it" if "locked" in str(error) else f"cannot be written: {error}"
            raise VidlabError(f"{self.output}: {cause}") from error
        self._db.row_factory = sqlite3.Row
        new = not self._db.execute("SELECT 1 FROM sqlite_master").fetchone()
        try:
            if new:
                self._db.execute(f"CREATE TABLE results ({', '.join(self.columns)}, PRIMARY KEY ({self.key}))")
                self._take_in_earlier_output()
            if other := self._db.execute("SELECT run FROM results WHERE run IS NOT ?", [self.run]).fetchone():
                raise VidlabError(
                    f"{self.output if new else self._file}: holds results of other settings ({other['run']}); "
                    "choose another output, or delete it"
                )
        except BaseException:
            self._db.close()
            if new:
                self._file.unlink()
            raise
        self._db.execute("COMMIT")
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if error is None:
                self._publish()
        finally:
            self._db.close()
        if error is None:
            self._file.unlink()

    def get(self, key: str) -> Mapping[str, Any] | None:
        return self._db.execute(f"SELECT * FROM results WHERE {self.key} = ?", [key]).fetchone()

    def put(self, row: Mapping[str, Any]) -> None:
        """Store a row durably, in place of any with its key."""
        cells = {"run": self.run, **row}
        marks = ", ".join("?" * len(self.columns))
        self._db.execute(f"INSERT OR REPLACE INTO results VALUES ({marks})", [cells[name] for name in self.columns])

    def _take_in_earlier_output(self) -> None:
        if not self.output.exists() or not self.output.stat().st_size:
            return
        try:
            for chunk in self._read():
                if list(chunk.columns) != list(self.columns):
                    raise ValueError("its columns differ")
                for row in chunk.astype(object).where(chunk.notna(), None).to_dict("records"):
                    self.put(row)
        except (ValueError, OSError) as error:
            raise VidlabError(f"{self.output}: exists and is not vidlab's results; choose another name") from error

    def _read(self) -> Iterator[pd.DataFrame]:
        if self._format == ".parquet":
            yield from (batch.to_pandas() for batch in pq.ParquetFile(self.output).iter_batches(CHUNK))
        elif self._format == ".jsonl":
            with pd.read_json(self.output, lines=True, chunksize=CHUNK, dtype=False) as chunks:
                yield from chunks
        else:
            text = {name: lambda cell: unguarded(cell) or None for name, kind in self.columns.items() if kind is str}
            with pd.read_csv(self.output, converters=text, chunksize=CHUNK) as chunks:
                yield from chunks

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
                        as_text(chunk).to_csv(file, index=False, header=number == 0)
                    else:
                        chunk.to_json(file, orient="records", lines=True, force_ascii=False)
