"""Loading a checkpoint, strictly: a weight that is missing or left over is an error."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from vidlab.errors import ModelError
from vidlab.labels import listing
from vidlab.models import checkpoints, hardware, saved
from vidlab.models.base import Model
from vidlab.models.fixed_head import FixedHead
from vidlab.models.memory import free_memory
from vidlab.models.single_frame import SingleFrame
from vidlab.models.xclip import XClip
from vidlab.progress import say
from vidlab.storage import PathLike

# The transformers classes of each family. The first is used unless config.json names another.
ARCHITECTURES = {
    "xclip": ("XCLIPModel",),
    "clip": ("CLIPModel",),
    "siglip": ("SiglipModel",),
    "siglip2": ("Siglip2Model",),
    "videomae": ("VideoMAEForVideoClassification", "VideoMAEForPreTraining", "VideoMAEModel"),
    "timesformer": ("TimesformerForVideoClassification", "TimesformerModel"),
    "vivit": ("VivitForVideoClassification", "VivitModel"),
    "vjepa2": ("VJEPA2ForVideoClassification", "VJEPA2Model"),
}


def load_model(
    name: PathLike = "xclip",
    *,
    device: str | torch.device | None = None,
    precision: str | torch.dtype | None = None,
    revision: str | None = None,
) -> Model:
    """Load a catalog name, a Hub id or a folder, on the best device at its best safe precision."""
    name = os.fspath(name)
    device = hardware.pick_device(device)
    dtype = hardware.pick_precision(device, precision)
    folder = checkpoints.fetch(name, revision)
    if saved.is_classifier(folder):
        model: Model = saved.load(folder, lambda *backbone: build(*backbone, device, dtype))
    else:
        model = build(name, folder, device, dtype)
    from vidlab.models.tuning import freeze

    freeze(model.network, device, dtype)
    free_memory()
    model.batch_size = hardware.batch_size(device, model.hidden_values)
    if model.checkpoint.non_commercial:
        say(f"{model.name} is licensed {model.checkpoint.licence}: for non-commercial use only.")
    return model


def as_model(model: Model | PathLike) -> Model:
    """A model as it is, or loaded by name."""
    return model if isinstance(model, Model) else load_model(model)


def build(name: str, folder: Path, device: torch.device, dtype: torch.dtype) -> Model:
    """The model with its faster parts in, still in float32 on the CPU, and still trainable."""
    family = checkpoints.family_of(folder, name)
    with quiet_transformers():
        from vidlab.models.tuning import tune

        network = _network(name, folder, family)
        checkpoint = checkpoints.describe(name, folder, network.config)
        if checkpoint.open_vocabulary:
            kind = XClip if family == "xclip" else SingleFrame
            model: Model = kind(checkpoint, network, device, dtype, _tokenizer(name, folder))
        else:
            model = FixedHead(checkpoint, network, device, dtype)
    model.revision = checkpoints.revision_of(folder)
    tune(model.network, device, dtype)
    return model


def architecture(config: Any) -> Any:
    """The transformers class for a configuration."""
    import transformers

    choices = ARCHITECTURES[config.model_type]
    return getattr(transformers, next((name for name in config.architectures or () if name in choices), choices[0]))


def _network(name: str, folder: Path, family: str) -> Any:
    from safetensors import SafetensorError
    from transformers import AutoConfig

    from vidlab.models import attention

    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        network, report = architecture(config).from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            attn_implementation="eager" if family == "timesformer" else attention.NAME,
            weights_only=True,
            ignore_mismatched_sizes=True,  # so that they reach the report below
            output_loading_info=True,
        )
    except (OSError, ValueError, RuntimeError, EOFError, SafetensorError, pickle.UnpicklingError) as error:
        raise ModelError(f"{name}: cannot be loaded: {str(error).partition(chr(10))[0]}") from error
    for fault, entry in (("missing", "missing"), ("unused", "unexpected"), ("misshapen", "mismatched")):
        if weights := sorted(map(str, report[f"{entry}_keys"])):
            raise ModelError(f"{name}: {fault} weights would make its scores wrong: {listing(weights)}")
    return network.eval().requires_grad_(False)


def _tokenizer(name: str, folder: Path) -> Any:
    from transformers import AutoTokenizer

    # Without its files transformers makes an empty tokenizer, and every label would score the same.
    if not any((folder / file).exists() for file in ("tokenizer.json", "vocab.json", "spiece.model")):
        raise ModelError(f"{name}: has no tokenizer files; save the processor beside the weights")
    return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Its loading bar and report say nothing that `_network` does not check."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)
