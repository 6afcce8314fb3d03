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
    batch, heads, tokens, width = query.shape
    causal = getattr(module, "is_causal", True) if options.get("is_causal") is None else options["is_causal"]
    causal = causal and tokens > 1 and attention_mask is None
    small = batch * heads * tokens * key.shape[2] <= SCORES_AT_ONCE
    plain = attention_mask is None and not causal and key.shape[1] == heads
    if query.device.type != "cpu" or query.dtype != torch.bfloat16 or options.get("dropout") or not (small or plain):
        return sdpa_attention_forward(module, query, key, value, attention_mask, scaling=scaling, **options)
    query = query * (scaling or width**-0.5)
    if small:  # heads that share their keys are stacked
        scores = (query.reshape(batch, key.shape[1], -1, width) @ key.mT).view(batch, heads, tokens, -1)
        if causal:
            attention_mask = torch.ones(scores.shape[2:], dtype=torch.bool).tril()
        if attention_mask is not None:
            hidden = torch.finfo(scores.dtype).min
            scores += torch.where(attention_mask, 0, hidden) if attention_mask.dtype == torch.bool else attention_mask
        mixed = scores.softmax(-1).view(batch, key.shape[1], -1, key.shape[2]) @ value
        return mixed.view(batch, heads, tokens, -1).transpose(1, 2).contiguous(), None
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
