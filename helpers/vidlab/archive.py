"""Classifying more videos than fit in one sitting."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from vidlab.classification import COLUMNS, classify_each, row
from vidlab.cluster import classify_on_ray
from vidlab.data import Example, Sources, gather
from vidlab.errors import VidlabError, legible
from vidlab.labels import Labels
from vidlab.ledger import Ledger, check_format
from vidlab.models import Model, as_model, checkpoints, hardware
from vidlab.progress import progress, say
from vidlab.sampling import Views
from vidlab.scores import Scores
from vidlab.storage import PathLike, check_output
from vidlab.video.reader import IN_MEMORY

SCORING = 2  # raise it when the same settings give other scores


def classify_to_file(
    videos: Sources,
    output: PathLike,
    model: Model | PathLike = "xclip",
    labels: Labels | None = None,
    *,
    views: str | Views | None = None,
    sampling: str = "auto",
    ray: str | None = None,
    overwrite: bool = False,
) -> Iterator[Scores]:
    """Score videos into a .csv, .parquet or .jsonl file. When that is done, it gives the new results to loop over.

    Run it again and it goes on where it stopped: only new, changed and failed videos are read. `views` is "auto",
    unless the file was begun with 1x1. `ray` is "local", or the address of a Ray cluster. With `overwrite`, a file
    that cannot be resumed is replaced.
    """
    spool = tempfile.TemporaryFile()  # noqa: SIM115 - so that memory does not grow with the archive
    vocabulary: tuple[str, ...] = ()
    for scores in storing_each(
        videos, output, model, labels, views=views, sampling=sampling, ray=ray, overwrite=overwrite
    ):
        vocabulary = scores.labels or vocabulary
        pickle.dump(replace(scores, labels=()), spool)
    return _unspooled(spool, vocabulary)


def _unspooled(spool: IO[bytes], labels: tuple[str, ...]) -> Iterator[Scores]:
    with spool, suppress(EOFError):
        spool.seek(0)
        while scores := pickle.load(spool):
            yield scores if scores.error else replace(scores, labels=labels)


def storing_each(
    videos: Sources,
    output: PathLike,
    model: Model | PathLike = "xclip",
    labels: Labels | None = None,
    *,
    views: str | Views | None = None,
    sampling: str = "auto",
    ray: str | None = None,
    overwrite: bool = False,
) -> Iterator[Scores]:
    """As `classify_to_file`, but it works only as it is iterated, and yields each result once that is stored."""
    check_format(output)
    found = gather(videos)
    if any(each.start is not None or each.end is not None or each.path is IN_MEMORY for each in found):
        raise VidlabError("a results file has one row for each whole file; use evaluate or classify for anything else")
    check_output(output, [*found, labels if isinstance(labels, str | os.PathLike) else None], overwrite=True)
    examples = {_name(each.path): replace(each, path=Path(os.path.abspath(each.path))) for each in found}
    model = as_model(model)
    vocabulary = model.vocabulary(labels)
    choices = [model.views(views)] if views else [model.views(), Views()]
    weights = _weights(model)
    runs = {
        f"{each} {_digest(weights, SCORING, model.precision, model.fast, sampling, vocabulary)}": each
        for each in choices
    }
    # How files were marked before their precision was. A lone label then always scored 100%.
    earlier = {f"{each} {_digest(model.revision, model.fast, sampling, vocabulary)}": each for each in choices}
    earlier = {} if model.with_alternatives(vocabulary) != vocabulary else earlier
    columns = {name: float if name.startswith("score") else str for name in COLUMNS} | {"file_state": str}
    with Ledger(output, columns, model.name, [*runs, *earlier], overwrite) as ledger:
        fed = (runs | earlier)[ledger.settings]
        if fed != choices[0]:
            say(f"{Path(output).name} was begun with {fed} views, and goes on with them.")
        states = {name: _state(example) for name, example in examples.items()}

        def is_done(name: str) -> bool:
            return (done := ledger.get(name)) is not None and not done["error"] and done["file_state"] == states[name]

        todo = [example for name, example in examples.items() if not is_done(name)]
        if todo and ledger.settings in earlier:
            _check_precision(ledger, model, vocabulary, fed, sampling)
        if len(todo) < len(examples):
            say(f"{len(examples) - len(todo):,} of {len(examples):,} videos were already scored.")
        if ray is None:
            results = classify_each(todo, model, vocabulary, views=fed, sampling=sampling)
        else:
            results = classify_on_ray(todo, model, vocabulary, fed, sampling, ray)
        for scores in progress(results, "Classifying", len(todo)):
            name = _name(scores.video)
            ledger.put(row(scores) | {"video": name, "file_state": states[name]})
            yield scores


def _check_precision(ledger: Ledger, model: Model, labels: tuple[str, ...], views: Views, sampling: str) -> None:
    """Where a file does not record its precision, scoring a few of its videos again shows whether it is this one."""
    rows = (each for each in ledger.some_scored() if each["file_state"] == _state(Example(Path(each["video"]))))
    if not (stored := list(islice(rows, 3))):
        return
    # In 16 bits, a score depends a little on what shared its batch.
    rounded = model.precision != "float32" and model.dtype == hardware.pick_precision(model.device)
    for old in stored:
        (new,) = classify_each([Example(Path(old["video"]))], model, labels, views=views, sampling=sampling)
        then = [old[name] for name in COLUMNS if name.startswith("score") and old[name] is not None]
        # Relative, since a score near 1 hides any difference. JSON lines kept only ten decimals.
        if not new.error and np.allclose([score for _, score in new.top()], then, 0.3 if rounded else 1e-3, 1e-9):
            return
    raise VidlabError(
        f"{ledger.output}: holds results of other settings: its videos score differently in {model.precision}. "
        "Give the precision that it was begun with, or choose another output"
    )


def _weights(model: Model) -> object:
    """What tells a model from any other, wherever its folder is and whatever that is called."""
    if model.folder is None:
        return model.name, model.revision
    return checkpoints.content_of(model.folder), model.revision.partition("+")[2], model.checkpoint.feeding


def _digest(*settings: object) -> str:
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:10]


def _name(path: PathLike) -> str:
    return legible(os.path.abspath(path))


def _state(example: Example) -> str | None:
    with suppress(OSError):
        if example.path.is_dir():
            frames = [file.stat() for file in example.path.iterdir()]
            latest = max((facts.st_mtime_ns for facts in frames), default=0)
            return f"{len(frames)} files at {example.fps or 'the usual'} fps, modified {latest}"
        facts = example.path.stat()
        return f"{facts.st_size} bytes, modified {facts.st_mtime_ns}"
    return None
