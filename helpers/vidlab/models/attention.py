"""Attention that is fast in bfloat16 on a CPU, offered to transformers through its own registry."""

from typing import Any

import torch
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

NAME = "vidlab"
SCORES_AT_ONCE = 1 << 22  # about what stays in the processor's cache


def attention(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """torch's fused CPU kernel gains nothing from bfloat16, while plain matrix products do."""
    causal = options.get("is_causal") or getattr(module, "is_causal", False)
    plain = attention_mask is None and not causal and not options.get("dropout") and key.shape[1] == query.shape[1]
    if not (plain and query.device.type == "cpu" and query.dtype == torch.bfloat16):
        return sdpa_attention_forward(module, query, key, value, attention_mask, scaling=scaling, **options)
    batch, heads, tokens, width = query.shape
    query = query * (scaling or width**-0.5)
    if batch * heads * tokens * key.shape[2] <= SCORES_AT_ONCE:
        return ((query @ key.mT).softmax(-1) @ value).transpose(1, 2).contiguous(), None
    result = query.new_empty(batch, tokens, heads, width)
    rows = max(1, SCORES_AT_ONCE // (batch * key.shape[2]))
    for head in range(heads):
        keys, values = key[:, head].contiguous().mT, value[:, head].contiguous()
        for start in range(0, tokens, rows):
            part = slice(start, start + rows)
            result[:, part, head] = (query[:, head, part] @ keys).softmax(-1) @ values
    return result, None


AttentionInterface.register(NAME, attention)
AttentionMaskInterface.register(NAME, sdpa_mask)
