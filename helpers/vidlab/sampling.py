"""Which moments of a video a model sees, and which part of each frame. Times are in seconds."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

import numpy as np
import torch

from vidlab.catalog import Checkpoint
from vidlab.clip import resize, scaled
from vidlab.errors import VidlabError

MAX_CLIPS = 64
# Under "auto":
MOST_WINDOWS, MOST_TILES = 16, 8
USUAL_SPAN = 10.0  # seconds that count as the window of a model which spans any clip
WIDEST, TILE = 2.0, 16 / 9  # a picture more elongated than the first is read as overlapping tiles of the second shape


@dataclass(frozen=True)
class Views:
    """Several looks at one video: `clips` moments, times `crops` places in the frame.

    With `auto` the video decides: the whole picture, in as many windows as its length needs.
    """

    clips: int = 1
    crops: int = 1
    auto: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.clips <= MAX_CLIPS or self.crops not in (1, 3):
            raise VidlabError(f"views {self}: use 1 to {MAX_CLIPS} clips, and 1 or 3 crops")

    @classmethod
    def parse(cls, views: str | Views, *fed: str | None) -> Views:
        """`fed` is how a saved classifier or some shards were made: "auto" keeps to that."""
        if str(views).strip().lower() == "auto":
            return next((cls.parse(each) for each in fed if each and each != "auto"), cls(auto=True))
        if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", str(views))):
            raise VidlabError(f"views {views!r}: write auto, or clips x crops, such as 4x3")
        return cls(int(match[1]), int(match[2]))

    def __len__(self) -> int:
        return self.clips * self.crops

    def __str__(self) -> str:
        return "auto" if self.auto else f"{self.clips}x{self.crops}"

    def single(self, what: str) -> Views:
        """For work that has no use for several fixed views."""
        if len(self) > 1:
            raise VidlabError(f"views {self}: {what} takes auto or 1x1")
        return self

    def times(self, duration: float, checkpoint: Checkpoint, sampling: str = "auto") -> np.ndarray:
        """The moments to read, shaped (clips, frames)."""
        if windows := self.windows(duration, checkpoint, sampling):
            window = _window(checkpoint, sampling) or USUAL_SPAN
            centred = window / checkpoint.frames / 2 if _window(checkpoint, sampling) is None else 0
            return dense(duration, checkpoint.frames, window, min(windows, MOST_WINDOWS)) + centred
        return sample_times(duration, checkpoint, self.clips, sampling)

    def windows(self, duration: float, checkpoint: Checkpoint, sampling: str = "auto") -> int:
        """How many windows would cover a video of more than three; 0 if it is read as one clip."""
        if not self.auto or sampling not in ("auto", "dense"):
            return 0
        needed = duration / (_window(checkpoint, sampling) or USUAL_SPAN)
        return math.ceil(needed - 1e-6) if needed > 3 + 1e-6 else 0

    def whole(self, checkpoint: Checkpoint) -> bool:
        """Whether the whole picture is seen at once, and not crops of it."""
        return self.auto or (self.crops == 1 and (checkpoint.fitted_views == "auto" or checkpoint.short_side is None))

    def squares(self, pixels: torch.Tensor, checkpoint: Checkpoint, tiled: bool = True) -> torch.Tensor:
        """What is seen of (frames, 3, height, width), shaped (places, frames, 3, side, side).

        A fitted head reads one vector for the picture, so it and its features are never `tiled`.
        """
        if self.whole(checkpoint):
            return whole(pixels, checkpoint, self.auto and tiled and checkpoint.fitted_views is None)
        return crop(pixels, checkpoint, self.crops)


AUTO = Views(auto=True)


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
    frames, window = checkpoint.frames, _window(checkpoint, sampling)
    if sampling == "uniform":
        if clips > 1:
            raise VidlabError("uniform sampling has only one clip; use segments for several")
        return uniform(duration, frames)[None]
    if sampling not in ("auto", "segments", "dense"):
        raise VidlabError(f"sampling {sampling!r}: choose auto, uniform, segments or dense")
    if sampling == "segments" or window is None:
        return segments(duration, frames, clips)
    times = dense(duration, frames, window, clips)
    return times - times[0, 0] if checkpoint.starts_at_zero and clips == 1 and duration > window else times


def _window(checkpoint: Checkpoint, sampling: str) -> float | None:
    """The usual dense recipe is every fourth frame at 30 fps."""
    return checkpoint.window or (checkpoint.frames * 4 / 30 if sampling == "dense" else None)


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


def whole(pixels: torch.Tensor, checkpoint: Checkpoint, tiled: bool = True) -> torch.Tensor:
    """As `crop`, but nothing is cut away: the picture, or each tile of a very long one, is squashed to a square."""
    axis, short = (3, pixels.shape[2]) if pixels.shape[3] >= pixels.shape[2] else (2, pixels.shape[3])
    long, tiles = pixels.shape[axis], [pixels]
    if tiled and long > WIDEST * short:
        count = min(MOST_TILES, 1 + math.ceil((long / short - TILE) / (0.75 * TILE)))  # which overlap by a quarter
        length = max(round(TILE * short), math.ceil(long / (0.75 * count + 0.25)))
        tiles = [pixels.narrow(axis, round(start), length) for start in np.linspace(0, long - length, count)]
    return torch.stack([resize(tile, (checkpoint.crop, checkpoint.crop), checkpoint.resample) for tile in tiles])
