"""X-CLIP, whose label vectors are adapted to each video before they are compared with it."""

import torch
import torch.nn.functional as F

from vidlab.models.open_vocabulary import OpenVocabulary


class XClip(OpenVocabulary):
    """The steps of `XCLIPModel.forward`, with the text tower taken out of the loop."""

    def embed(self, inputs: torch.Tensor) -> torch.Tensor:
        return self._watch(inputs)[0]

    def score(self, inputs: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        network = self.network
        video, tokens = self._watch(inputs)
        patches = network.prompts_visual_layernorm(tokens[:, 1:]).unflatten(0, inputs.shape[:2])
        patches = patches.mean(dim=1) @ network.prompts_visual_projection  # the mean first: 8x less to project
        text = self.label_vectors(labels).expand(len(inputs), -1, -1)
        text = F.normalize(text.float() + network.prompts_generator(text, patches).float(), dim=-1)
        return self.temperature * (text @ video[:, :, None]).squeeze(-1)

    def _watch(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """A unit vector for each view, and the tokens of every frame."""
        network = self.network
        seen = network.vision_model(inputs.flatten(0, 1))
        frames = network.visual_projection(seen.pooler_output).unflatten(0, inputs.shape[:2])
        return F.normalize(network.mit(frames).pooler_output.float(), dim=-1), seen.last_hidden_state
