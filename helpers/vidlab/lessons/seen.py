"""Pictures of what a model saw, and of what its answer rested on."""

from dataclasses import replace

import pandas as pd
import torch

from vidlab.clip import Clip, resize
from vidlab.evaluation import Evaluation
from vidlab.labels import Labels
from vidlab.models import Model


def as_seen(clip: Clip, model: Model) -> Clip:
    """The frames as the model gets them: squashed to a square, or for a very wide picture a row of squares."""
    return replace(clip, pixels=torch.cat(list(model.prepare(clip)), dim=-1))


def worst_mistakes(result: Evaluation, model: Model, most: int = 3) -> dict[str, Clip]:
    """The most confident wrong answers, as the frames behind them."""
    rows = {}
    for number, mistake in enumerate(result.mistakes(most), start=1):
        clip = mistake.example.video().frames_at(mistake.times[0], short_side=2 * model.checkpoint.crop)
        rows[f"{number}. {mistake.truth}: called {mistake.predicted} ({mistake.score:.0%})"] = as_seen(clip, model)
    return rows


def occlusion(clip: Clip, model: Model, labels: Labels | None = None, grid: int = 5) -> tuple[pd.Series, Clip]:
    """How far the top label's probability falls when a frame, or a region in all frames, is greyed out.

    Gives the fall for each frame's time, and the clip dimmed wherever hiding it changed little.
    """
    view = model.prepare(clip)[0]
    frames, side = len(view), view.shape[-1]
    hidden = view.repeat(1 + frames + grid * grid, 1, 1, 1, 1)
    for frame in range(frames):
        hidden[1 + frame, frame] = 128
    edges = torch.linspace(0, side, grid + 1).int().tolist()
    for cell in range(grid * grid):
        row, column = divmod(cell, grid)
        hidden[1 + frames + cell, ..., edges[row] : edges[row + 1], edges[column] : edges[column + 1]] = 128
    probabilities = model.logits(hidden, labels).softmax(-1)
    best = probabilities[0].argmax()
    falls = probabilities[0, best] - probabilities[1:, best]
    regions = falls[frames:].clamp(min=0).view(1, 1, grid, grid)
    light = 0.2 + 0.8 * resize(regions / regions.max().clamp(min=1e-6), (side, side))
    return pd.Series(falls[:frames].numpy(), clip.times), replace(clip, pixels=(view * light).byte())
