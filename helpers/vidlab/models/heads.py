"""The small networks that `fit` puts on top of a backbone."""

import torch
import torch.nn.functional as F
from torch import nn

MOST_TOKENS = 512


def thinned(tokens: torch.Tensor) -> torch.Tensor:
    """At most 512 tokens a view, by averaging neighbours, so that caching them is affordable."""
    return F.avg_pool1d(tokens.float().mT, -(-tokens.shape[1] // MOST_TOKENS), ceil_mode=True).mT


class AttentivePool(nn.Module):
    """A few learned queries, each of which picks out tokens by what they hold and by where and when they are."""

    def __init__(self, tokens: int, width: int, queries: int = 8, kept: int = 64) -> None:
        super().__init__()
        self.attend = nn.Linear(width, queries, bias=False)
        self.places = nn.Parameter(torch.zeros(tokens, queries))
        self.value = nn.Linear(width, kept)
        self.features = queries * kept

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        tokens = F.layer_norm(tokens, tokens.shape[-1:])
        weights = (self.attend(tokens) + 30 * self.places).softmax(dim=1)  # so that places learn as fast as the rest
        return (weights.mT @ self.value(tokens)).flatten(1)
