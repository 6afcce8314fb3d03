"""CLIP and SigLIP: image models, which see each frame alone."""

import torch
import torch.nn.functional as F

from vidlab.models.open_vocabulary import OpenVocabulary


class SingleFrame(OpenVocabulary):
    """A view of several frames is the mean of their vectors, so their order cannot matter."""

    def embed(self, inputs: torch.Tensor) -> torch.Tensor:
        images, extra = inputs.flatten(0, 1), {}
        if self.checkpoint.family == "siglip2":  # the variable-resolution variant takes rows of patches
            patch = self.network.config.vision_config.patch_size
            side = images.shape[-1] // patch
            images = images.unfold(2, patch, patch).unfold(3, patch, patch).permute(0, 2, 3, 4, 5, 1)
            images = images.flatten(3).flatten(1, 2)
            extra = {
                "spatial_shapes": torch.full((len(images), 2), side, device=images.device),
                "pixel_attention_mask": images.new_ones(images.shape[:2], dtype=torch.int32),
            }
        vectors = F.normalize(self.network.get_image_features(images, **extra).pooler_output.float(), dim=-1)
        return F.normalize(vectors.unflatten(0, inputs.shape[:2]).mean(dim=1), dim=-1)

    def score(self, inputs: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        return self.match(self.embed(inputs), labels)

    def match(self, vectors: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        """Logits from unit vectors that `features` gave earlier."""
        text = F.normalize(self.label_vectors(labels).float(), dim=-1).to(vectors.device)
        return self.temperature * vectors @ text.T + float(getattr(self.network, "logit_bias", 0.0))
