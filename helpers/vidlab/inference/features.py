"""Frozen features of clips, through the cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from vidlab.data import Data, Example, LabelledClips, labelled_clips
from vidlab.errors import DataError, VideoError
from vidlab.inference import cache, pipeline
from vidlab.inference.pipeline import Sample
from vidlab.models import Model, as_model
from vidlab.models.heads import thinned
from vidlab.progress import progress, say
from vidlab.sampling import Views
from vidlab.storage import PathLike


@dataclass(frozen=True, eq=False)
class Features:
    """A row of `vectors` for each clip of `data`, which holds only those that could be read.

    `seconds` is the stretch that the model saw of each at a time.
    """

    data: LabelledClips
    vectors: np.ndarray
    seconds: np.ndarray
    failures: list[str]

    @property
    def labels(self) -> np.ndarray:
        return np.array([example.label for example in self.data])


def cached(
    data: LabelledClips, model: Model, views: Views, kind: str = "pooled", sampling: str = "auto"
) -> Iterator[Sample]:
    """Each clip's "pooled" vectors or its "tokens", a row a view. Only clips that are not in the cache are decoded."""
    steps = {"pooled": model.embed, "tokens": lambda inputs: thinned(model.tokens(inputs))}
    identity = model.identity

    def look_up(example: Example) -> tuple[Path | None, Sample]:
        try:
            file = cache.entry(example.content(), identity, kind, str(views), sampling, example.start, example.end)
        except VideoError as error:
            return None, Sample(example, error=str(error))
        if (stored := cache.read(file)) is not None:
            return None, Sample(example, stored["values"].float(), stored["times"].numpy(), ready=True)
        return file, pipeline.decode(example, model, views, sampling, 1, False)

    files: list[Path | None] = []

    def decoded() -> Iterator[Sample]:
        for file, sample in pipeline.prefetch(look_up, data, model.batch_size):
            files.append(file)
            yield sample

    for number, sample in enumerate(pipeline.infer(decoded(), lambda batch: model.run(batch, steps[kind]), model)):
        if (file := files[number]) and sample.values is not None:
            stored = sample.values.bfloat16() if kind == "tokens" else sample.values
            cache.write(file, {"values": stored, "times": torch.tensor(sample.times)})
            sample.values = stored.float()
        yield sample


def features(
    data: Data, model: Model | PathLike = "xclip", *, views: str | Views = "auto", sampling: str = "auto"
) -> Features:
    """One vector for each clip: the mean of its views'. Files that cannot be read are named and left out."""
    data, model = labelled_clips(data), as_model(model)
    views = pipeline.views_for(data, model, views)
    kept, vectors, seconds, failures = [], [], [], []
    for sample in progress(cached(data, model, views, sampling=sampling), "Encoding", len(data)):
        if sample.values is None or sample.times is None:
            failures.append(str(sample.error))
            say(f"Left out {sample.error}")
            continue
        kept.append(sample.example)
        vectors.append(sample.values.mean(dim=0).numpy())
        frames = sample.times.shape[1]
        seconds.append(np.ptp(sample.times[0]) * frames / max(1, frames - 1))
    if not kept:
        raise DataError(f"{data.name}: none of its {len(data)} files can be read")
    return Features(data.only(kept), np.stack(vectors), np.array(seconds), failures)
