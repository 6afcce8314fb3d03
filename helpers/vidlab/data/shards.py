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
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from vidlab.clip import Clip
from vidlab.data.examples import Example
from vidlab.errors import DataError, VideoError

FORMAT, PATTERN = 2, "shard-*.tar"
CLIPS = 3  # choices of frames stored for each video, for training to draw from
SHARD_BYTES = 1 << 30


@dataclass(frozen=True)
class Extracted(Example):
    """A sample of a shard. It stands in for its video, but holds only the frames that were extracted.

    `views` is what "auto" means for it, and `mark` is its video's fingerprint.
    """

    offset: int = 0
    length: float = 0.0
    asked: tuple[float, ...] = ()
    times: tuple[float, ...] = ()
    digest: str = ""
    views: str = "auto"
    mark: str = ""

    def content(self) -> str:
        return self.digest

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
                frames = np.load(file, allow_pickle=False)
                size = file.tell() - self.offset
                file.seek(self.offset)
                if hashlib.sha256(file.read(size)).hexdigest() != self.digest:
                    raise ValueError("its checksum differs")
        except (OSError, ValueError, EOFError, SyntaxError, TokenError) as error:
            raise VideoError(f"{self.path}: the shard is missing or damaged") from error
        return Clip(torch.from_numpy(frames).permute(0, 3, 1, 2), np.array(self.times))[gaps.argmin(axis=1)]


class Stored(NamedTuple):
    """What is written of one clip. `facts` are its length, the times asked for, `views` and `mark`."""

    example: Example
    clip: Clip
    facts: dict[str, Any]


def write_shards(samples: Iterable[Stored], folder: Path) -> int:
    """Write the samples into an empty folder. Gives the count."""
    numbered, written = enumerate(samples), 0
    for shard, first in zip(count(), numbered):
        with tarfile.open(folder / PATTERN.replace("*", f"{shard:06}"), "w") as tar:
            for number, (example, clip, more) in chain([first], numbered):
                np.save(pixels := io.BytesIO(), clip.pixels.permute(0, 2, 3, 1).contiguous().numpy())
                facts = {"format": FORMAT, "label": example.label, "group": example.group, "split": example.split}
                facts |= more | {"times": clip.times.tolist()}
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
                members = list(tar)
                _check_ending(file, tar.offset)
                for described, pixels in zip(members[::2], members[1::2], strict=True):
                    facts = json.load(tar.extractfile(described) or io.BytesIO())
                    if facts["format"] == 1:  # made for a centre crop of one window, and with no fingerprint
                        facts |= {"views": "1x1", "mark": facts["digest"][:16]}
                    elif facts["format"] != FORMAT:
                        raise ValueError(f"it is in format {facts['format']}, and this vidlab reads up to {FORMAT}")
                    known = {name: facts[name] for name in ("label", "group", "split", "length", "digest", "views")}
                    known |= {name: tuple(facts[name]) for name in ("asked", "times")} | {"mark": facts["mark"]}
                    yield Extracted(file / pixels.name.removesuffix(".npy"), **known, offset=pixels.offset_data)
        except (tarfile.TarError, KeyError, ValueError, OSError) as error:
            raise DataError(f"{file}: damaged, or not one of vidlab's shards: {error}") from error


def _check_ending(file: Path, offset: int) -> None:
    """A zeroed header, or a cut, reads as the end of a tar file. A true end is a short run of zeros."""
    with file.open("rb") as handle:
        handle.seek(offset)
        rest = handle.read(2 * tarfile.RECORDSIZE)
    if not offset or any(rest) or not 2 * tarfile.BLOCKSIZE <= len(rest) < tarfile.RECORDSIZE + 2 * tarfile.BLOCKSIZE:
        raise ValueError(f"its samples break off at byte {offset:,}")
