"""What `views="auto"` costs on ordinary clips, and what it finds at the edge of a very wide picture."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch.nn.functional as F

import vidlab
from common import heading, kinetics, target, timed
from vidlab.video import write_video

data, model = kinetics().held_out(), vidlab.load_model("xclip")
heading(model, data)
vidlab.evaluate(data, model)  # warm up
seconds: dict[str, list[float]] = {"1x1": [], "auto": []}
right = {}
for _ in range(3):
    for views, times in seconds.items():
        took, result = timed(lambda: vidlab.evaluate(data, model, views=views))
        times.append(took)
        right[views] = round(result.top1.value * result.clips)
each = {views: round(float(np.median(times)) / len(data), 3) for views, times in seconds.items()}
print(f"right: {right}; seconds a clip: {each}")
target("clips lost by auto", right["1x1"] - right["auto"], "<=", 1)
target("time of auto / 1x1", np.median(seconds["auto"]) / np.median(seconds["1x1"]), "<=", 1.1)

with tempfile.TemporaryDirectory() as folder:
    wide = []
    for number, example in enumerate(data):  # at the left and the right end in turn, on black
        video, path = example.video(), Path(folder, f"{number}.mp4")
        margins = (2 * video.width, 0) if number % 2 else (0, 2 * video.width)
        frames = video.stream(np.arange(0, video.duration, 0.2))
        write_video(path, (F.pad(frame.pixels[0], margins) for frame in frames), 5)
        wide.append(replace(example, path=path))
    for views in seconds:
        result = vidlab.evaluate(data.only(wide), model, data.classes, views=views)
        right[views] = round(result.top1.value * result.clips)
print(f"at one end of a canvas three times as wide, among {len(data.classes)} classes: {right}")
target("share right there with auto", right["auto"] / len(data), ">=", 26 / 31)
