"""Taking motion out of a clip, by changing only the order of its frames."""

import numpy as np

VARIANTS = ("normal", "reversed", "shuffled", "static")


def frame_order(variant: str, frames: int, seed: int = 0) -> np.ndarray:
    """Which frame goes in each place. A shuffle is never the normal or the reversed order."""
    normal = np.arange(frames)
    if variant == "shuffled":
        generator = np.random.default_rng(seed)
        order = generator.permutation(frames)
        while frames > 2 and (abs(np.diff(order)) == 1).all():
            order = generator.permutation(frames)
        return order
    return {"normal": normal, "reversed": frames - 1 - normal, "static": np.full(frames, frames // 2)}[variant]
