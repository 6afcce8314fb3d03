"""An hour of 360p video beside six minutes: the memory of indexing and of boundaries, and a second query."""

import os
import tempfile
from pathlib import Path

import torch

import vidlab
from common import repeated, target, timed
from vidlab.models.memory import give_back, peak_memory

with tempfile.TemporaryDirectory() as folder:
    os.environ["VIDLAB_CACHE"] = folder
    six, hour = (repeated(vidlab.demo_clip(), times, Path(folder, f"{times}.mp4")) for times in (47, 470))
    jobs = {"search": lambda video: vidlab.search("a jump", video), "boundaries": vidlab.find_boundaries}
    for name, job in jobs.items():
        job(vidlab.demo_clip())
        peaks = []
        for video in (six, hour):
            give_back()
            with peak_memory(torch.device("cpu")) as peak:
                seconds = timed(lambda: job(video))[0]
            peaks.append(peak())
        print(f"{name}: {seconds:.0f} s for the hour; peak GB {peaks[0]:.2f}, then {peaks[1]:.2f}")
        target(f"{name}: peak memory for an hour / for six minutes", peaks[1] / peaks[0], "<=", 1.1)
        if name == "search":
            target("seconds for a second query", timed(lambda: vidlab.search("a woman walking", hour))[0], "<", 0.3)
