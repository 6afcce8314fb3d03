"""Loading a checkpoint, strictly: a weight that is missing or left over is an error."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from vidlab.catalog import LANGUAGE
from vidlab.errors import ModelError
from vidlab.labels import listing
from vidlab.models import checkpoints, hardware, memory, saved
from vidlab.models.base import Model
from vidlab.models.fixed_head import FixedHead
from vidlab.models.language import Language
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
    fast: bool = False,
    device: str | torch.device | None = None,
    precision: str | torch.dtype | None = None,
    revision: str | None = None,
) -> Model:
    """Load a catalog name, a Hub id or a folder, on the best device at its best safe precision.

    `fast` trades a little fidelity for speed: 8-bit arithmetic, fewer tokens and quicker decoding.
    A classifier that was fitted with it always has it.
    """
    name = checkpoints.spelled(name)
    device = hardware.pick_device(device)
    dtype = hardware.pick_precision(device, precision)
    with memory.collector_paused(), hardware.needing_memory(name):
        model = open_model(name, device, dtype, revision)
        model.fast |= fast
        from vidlab.models.tuning import freeze

        freeze(model.network, device, dtype, model.fast)
    memory.give_back()
    model.batch_size = hardware.batch_size(device, model.hidden_values)
    if model.checkpoint.non_commercial:
        say(f"{model.name} is licensed {model.checkpoint.licence}: for non-commercial use only.")
    return model


def as_model(model: Model | PathLike, beside: Model | None = None) -> Model:
    """A model as it is, or loaded by name, on the device of the one that it works `beside`.

    The last two catalog names stay loaded until `free_memory()`.
    """
    if isinstance(model, Model):
        return model
    device = hardware.pick_device(beside.device if beside else None)
    if (record := checkpoints.known(checkpoints.spelled(model))) is None:
        return load_model(model, device=device)
    if (kept := memory.KEPT.pop(record.name, None)) is None or kept.network is None or kept.device != device:
        while len(memory.KEPT) > 1:
            del memory.KEPT[next(iter(memory.KEPT))]
        kept = load_model(model, device=device)
    memory.KEPT[record.name] = kept
    return kept


def open_model(name: str, device: torch.device, dtype: torch.dtype, revision: str | None = None) -> Model:
    """The model with its faster parts in, but still in float32 on the CPU, so that it can be trained or exported."""
    folder = checkpoints.fetch(name, revision)
    if saved.is_classifier(folder):
        return saved.load(folder, partial(_build, device=device, dtype=dtype))
    return _build(name, folder, device, dtype)


def _build(name: str, folder: Path, device: torch.device, dtype: torch.dtype) -> Model:
    family = checkpoints.family_of(folder, name)
    with quiet_transformers():
        from vidlab.models.tuning import tune

        network = _network(name, folder, family, dtype if family == LANGUAGE else torch.float32)
        checkpoint = checkpoints.describe(name, folder, network.config)
        if family == LANGUAGE:
            model: Model = Language(checkpoint, network, device, dtype, _processor(name, folder))
        elif checkpoint.open_vocabulary:
            kind = XClip if family == "xclip" else SingleFrame
            model = kind(checkpoint, network, device, dtype, _tokenizer(name, folder))
        else:
            model = FixedHead(checkpoint, network, device, dtype)
    model.revision, model.folder = checkpoints.revision_of(folder), folder
    tune(model.network, device, dtype)
    return model


def _architecture(config: Any) -> Any:
    """The transformers class for a configuration."""
    import transformers

    choices = ARCHITECTURES.get(config.model_type, ("AutoModelForImageTextToText",))
    return getattr(transformers, next((name for name in config.architectures or () if name in choices), choices[0]))


def _network(name: str, folder: Path, family: str, dtype: torch.dtype) -> Any:
    from safetensors import SafetensorError
    from transformers import AutoConfig

    from vidlab.models import attention, tuning

    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        network, report = _architecture(config).from_pretrained(
            folder,
            config=config,
            dtype=dtype,
            attn_implementation=attention.NAME if config.model_type in tuning.TESTED - {"timesformer"} else None,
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


def _processor(name: str, folder: Path) -> Any:
    from transformers import AutoProcessor

    try:
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ModelError(f"{name}: its processor cannot be loaded: {str(error).partition(chr(10))[0]}") from error
    if not getattr(processor, "chat_template", None) or not hasattr(processor, "image_processor"):
        raise ModelError(f"{name}: has no chat template or no image processor, so it cannot be asked about frames")
    return processor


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
