"""The feature cache: one file for each entry, named by everything that the entry depends on.

A change to any of those things gives another name, so a stale entry cannot be served. Entries are written
atomically, so an interruption or a second process cannot leave half of one.
"""

import hashlib
import shutil
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from vidlab.errors import VideoError, VidlabError
from vidlab.storage import atomic, cache_folder, file_sha256

VERSION = 1  # raise it when decoding, sampling, pooling or the boundary rule changes what an entry holds
Tensors = dict[str, torch.Tensor]


def content_digest(path: Path) -> str:
    """The SHA-256 of a file, computed once in a process for as long as the file stays as it is."""
    try:
        facts = path.stat()
        return _digest(path.absolute(), facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
    except OSError as error:
        raise VideoError(f"{path}: {error.strerror}") from error


@lru_cache(maxsize=100_000)
def _digest(path: Path, *state: int) -> str:
    return file_sha256(path)


def entry(video: Path | str, *settings: object) -> Path:
    """Where the features of this content, under these settings, are kept. Text is taken as a digest."""
    content = video if isinstance(video, str) else content_digest(video)
    name = hashlib.sha256(repr((VERSION, content, settings)).encode()).hexdigest()
    return cache_folder("features") / name[:2] / f"{name[2:40]}.safetensors"


def read(file: Path) -> Tensors | None:
    """The entry, or None if it is absent or damaged."""
    with suppress(OSError, SafetensorError):
        data = file.read_bytes()
        tensors = load(data)
        if torch.equal(tensors.pop("check", torch.empty(0)), _check(tensors)):
            return tensors
    return None


def write(file: Path, tensors: Tensors) -> None:
    """Store an entry. A full or read-only disk only costs the saving."""
    tensors = {name: tensor.contiguous() for name, tensor in tensors.items()}
    with suppress(VidlabError), atomic(file) as scratch:
        scratch.write_bytes(save(tensors | {"check": _check(tensors)}))


def _check(tensors: Tensors) -> torch.Tensor:
    digest = hashlib.sha256(save(dict(sorted(tensors.items())))).digest()
    return torch.tensor(list(digest[:8]), dtype=torch.uint8)


def size() -> tuple[int, int]:
    """How many entries there are, and their bytes."""
    sizes = [file.stat().st_size for file in cache_folder("features").glob("*/*.safetensors")]
    return len(sizes), sum(sizes)


def clear() -> None:
    shutil.rmtree(cache_folder("features"), ignore_errors=True)
