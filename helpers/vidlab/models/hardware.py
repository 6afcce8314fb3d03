"""Which device to use, at what precision, and how much to give it at once."""

import os
import platform
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from vidlab.errors import ModelError
from vidlab.progress import say_once

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
NVIDIA_DEVICE = "/dev/nvidiactl"


def cores() -> int:
    """The CPU cores that this process may use."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def cuda_problem(number: int = 0) -> str | None:
    """Why an NVIDIA GPU that is present cannot be used by this build of torch, and what to install."""
    advice = "For the GPU, install torch and torchvision built for CUDA 12.6 (cu126), as pytorch.org/get-started shows"
    with warnings.catch_warnings(record=True) as complaints:  # torch explains a driver that is too old only thus
        warnings.simplefilter("always")
        if not torch.cuda.is_available():
            too_old = any("driver" in str(each.message) and "too old" in str(each.message) for each in complaints)
            hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
            if not too_old and (hidden or not os.path.exists(NVIDIA_DEVICE)):
                return None
            return f"torch {torch.__version__} cannot use the NVIDIA driver here. {advice}, or update the driver"
        if number >= torch.cuda.device_count() > 0:
            return f"there is no GPU number {number}"
        capability, built = torch.cuda.get_device_capability(number), torch.cuda.get_arch_list()
    for kind, major, minor in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(built)):
        if (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0]):
            return None
    if torch.version.hip or not built:
        return None
    advice = advice if capability < (7, 5) else "For the GPU, install the newest torch"
    return f"torch {torch.__version__} has no kernels for this GPU (compute {capability[0]}.{capability[1]}). {advice}"


def has_cuda(number: int = 0) -> bool:
    return cuda_problem(number) is None and torch.cuda.is_available()


def pick_device(device: str | torch.device | None = None) -> torch.device:
    """The one asked for, else VIDLAB_DEVICE, else CUDA, Apple MPS or the CPU, in that order."""
    name = str(device or os.environ.get("VIDLAB_DEVICE") or "")
    if not re.fullmatch(r"(\w+(:\d+)?)?", name):
        raise ModelError(f"device {name!r}: write cpu, mps, cuda or cuda:1")
    kind, _, number = name.partition(":")
    problem = cuda_problem(int(number or 0)) if kind in ("", "cuda") else None
    if problem and kind:
        raise ModelError(f"device {name!r}: {problem}")
    if problem:
        say_once(f"Using the CPU: {problem}.")
    cuda = kind != "cpu" and not problem and torch.cuda.is_available()
    present = {"cuda": cuda, "mps": torch.backends.mps.is_available(), "cpu": True}
    if kind and not present.get(kind):
        raise ModelError(f"device {name!r}: this machine has {', '.join(k for k in present if present[k])}")
    name = name or next(kind for kind in present if present[kind])
    chosen = torch.device(name)
    if chosen.type == "cuda" and (cap := _gpu_cap()):
        total = torch.cuda.get_device_properties(chosen).total_memory
        torch.cuda.set_per_process_memory_fraction(min(1.0, cap / total), chosen.index)
    return chosen


def pick_precision(device: torch.device, precision: str | torch.dtype | None = None) -> torch.dtype:
    """Sixteen bits where the hardware computes in them. Emulated, they are slower than float32."""
    if precision is not None:
        if (name := str(precision).removeprefix("torch.")) not in PRECISIONS:
            raise ModelError(f"precision {name!r}: choose {', '.join(PRECISIONS)}")
        return PRECISIONS[name]
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        return torch.bfloat16 if generation >= 8 else torch.float16 if generation == 7 else torch.float32
    if device.type == "mps":
        return torch.float16
    features = torch.cpu.get_capabilities()
    return torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else torch.float32


def batch_size(device: torch.device, values_per_view: int) -> int:
    """Views to run at once, given the size of one view's hidden state."""
    if device.type == "cpu":  # larger batches only fall out of the processor's cache
        return max(1, min(8, 700_000 // values_per_view))
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0]
        if cap := _gpu_cap():
            free = min(free, cap - torch.cuda.memory_allocated(device))
    else:
        free = torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    # A layer holds about 16 hidden states at its peak; half the memory is left for frames on their way.
    return max(1, min(32, free // 2 // (16 * 4 * values_per_view)))


def out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or bool(re.search("out of memory|ALLOC_FAILED", str(error)))


@contextmanager
def needing_memory(what: str, remedy: str = "close other programs, or use device='cpu'") -> Iterator[None]:
    """For work that cannot be split any further."""
    try:
        yield
    except RuntimeError as error:
        if not out_of_memory(error):
            raise
        raise ModelError(f"{what} does not fit in the GPU's memory; {remedy}") from error


def describe(device: torch.device) -> str:
    """The hardware, in the words that belong beside a timing."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple GPU"
    return f"{torch.cpu.get_capabilities().get('cpu_name') or platform.machine()}, {cores()} cores"


def _gpu_cap() -> int:
    return int(float(os.environ.get("VIDLAB_GPU_GB") or 0) * 1e9)
