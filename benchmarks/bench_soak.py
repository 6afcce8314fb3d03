"""Ten minutes of 640x480 video at its own pace, with a model that takes a second: do lag and memory stay flat?"""

import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import vidlab
from common import target
from vidlab.data.reels import cover
from vidlab.video import write_video

model = vidlab.load_model("xclip")
score = model.score


def slow_score(*arguments: object) -> object:
    finish = time.monotonic() + 1
    logits = score(*arguments)
    time.sleep(max(0, finish - time.monotonic()))
    return logits


model.score = slow_score
with tempfile.TemporaryDirectory() as folder:
    pair = cover(vidlab.Video(vidlab.demo_clip()).frames_at([0, 6]).pixels, (480, 640))
    write_video(path := Path(folder, "long.mp4"), (pair[number // 60 % 2] for number in range(18_000)), 30)
    process = psutil.Process()
    rows = [(each.age, process.memory_info().rss / 1e9) for each in vidlab.watch(path, model, realtime=True)]
second, last = (np.percentile(minute, 95, axis=0) for minute in np.array_split(np.array(rows), 10)[1::8])
print(f"{len(rows)} windows; age in seconds and GB: second minute {second.round(2)}, last minute {last.round(2)}")
target("age in the last minute / in the second", last[0] / second[0], "<=", 1.1)
target("memory in the last minute / in the second", last[1] / second[1], "<=", 1.05)
