"""A classifier that `fit` made, and its folder: classifier.json, classifier.safetensors and nothing that runs."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from safetensors.torch import save as serialised
from torch import nn

from vidlab.catalog import LANGUAGE, Checkpoint
from vidlab.errors import ModelError, VidlabError, legible
from vidlab.models import checkpoints, hardware
from vidlab.models.base import Model
from vidlab.models.heads import AttentivePool, thinned
from vidlab.sampling import Views
from vidlab.storage import atomic, check_output, file_sha256

FORMAT = 2
RECORD, WEIGHTS, BACKBONE = "classifier.json", "classifier.safetensors", "backbone"


class Classifier(Model):
    """A backbone with a head for someone's own classes. With a `pool`, the head reads the backbone's tokens."""

    def __init__(
        self, backbone: Model, checkpoint: Checkpoint, labels: list[str], head: nn.Linear, pool: AttentivePool | None
    ) -> None:
        super().__init__(checkpoint, backbone.network, backbone.device, backbone.dtype)
        self.backbone, self.labels, self.parameters = backbone, tuple(labels), backbone.parameters
        self.reentrant = backbone.reentrant
        self.head, self.pool = head.to(self.device), pool and pool.to(self.device)

    @property
    def hidden_values(self) -> int:
        return self.backbone.hidden_values

    def normalise(self, views: torch.Tensor) -> torch.Tensor:
        return views if self.checkpoint.family == LANGUAGE else super().normalise(views)

    def tokens(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.backbone.tokens(inputs)

    def embed(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.pool(thinned(self.tokens(inputs))) if self.pool else self.backbone.embed(inputs)

    def score(self, inputs: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        return self.head(self.embed(inputs))

    def match(self, features: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        return self.head(features.to(self.device)).to(features.device)

    def unload(self) -> None:
        super().unload()
        self.backbone.unload()


def is_classifier(folder: Path) -> bool:
    return (folder / RECORD).exists() or (folder / WEIGHTS).exists()


def check_vacant(folder: Path, overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Only an empty folder, or when asked a classifier's own files, may be replaced."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    check_output(folder, inputs, overwrite)
    if not is_classifier(folder) or {file.name for file in folder.iterdir()} - {RECORD, WEIGHTS, BACKBONE, ".DS_Store"}:
        raise VidlabError(f"{folder}: holds files that are not a classifier's, so it is not overwritten")


def save(
    folder: Path, backbone: Model, weights: dict[str, torch.Tensor], facts: dict[str, Any], overwrite: bool
) -> None:
    """Write the folder whole or not at all. `weights` are named head.*, pool.* and network.*."""
    check_vacant(folder, overwrite)
    checkpoint = backbone.checkpoint
    local = Path(checkpoint.source).is_absolute()
    record = {"format": FORMAT, **facts, "sampling": checkpoint.feeding}
    record["backbone"] = {
        "source": BACKBONE if local else checkpoint.source,
        "revision": None if local else backbone.revision,
        "licence": checkpoint.licence,
    }
    with atomic(folder) as new:
        new.mkdir()
        if local:  # copied in, so that the folder can move
            _copy_backbone(Path(checkpoint.source), new / BACKBONE)
        (new / WEIGHTS).write_bytes(
            serialised({name: each.detach().cpu().contiguous() for name, each in weights.items()})
        )
        record["sha256"] = file_sha256(new / WEIGHTS)
        (new / RECORD).write_text(json.dumps(record, indent=1, ensure_ascii=False), "utf-8")


def load(folder: Path, build: Callable[[str, Path], Model]) -> Classifier:
    """Open a saved folder. `build` makes a backbone from its name and folder."""
    record = checkpoints.read_json(folder / RECORD)
    if isinstance(record.get("format"), int) and record["format"] > FORMAT:
        raise ModelError(f"{folder}: saved in format {record['format']}; this vidlab reads up to {FORMAT}. Upgrade it.")
    if record.get("format") == 1:  # fitted on a centre crop of one window
        record |= {"format": 2, "views": "1x1", "fast": False}
    with _blamed(folder):
        if record["format"] != FORMAT or file_sha256(folder / WEIGHTS) != record["sha256"]:
            raise ModelError(f"{folder}: damaged: {WEIGHTS} is not the file that {RECORD} describes")
        weights = load_file(folder / WEIGHTS)
        source, revision = record["backbone"]["source"], record["backbone"]["revision"]
    source = str(folder.absolute() / BACKBONE) if revision is None else str(source)
    backbone = build(source, checkpoints.fetch(source, revision))
    with _blamed(folder), hardware.needing_memory(folder.name):
        return _assemble(folder, backbone, record, weights)


@contextmanager
def _blamed(folder: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, OSError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"{folder}: damaged: {type(error).__name__}: {' '.join(str(error).split())[:200]}") from error


def _assemble(folder: Path, backbone: Model, record: dict[str, Any], weights: dict[str, torch.Tensor]) -> Classifier:
    def part(prefix: str) -> dict[str, torch.Tensor]:
        return {name.removeprefix(prefix): weight for name, weight in weights.items() if name.startswith(prefix)}

    if unused := backbone.network.load_state_dict(part("network."), strict=False).unexpected_keys:
        raise ModelError(f"{folder}: its backbone has no place for the fitted weight {unused[0]}")
    labels = [str(label) for label in record["labels"]]
    head, pool = nn.Linear(weights["head.weight"].shape[1], len(labels)), None
    head.load_state_dict(part("head."))
    if pooling := part("pool."):
        pool = AttentivePool(len(pooling["places"]), pooling["attend.weight"].shape[1])
        pool.load_state_dict(pooling)
    feeding = record["sampling"] | {name: tuple(record["sampling"][name]) for name in ("mean", "std")}
    checkpoint = replace(
        backbone.checkpoint,
        **feeding,
        name=legible(folder.resolve().name),
        source=str(folder.resolve()),
        prompt=None,
        fitted_views=str(Views.parse(record["views"])),
        trained_on="its owner's clips",
        published_top1=None,
        published_views=None,
        licence=record["backbone"]["licence"],
    )
    model = Classifier(backbone, checkpoint, labels, head.requires_grad_(False), pool and pool.requires_grad_(False))
    model.revision = f"{backbone.revision}+{record['sha256'][:16]}"
    model.folder, model.fast = backbone.folder, bool(record["fast"])
    model.watch_seconds, model.fitted_on = record["window_seconds"], frozenset(record["fitted_on"])
    return model


def _copy_backbone(source: Path, target: Path) -> None:
    target.mkdir()
    for pattern in (*checkpoints.SETTINGS, checkpoints.WEIGHTS[0]):
        for file in source.glob(pattern):
            shutil.copyfile(file, target / file.name)
    if not any(target.glob(checkpoints.WEIGHTS[0])):  # pickled weights are converted, not copied
        shards = (torch.load(file, "cpu", weights_only=True) for file in source.glob(checkpoints.WEIGHTS[1]))
        weights = {name: weight.clone().contiguous() for shard in shards for name, weight in shard.items()}
        (target / "model.safetensors").write_bytes(serialised(weights, {"format": "pt"}))
