"""Video classification: the package behind the vidlab notebooks.

Names load on first use, so that importing vidlab does not import torch.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from dotenv import dotenv_values, find_dotenv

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


def _read_settings() -> None:
    """Take vidlab's own settings from the nearest .env. A path in it is relative to that file."""
    file = find_dotenv(usecwd=True)
    for name, value in dotenv_values(file).items() if file else ():
        if value and (name == "HF_TOKEN" or name.startswith("VIDLAB_")):
            beside = os.path.join(os.path.dirname(file), os.path.expanduser(value))
            is_path = name == "VIDLAB_CACHE" or (name == "VIDLAB_DATA" and os.path.exists(beside))
            os.environ.setdefault(name, beside if is_path else value)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


_read_settings()
