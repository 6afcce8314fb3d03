"""Video classification: the package behind the vidlab notebooks.

Names load on first use, so that importing vidlab does not import torch.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from vidlab import settings

_HOMES = {
    "Clip": "clip",
    "Gate": "activity",
    "Scores": "scores",
    "Span": "span",
    "Video": "video",
    "VidlabError": "errors",
    "ablate": "ablation",
    "classify": "classification",
    "compare": "comparison",
    "demo_clip": "data",
    "evaluate": "evaluation",
    "export_onnx": "export",
    "extract": "extraction",
    "features": "inference.features",
    "fewshot": "episodes",
    "find_boundaries": "boundaries",
    "fit": "adaptation",
    "free_memory": "models.memory",
    "labelled_clips": "data",
    "list_models": "catalog",
    "live": "widget",
    "load_model": "models",
    "locate": "localisation",
    "search": "retrieval",
    "ask": "answering",
    "caption": "captions",
    "memory_report": "models.memory",
    "show": "display",
    "watch": "streaming",
}
__all__ = sorted(_HOMES.keys() - {"live"})  # which needs the notebooks extra


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"vidlab.{_HOMES[name]}"), name)
    if name.isidentifier() and not name.startswith("_") and find_spec(f"vidlab.{name}"):
        return import_module(f"vidlab.{name}")
    raise AttributeError(f"module 'vidlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(_HOMES)


settings.refresh()
