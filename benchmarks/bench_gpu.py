"""The five video architectures at full size on a GPU, under a 12 GB cap, against the tutorial loop.

Weights are random, which leaves the time unchanged, so nothing is downloaded and no prediction is shown.
"""

import os
import string
import sys
import tempfile
from pathlib import Path

import torch
import transformers as tf

import stock
import vidlab
from common import heading, kinetics, target, timed
from vidlab.labels import kinetics400
from vidlab.models import hardware
from vidlab.models.memory import peak_memory

os.environ["VIDLAB_GPU_GB"] = "12"
ARCHITECTURES = {
    "xclip": lambda: tf.XCLIPModel(tf.XCLIPConfig()),
    "videomae": lambda: tf.VideoMAEForVideoClassification(tf.VideoMAEConfig(num_labels=400)),
    "timesformer": lambda: tf.TimesformerForVideoClassification(tf.TimesformerConfig(num_labels=400)),
    "vivit": lambda: tf.VivitForVideoClassification(tf.VivitConfig(num_labels=400)),
    "vjepa2": lambda: tf.VJEPA2ForVideoClassification(tf.VJEPA2Config(frames_per_clip=16, num_labels=174)),
}


def save(name: str, folder: Path) -> None:
    ARCHITECTURES[name]().save_pretrained(folder)
    processors = {"vjepa2": tf.VJEPA2VideoProcessor, "vivit": tf.VivitImageProcessor}
    processors.get(name, tf.VideoMAEImageProcessor)().save_pretrained(folder)
    if name == "xclip":  # one token a word, so that labels are no longer than with the real tokenizer
        words = sorted({word for label in kinetics400() for word in label.lower().split()} | set(string.punctuation))
        (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words]))
        tf.BertTokenizer.from_pretrained(folder, model_input_names=["input_ids", "attention_mask"]).save_pretrained(
            folder
        )


def measure(name: str, clips: int, baseline_clips: int) -> None:
    data = kinetics()
    data = data.only(data[number % len(data)] for number in range(clips))
    with tempfile.TemporaryDirectory() as scratch:
        save(name, folder := Path(scratch, name))
        model = vidlab.load_model(folder)
        vidlab.classify(data[: 2 * model.batch_size], model)
        with peak_memory(model.device) as peak:
            ours = timed(lambda: vidlab.classify(data, model))[0] / clips
            gigabytes = peak()
        heading(model, data)
        vidlab.free_memory(model)
        classify = stock.tutorial(folder, model.checkpoint.frames, model.device)
        classify(data[0].path)
        theirs = timed(lambda: [classify(each.path) for each in data[:baseline_clips]])[0] / baseline_clips
    print(f"tutorial loop {theirs:.3f} s a clip, vidlab {ours:.3f} s")
    target(f"{name} speed-up", theirs / ours, ">=", 5)
    target(f"{name} peak GB", gigabytes, "<=", 12)


if __name__ == "__main__":
    if hardware.pick_device() != torch.device("cpu"):
        for name in ARCHITECTURES:
            measure(name, clips=400, baseline_clips=40)
    elif "--cpu" in sys.argv:  # the targets are not for a CPU, but its ratios are of interest
        for name in ARCHITECTURES:
            measure(name, clips=3, baseline_clips=1)
    else:
        print("not measured: there is no GPU")
