"""Classifying more videos than fit in one sitting."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vidlab.classification import COLUMNS, Sources, classify_each, gather, row
from vidlab.cluster import classify_on_ray
from vidlab.errors import VidlabError
from vidlab.labels import Labels
from vidlab.ledger import Ledger, check_format
from vidlab.models import Model, as_model
from vidlab.progress import progress, say
from vidlab.sampling import Views
from vidlab.scores import Scores
from vidlab.storage import PathLike


def classify_to_file(
    videos: Sources,
    output: PathLike,
    model: Model | PathLike = "xclip",
    labels: Labels | None = None,
    *,
    views: str | Views = "1x1",
    sampling: str = "auto",
    ray: str | None = None,
) -> Iterator[Scores]:
    """Score videos into a .csv, .parquet or .jsonl file, yielding each new result once it is stored.

    Run it again and it goes on where it stopped: only new, changed and failed videos are read.
    `ray` is "local", or the address of a Ray cluster.
    """
    check_format(output)
    found = gather(videos)
    if any(example.start is not None or example.end is not None for example in found):
        raise VidlabError("a results file has one row for each whole video; use evaluate for parts of videos")
    examples = {_name(each.path): replace(each, path=Path(os.path.abspath(each.path))) for each in found}
    model, views = as_model(model), Views.parse(views)
    vocabulary = model.vocabulary(labels)
    digest = hashlib.sha256(repr((model.revision, model.fast, sampling, vocabulary)).encode()).hexdigest()[:10]
    columns = {name: float if name.startswith("score") else str for name in COLUMNS} | {"file_state": str}
    with Ledger(output, columns, f"{model.name} {views} {digest}") as ledger:
        states = {name: _state(example.path) for name, example in examples.items()}
        todo = [
            example
            for name, example in examples.items()
            if (done := ledger.get(name)) is None or done["error"] or done["file_state"] != states[name]
        ]
        if len(todo) < len(examples):
            say(f"{len(examples) - len(todo):,} of {len(examples):,} videos were already scored.")
        if ray is None:
            results = classify_each(todo, model, vocabulary, views=views, sampling=sampling)
        else:
            results = classify_on_ray(todo, model, vocabulary, views, sampling, ray)
        for scores in progress(results, "Classifying", len(todo)):
            name = _name(scores.video)
            error = scores.error and scores.error.encode(errors="backslashreplace").decode()
            ledger.put(row(scores) | {"video": name, "error": error, "file_state": states[name]})
            yield scores


def _name(path: PathLike) -> str:
    """The absolute path as valid text, whatever bytes the file system allows in it."""
    return os.path.abspath(path).encode(errors="backslashreplace").decode()


def _state(path: Path) -> str | None:
    with suppress(OSError):
        facts = path.stat()
        return f"{facts.st_size} bytes, modified {facts.st_mtime_ns}"
    return None
