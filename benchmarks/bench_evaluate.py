"""What `ablate` adds to its forward passes, and how opening and scoring grow with the number of clips."""

import shutil
import tempfile
from pathlib import Path

import torch

import vidlab
from common import heading, kinetics, repeated, target, timed
from vidlab.data.reels import cover
from vidlab.inference.pipeline import decode
from vidlab.models.memory import peak_memory
from vidlab.sampling import Views
from vidlab.video import write_video

data, model = kinetics().held_out().sample(20), vidlab.load_model("xclip")
heading(model, data)
labels = vidlab.evaluate(data, model).labels
decoding, decoded = timed(lambda: [decode(example, model, Views(auto=True)).values for example in data])
forward, _ = timed(lambda: model.logits(torch.cat(decoded * 4), labels))
ablating, _ = timed(lambda: vidlab.ablate(data, model, single_frame=None))
target("ablate / (its forward passes + one decode)", ablating / (forward + decoding), "<=", 1.1)
decoded.clear()

with tempfile.TemporaryDirectory() as folder:
    for number in range(10_000):
        copy = Path(folder, data[number % len(data)].label, f"{number}.mp4")
        copy.parent.mkdir(exist_ok=True)
        if number < len(data):
            shutil.copyfile(data[number].path, copy)
        else:
            copy.hardlink_to(copy.with_stem(str(number % len(data))))
    target("seconds to open and report on 10,000 files", timed(lambda: vidlab.labelled_clips(folder).report)[0], "<", 5)
    peaks = []
    for clips in (30, 300):
        with peak_memory(model.device) as peak:
            vidlab.evaluate(vidlab.labelled_clips(folder).sample(clips), model)
        peaks.append(peak())
target(f"peak memory for 300 clips / for 30 ({peaks[0]:.2f} GB)", peaks[1] / peaks[0], "<=", 1.1)

with tempfile.TemporaryDirectory() as folder:
    picture = cover(vidlab.Video(vidlab.demo_clip()).frames_at([0]).pixels, (1080, 1920))[0]
    write_video(piece := Path(folder, "piece.mp4"), [picture] * 240, 30)
    film = repeated(piece, 900, Path(folder, "film.mp4"))
    with peak_memory(model.device) as peak:
        seconds, _ = timed(lambda: vidlab.classify(film, model))
target(f"peak memory for two hours of 1080p ({seconds:.1f} s) / for 30 clips", peak() / peaks[0], "<=", 1.25)
