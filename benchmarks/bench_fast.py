"""`fast=True` against the same models compiled by OpenVINO in bfloat16, decoding included.

The baseline encodes X-CLIP's labels once, decodes only the frames it needs with torchcodec, and uses the stock
processor. Its model is converted here, outside the timing.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers as tf

import stock
import vidlab
from common import heading, kinetics, optional, target, timed
from vidlab.labels import kinetics400
from vidlab.models import checkpoints

sys.modules["openvino_telemetry"] = None  # OpenVINO then falls back on a stub that sends nothing
import openvino as ov  # noqa: E402


class XClip(torch.nn.Module):
    """transformers' forward pass, with the text tower's output as a constant."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.network = tf.XCLIPModel.from_pretrained(folder)
        self.text = dict(
            tf.AutoTokenizer.from_pretrained(folder)(list(kinetics400()), padding=True, return_tensors="pt")
        )
        encoded = self.network.text_model(**self.text)
        self.network.text_model.forward = lambda **_: encoded

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network(pixel_values=pixels, **self.text).logits_per_video


class Logits(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.network = tf.AutoModelForVideoClassification.from_pretrained(folder)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network(pixels).logits


@torch.no_grad()
def openvino_pipeline(name: str) -> Callable[[Path], np.ndarray]:
    folder, frames = checkpoints.fetch(name), vidlab.catalog.CATALOG[name].frames
    processor = (tf.AutoImageProcessor if name == "xclip" else tf.AutoVideoProcessor).from_pretrained(folder)

    def inputs(path: Path) -> torch.Tensor:
        pixels = stock.decode(path, frames, frames)
        return next(iter(processor(list(pixels) if name == "xclip" else pixels, return_tensors="pt").values()))

    example = inputs(vidlab.demo_clip())
    converted = ov.convert_model(
        (XClip if name == "xclip" else Logits)(folder).eval(), example_input=example, input=example.shape
    )
    compiled = ov.compile_model(converted, "CPU", {"INFERENCE_PRECISION_HINT": "bf16"})
    return lambda path: compiled(inputs(path).numpy())[0]


data = kinetics().held_out()
for name, clips, rounds, goal in (("xclip", 31, 3, 2), ("vjepa2", 4, 1, 1.5)):
    if sys.argv[1:] and name not in sys.argv:
        continue
    sample, model, baseline = data.sample(clips), vidlab.load_model(name, fast=True), openvino_pipeline(name)
    heading(model, sample)
    baseline(vidlab.demo_clip()), vidlab.classify([vidlab.demo_clip()] * 4, model)
    sides = (lambda: [baseline(each.path) for each in sample]), (lambda: vidlab.classify(sample, model))
    theirs, ours = np.median([[timed(side)[0] / len(sample) for side in sides] for _ in range(rounds)], axis=0)
    print(f"OpenVINO {theirs:.3f} s a clip, vidlab --fast {ours:.3f} s")
    target(f"{name} speed-up", theirs / ours, ">=", goal)
    baseline = None
    if name == "xclip":
        right = [vidlab.evaluate(sample, each).top1.value * len(sample) for each in (vidlab.load_model(name), model)]
        target(f"clips lost, of {right[0]:.0f} right", round(right[0] - right[1]), "<=", 1)
    elif folder := optional("arid"):
        scores = [vidlab.fewshot(folder, model=each).accuracy for each in (vidlab.load_model(name), model)]
        target(f"few-shot points lost: {scores[0]} to {scores[1]}", 100 * (scores[0].value - scores[1].value), "<=", 3)
