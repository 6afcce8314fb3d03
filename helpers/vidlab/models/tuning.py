"""Faster parts for transformers' models. Each computes what the part it replaces computes."""

import threading
from typing import Any

import torch
from torch import nn

from vidlab.models.attention import attention
from vidlab.models.fast import accelerate

GELUS = {
    "GELUActivation": "none",
    "FastGELUActivation": "tanh",
    "NewGELUActivation": "tanh",
    "GELUTanh": "tanh",
}
# Another architecture might reach inside a part that is swapped, so it is left as it is.
TESTED = {"xclip", "clip", "siglip", "siglip2", "videomae", "timesformer", "vivit", "vjepa2", "smolvlm", "qwen3_vl"}
MLPS = (("fc1", "activation"), ("fc1", "activation_fn"), ("dense", "intermediate_act_fn"))


def tune(network: Any, device: torch.device, dtype: torch.dtype) -> None:
    """Swap in the faster parts. Gradients flow through all of them."""
    rotary = Rotary()
    module: Any
    for module in list(network.modules()) if network.config.model_type in TESTED else ():
        kind = type(module).__name__
        if kind == "VJEPA2RopeAttention":
            rotary.attach(module)
        elif kind == "MultiheadAttention":  # SigLIP's pooling head
            module.register_forward_pre_hook(_tokens_first)
        elif kind == "VideoMAEEmbeddings":  # a plain attribute, copied to the device on every pass
            module.position_embeddings = module.position_embeddings.to(device, dtype)
        for name, child in module.named_children():
            if isinstance(child, nn.Conv2d | nn.Conv3d) and child.stride == child.kernel_size:
                setattr(module, name, Patches(child))
            elif type(child).__name__ == "TimesformerSelfAttention":
                setattr(module, name, FusedAttention(child))
            elif GELUS.get(type(child).__name__) == "tanh":
                setattr(module, name, nn.GELU("tanh"))


def _tokens_first(_: nn.Module, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    """Given a batch in the usual memory order, torch copies a frozen weight once for every token."""
    tokens = inputs[1].transpose(0, 1).contiguous().transpose(0, 1)
    return inputs[0], tokens, tokens


def freeze(network: Any, device: torch.device, dtype: torch.dtype, fast: bool = False) -> None:
    """Move the network into place for inference alone, and rearrange weights that will never change."""
    module: Any
    for module in network.modules() if network.config.model_type in TESTED else ():
        if hasattr(module, "temporal_dense"):  # TimeSformer: two linear layers in a row are one
            first, second = module.temporal_attention.output.dense, module.temporal_dense
            first.weight.data, first.bias.data = second.weight @ first.weight, second(first.bias)
            module.temporal_dense = nn.Identity()
        elif type(getattr(module, "activation_fn", None)).__name__ == "QuickGELUActivation":
            # x * sigmoid(1.702 x) is silu(1.702 x) / 1.702, and the layers on either side can carry the constants.
            for weight, factor in (
                (module.fc1.weight, 1.702),
                (module.fc1.bias, 1.702),
                (module.fc2.weight, 1 / 1.702),
            ):
                weight.data = weight * factor
            module.activation_fn = nn.SiLU(inplace=True)
    if fast and network.config.model_type in TESTED:
        accelerate(network, device, dtype)
    if device.type == "cpu" and dtype != torch.float16 and _packs(dtype) and network.config.model_type in TESTED:
        _pack(network, dtype)
    for weight in network.parameters():  # not buffers: tables of positions need their precision
        weight.data = weight.data.to(device, dtype)
    network.to(device)


def _pack(network: nn.Module, dtype: torch.dtype) -> None:
    """One layer at a time, so that two copies of the weights never exist together."""
    for module in [each for each in network.modules() if not isinstance(each, nn.Linear)]:
        gelus = {}
        for linear, activation in MLPS:
            function = getattr(module, activation, None)
            gelu = function.approximate if isinstance(function, nn.GELU) else GELUS.get(type(function).__name__)
            if gelu and type(getattr(module, linear, None)) is nn.Linear:
                gelus[linear] = gelu
                setattr(module, activation, nn.Identity())
        for name, child in module.named_children():
            if type(child) is nn.Linear:
                setattr(module, name, PackedLinear(child.to(dtype), gelus.get(name)))


def _packs(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available() or not torch.cpu.get_capabilities().get("avx2"):
        return False
    return dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()


class PackedLinear(nn.Module):
    """A linear layer, and the GELU after it, with the weight stored in the order that oneDNN reads it."""

    def __init__(self, linear: nn.Linear, gelu: str | None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 1024)
        self.bias = None if linear.bias is None else linear.bias.detach().clone()
        self.register_buffer("weight", linear.weight.new_empty(0), persistent=False)  # callers read its dtype
        self.after: tuple = ("gelu", [], gelu) if gelu else ("none", [], "")

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, *self.after)


class Patches(nn.Module):
    """A convolution over patches that do not overlap is one matrix product, which is many times faster."""

    def __init__(self, convolution: nn.Conv2d | nn.Conv3d) -> None:
        super().__init__()
        self.size = convolution.kernel_size
        weight = convolution.weight.detach().flatten(1)
        linear: Any = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
        linear.weight, linear.bias = nn.Parameter(weight, requires_grad=False), convolution.bias
        self.linear = linear
        self.weight = nn.Parameter(weight.new_empty(0), requires_grad=False)  # callers read its dtype

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        for axis, size in enumerate(self.size, start=2):
            pixels = pixels.unfold(axis, size, size)
        axes = len(self.size)
        return self.linear(pixels.movedim(1, axes + 1).flatten(axes + 1)).movedim(-1, 1)


class FusedAttention(nn.Module):
    """TimeSformer's attention, which transformers only has in a form that stores every score."""

    is_causal = False

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.qkv, self.heads = original.qkv, original.num_heads

    def forward(self, tokens: torch.Tensor, output_attentions: bool = False) -> tuple[torch.Tensor]:
        query, key, value = self.qkv(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return (attention(self, query, key, value, None)[0].flatten(2),)


class Rotary:
    """V-JEPA 2's rotary positions, from tables made once in float32 instead of 144 times a pass."""

    def __init__(self) -> None:
        self.tables: dict[tuple, tuple[torch.Tensor, ...]] = {}
        self.kept = threading.local()  # once the fast path has merged tokens: their `places`, `among` how many

    def attach(self, layer: Any) -> None:
        self.width, self.grid = layer.d_dim, layer.grid_size
        layer.get_position_ids = lambda tokens, masks=None: None
        layer.apply_rotary_embeddings = self

    def __call__(self, heads: torch.Tensor, positions: None) -> torch.Tensor:
        places = getattr(self.kept, "places", None)
        kind = (heads.shape[2] if places is None else self.kept.among, heads.shape[3], heads.device, heads.dtype)
        if kind not in self.tables:
            self.tables[kind] = tuple(table.to(heads) for table in self._build(*kind[:2]))
        cos, sin, turn = self.tables[kind]
        if places is not None:
            cos, sin = cos[places], sin[places]
        heads = heads.transpose(1, 2)  # back to the order it has in memory
        return (heads @ turn).mul_(sin).addcmul_(heads, cos).transpose(1, 2)

    def _build(self, tokens: int, head_width: int) -> tuple[torch.Tensor, ...]:
        token = torch.arange(tokens)
        rates = 1 / 10000 ** (torch.arange(self.width // 2) / (self.width / 2))
        axes = token // self.grid**2, token // self.grid % self.grid, token % self.grid
        # The rates are tiled, not interleaved: a quirk of the original code that the weights depend on.
        angles = torch.cat([(axis[:, None] * rates).repeat(1, 2) for axis in axes], dim=1)
        angles = nn.functional.pad(angles, (0, head_width - angles.shape[1]))[:, None]
        turn = torch.block_diag(*[torch.tensor([[0.0, 1.0], [-1.0, 0.0]])] * (head_width // 2))
        return angles.cos(), angles.sin(), turn
