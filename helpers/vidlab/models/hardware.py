"""Which device to use, at what precision, and how much to give it at once."""

import os
import platform

import psutil
import torch

from vidlab.errors import ModelError

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def cores() -> int:
    """The CPU cores that this process may use."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def pick_device(device: str | torch.device | None = None) -> torch.device:
    """The one asked for, else VIDLAB_DEVICE, else CUDA, Apple MPS or the CPU, in that order."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    name = str(device or os.environ.get("VIDLAB_DEVICE") or next(kind for kind in present if present[kind]))
    if not present.get(name.partition(":")[0]):
        raise ModelError(f"device {name!r}: this machine has {', '.join(k for k in present if present[k])}")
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
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


def describe(device: torch.device) -> str:
    """The hardware, in the words that belong beside a timing."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple GPU"
    return f"{torch.cpu.get_capabilities().get('cpu_name') or platform.machine()}, {cores()} cores"


def _gpu_cap() -> int:
    return int(float(os.environ.get("VIDLAB_GPU_GB") or 0) * 1e9)
