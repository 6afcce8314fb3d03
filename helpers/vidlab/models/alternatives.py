"""None of these. A softmax always finds one of its labels, so each is also weighed against everyday alternatives."""

import re
from functools import lru_cache

import numpy as np
import torch

from vidlab.labels import kinetics400, phrase
from vidlab.overlap import stems_of

# What a camera sees most of the day. Places are left out, since a kitchen is no alternative to cooking.
UNEVENTFUL = (
    *("a person walking", "a person standing still", "a person sitting", "people talking", "a person looking around"),
    *("a person entering a room", "a person leaving a room", "a person bending over", "a person turning around"),
    *("a person holding something", "a person looking at the camera", "a person working at a table"),
    *("a crowd of people", "an empty room", "an empty street", "a dark picture", "a blank wall", "text on a screen"),
    "nothing happening",
)
EVERYDAY = (*UNEVENTFUL, *kinetics400()[::8])
SEEN = 0.2  # the presence, in the best frame of a moment that stands out, from which a label counts as seen


def presence(logits: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
    """From logits for (*labels, *EVERYDAY): each label's probability, were it alone against the alternatives."""
    own, others = logits[..., : len(labels)], logits[..., len(labels) :]
    best = others.amax(dim=-1, keepdim=True)
    return torch.sigmoid(own - best - ((others - best).exp() @ _rivals(labels).to(logits.device)).log())


def probabilities(logits: torch.Tensor, labels: tuple[str, ...]) -> np.ndarray:
    """One answer from a row of logits for each view.

    Several labels are a choice, averaged over the views. A lone one is present if any view shows it.
    """
    if len(labels) == 1 < logits.shape[-1]:
        return presence(logits, labels).amax(dim=0).numpy()
    return logits[:, : len(labels)].softmax(dim=-1).mean(dim=0).numpy()


@lru_cache(maxsize=8)
def _rivals(labels: tuple[str, ...]) -> torch.Tensor:
    """Whether each alternative (rows) counts against each label. "Walking the dog" does not against "walking"."""
    own = [_words(label) for label in labels]
    return torch.tensor([[float(not (words and words <= other)) for words in own] for other in map(_words, EVERYDAY)])


def _words(text: str) -> frozenset[str]:
    return stems_of(re.sub(r"\b(people|someone|somebody|wom[ae]n|m[ae]n|human)\b", "person", phrase(text)))
