"""Which of a backbone's weights fine-tuning may change."""

import re
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

LAST_BLOCKS, RANK = 2, 16
QUERY_AND_VALUE = re.compile(r".*\.(q_proj|v_proj|query|value|qkv)")
Changes = Callable[[], dict[str, torch.Tensor]]


def unfreeze(network: nn.Module, method: str) -> Changes:
    """Make part of the video side trainable. The function returned gives the changed weights by their usual names."""
    seeing = {name: module for name, module in network.named_modules() if not name.startswith(("text_", "prompts_"))}
    if method == "lora":
        merged = _lora(network, [name for name in seeing if QUERY_AND_VALUE.fullmatch(name)])
        marks = {name: weight.requires_grad_(True) for name, weight in time_marks(network).items()}
        return lambda: merged() | marks
    blocks = max((module for module in seeing.values() if isinstance(module, nn.ModuleList)), key=len)
    blocks[-LAST_BLOCKS:].requires_grad_(True)
    for name in ("mit", "pooler"):  # X-CLIP's and V-JEPA 2's own last steps, where frames are brought together
        if name in seeing:
            seeing[name].requires_grad_(True)
    return lambda: {name: weight for name, weight in network.named_parameters() if weight.requires_grad}


def time_marks(network: nn.Module) -> dict[str, nn.Parameter]:
    """X-CLIP's marks of each frame's place in time.

    Kinetics left them a sixteenth the size of the frames they are added to. At a usual learning rate they never grow
    enough for the order of frames to be learned.
    """
    return {name: weight for name, weight in network.named_parameters() if name == "mit.position_embedding"}


def _lora(network: nn.Module, targets: list[str]) -> Changes:
    from peft import LoraConfig, inject_adapter_in_model

    inject_adapter_in_model(LoraConfig(r=RANK, lora_alpha=RANK, target_modules=targets), network)
    layers = dict(network.named_modules())

    def merged() -> dict[str, torch.Tensor]:
        return {f"{name}.weight": _merged(layers[name]) for name in targets}

    return merged


def _merged(layer: Any) -> torch.Tensor:
    return layer.base_layer.weight + layer.get_delta_weight("default")
