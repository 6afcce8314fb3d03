"""CLIP and SigLIP: image models, which see each frame alone."""

import torch
import torch.nn.functional as F

from vidlab.models.open_vocabulary import OpenVocabulary


class SingleFrame(OpenVocabulary):
    """A view of several frames is the mean of their vectors, so their order cannot matter."""

    def embed(self, inputs: torch.Tensor) -> torch.Tensor:
        vectors = self.network.get_image_features(**self.frames_as_input(inputs)).pooler_output
        vectors = F.normalize(vectors.float(), dim=-1)
        return F.normalize(vectors.unflatten(0, inputs.shape[:2]).mean(dim=1), dim=-1)

    def score(self, inputs: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        return self.match(self.embed(inputs), labels)

    def match(self, features: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        text = F.normalize(self.label_vectors(labels).float(), dim=-1).to(features.device)
        return self.temperature * features @ text.T + self.bias
