"""What one view costs a model: arithmetic and time."""

import copy
import time
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from vidlab.models.base import Model
from vidlab.models.loading import architecture


def gflops(config: Any, frames: int, side: int) -> float:
    """Billions of multiply-adds for one view, as papers count them. No weights are needed."""
    with torch.device("meta"):
        network = architecture(config)._from_config(copy.deepcopy(config), attn_implementation="eager")
        pixels = torch.empty(1, frames, 3, side, side)
    with FlopCounterMode(display=False) as counter:
        if config.model_type == "xclip":
            network.get_video_features(pixels)
        elif hasattr(network, "get_image_features"):
            network.get_image_features(pixels[0])
        else:
            network(pixels)
    return counter.get_total_flops() / 2e9


def forward_seconds(model: Model, labels: tuple[str, ...], at_least: float = 1.0) -> float:
    """Seconds a view with no decoding, in full batches, after a warm-up.

    Results are copied to the CPU inside the timed part, which waits for a GPU to finish.
    """
    shape = model.batch_size, model.checkpoint.frames, 3, model.checkpoint.crop, model.checkpoint.crop
    views = torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0)).to(model.device)

    def once() -> None:
        model.run(views, lambda inputs: model.score(inputs, labels))

    once()
    began, passes = time.perf_counter(), 0
    while not passes or time.perf_counter() - began < at_least:
        once()
        passes += 1
    return (time.perf_counter() - began) / (passes * len(views))
