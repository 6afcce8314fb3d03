"""Long videos with known answers, spliced from short clips."""

import atexit
import hashlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from vidlab.clip import resize
from vidlab.data import gebd
from vidlab.data.examples import Example
from vidlab.data.generated import built_in_folder, is_built_in, photograph
from vidlab.span import Span
from vidlab.video import Video, write_video

FPS = 24
Size = tuple[int, int]


@dataclass(frozen=True)
class Reel:
    """A generated video, what happens when in it, and the moments at which something changes."""

    path: Path
    duration: float
    spans: tuple[Span, ...]
    boundaries: tuple[float, ...]

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def annotation(self) -> gebd.Row:
        """Its boundaries in the form that `boundary_f1` and `fit_head` take."""
        form = gebd.training_form([self.boundaries], self.duration, FPS, round(self.duration * FPS))
        return {"video_id": str(self.path), **form}


def splice(
    examples: Sequence[Example], *, seconds: float = 4, idle: float = 0, size: Size = (256, 456), seed: int = 0
) -> Reel:
    """Up to `seconds` from the middle of each clip, one after another, at a height and width of `size`.

    With `idle`, a still and noisy scene of about that many seconds comes before, between and after them.
    """
    generator = np.random.default_rng(seed)
    parts: list[Iterable[torch.Tensor]] = []
    spans, frames = [], 0
    for example in [*examples, None]:
        if idle:
            count = round(idle * generator.uniform(0.7, 1.3) * FPS)
            parts.append(_still(count, size, seed + frames))
            frames += count
        if example is not None:
            video, times = _middle(example, seconds)
            parts.append(cover(clip.pixels, size)[0] for clip in _frames(video, times, size))
            spans.append(Span(frames / FPS, (frames + len(times)) / FPS, example.label))
            frames += len(times)
    edges = sorted({edge for span in spans for edge in (span.start, span.end)} - {0, frames / FPS})
    path = _write(chain.from_iterable(parts), examples, ("splice", seconds, idle, size, seed))
    return Reel(path, frames / FPS, tuple(replace(span, video=str(path)) for span in spans), tuple(edges))


def camera_moves(example: Example, *, seconds: float = 10, size: Size = (256, 456), seed: int = 0) -> Reel:
    """One unbroken shot in which a virtual camera starts, stops and turns. Short clips play to and fro."""
    generator = np.random.default_rng(seed)
    count = int(generator.integers(3, 6))
    lengths = 1.2 + generator.dirichlet(np.ones(count)) * max(0, seconds - 1.2 * count)
    edges = np.round(np.r_[0, lengths.cumsum()] * FPS).astype(int)
    ways = {"still": (0, 0), "left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}
    names: list[str] = []
    while len(names) < count:
        names.append(str(generator.choice([name for name in ways if name not in names[-1:]])))
    speeds = generator.uniform(0.12, 0.25, count) * size[0] / FPS
    steps = np.repeat(
        [np.multiply(ways[name], speed) for name, speed in zip(names, speeds, strict=True)], np.diff(edges), 0
    )
    corners = np.round(steps.cumsum(0) - steps.cumsum(0).min(0)).astype(int)
    room = np.maximum(corners.max(0) + size, np.multiply(size, 1.2).astype(int)).tolist()

    def frames() -> Iterator[torch.Tensor]:
        source = [clip.pixels for clip in _frames(*_middle(example, seconds), size)]
        source += source[::-1]
        for number, (top, left) in enumerate(corners.tolist()):
            yield cover(source[number % len(source)], room)[0, :, top : top + size[0], left : left + size[1]]

    times = (edges / FPS).tolist()
    path = _write(frames(), [example], ("camera", seconds, size, seed))
    return Reel(path, times[-1], tuple(map(Span, times[:-1], times[1:], names)), tuple(times[1:-1]))


def cover(pixels: torch.Tensor, size: Sequence[int]) -> torch.Tensor:
    """Resize frames until they cover a height and width, and trim the excess from both sides."""
    scale = max(size[0] / pixels.shape[-2], size[1] / pixels.shape[-1])
    height, width = (round(scale * side) for side in pixels.shape[-2:])
    top, left = (height - size[0]) // 2, (width - size[1]) // 2
    return resize(pixels, (height, width))[..., top : top + size[0], left : left + size[1]]


def _middle(example: Example, seconds: float) -> tuple[Video, np.ndarray]:
    video, start, length = example.open()
    count = max(1, int(min(seconds, length) * FPS))
    return video, start + max(0, length - count / FPS) / 2 + np.arange(count) / FPS


def _frames(video: Video, times: np.ndarray, size: Size) -> Iterator:
    return video.stream(times, short_side=max(size))


def _still(count: int, size: Size, seed: int) -> Iterator[torch.Tensor]:
    scene = cover(torch.from_numpy(np.array(photograph("coffee"))).permute(2, 0, 1)[None], size)[0]
    generator = torch.Generator().manual_seed(seed)
    for _ in range(count):
        yield (scene + torch.randint(-4, 5, size, generator=generator, dtype=torch.int16)).clamp(0, 255).byte()


@cache
def _private_folder() -> Path:
    """Reels of someone's own clips last only as long as the process."""
    folder = tempfile.mkdtemp(prefix="vidlab-reels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _write(frames: Iterable[torch.Tensor], examples: Sequence[Example], recipe: tuple) -> Path:
    folder = built_in_folder() / "reels" if all(is_built_in(each.path) for each in examples) else _private_folder()
    sources = [(each.path, each.path.stat().st_mtime_ns, each.start, each.end) for each in examples]
    path = folder / f"reel-{hashlib.sha256(repr((sources, recipe)).encode()).hexdigest()[:10]}.mp4"
    if not path.exists():
        write_video(path, frames, FPS, quality=23)
    return path
