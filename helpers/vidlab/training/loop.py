"""A training loop that stops early, and that a kill sets back by a minute at most."""

import json
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from vidlab.errors import ModelError
from vidlab.inference.pipeline import batches
from vidlab.models import hardware
from vidlab.progress import progress, say
from vidlab.storage import atomic

HURRIED_RATE = 1e-2
SAVE_EVERY = 60  # seconds
Pair = tuple[torch.Tensor, int]  # one clip's input, and its class


@dataclass(frozen=True)
class Recipe:
    """`batch` clips make one step; they pass through `at_once` at a time, and their gradients add up."""

    epochs: int
    learning_rate: float
    batch: int = 8
    at_once: int = 8
    patience: int = 3
    seed: int = 0


@dataclass(frozen=True)
class Job:
    """`examples(positions, epoch)` gives those training pairs, and `validation()` those that decide when to stop."""

    weights: list[torch.nn.Parameter]
    logits: Callable[[torch.Tensor], torch.Tensor]
    examples: Callable[[list[int], int], Iterable[Pair]]
    validation: Callable[[], Iterable[Pair]]
    class_counts: list[int]
    dtype: torch.dtype = torch.float32
    hurried: Sequence[torch.nn.Parameter] = ()  # weights that learn at `HURRIED_RATE` instead


def warm_then_cool(done: float) -> float:
    """The share of the full learning rate: up over the first tenth of training, then down to nothing."""
    return min(done / 0.1, (1 - done) / 0.9)


class Trainer:
    """Runs a job, and leaves its weights at the epoch with the lowest validation loss."""

    def __init__(self, job: Job, recipe: Recipe, state: Path) -> None:
        self.job, self.recipe, self.state = job, recipe, state
        self.device, self.at_once = job.weights[0].device, recipe.at_once
        hurried = set(job.hurried)
        groups = [
            {"params": each, "peak": HURRIED_RATE if each in hurried else recipe.learning_rate} for each in job.weights
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=0.01)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=job.dtype == torch.float16)
        counts = torch.tensor(job.class_counts, device=self.device)
        self.balance = counts.sum() / (len(counts) * counts)
        self.steps = math.ceil(sum(job.class_counts) / recipe.batch)
        self.best = [weight.detach().clone() for weight in job.weights]
        self.history: list[dict[str, Any]] = []
        self.losses: list[float] = []  # of the steps so far in this epoch

    def run(self) -> list[dict[str, Any]]:
        """A record for each epoch, from epoch 0, which is before any training."""
        if self.state.exists():
            self._restore()
            say(f"Resuming in epoch {len(self.history)}, after step {len(self.losses)}.")
        else:
            self._validate()
        while (
            len(self.history) <= self.recipe.epochs and len(self.history) - self._best_epoch() <= self.recipe.patience
        ):
            self._epoch(len(self.history))
            self._validate()
            self._save()
        for weight, best in zip(self.job.weights, self.best, strict=True):
            weight.data = best
        return self.history

    def _epoch(self, epoch: int) -> None:
        recipe, saved = self.recipe, time.monotonic()
        order = np.random.default_rng([recipe.seed, epoch]).permutation(sum(self.job.class_counts)).tolist()
        steps = batches(self.job.examples(order[len(self.losses) * recipe.batch :], epoch), recipe.batch)
        for batch in progress(steps, f"Epoch {epoch}", self.steps - len(self.losses), "step"):
            done = ((epoch - 1) * self.steps + len(self.losses) + 1) / (recipe.epochs * self.steps + 1)
            for group in self.optimiser.param_groups:
                group["lr"] = group["peak"] * warm_then_cool(done)
            self.losses.append(self._gradients(batch))
            self.scaler.unscale_(self.optimiser)
            torch.nn.utils.clip_grad_norm_(self.job.weights, 1.0)
            self.scaler.step(self.optimiser)
            self.scaler.update()
            if time.monotonic() - saved > SAVE_EVERY:
                self._save()
                saved = time.monotonic()

    def _gradients(self, batch: list[Pair]) -> float:
        while True:
            self.optimiser.zero_grad()
            try:
                total = 0.0
                for part in batches(batch, self.at_once):
                    loss = self._loss(part)[0] / len(batch)
                    self.scaler.scale(loss).backward()
                    total += loss.item()
            except RuntimeError as error:
                if not hardware.out_of_memory(error):
                    raise
                if self.at_once == 1:
                    raise ModelError(
                        "training on even one clip does not fit in the GPU's memory; use a probe"
                    ) from error
                self.at_once //= 2
                continue
            if not math.isfinite(total):
                raise ModelError("training diverged; lower the learning rate")
            return total

    def _loss(self, part: list[Pair]) -> tuple[torch.Tensor, int]:
        """The summed loss, with rare classes weighted up, and how many were right."""
        truth = torch.tensor([label for _, label in part], device=self.device)
        with torch.autocast(self.device.type, self.job.dtype, enabled=self.job.dtype != torch.float32):
            logits = self.job.logits(torch.stack([inputs for inputs, _ in part]).to(self.device)).float()
        loss = F.cross_entropy(logits, truth, self.balance, reduction="sum", label_smoothing=0.05)
        return loss, int((logits.argmax(dim=1) == truth).sum())

    @torch.no_grad()
    def _validate(self) -> None:
        rows = [(*self._loss(part), len(part)) for part in batches(self.job.validation(), self.at_once)]
        loss, right, clips = np.sum([(loss.item(), *counts) for loss, *counts in rows], axis=0).tolist()
        training = float(np.mean(self.losses)) if self.losses else None
        figures = {"train_loss": training, "val_loss": loss / clips, "val_top1": right / clips}
        self.history.append({"epoch": len(self.history)} | figures)
        self.losses = []
        if self._best_epoch() == len(self.history) - 1:
            self.best = [weight.detach().clone() for weight in self.job.weights]

    def _best_epoch(self) -> int:
        return min(self.history, key=lambda record: record["val_loss"])["epoch"]

    def _save(self) -> None:
        tensors: dict[str, torch.Tensor] = {}
        for number, (weight, best) in enumerate(zip(self.job.weights, self.best, strict=True)):
            parts = {"weight": weight, "best": best, **self.optimiser.state[weight]}
            tensors |= {f"{number}.{name}": part.detach().cpu().contiguous() for name, part in parts.items()}
        place = {"history": self.history, "losses": self.losses, "scaler": self.scaler.state_dict()}
        with atomic(self.state) as scratch:
            scratch.write_bytes(save(tensors, {"place": json.dumps(place)}))

    def _restore(self) -> None:
        try:
            with safe_open(self.state, "pt") as file:
                place = json.loads(file.metadata()["place"])
            tensors = load_file(self.state)
        except SafetensorError as error:
            raise ModelError(f"{self.state}: damaged; delete it to train from the start") from error
        self.history, self.losses = place["history"], place["losses"]
        if place["scaler"]:
            self.scaler.load_state_dict(place["scaler"])
        moments = {}
        for number, weight in enumerate(self.job.weights):
            weight.data.copy_(tensors[f"{number}.weight"])
            self.best[number].copy_(tensors[f"{number}.best"])
            if f"{number}.step" in tensors:
                moments[number] = {
                    name: tensors[f"{number}.{name}"].clone() for name in ("step", "exp_avg", "exp_avg_sq")
                }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
