"""What works on this machine, and how to mend what does not."""

import os
import platform
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec

from huggingface_hub import try_to_load_from_cache

from vidlab.catalog import CATALOG
from vidlab.data import demo_clip, labelled_clips
from vidlab.errors import VidlabError
from vidlab.models import hardware
from vidlab.models.memory import memory_report
from vidlab.storage import atomic, cache_folder
from vidlab.video import Video

FFMPEG = "Only decoder='torchcodec' needs FFmpeg: apt install ffmpeg, brew install ffmpeg, or use environment.yml."
EXTRAS = {
    "notebooks": ("jupyterlab", "py_mini_racer", "anywidget"),
    "export": ("onnx", "onnxscript", "onnxruntime"),
    "ray": ("ray",),
}


def checks() -> Iterator[dict[str, object]]:
    """Each check's name, whether it passed, whether vidlab needs it, what was found, and a remedy."""
    versions = ", ".join(f"{name} {version(name)}" for name in ("vidlab", "torch", "transformers"))
    yield _check("versions", lambda: f"Python {platform.python_version()}, {versions}")
    yield _check("device", _device, "Unset VIDLAB_DEVICE.")
    yield _check("gpu", _gpu, "The CPU is used meanwhile.", needed=False)
    yield _check("memory", _memory, "Close other programs, or use X-CLIP, which needs about 2 GB.", needed=False)
    yield _check("pyav", lambda: _decode("pyav"), "Reinstall it: pip install --force-reinstall av")
    yield _check("torchcodec", lambda: _decode("torchcodec"), FFMPEG, needed=False)
    yield _check("cache", _cache, "Set VIDLAB_CACHE to a folder that you can write to.")
    yield _check("weights", _weights, "They download on first use. Offline, give a folder as the model.", False)
    if os.environ.get("VIDLAB_DATA"):
        yield _check("VIDLAB_DATA", _data, "Point it at a folder per class, or a CSV of path and label.")
    for extra in EXTRAS:
        yield _check(extra, partial(_extra, extra), f"In a clone: pip install '.[{extra}]'", False)


def _check(name: str, probe: Callable[[], str], remedy: str = "", needed: bool = True) -> dict[str, object]:
    try:
        return {"check": name, "ok": True, "needed": needed, "detail": probe(), "remedy": None}
    except VidlabError as error:
        return {"check": name, "ok": False, "needed": needed, "detail": str(error), "remedy": remedy}


def _device() -> str:
    device = hardware.pick_device()
    return f"{hardware.describe(device)}, {str(hardware.pick_precision(device)).removeprefix('torch.')}"


def _gpu() -> str:
    if problem := hardware.cuda_problem():
        raise VidlabError(problem)
    return "usable" if hardware.has_cuda() else "none from NVIDIA"


def _memory() -> str:
    free = memory_report()["free_gb"]
    if free["RAM"] < 3:
        raise VidlabError(f"only {free['RAM']:.1f} GB of RAM is free")
    return ", ".join(f"{name}: {gigabytes:.1f} GB free" for name, gigabytes in free.items())


def _decode(decoder: str) -> str:
    return f"decoded {Video(demo_clip(), decoder=decoder).frames_at([0, 4])}"


def _cache() -> str:
    with atomic(probe := cache_folder("probe")) as scratch:
        scratch.touch()
    probe.unlink()
    return str(probe.parent)


def _weights() -> str:
    files = ("model.safetensors", "pytorch_model.bin")
    here = [
        name
        for name, record in CATALOG.items()
        if any(isinstance(try_to_load_from_cache(record.source, file), str) for file in files)
    ]
    if not here:
        raise VidlabError("no model is downloaded yet")
    return "downloaded: " + ", ".join(here)


def _data() -> str:
    data = labelled_clips()
    return f"{data.name}: {len(data):,} clips in {len(data.classes)} classes"


def _extra(name: str) -> str:
    if missing := [package for package in EXTRAS[name] if not find_spec(package)]:
        raise VidlabError(f"not installed: {', '.join(missing)}")
    return "installed"
