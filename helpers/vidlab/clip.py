"""Pixels with their times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F


@dataclass(frozen=True, eq=False, repr=False)
class Clip:
    """Frames of a video: `pixels` is uint8 (frames, 3, height, width), RGB and upright.

    `times` holds the second at which each frame appears, counted from the first frame of `source`.
    """

    pixels: torch.Tensor
    times: np.ndarray
    source: Path | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "times", np.asarray(self.times, dtype=float))
        shape = tuple(self.pixels.shape)
        if self.pixels.dtype != torch.uint8 or len(shape) != 4 or shape[1] != 3:
            raise ValueError(f"pixels must be uint8 (frames, 3, height, width), not {self.pixels.dtype} {shape}")
        if self.times.shape != shape[:1]:
            raise ValueError(f"{shape[0]} frames need as many times, not {self.times.size}")

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, frames: int | slice | Sequence[int] | np.ndarray) -> Clip:
        """Those frames, in that order: `clip[::-1]` runs backwards."""
        order = np.atleast_1d(np.arange(len(self))[frames]).tolist()
        return replace(self, pixels=self.pixels[order], times=self.times[order])

    def __repr__(self) -> str:
        height, width = self.pixels.shape[-2:]
        return f"Clip({len(self)} frames, {width}x{height}, {self.times[0]:.2f} s to {self.times[-1]:.2f} s)"


def joined(clips: Sequence[Clip]) -> Clip:
    """Clips one after another, at the size of the first. The source is kept only if they share it."""
    height, width = clips[0].pixels.shape[-2:]
    pixels = torch.cat([resize(clip.pixels, (height, width)) for clip in clips])
    source = clips[0].source if len({clip.source for clip in clips}) == 1 else None
    return Clip(pixels, np.concatenate([clip.times for clip in clips]), source)


def scaled(height: int, width: int, short_side: int) -> tuple[int, int]:
    """The same shape with its shorter side at `short_side`, rounded as transformers' processors do."""
    shorter = min(height, width)
    return height * short_side // shorter, width * short_side // shorter


def resize(pixels: torch.Tensor, size: tuple[int, int], mode: str = "bilinear") -> torch.Tensor:
    """Antialiased resizing of (frames, 3, height, width), on whichever device holds them."""
    if pixels.shape[-2:] == size:
        return pixels
    if pixels.device.type == "cpu":
        return F.interpolate(pixels, size, mode=mode, antialias=True)
    # Only the CPU has a kernel for bytes.
    return F.interpolate(pixels.float(), size, mode=mode, antialias=True).round_().clamp_(0, 255).byte()
