"""Which moments of a video a model sees, and which part of each frame. Times are in seconds."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import torch

from vidlab.catalog import Checkpoint
from vidlab.clip import resize, scaled
from vidlab.errors import VidlabError

MAX_CLIPS = 64


@dataclass(frozen=True)
class Views:
    """Several looks at one video: `clips` moments, times `crops` places in the frame."""

    clips: int = 1
    crops: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.clips <= MAX_CLIPS or self.crops not in (1, 3):
            raise VidlabError(f"views {self}: use 1 to {MAX_CLIPS} clips, and 1 or 3 crops")

    @classmethod
    def parse(cls, views: str | Views) -> Views:
        if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", str(views))):
            raise VidlabError(f"views {views!r}: write clips x crops, such as 4x3")
        return cls(int(match[1]), int(match[2]))

    def __len__(self) -> int:
        return self.clips * self.crops

    def __str__(self) -> str:
        return f"{self.clips}x{self.crops}"


def uniform(duration: float, frames: int) -> np.ndarray:
    """Evenly spaced from the first moment to the last."""
    return np.linspace(0, duration, frames) if frames > 1 else np.array([duration / 2])


def segments(duration: float, frames: int, clips: int = 1) -> np.ndarray:
    """One time in each of `frames` equal segments, a row a clip. One clip takes the centres."""
    offsets = (np.arange(clips)[:, None] + 0.5) / clips
    return (np.arange(frames) + offsets) * duration / frames


def dense(duration: float, frames: int, window: float, clips: int = 1) -> np.ndarray:
    """Strided windows of `window` seconds spread from start to end, a row a clip. One sits mid-video.

    A video shorter than the window is sampled across its whole length.
    """
    if duration <= window:
        return segments(duration, frames, clips)
    return uniform(duration - window, clips)[:, None] + np.arange(frames) * window / frames


def sample_times(duration: float, checkpoint: Checkpoint, clips: int = 1, sampling: str = "auto") -> np.ndarray:
    """Times of shape (clips, frames). "auto" is how the checkpoint was trained."""
    frames, window = checkpoint.frames, checkpoint.window
    if sampling == "uniform":
        if clips > 1:
            raise VidlabError("uniform sampling has only one clip; use segments for several")
        return uniform(duration, frames)[None]
    if sampling == "segments" or (sampling == "auto" and window is None):
        return segments(duration, frames, clips)
    if sampling not in ("auto", "dense"):
        raise VidlabError(f"sampling {sampling!r}: choose auto, uniform, segments or dense")
    window = window or frames * 4 / 30  # every fourth frame at 30 fps, the usual dense recipe
    times = dense(duration, frames, window, clips)
    return times - times[0, 0] if checkpoint.starts_at_zero and clips == 1 and duration > window else times


def on_keyframes(centres: np.ndarray, keyframes: np.ndarray) -> np.ndarray:
    """Move each segment's centre to the nearest keyframe inside that segment, which costs one frame to decode.

    If most segments hold none, little would be saved, and nothing moves.
    """
    if len(centres) < 2 or not len(keyframes):
        return centres
    after = np.searchsorted(keyframes, centres)
    sides = keyframes[np.clip([after - 1, after], 0, len(keyframes) - 1)]
    nearest = np.where(np.abs(sides[0] - centres) <= np.abs(sides[1] - centres), *sides)
    half = (centres[1] - centres[0]) / 2
    inside = (centres - half - 1e-6 <= nearest) & (nearest < centres + half - 1e-6)
    return np.where(inside, nearest, centres) if inside.mean() > 0.5 else centres


def short_side_for(checkpoint: Checkpoint, crops: int = 1) -> int | None:
    """The shorter side that frames are resized to before cropping; None if they are squashed."""
    if crops == 1:
        return checkpoint.short_side
    return checkpoint.short_side_three_crops or checkpoint.short_side or checkpoint.crop


def crop(pixels: torch.Tensor, checkpoint: Checkpoint, crops: int = 1) -> torch.Tensor:
    """Resize (frames, 3, height, width) and cut squares along the longer side: (crops, frames, 3, s, s)."""
    side, short_side = checkpoint.crop, short_side_for(checkpoint, crops)
    height, width = (side, side) if short_side is None else scaled(pixels.shape[2], pixels.shape[3], short_side)
    pixels = resize(pixels, (height, width), checkpoint.resample)
    squares = []
    for along in (0.5,) if crops == 1 else (0.0, 0.5, 1.0):
        down, across = (along, 0.5) if height > width else (0.5, along)
        top, left = int((height - side) * down), int((width - side) * across)
        squares.append(pixels[..., top : top + side, left : left + side])
    return torch.stack(squares)
