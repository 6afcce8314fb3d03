"""WebDataset shards of decoded frames, so that training decodes each video once.

A sample is NUMBER.npy, uint8 (frames, height, width, 3), and NUMBER.json, with its label, group, split and times.
"""

import hashlib
import io
import json
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from vidlab.clip import Clip
from vidlab.data.examples import Example
from vidlab.errors import DataError, VideoError

FORMAT, PATTERN = 1, "shard-*.tar"
CLIPS = 3  # choices of frames stored for each video, for training to draw from
SHARD_BYTES = 1 << 30


@dataclass(frozen=True)
class Extracted(Example):
    """A sample of a shard. It stands in for its video, but holds only the frames that were extracted."""

    offset: int = 0
    length: float = 0.0
    asked: tuple[float, ...] = ()
    times: tuple[float, ...] = ()
    digest: str = ""

    def open(self, **_: Any) -> tuple[Any, float, float]:
        return self, 0.0, self.length

    @property
    def keyframe_times(self) -> np.ndarray:
        return np.empty(0)

    def frames_at(self, seconds: ArrayLike, **_: Any) -> Clip:
        gaps = np.abs(np.ravel(seconds)[:, None] - np.array(self.asked))
        if gaps.min(axis=1).max() > 1e-6:
            raise VideoError(f"{self.path}: was extracted for another model or sampling; extract it again")
        try:
            with self.path.parent.open("rb") as file:
                file.seek(self.offset)
                frames = np.load(file, allow_pickle=False)[gaps.argmin(axis=1)]
        except (OSError, ValueError, EOFError) as error:
            raise VideoError(f"{self.path}: the shard is missing or damaged") from error
        return Clip(torch.from_numpy(frames).permute(0, 3, 1, 2), np.array(self.times)[gaps.argmin(axis=1)])


def write_shards(samples: Iterable[tuple[Example, float, np.ndarray, Clip]], folder: Path) -> int:
    """Write each (example, its length, the times asked for, their frames) into an empty folder. Gives the count."""
    numbered, written = enumerate(samples), 0
    for shard, first in zip(count(), numbered):
        with tarfile.open(folder / PATTERN.replace("*", f"{shard:06}"), "w") as tar:
            for number, (example, length, asked, clip) in chain([first], numbered):
                np.save(pixels := io.BytesIO(), clip.pixels.permute(0, 2, 3, 1).contiguous().numpy())
                facts = {"format": FORMAT, "label": example.label, "group": example.group, "split": example.split}
                facts |= {"length": length, "asked": asked.tolist(), "times": clip.times.tolist()}
                facts |= {"digest": hashlib.sha256(pixels.getbuffer()).hexdigest(), "video": example.path.name}
                for suffix, content in (("json", json.dumps(facts).encode()), ("npy", pixels.getvalue())):
                    member = tarfile.TarInfo(f"{number:09}.{suffix}")
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
                written += 1
                if tar.offset > SHARD_BYTES:
                    break
    return written


def read_shards(files: Iterable[Path]) -> Iterator[Example]:
    for file in files:
        try:
            with tarfile.open(file, "r:") as tar:
                members = {member.name: member for member in tar}
                for stem in (name.removesuffix(".json") for name in members if name.endswith(".json")):
                    facts = json.load(tar.extractfile(f"{stem}.json") or io.BytesIO())
                    if facts["format"] != FORMAT:
                        raise ValueError(f"it is in format {facts['format']}, and this vidlab reads {FORMAT}")
                    known = {name: facts[name] for name in ("label", "group", "split", "length", "digest")}
                    times: dict[str, Any] = {name: tuple(facts[name]) for name in ("asked", "times")}
                    yield Extracted(file / stem, **known, **times, offset=members[f"{stem}.npy"].offset_data)
        except (tarfile.TarError, KeyError, ValueError) as error:
            raise DataError(f"{file}: damaged, or not one of vidlab's shards: {error}") from error
