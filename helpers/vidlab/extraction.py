"""Decoding a labelled set once, into shards that `fit` and `evaluate` take in its place."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from vidlab.clip import Clip
from vidlab.data import Data, Example, labelled_clips, shards
from vidlab.errors import DataError, VideoError, VidlabError
from vidlab.inference import pipeline
from vidlab.models import Model, as_model
from vidlab.progress import progress, say
from vidlab.sampling import sample_times
from vidlab.storage import PathLike, atomic


def extract(data: Data, output: PathLike, model: Model | PathLike = "xclip") -> int:
    """Store three choices of each clip's frames, at the size that this model reads. Gives the number stored."""
    if Path(output).expanduser().exists():
        raise VidlabError(f"{output}: already exists; choose another folder")
    data, model = labelled_clips(data), as_model(model)
    side, checkpoint = pipeline.decoding_side(model), model.checkpoint

    def read(pair: tuple[Example, str]) -> tuple[Example, float, np.ndarray, Clip] | None:
        example, group = pair
        try:
            video, start, length = example.open(threads=1)
            asked = np.unique(np.r_[sample_times(length, checkpoint, shards.CLIPS), sample_times(length, checkpoint)])
            clip = video.frames_at(start + asked, short_side=side, mode=checkpoint.resample)
        except VideoError as error:
            say(f"Left out {error}")
            return None
        # A group may be a path, which has no place in a file that will be copied about.
        return replace(example, group=hashlib.sha256(repr(group).encode()).hexdigest()[:16]), length, asked, clip

    with atomic(output) as folder:
        folder.mkdir()
        samples = progress(pipeline.prefetch(read, zip(data, data.groups, strict=True)), "Extracting", len(data))
        if not (stored := shards.write_shards(filter(None, samples), folder)):
            raise DataError(f"{data.name}: none of its files can be read")
    return stored
