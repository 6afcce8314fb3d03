"""Random changes that leave a clip's label true. Time is never reversed, and mirroring is only on request."""

import numpy as np
import torch

from vidlab.catalog import Checkpoint
from vidlab.clip import resize
from vidlab.sampling import Views, sample_times


def jittered_times(
    duration: float, checkpoint: Checkpoint, generator: np.random.Generator, clips: int, views: Views
) -> np.ndarray:
    """One of the clips that this many views would take, or one of the windows of a long video."""
    long = views.windows(duration, checkpoint)
    choices = views.times(duration, checkpoint) if long else sample_times(duration, checkpoint, clips)
    return choices[generator.integers(len(choices))]


def augment(
    pixels: torch.Tensor,
    side: int,
    generator: np.random.Generator,
    strength: float = 1,
    flip: bool = False,
    whole: bool = False,
) -> torch.Tensor:
    """A random square and a random exposure, the same for all frames, so that no motion is added.

    With `whole` the cut keeps the picture's shape and nearly all of it, and is squashed.
    """
    height, width = pixels.shape[-2:]
    share = generator.uniform(1 - (0.125 if whole else 0.25) * strength, 1)
    down, across = (max(1, round(share * (each if whole else min(height, width)))) for each in (height, width))
    top, left = generator.integers(height - down + 1), generator.integers(width - across + 1)
    pixels = resize(pixels[..., top : top + down, left : left + across], (side, side))
    if flip and generator.random() < 0.5:
        pixels = pixels.flip(-1)
    return (pixels * float(np.exp(generator.uniform(-0.2, 0.2) * strength))).clamp_(max=255).byte()
