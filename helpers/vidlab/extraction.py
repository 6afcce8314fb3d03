"""Decoding a labelled set once, into shards that `fit` and `evaluate` take in its place."""

import hashlib
from dataclasses import replace

import numpy as np

from vidlab.data import Data, Example, labelled_clips, shards
from vidlab.data.recordings import mark_of
from vidlab.errors import DataError, VideoError, VidlabError
from vidlab.inference import pipeline
from vidlab.models import Model, as_model
from vidlab.progress import progress, say
from vidlab.sampling import Views
from vidlab.storage import PathLike, atomic, check_output, local


def extract(
    data: Data, output: PathLike, model: Model | PathLike = "xclip", *, views: str = "auto", overwrite: bool = False
) -> int:
    """Store the frames that `views` reads, and three other choices, at this model's size. Gives the number of clips."""
    data, output = labelled_clips(data), local(output)
    check_output(output, [*data.files, *data], overwrite)
    if output.exists() and not (output.is_dir() and all(file.match(shards.PATTERN) for file in output.iterdir())):
        raise VidlabError(f"{output}: holds files that are not shards, so it is not overwritten")
    model = as_model(model)
    side, checkpoint, fed = pipeline.decoding_side(model), model.checkpoint, pipeline.views_for(data, model, views)
    fed.single("extract")

    def read(pair: tuple[Example, str]) -> shards.Stored | None:
        example, group = pair
        try:
            video, start, length = example.open(threads=1)
            choices = [each.times(length, checkpoint) for each in (fed, Views(), Views(shards.CLIPS))]
            asked = np.unique(np.concatenate(choices))
            clip = video.frames_at(start + asked, short_side=side, mode=checkpoint.resample)
        except VideoError as error:
            say(f"Left out {error}")
            return None
        facts = {"length": length, "asked": asked.tolist(), "views": str(fed), "mark": mark_of(example)}
        # A group may be a path, which has no place in a file that will be copied about.
        return shards.Stored(replace(example, group=hashlib.sha256(repr(group).encode()).hexdigest()[:16]), clip, facts)

    with atomic(output) as folder:
        folder.mkdir()
        samples = progress(pipeline.prefetch(read, zip(data, data.groups, strict=True)), "Extracting", len(data))
        if not (stored := shards.write_shards(filter(None, samples), folder)):
            raise DataError(f"{data.name}: none of its files can be read")
    return stored
