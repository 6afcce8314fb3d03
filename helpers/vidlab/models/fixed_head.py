"""Backbones with a linear head over fixed classes: VideoMAE, TimeSformer, ViViT and V-JEPA 2."""

import copy
from typing import Any

import torch
from torch import nn

from vidlab.catalog import Checkpoint
from vidlab.labels import kinetics400
from vidlab.models.base import Model


class FixedHead(Model):
    """The head is lifted off the network, so one pass gives features, and logits are float32."""

    def __init__(self, checkpoint: Checkpoint, network: Any, device: torch.device, dtype: torch.dtype) -> None:
        self.head: nn.Module | None = getattr(network, "classifier", None)
        if checkpoint.family == "vjepa2":
            network.base_model.predictor = None  # only pretraining uses it
        super().__init__(checkpoint, network if self.head else network.base_model, device, dtype)
        if self.head is not None:
            network.classifier = nn.Identity()
            self.head = copy.deepcopy(self.head).to(device)  # the original keeps the whole file mapped
            self.labels = tuple(str(name) for _, name in sorted(network.config.id2label.items()))
            if checkpoint.family == "vivit" and self.labels == tuple(f"LABEL_{i}" for i in range(400)):
                self.labels = kinetics400()  # it was published without names, in the standard order

    def tokens(self, inputs: torch.Tensor) -> torch.Tensor:
        backbone = self.network.base_model
        return (backbone.encoder if self.checkpoint.family == "vjepa2" else backbone)(inputs).last_hidden_state

    def embed(self, inputs: torch.Tensor) -> torch.Tensor:
        if self.head is None:
            return self.tokens(inputs).float().mean(dim=1)
        return self.network(inputs).logits.float()

    def score(self, inputs: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        return self.match(self.embed(inputs), labels)

    def match(self, features: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        assert self.head is not None
        return self.head(features.to(self.device)).to(features.device)
