"""Random changes that leave a clip's label true. Time is never reversed, and mirroring is only on request."""

import numpy as np
import torch

from vidlab.catalog import Checkpoint
from vidlab.clip import resize
from vidlab.sampling import sample_times


def jittered_times(duration: float, checkpoint: Checkpoint, generator: np.random.Generator, clips: int) -> np.ndarray:
    """One of the clips that this many views would take."""
    return sample_times(duration, checkpoint, clips)[generator.integers(clips)]


def augment(
    pixels: torch.Tensor, side: int, generator: np.random.Generator, strength: float = 1, flip: bool = False
) -> torch.Tensor:
    """A random square and a random exposure, the same for all frames, so that no motion is added."""
    height, width = pixels.shape[-2:]
    size = max(1, round(min(height, width) * generator.uniform(1 - 0.25 * strength, 1)))
    top, left = generator.integers(height - size + 1), generator.integers(width - size + 1)
    pixels = resize(pixels[..., top : top + size, left : left + size], (side, side))
    if flip and generator.random() < 0.5:
        pixels = pixels.flip(-1)
    return (pixels * float(np.exp(generator.uniform(-0.2, 0.2) * strength))).clamp_(max=255).byte()
