"""From a name, a Hub id or a folder to the files of a checkpoint and a record of how to feed it."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from vidlab import hub
from vidlab.catalog import CATALOG, LANGUAGE, Checkpoint
from vidlab.errors import ModelError, Unavailable
from vidlab.storage import PathLike, file_sha256, local

SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja", "README.md"]
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
FAMILIES = {record.family: record for record in CATALOG.values()} | {"siglip2": CATALOG["siglip2"]}


def spelled(name: PathLike) -> str:
    """A model's name as text, in which a path is never taken for one of the catalog's names."""
    if not isinstance(name, str):
        return os.path.abspath(name) if os.path.isdir(name) else os.fspath(name)
    if (record := known(name)) and any(Path(name, file).exists() for file in ("classifier.json", "config.json")):
        raise ModelError(
            f"{name}: is both a folder here and one of vidlab's own models. Write ./{name} for the folder, or "
            + (
                f"{record.source} for the stock model"
                if name != record.source
                else f"{record.name} for the stock model"
            )
        )
    return name


def known(name: str) -> Checkpoint | None:
    """The catalog's record for a short name or a Hub id."""
    matches = (record for record in CATALOG.values() if name.lower() in (record.name, record.source.lower()))
    return next(matches, None)


def fetch(name: str, revision: str | None = None) -> Path:
    """The folder with the checkpoint's files, downloaded if need be."""
    record = known(name)
    if record is None and Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    if record is None and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise ModelError(f"{local(name)}: not a folder, a Hub id, or one of {', '.join(CATALOG)}")
    repo = record.source if record else name
    folder = hub.download(repo, ["config.json"], revision=revision)
    family_of(folder, name)  # before fetching gigabytes
    for pattern in WEIGHTS:
        try:
            folder = hub.download(repo, [*SETTINGS, pattern], revision=revision)
        except Unavailable:  # offline, weights that another program fetched without our extras will do
            if not any(any(folder.glob(weights)) for weights in WEIGHTS):
                raise
        if any(folder.glob(pattern)):
            return folder
    raise ModelError(f"{name}: has no model.safetensors or pytorch_model.bin")


def read_json(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"{file}: missing or damaged: {getattr(error, 'strerror', error)}") from error
    if not isinstance(content, dict):
        raise ModelError(f"{file}: damaged: it should hold a JSON object")
    return content


def family_of(folder: Path, name: str) -> str:
    family = read_json(folder / "config.json").get("model_type")
    if family in FAMILIES:
        return family
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    if family not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        raise ModelError(f"{name}: its family is {family!r}; vidlab runs {', '.join(FAMILIES)}")
    return LANGUAGE


def revision_of(folder: Path) -> str:
    """The Hub commit, or for a local folder a digest that changes when any of its files does."""
    if folder.parent.name == "snapshots" and re.fullmatch("[0-9a-f]{40}", folder.name):
        return folder.name
    states = ((file.name, file.stat()) for file in sorted(folder.glob("*.*")))
    files = [(name, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns) for name, facts in states]
    return "local-" + hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def content_of(folder: Path) -> str:
    """As `revision_of`, but the same wherever a local folder is moved or copied. It reads every weight."""
    if not (revision := revision_of(folder)).startswith("local-"):
        return revision
    files = {file for pattern in ("*.json", "*.model", *WEIGHTS) for file in folder.glob(pattern)}
    return hashlib.sha256(repr([(file.name, file_sha256(file)) for file in sorted(files)]).encode()).hexdigest()


def describe(name: str, folder: Path, config: Any) -> Checkpoint:
    """The catalog's record, or its family's with whatever this checkpoint's own files say."""
    if record := known(name):
        return record
    card = folder / "README.md"
    licence = re.search(r"^license: *(\S+)", card.read_text("utf-8", "replace"), re.M) if card.exists() else None
    on_disk = Path(name).expanduser().is_dir()
    named: dict[str, Any] = {
        "name": folder.resolve().name if on_disk else name,
        "source": str(folder.resolve()) if on_disk else name,
        "licence": licence[1] if licence else "see its model card",
    }
    if config.model_type not in FAMILIES:
        return Checkpoint(**named, family=LANGUAGE, frames=4, window=None, crop=448, short_side=448, prompt="{}")
    usual, vision = FAMILIES[config.model_type], getattr(config, "vision_config", config)
    crop = getattr(vision, "crop_size", None) or getattr(vision, "image_size", None)
    crop = crop or round(vision.num_patches**0.5) * vision.patch_size
    frames = getattr(vision, "frames_per_clip", None) or getattr(vision, "num_frames", usual.frames)
    files = [*folder.glob("video_preprocessor_config.json"), *folder.glob("preprocessor_config.json")]
    # ViViT's processor normalises twice, so its settings are not to be trusted.
    processor = read_json(files[0]) if files and config.model_type != "vivit" else {}
    size = processor.get("size")
    short_side = size.get("shortest_edge") if isinstance(size, dict) else size
    if usual.short_side is not None:
        short_side = max(crop, short_side or crop * usual.short_side // usual.crop)
    # These two families sample Something-Something, with its 174 classes, across the whole video.
    whole_video = config.num_labels == 174 and config.model_type in ("videomae", "timesformer")
    return Checkpoint(
        **named,
        family=config.model_type,
        frames=frames,
        window=None if whole_video else usual.window,
        crop=crop,
        short_side=usual.short_side and short_side,
        short_side_three_crops=usual.short_side_three_crops and crop,
        starts_at_zero=usual.starts_at_zero,
        resample={2: "bilinear", 3: "bicubic"}.get(processor.get("resample", 0), usual.resample),
        mean=tuple(processor.get("image_mean") or usual.mean),
        std=tuple(processor.get("image_std") or usual.std),
        prompt=usual.prompt,
    )
