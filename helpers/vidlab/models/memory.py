"""Seeing and giving back RAM and GPU memory."""

import ctypes
import gc
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pandas as pd
import psutil
import torch

from vidlab.models import hardware
from vidlab.models.base import Model
from vidlab.video.pyav import close_idle

KEPT: dict[str, Model] = {}  # what `as_model` loaded by name


def free_memory(*models: Model) -> None:
    """Unload these models, even if a notebook still refers to them, and any that a function loaded by name."""
    for model in models:
        model.unload()
    KEPT.clear()
    close_idle()
    give_back()


def give_back() -> None:
    """Hand memory that is no longer used back to the system."""
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
    if platform.libc_ver()[0] == "glibc":  # it keeps freed blocks for itself unless told
        ctypes.CDLL("libc.so.6").malloc_trim(0)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading makes many lasting objects, which Python would search for garbage again and again."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


def memory_report() -> pd.DataFrame:
    """Gigabytes that this process uses, that are still free, and in all: for RAM and each GPU."""
    ram = psutil.virtual_memory()
    rows = {"RAM": (psutil.Process().memory_info().rss, ram.available, ram.total)}
    for number in filter(hardware.has_cuda, range(torch.cuda.device_count())):
        rows[f"GPU {number}"] = (torch.cuda.memory_reserved(number), *torch.cuda.mem_get_info(number))
    if torch.backends.mps.is_available():
        used, total = torch.mps.driver_allocated_memory(), torch.mps.recommended_max_memory()
        rows["Apple GPU"] = (used, total - used, total)
    return (pd.DataFrame(rows, index=["used_gb", "free_gb", "total_gb"]).T / 1e9).round(2)


@contextmanager
def peak_memory(device: torch.device) -> Iterator[Callable[[], float]]:
    """Yield a function that gives the block's peak in GB: of a GPU's memory, else of the process's RAM."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        yield lambda: torch.cuda.max_memory_allocated(device) / 1e9
        return
    process, done = psutil.Process(), threading.Event()
    used = torch.mps.driver_allocated_memory if device.type == "mps" else lambda: process.memory_info().rss
    peak = used()

    def sample() -> None:
        nonlocal peak
        while not done.wait(0.05):
            peak = max(peak, used())

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield lambda: peak / 1e9
    finally:
        done.set()
