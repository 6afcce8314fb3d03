"""What one view costs a model: arithmetic and time."""

import math
import time

import torch
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from vidlab.models.base import Model


def _views(model: Model, count: int) -> torch.Tensor:
    shape = count, model.checkpoint.frames, 3, model.checkpoint.crop, model.checkpoint.crop
    return torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0)).to(model.device)


def gflops(model: Model, labels: tuple[str, ...]) -> float:
    """Billions of multiply-adds for one view, counted as it runs. Warm it up first, or encoding labels counts too."""

    def linear(inputs: list[int], *_: object, out_shape: list[int], **__: object) -> int:
        return 2 * math.prod(out_shape) * inputs[-1]

    def attention(query: list[int], key: list[int], value: list[int], *_: object, **__: object) -> int:
        return sdpa_flop_count(query, [*query[:2], *key[2:]], [*query[:2], *value[2:]])

    formulas: dict = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: attention}
    if torch.backends.mkldnn.is_available():
        formulas |= {torch.ops.mkldnn._linear_pointwise: linear, torch.ops.onednn.qlinear_pointwise: linear}
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        model.logits(_views(model, 1), labels)
    return counter.get_total_flops() / 2e9


def forward_seconds(model: Model, labels: tuple[str, ...], at_least: float = 1.0) -> float:
    """Seconds a view with no decoding, in full batches, after a warm-up.

    Results are copied to the CPU inside the timed part, which waits for a GPU to finish.
    """
    views = _views(model, model.batch_size)
    model.logits(views, labels)
    began, passes = time.perf_counter(), 0
    while not passes or time.perf_counter() - began < at_least:
        model.logits(views, labels)
        passes += 1
    return (time.perf_counter() - began) / (passes * len(views))
