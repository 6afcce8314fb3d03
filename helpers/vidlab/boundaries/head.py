"""A small causal network that learns what a boundary is from 24 fps labels."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from vidlab.boundaries import measure
from vidlab.boundaries.signals import ACTIVITY, BRIGHTNESS, CAMERA, COLOURS, SURPRISE
from vidlab.data import Example, gebd
from vidlab.errors import DataError, ModelError, VideoError
from vidlab.inference import cache
from vidlab.inference.pipeline import prefetch
from vidlab.progress import progress, say
from vidlab.storage import PathLike, atomic, check_output
from vidlab.temporal_metrics import by_video, column

FORMAT = 1


def _inputs(rows: np.ndarray) -> torch.Tensor:
    """Seven channels of like scale, shaped (channels, samples - 1)."""
    speeds = np.arcsinh(rows[1:, CAMERA] * 10)
    steps = np.abs(np.diff(rows[:, BRIGHTNESS])) * 20, np.linalg.norm(np.diff(rows[:, COLOURS], axis=0), axis=1) * 5
    others = np.log1p(rows[1:, ACTIVITY] * 30), rows[1:, SURPRISE] * 5, *steps
    return torch.tensor(np.column_stack([speeds, *others]).T, dtype=torch.float32)


class Head(nn.Module):
    """Three dilated convolutions over the signals. Like the rule, it sees a third of a second ahead."""

    past, future = 21, 8

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv1d(7, width, 5), nn.GELU()),
            *(nn.Conv1d(width, width, 5, dilation=2), nn.GELU()),
            *(nn.Conv1d(width, width, 5, dilation=4), nn.GELU()),
            nn.Conv1d(width, 1, 1),
        )

    @torch.no_grad()
    def forward(self, rows: np.ndarray) -> float:
        """The odds that the sample is a boundary, so that 1 is an even chance."""
        return float(self.layers(_inputs(rows)).clamp(max=80).exp())

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        check_output(path, overwrite=overwrite)
        with atomic(path) as scratch:
            scratch.write_bytes(save(self.state_dict(), {"vidlab_boundary_head": str(FORMAT)}))

    @classmethod
    def load(cls, path: PathLike) -> "Head":
        try:
            with safe_open(path, "pt") as file:
                if (found := (file.metadata() or {})["vidlab_boundary_head"]) != str(FORMAT):
                    raise ModelError(f"{path}: saved in format {found}; this vidlab reads {FORMAT}. Upgrade it.")
            (head := cls()).load_state_dict(load_file(path))
        except (OSError, KeyError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"{path}: missing, damaged or not a boundary head") from error
        return head


def fit_head(
    annotations: Mapping[str, gebd.Row] | Iterable[gebd.Row],
    videos: PathLike | None = None,
    steps: int = 400,
    seed: int = 0,
) -> Head:
    """Train on each row's `binary_labels`. Videos that are missing or unreadable are left out and counted."""
    rows = by_video(annotations)
    files = gebd.find_files(rows, videos)
    inputs, labels = [], []
    for row, signals in zip(
        rows.values(), progress(prefetch(_signals, files.values()), "Measuring", len(rows)), strict=True
    ):
        if signals is not None and len(signals) > 1:
            marks = torch.tensor(list(column(row, "binary_labels"))[: len(signals)], dtype=torch.float32)
            padded = np.pad(signals[1 : len(marks)], ((Head.past + 1, Head.future), (0, 0)), "edge")
            inputs.append(_inputs(padded))
            labels.append(nn.functional.pad(marks, (0, Head.past + Head.future - 1), value=-1))  # -1 is not scored
    if len(inputs) < len(rows):
        say(f"Left out {len(rows) - len(inputs)} of {len(rows)} videos that are missing or unreadable.")
    if not any((each == 1).any() for each in labels):
        raise DataError("there is no readable video with a boundary to learn from")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return _train(torch.cat(inputs, dim=1), torch.cat(labels), steps)


def _signals(file: Path | None) -> np.ndarray | None:
    try:
        if file is None:
            return None
        if (stored := cache.read(entry := cache.entry(Example(file).content(), "boundary signals"))) is None:
            cache.write(entry, stored := {"rows": torch.tensor(np.array(list(measure(file))))})
        return stored["rows"].numpy()
    except VideoError:
        return None


def _train(inputs: torch.Tensor, labels: torch.Tensor, steps: int) -> Head:
    head, reach = Head(), Head.past + Head.future - 1
    length = min(64, len(labels) - reach)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=steps)
    for _ in progress(range(steps), "Training", unit="step"):
        places = torch.randint(len(labels) - reach - length + 1, (32, 1)) + torch.arange(length + reach)
        batch, truth = inputs[:, places].transpose(0, 1).clone(), labels[places[:, :length]]
        batch[:, CAMERA] *= torch.randint(2, (32, 3, 1)) * 2 - 1  # a change is a change in any direction
        logits = head.layers(batch)[:, 0]
        nn.functional.binary_cross_entropy_with_logits(logits[truth >= 0], truth[truth >= 0]).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return head.requires_grad_(False)
