"""A model as one ONNX file, with its preprocessing and its labels inside."""

import json
import logging
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vidlab.catalog import LANGUAGE, Checkpoint
from vidlab.data import demo_clip
from vidlab.errors import ModelError, needs_extra
from vidlab.labels import Labels
from vidlab.models import Model, alternatives, checkpoints
from vidlab.models.loading import open_model
from vidlab.sampling import sample_times
from vidlab.storage import PathLike, atomic, check_output
from vidlab.video import Video

OPSET, TOLERANCE = 20, 0.02
# Resizing and cropping as `Views.squares` does them, for frames of any size.
PREPARE = """
<ir_version: 10, opset_import: ["": {opset}]>
prepare (uint8[{frames}, height, width, 3] frames) => (float[{frames}, 3, {crop}, {crop}] square)
<double[1] side = {{{side}}}, int64[2] crop = {{{crop}, {crop}}}, float low = {{0}}, float high = {{255}}>
{{
    shape = Shape <start = 1, end = 3> (frames)
    sides = Cast <to = 11> (shape)
    shorter = ReduceMin (sides)
    stretched = Mul (sides, side)
    exact = Div (stretched, shorter)
    scaled = Cast <to = 7> (exact)
    planes = Transpose <perm = [0, 3, 1, 2]> (frames)
    numbers = Cast <to = 1> (planes)
    leading = Shape <end = 2> (planes)
    sizes = Concat <axis = 0> (leading, {size})
    resized = Resize <mode = "{mode}", antialias = 1, exclude_outside = 1, cubic_coeff_a = -0.5>
        (numbers, , , sizes)
    bounded = Clip (resized, low, high)
    rounded = Round (bounded)
    square = CenterCropPad <axes = [2, 3]> (rounded, crop)
}}
"""


class _Scorer(torch.nn.Module):
    def __init__(self, model: Model, labels: tuple[str, ...]) -> None:
        super().__init__()
        self.parts = torch.nn.ModuleList(part for part in vars(model).values() if isinstance(part, torch.nn.Module))
        self.labels, scored = labels, model.with_alternatives(labels)
        self.score = lambda square: model.score(model.normalise(square[None]), scored)

    def forward(self, square: torch.Tensor) -> torch.Tensor:
        logits = self.score(square)[0]
        return alternatives.presence(logits, self.labels) if len(logits) > len(self.labels) else logits.softmax(dim=-1)


def export_onnx(
    model: PathLike, output: PathLike, labels: Labels | None = None, *, views: str = "auto", overwrite: bool = False
) -> float:
    """Export a catalog model, a Hub id or a saved classifier, in float32. Open-vocabulary labels are fixed in it.

    The input `frames` is uint8 RGB (frames, height, width, 3) of any size, and the output is `probabilities`.
    The file is kept only if ONNX Runtime agrees with torch on the demo clip. Returns their largest difference.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with needs_extra("export"):
        import onnx
        import onnxruntime
        import onnxscript  # noqa: F401
    onnxruntime.disable_telemetry_events()
    check_output(
        output, [labels if isinstance(labels, str | os.PathLike) else None, *Path(model).glob("*.*")], overwrite
    )
    source = open_model(checkpoints.spelled(model), torch.device("cpu"), torch.float32)
    checkpoint, vocabulary, fed = source.checkpoint, source.vocabulary(labels), source.views(views).single("export")
    if source.fast:
        raise ModelError(f"{source.name}: was fitted on --fast features, which ONNX cannot give; fit it without")
    crops = "auto" if fed.auto else 1
    if checkpoint.family == LANGUAGE or source.parameters > 500e6:
        raise ModelError(f"{source.name}: only classifiers of up to 500M parameters, which fit one file, are exported")
    video = Video(demo_clip())
    clip = video.frames_at(sample_times(video.duration, checkpoint)[0])
    expected = source.scores(clip, vocabulary, crops=crops).probabilities  # which also encodes the labels, for good
    graph = _trace(_Scorer(source, vocabulary).eval(), source.prepare(clip, crops)[0].float())
    front = onnx.parser.parse_model(_preparation(checkpoint, fed.whole(checkpoint)))
    front.ir_version = graph.ir_version
    graph = onnx.compose.merge_models(
        front, onnx.compose.add_prefix(graph, "model/", rename_outputs=False), [("square", "model/square")]
    )
    facts = {"labels": vocabulary, "frames": checkpoint.frames, "views": str(fed)}
    facts |= {"window_seconds": source.watch_seconds or checkpoint.window}
    facts |= {"model": source.name, "licence": checkpoint.terms}
    onnx.helper.set_model_props(graph, {name: json.dumps(value) for name, value in facts.items()})
    with atomic(output) as scratch:
        onnx.save(graph, scratch)
        del graph
        session = onnxruntime.InferenceSession(scratch, providers=["CPUExecutionProvider"])
        (actual,) = session.run(None, {"frames": clip.pixels.permute(0, 2, 3, 1).numpy()})
        if not (gap := float(np.abs(actual - expected).max())) <= TOLERANCE:
            raise ModelError(
                f"{source.name}: the export differs from torch by {gap:.3f} in probability, so it was not kept"
            )
    return gap


def _preparation(checkpoint: Checkpoint, whole: bool) -> str:
    return PREPARE.format(
        opset=OPSET,
        frames=checkpoint.frames,
        crop=checkpoint.crop,
        side=checkpoint.short_side or checkpoint.crop,
        size="crop" if whole else "scaled",
        mode={"bilinear": "linear", "bicubic": "cubic"}[checkpoint.resample],
    )


def _trace(scorer: _Scorer, example: torch.Tensor) -> Any:
    for talker in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(talker).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        names: dict[str, Any] = {"input_names": ["square"], "output_names": ["probabilities"]}
        program = torch.onnx.export(scorer, (example,), opset_version=OPSET, verbose=False, **names)
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:  # these hold stack traces, with the paths of whoever exported it
        del node.metadata_props[:]
    return graph
