"""Which of some classes a model may already have been taught, judging by their names."""

import re
from collections.abc import Iterable

from vidlab.labels import key, phrase

FILLER = frozenset(("a", "an", "the", "of", "or", "and", "with", "something", "doing", "playing"))


def overlapping(classes: Iterable[str], taught: Iterable[str]) -> dict[str, str]:
    """Each class that matches a taught label, with the closest one.

    Names match if they are the same, or if one's words, endings aside, are all in the other. So "Jump" matches
    "high jump". Synonyms are not found.
    """
    known = {label: stems_of(label) for label in taught}
    exact = {key(label): label for label in known}
    found = {}
    for name in classes:
        stems = stems_of(name)
        near = [label for label, other in known.items() if stems and other and (stems <= other or other <= stems)]
        if match := exact.get(key(name)) or min(near, key=lambda label: len(known[label] ^ stems), default=None):
            found[name] = match
    return found


def stems_of(name: str) -> frozenset[str]:
    """Its words without their endings, bar those that say little."""
    words = set(re.findall(r"\w+", phrase(name))) - FILLER
    return frozenset(re.sub(r"(.)\1$|e$", r"\1", re.sub(r"(?<=...)(ing|ed|s)$", "", word)) for word in words)
