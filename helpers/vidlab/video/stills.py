"""Videos that are not one file: a folder of numbered pictures, or frames in memory."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from natsort import natsorted
from PIL import Image, ImageOps

from vidlab.errors import VideoError
from vidlab.progress import say_once

PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
FPS = 30.0
MAX_BYTES = 4 << 30
Pixels = np.ndarray | torch.Tensor | Image.Image


def rate(fps: float | None) -> float:
    """The rate of frames that carry no times."""
    if fps is None:
        say_once(f"Frames without times are taken at {FPS:g} a second; give fps for another rate.")
        return FPS
    if not 0.01 <= fps <= 10_000:
        raise VideoError(f"fps {fps}: give a rate from 0.01 to 10,000")
    return fps


def series(names: Iterable[str]) -> list[list[str]]:
    """Pictures whose names differ only in their numbers, in natural order, for each such set of two or more."""
    found: dict[str, list[str]] = {}
    for name in names:
        if name.lower().endswith(PICTURES) and not name.startswith("."):
            found.setdefault(re.sub(r"\d+", "0", os.path.splitext(name)[0].lower()), []).append(name)
    # MMAction2 keeps optical flow beside the frames.
    return [natsorted(same) for shape, same in found.items() if len(same) > 1 and not shape.startswith("flow_")]


def frame_files(folder: Path) -> list[Path]:
    try:
        found = series(os.listdir(folder))
    except OSError as error:
        raise VideoError(f"{folder}: {error.strerror}") from error
    if not found:
        raise VideoError(f"{folder}: is a folder, and holds no numbered frames")
    if len(found) > 1:
        raise VideoError(f"{folder}: holds two series of frames, {found[0][0]} and {found[1][0]}; give each a folder")
    if len({os.path.splitext(name)[0] for name in found[0]}) < len(found[0]):
        raise VideoError(f"{folder}: holds its frames in two formats; give each a folder")
    return [folder / name for name in found[0]]


def read_picture(file: Path) -> torch.Tensor:
    try:
        if not file.is_file():
            raise OSError("not a plain file")
        with Image.open(file) as picture:
            upright = ImageOps.exif_transpose(picture)
            if upright.mode.startswith("I;16"):  # converting would clip it to white
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return channels_first(upright)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise VideoError(f"{file}: damaged, or not a picture") from error


def read_pictures(files: Sequence[Path], numbers: Iterable[int], size: tuple[int, int]) -> Iterator[torch.Tensor]:
    for number in numbers:
        if (pixels := read_picture(files[number])).shape[1:] != size:
            raise VideoError(
                f"{files[number]}: is not the size of {files[0].name}, so these are not one video's frames"
            )
        yield pixels


def channels_first(frames: Pixels, axes: int = 3) -> torch.Tensor:
    """One uint8 RGB frame of (height, width, 3), or with four `axes` several, as (..., 3, height, width)."""
    array = np.array(frames.convert("RGB")) if isinstance(frames, Image.Image) else frames
    array = np.asarray(array.cpu() if isinstance(array, torch.Tensor) else array)
    if array.dtype != np.uint8 or array.ndim != axes or 3 not in (array.shape[-1], array.shape[-3]) or not array.size:
        wanted = "(frames, height, width, 3)" if axes == 4 else "(height, width, 3)"
        raise VideoError(f"frames must be uint8 RGB, shaped {wanted}, not {array.dtype} {array.shape}")
    pixels = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    return pixels.movedim(-1, -3) if array.shape[-1] == 3 else pixels


def stacked(frames: Pixels | Iterable[Pixels]) -> torch.Tensor:
    """An array, or any iterable of frames, as (frames, 3, height, width)."""
    if isinstance(frames, Pixels):
        return channels_first(frames, 4)
    kept: list[torch.Tensor] = []
    for frame in map(channels_first, frames):
        kept.append(frame.clone())  # a camera may fill the same buffer again
        if frame.shape != kept[0].shape:
            raise VideoError(f"frame {len(kept) - 1} is not the size of the first")
        if len(kept) * frame.numel() > MAX_BYTES:
            raise VideoError(f"the frames pass the limit of {MAX_BYTES >> 30} GB for one clip; use watch for a stream")
    if not kept:
        raise VideoError("there are no frames")
    return torch.stack(kept)
