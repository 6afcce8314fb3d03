"""The built-in clips. A virtual camera moves over photographs, so each label is true by construction."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from vidlab.data.examples import Example
from vidlab.storage import ASSETS, cache_folder

PHOTOGRAPHS = ("astronaut", "cat", "coffee", "rocket")
# Each move under its Something-Something v2 name, then how it changes (across, down, field of view).
MOVES = {
    "left": ("Turning the camera left while filming something", (-1, 0, 0)),
    "right": ("Turning the camera right while filming something", (1, 0, 0)),
    "up": ("Turning the camera upwards while filming something", (0, -1, 0)),
    "down": ("Turning the camera downwards while filming something", (0, 1, 0)),
    "in": ("Approaching something with your camera", (0, 0, -1)),
    "out": ("Moving away from something with your camera", (0, 0, 1)),
}
WIDTH, HEIGHT, FPS, SECONDS = 384, 288, 24, 3
DESIGN = 1  # raise it when the clips change, so that cached ones are made again


def demo_clip() -> Path:
    """Eight seconds of real video: a backflip off a roof, with a passer-by."""
    return ASSETS / "parkour.mp4"


def built_in_folder() -> Path:
    return cache_folder("clips") / f"v{DESIGN}"


def is_built_in(path: Path | None) -> bool:
    """Whether a file is one of vidlab's own, whose frames may be published."""
    return path is not None and any(path.absolute().is_relative_to(home) for home in (ASSETS, built_in_folder()))


def photograph(name: str) -> Image.Image:
    with Image.open(ASSETS / f"{name}.jpg") as picture:
        return picture.convert("RGB")


def look(picture: Image.Image, across: float, down: float, field: float) -> np.ndarray:
    """One frame. `field` is the share of the picture in view; `across` and `down` run from -1 to 1."""
    width = field * min(picture.width, picture.height * WIDTH / HEIGHT)
    height = width * HEIGHT / WIDTH
    left, top = (picture.width - width) * (1 + across) / 2, (picture.height - height) * (1 + down) / 2
    box = left, top, min(left + width, picture.width), min(top + height, picture.height)
    return np.array(picture.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC, box))


def film(picture: Image.Image, move: str, take: int = 0) -> Iterator[np.ndarray]:
    """The frames of one move. Opposite moves hold the very same frames, in opposite orders."""
    generator = np.random.default_rng(take)
    reach, aside = (1.0, 0.0) if take == 0 else (generator.uniform(0.6, 1), generator.uniform(-0.6, 0.6))
    across, down, widen = MOVES[move][1]
    for step in np.linspace(-reach, reach, FPS * SECONDS):
        field = 0.65 + 0.3 * widen * step if widen else 0.55
        yield look(picture, across * step if across else aside, down * step if down else aside, field)


def motion_clips(takes: int = 1, moves: Iterable[str] = MOVES, *, dark: bool = False) -> list[Example]:
    """Six moves over four photographs, written once. `dark` gives the same shots, dim and noisy."""
    import torch

    from vidlab.video import write_video

    examples: list[Example] = []
    for move in moves:
        label = MOVES[move][0]
        for name in PHOTOGRAPHS:
            for take in range(takes):
                file = f"{name}_{move}{f'_{take + 1}' if take else ''}.mp4"
                path = built_in_folder() / ("dark" if dark else "plain") / label / name / file
                if not path.exists():
                    frames = film(photograph(name), move, take)
                    frames = _at_night(frames, zlib.crc32(file.encode())) if dark else frames
                    write_video(path, (torch.from_numpy(frame).permute(2, 0, 1) for frame in frames), FPS)
                examples.append(Example(path, label, group=name))
    return examples


def _at_night(frames: Iterator[np.ndarray], seed: int) -> Iterator[np.ndarray]:
    generator = np.random.default_rng(seed)
    for frame in frames:
        grain = generator.integers(0, 12, (HEIGHT, WIDTH, 1), dtype=np.uint8)
        yield (frame * np.array([0.16, 0.2, 0.28], np.float32)).astype(np.uint8) + grain
