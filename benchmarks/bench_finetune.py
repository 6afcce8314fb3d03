"""Fine-tuning against a frozen probe, on a task that X-CLIP's features ignore: is the camera moving in or out?

Each clip is a virtual zoom over one frame of a real clip. Training and held-out frames come from different videos.
"""

import tempfile
from pathlib import Path

import torch
from PIL import Image

import vidlab
from common import heading, kinetics, target, timed
from vidlab.data import Example, generated
from vidlab.video import write_video

source, xclip = kinetics(), vidlab.load_model("xclip")
train, held_out = source.partition()
with tempfile.TemporaryDirectory() as scratch:
    examples = []
    for split, clips in (("train", train), ("test", held_out)):
        for number, (example, group) in enumerate(zip(clips, clips.groups, strict=True)):
            video = vidlab.Video(example)
            picture = Image.fromarray(video.frames_at([video.duration / 2]).pixels[0].permute(1, 2, 0).numpy())
            frames = [torch.from_numpy(frame).permute(2, 0, 1) for frame in generated.film(picture, "in")][::3]
            for move, step in (("in", 1), ("out", -1)):
                write_video(path := Path(scratch, f"{split}-{number}-{move}.mp4"), frames[::step], 8)
                examples.append(Example(path, move, group, split))
    heading(xclip, data := vidlab.data.LabelledClips(examples, f"zooms over {source.name}"))
    results = {}
    for method, epochs in {"probe": None, "attentive": None, "last-blocks": 5, "lora": 5}.items():
        seconds, fitted = timed(lambda: vidlab.fit(data, Path(scratch, method), xclip, method=method, epochs=epochs))
        results[method] = vidlab.evaluate(data, fitted)
        print(
            f"{method}: {results[method].top1} on {results[method].clips} clips; {fitted.clips} seen, {seconds:.0f} s"
        )
        print("   validation loss:", *fitted.history.get("val_loss", torch.zeros(0)).round(decimals=2).tolist())
for method in ("last-blocks", "lora"):
    gain = results[method].minus(results["probe"])
    target(f"{method} less probe, {gain}; its lower end", gain.low, ">", 0)
