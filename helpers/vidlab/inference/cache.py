"""The feature cache: one file for each entry, named by everything that the entry depends on.

A change to any of those things gives another name, so a stale entry cannot be served. Entries are written
atomically, so an interruption or a second process cannot leave half of one.
"""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from vidlab.errors import VidlabError
from vidlab.storage import atomic, cache_folder

VERSION = 2  # raise it when decoding, sampling, pooling or the boundary rule changes what an entry holds
Tensors = dict[str, torch.Tensor]


def entry(content: str, *settings: object) -> Path:
    """Where the features of the content with this digest, under these settings, are kept."""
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
