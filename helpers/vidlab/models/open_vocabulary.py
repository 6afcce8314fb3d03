"""What X-CLIP, CLIP and SigLIP share: labels are text, and each is encoded only once."""

import threading
import unicodedata
from collections.abc import Sequence
from typing import Any

import torch

from vidlab.catalog import Checkpoint
from vidlab.errors import ModelError
from vidlab.labels import MAX_LABELS, Labels, listing, phrase
from vidlab.models.base import Model


def _not_latin(text: str) -> bool:
    return not text.isascii() and any(c.isalpha() and "LATIN" not in unicodedata.name(c, "") for c in text)


class OpenVocabulary(Model):
    """A model with a text tower."""

    def __init__(
        self, checkpoint: Checkpoint, network: Any, device: torch.device, dtype: torch.dtype, tokenizer: Any
    ) -> None:
        super().__init__(checkpoint, network, device, dtype)
        self.tokenizer = tokenizer
        self.temperature = float(network.logit_scale.detach().exp())  # read before it is rounded to 16 bits
        self.bias = float(getattr(network, "logit_bias", 0.0))
        self._encoding = threading.Lock()
        self._known: dict[str, torch.Tensor] = {}
        self._latest: tuple[tuple[str, ...], torch.Tensor] | None = None

    def vocabulary(self, labels: Labels | None = None) -> tuple[str, ...]:
        return self.legible_to_it(super().vocabulary(labels))

    def legible_to_it(self, texts: tuple[str, ...]) -> tuple[str, ...]:
        """CLIP's text tower learned English. In another script it still gives a confident answer, at random."""
        if type(self.tokenizer).__name__.startswith("CLIP") and (foreign := list(filter(_not_latin, texts))):
            raise ModelError(
                f"{self.name} reads English, and cannot understand {listing(foreign)}. Use a multilingual model "
                "(--model siglip2), or teach it your classes with fit"
            )
        return texts

    def tokens(self, inputs: torch.Tensor) -> torch.Tensor:
        frames = self.network.vision_model(**self.frames_as_input(inputs)).last_hidden_state
        return frames.reshape(len(inputs), -1, frames.shape[-1])

    def frames_as_input(self, inputs: torch.Tensor) -> dict[str, torch.Tensor]:
        """The vision tower's arguments for every frame of these views."""
        images = inputs.flatten(0, 1)
        if self.checkpoint.family != "siglip2":
            return {"pixel_values": images}
        patch = self.network.config.vision_config.patch_size  # the variable-resolution variant takes rows of patches
        grid = images.unfold(2, patch, patch).unfold(3, patch, patch).permute(0, 2, 3, 4, 5, 1)
        return {
            "pixel_values": grid.flatten(3).flatten(1, 2),
            "spatial_shapes": torch.full((len(grid), 2), grid.shape[1], device=grid.device),
            "pixel_attention_mask": grid.new_ones(len(grid), grid.shape[1] ** 2, dtype=torch.int32),
        }

    def label_vectors(self, labels: tuple[str, ...]) -> torch.Tensor:
        """The text vectors of these class names, put in the checkpoint's prompt."""
        with self._encoding:
            if self._latest is None or self._latest[0] != labels:
                prompts = [str(self.checkpoint.prompt).format(phrase(name)) for name in labels]
                self._latest = labels, self.text_vectors(prompts)
            return self._latest[1]

    def warm(self, labels: tuple[str, ...]) -> None:
        self.label_vectors(labels)

    @torch.no_grad()
    def text_vectors(self, texts: Sequence[str]) -> torch.Tensor:
        """One unnormalised vector for each text, on the model's device."""
        if len(self._known) > MAX_LABELS:
            self._known = {}
        known = self._known
        new = sorted(set(texts) - known.keys(), key=lambda text: (len(text), text))  # alike lengths pad least
        longest = self.network.config.text_config.max_position_embeddings
        siglip = self.checkpoint.family.startswith("siglip")  # trained on padded text, and never masked
        for start in range(0, len(new), 64):
            batch = new[start : start + 64]
            padding = "max_length" if siglip else True
            tokens = self.tokenizer(batch, padding=padding, truncation=True, max_length=longest, return_tensors="pt")
            tokens = tokens.to(self.device)
            mask = None if siglip else tokens["attention_mask"]
            vectors = self.network.get_text_features(tokens["input_ids"], attention_mask=mask).pooler_output
            known.update(zip(batch, vectors, strict=True))
        return torch.stack([known[text] for text in texts])

    def unload(self) -> None:
        super().unload()
        self.tokenizer, self._known, self._latest = None, {}, None
