"""The deployment path: 8-bit matrix products, and fewer tokens. Unlike tuning, it changes scores a little."""

import re
import threading
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

# Positive floats sort as their bits do, and integers compare faster.
INTEGERS = {torch.bfloat16: torch.int16, torch.float32: torch.int32}
# At each depth in X-CLIP, the share of patches that is merged away. Small steps change the scores least.
SCHEDULE = {1 / 4: 0.2, 5 / 12: 0.2, 7 / 12: 0.25, 3 / 4: 0.3}
STATIC_DEPTH, STATIC_SHARE = 1 / 8, 0.625  # in V-JEPA 2, of the pairs of time steps


def has_int8() -> bool:
    """Whether this CPU multiplies bytes natively, and without overflow."""
    features = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(map(features.get, ("avx512_vnni", "avx_vnni", "amx_int8")))


class Int8Linear(nn.Module):
    """Weights in bytes with a scale for each output, and inputs with a scale for each token.

    The input's scales come from the input itself, so there is nothing to calibrate or to convert ahead of time.
    """

    _latest = threading.local()  # query, key and value share one input, which is rounded once

    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        weight = linear.weight.detach().float()
        self.scales = weight.abs().amax(dim=1).clamp(min=1e-12) / 127
        self.packed = torch.ops.onednn.qlinear_prepack((weight / self.scales[:, None]).round().char(), None)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.bias = (
            torch.zeros(len(weight), dtype=dtype) if linear.bias is None else linear.bias.detach().to(dtype, copy=True)
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        latest = self._latest
        if getattr(latest, "inputs", None) is not inputs:
            work = inputs.abs()  # used twice, as fresh memory costs more than the arithmetic
            peaks = work.view(INTEGERS[inputs.dtype]).amax(dim=-1, keepdim=True).view(inputs.dtype)
            latest.inputs, latest.steps = inputs, peaks.clamp_(min=1e-6).div_(126)
            latest.bytes = torch.mul(inputs, latest.steps.reciprocal(), out=work).round_().char().view(torch.uint8)
            latest.bytes ^= 128  # the fast kernel takes only unsigned inputs, here with 128 for zero
        product = torch.ops.onednn.qlinear_pointwise(
            latest.bytes, 1.0, 128, self.packed, self.scales, self.zeros, None, 1.0, 0, inputs.dtype, "none", [], ""
        )
        return torch.addcmul(self.bias, product, latest.steps, out=product)


def merge(
    tokens: torch.Tensor, sizes: torch.Tensor, sources: torch.Tensor, targets: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """Average each source token into its target, weighted by how many patches each already stands for.

    Gives the remaining tokens, their sizes, the places that they had, and each old place's stand-in.
    """
    batch, count, width = tokens.shape
    owner = torch.arange(count, device=tokens.device).repeat(batch, 1).scatter_(1, sources, targets)
    stays = torch.ones_like(owner, dtype=torch.bool).scatter_(1, sources, False)
    stand_in, kept = (stays.cumsum(dim=1) - 1).gather(1, owner), count - sources.shape[1]
    totals = sizes.new_zeros(batch, kept).scatter_add_(1, stand_in, sizes)
    rows = (stand_in + kept * torch.arange(batch, device=tokens.device)[:, None]).flatten()
    shares = tokens * (sizes / totals.gather(1, stand_in))[..., None]
    merged = tokens.new_zeros(batch * kept, width).index_add_(0, rows, shares.flatten(0, 1))
    return merged.view(batch, kept, width), totals, stays.nonzero()[:, 1].view(batch, kept), stand_in


def merge_alike(blocks: Any, schedule: dict[float, float]) -> None:
    """X-CLIP: at each depth in the schedule, join that share of a frame's patches to those most like them."""
    state, shares = threading.local(), {int(depth * len(blocks)): share for depth, share in schedule.items()}

    def before(number: int, block: Any, inputs: tuple) -> tuple:
        tokens = inputs[0]
        if number == min(shares):
            state.sizes, state.stand_in = tokens.new_ones(tokens.shape[:2]), None
        if number in shares:
            unit = F.normalize(block.layer_norm1(tokens[:, 1:]), dim=-1)
            likeness, partner = (unit[:, ::2] @ unit[:, 1::2].mT).max(dim=-1)
            chosen = likeness.topk(int(shares[number] * unit.shape[1])).indices
            tokens, state.sizes, _, stand_in = merge(
                tokens, state.sizes, 1 + 2 * chosen, 2 + 2 * partner.gather(1, chosen)
            )
            state.stand_in = stand_in if state.stand_in is None else stand_in.gather(1, state.stand_in)
            # A token draws as much attention as the patches that it stands for. The last column is the message token.
            state.bias = F.pad(state.sizes.log(), (0, 1))[:, None, None]
        return tokens, state.bias

    for number in range(min(shares), len(blocks)):
        blocks[number].register_forward_pre_hook(partial(before, number))
    # The label prompts read every patch, so each gets its stand-in back.
    blocks[-1].register_forward_hook(lambda _, __, tokens: tokens[torch.arange(len(tokens))[:, None], state.stand_in])


def merge_static(encoder: Any, place: float, share: float) -> None:
    """V-JEPA 2: join the patches that change least from one time step to the next."""
    rotary = encoder.layer[0].attention.apply_rotary_embeddings

    def forget(*_: object) -> None:
        rotary.kept.places = None

    def hook(block: nn.Module, inputs: tuple) -> tuple:
        tokens, frame = inputs[0], rotary.grid**2
        pairs = torch.arange(tokens.shape[1] // (2 * frame) * 2 * frame, device=tokens.device).view(-1, 2, frame)
        earlier, later = pairs[:, 0].flatten(), pairs[:, 1].flatten()
        likeness = F.cosine_similarity(tokens[:, earlier].float(), tokens[:, later].float(), dim=-1)
        chosen = likeness.topk(int(share * len(earlier))).indices
        merged, _, places, _ = merge(tokens, tokens.new_ones(tokens.shape[:2]), later[chosen], earlier[chosen])
        rotary.kept.places, rotary.kept.among = places, tokens.shape[1]
        return merged, *inputs[1:]

    encoder.register_forward_pre_hook(forget)
    encoder.layer[int(place * len(encoder.layer))].register_forward_pre_hook(hook)


def accelerate(network: Any, device: torch.device, dtype: torch.dtype) -> None:
    """Apply what suits this family and this hardware. Text towers run once, and are left exact."""
    family = network.config.model_type
    if family == "xclip":
        merge_alike(network.vision_model.encoder.layers, SCHEDULE)
    elif family == "vjepa2":
        merge_static(network.base_model.encoder, STATIC_DEPTH, STATIC_SHARE)
    if device.type != "cpu" or dtype == torch.float16 or not has_int8():
        return
    for path, module in list(network.named_modules()):
        in_a_block = re.search(r"\.(layers?|self_attention_layers|decoder)\.\d", path)
        if in_a_block and not re.search(r"text_model|language_model", path):
            for name, child in module.named_children():
                if type(child) is nn.Linear:
                    setattr(module, name, Int8Linear(child, dtype))
