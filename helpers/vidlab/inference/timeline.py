"""An index of a long video: one image vector for each second, kept in the feature cache."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from vidlab import activity
from vidlab.errors import ModelError
from vidlab.inference import cache, pipeline
from vidlab.labels import kinetics400, phrase
from vidlab.models import Model
from vidlab.models.single_frame import SingleFrame
from vidlab.progress import Bar
from vidlab.sampling import crop
from vidlab.storage import ASSETS
from vidlab.video import Video

CHUNK = 120  # seconds in one cache entry, which is the most that an interruption can lose


@dataclass(frozen=True, eq=False)
class Timeline:
    """Unit `vectors` for the middle of each second, and the `motion` within it. `encoded` counts uncached frames."""

    path: Path
    duration: float
    vectors: np.ndarray
    motion: np.ndarray
    encoded: int
    seconds: float

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def times(self) -> np.ndarray:
        return _middles(0, self.duration, len(self))


def _middles(start: int, duration: float, count: int) -> np.ndarray:
    starts = np.arange(start, start + count, dtype=float)
    return (starts + np.minimum(starts + 1, duration)) / 2


def image_model(model: Model) -> SingleFrame:
    if not isinstance(model, SingleFrame):
        raise ModelError(f"{model.name} cannot index a video; use an image-and-text model such as siglip2 or clip")
    return model


def timeline(path: Path, model: SingleFrame) -> Timeline:
    """The index, made now if the cache lacks it. A cached video is not even opened."""
    began, video, duration, encoded = time.perf_counter(), None, math.inf, 0
    chunks: list[cache.Tensors] = []
    with Bar(desc="Indexing", unit="s") as bar:
        while (start := CHUNK * len(chunks)) < duration - 1e-3:
            if (chunk := cache.read(entry := cache.entry(path, model.identity, "timeline", start))) is None:
                video = video or Video(path, decoder="pyav" if model.fast else None, threads=1)
                bar.total, bar.n = math.ceil(video.duration), start
                cache.write(entry, chunk := _encode(video, model, start, bar))
                encoded += len(chunk["vectors"])
            chunks.append(chunk)
            duration = float(chunk["duration"])
    vectors, motion = (torch.cat([chunk[name] for chunk in chunks]).float().numpy() for name in ("vectors", "motion"))
    return Timeline(path, duration, vectors, motion, encoded, time.perf_counter() - began)


def _encode(video: Video, model: SingleFrame, start: int, bar: Bar) -> cache.Tensors:
    middles = _middles(start, video.duration, max(1, min(CHUNK, math.ceil(video.duration - start - 1e-3))))
    # Each second is read at its middle, and a little before, to see whether anything moves.
    times = np.column_stack([np.maximum(middles - 0.4, np.floor(middles)), middles]).ravel()
    frames = video.stream(times, short_side=pipeline.decoding_side(model), mode=model.checkpoint.resample)

    def next_batch(_: int) -> tuple[torch.Tensor, list[float]]:
        squares = torch.cat([crop(clip.pixels, model.checkpoint) for clip in islice(frames, 2 * model.batch_size)])
        pairs = squares.unflatten(0, (-1, 2))
        return pairs[:, 1], [activity.motion([activity.thumbnail(frame[0]) for frame in pair]) for pair in pairs]

    vectors, motion = [], []
    for views, moved in pipeline.prefetch(next_batch, range(0, len(middles), model.batch_size), workers=1):
        vectors.append(model.features(views))
        motion += moved
        bar.update(len(moved))
    duration = torch.tensor(video.duration, dtype=torch.float64)
    return {"vectors": torch.cat(vectors).half(), "motion": torch.tensor(motion), "duration": duration}


def text_vectors(model: SingleFrame, texts: Sequence[str]) -> np.ndarray:
    """A unit vector for each text, averaged over a few phrasings so that no one phrasing decides."""
    forms = ("{}", str(model.checkpoint.prompt), "a video frame of a person {}.")
    vectors = model.text_vectors([form.format(phrase(text)) for text in texts for form in forms])
    return F.normalize(F.normalize(vectors.float(), dim=-1).view(len(texts), len(forms), -1).mean(dim=1)).cpu().numpy()


def standing_out(vectors: np.ndarray, model: SingleFrame, texts: Sequence[str]) -> np.ndarray:
    """How far each text fits each frame better than everyday actions do, in standard deviations: (frames, texts).

    Some frames resemble every text, so raw similarities cannot be compared from one frame to another.
    """
    everyday = vectors @ _everyday(model).T
    return (vectors @ text_vectors(model, texts).T - everyday.mean(axis=1)[:, None]) / everyday.std(axis=1)[:, None]


def _everyday(model: SingleFrame) -> np.ndarray:
    if (stored := cache.read(entry := cache.entry(ASSETS / "kinetics400.txt", model.identity))) is None:
        cache.write(entry, stored := {"vectors": torch.tensor(text_vectors(model, kinetics400()[::4]))})
    return stored["vectors"].numpy()
