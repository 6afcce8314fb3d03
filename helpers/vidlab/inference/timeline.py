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
from vidlab.data import as_example
from vidlab.errors import ModelError
from vidlab.inference import cache, pipeline
from vidlab.labels import phrase
from vidlab.models import Model, alternatives
from vidlab.models.single_frame import SingleFrame
from vidlab.progress import Bar
from vidlab.sampling import whole
from vidlab.video import Video
from vidlab.video.reader import Footage

CHUNK = 120  # seconds in one cache entry, which is the most that an interruption can lose


@dataclass(frozen=True, eq=False)
class Timeline:
    """Unit `vectors` for the middle of each second from `start` to `end`, and the `motion` within it.

    `encoded` counts the seconds that were not in the cache.
    """

    path: Path
    start: float
    end: float
    times: np.ndarray
    vectors: np.ndarray
    motion: np.ndarray
    encoded: int
    seconds: float

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def first(self) -> int:
        """The second of the file that row 0 stands for."""
        return int(self.times[0])


def _middles(start: int, duration: float) -> np.ndarray:
    """Those of one chunk's seconds."""
    starts = np.arange(start, start + max(1, min(CHUNK, math.ceil(duration - start - 1e-3))), dtype=float)
    return (starts + np.minimum(starts + 1, duration)) / 2


def image_model(model: Model) -> SingleFrame:
    if not isinstance(model, SingleFrame):
        raise ModelError(f"{model.name} cannot index a video; use an image-and-text model such as siglip2 or clip")
    return model


def timeline(source: Footage, model: SingleFrame) -> Timeline:
    """The index of a video or a stretch of one, made now if the cache lacks it. A cached file is not even opened."""
    began, example, video, duration, encoded = time.perf_counter(), as_example(source), None, math.inf, 0
    content, first, until = example.content(), int((example.start or 0) // CHUNK) * CHUNK, example.end or math.inf
    chunks: list[cache.Tensors] = []
    with Bar(desc="Indexing", unit="s") as bar:
        while (start := first + CHUNK * len(chunks)) < min(duration - 1e-3, until) or not chunks:
            if (chunk := cache.read(entry := cache.entry(content, model.identity, "timeline", start))) is None:
                video = video or example.open(threads=1)[0]
                bar.total, bar.n = math.ceil(min(until, video.duration)) - first, start - first
                cache.write(entry, chunk := _encode(video, model, start, bar))
                encoded += len(chunk["vectors"])
            chunks.append(chunk)
            duration = float(chunk["duration"])
    vectors, motion = (torch.cat([chunk[name] for chunk in chunks]).float().numpy() for name in ("vectors", "motion"))
    times = np.concatenate([_middles(first + CHUNK * number, duration) for number in range(len(chunks))])
    begins, ends = example.bounds(duration)
    if not (rows := (begins <= times) & (times <= ends)).any():  # a stretch of under a second
        rows[np.abs(times - (begins + ends) / 2).argmin()] = True
    elapsed = time.perf_counter() - began
    return Timeline(example.path, begins, ends, times[rows], vectors[rows], motion[rows], encoded, elapsed)


def _encode(video: Video, model: SingleFrame, start: int, bar: Bar) -> cache.Tensors:
    middles, checkpoint = _middles(start, video.duration), model.checkpoint
    # Each second is read at its middle, and a little before, to see whether anything moves.
    times = np.column_stack([np.maximum(middles - 0.4, np.floor(middles)), middles]).ravel()
    frames = video.stream(times, short_side=pipeline.decoding_side(model), mode=checkpoint.resample)

    def next_batch(_: int) -> tuple[torch.Tensor, list[float]]:
        squares = [whole(clip.pixels, checkpoint, tiled=False) for clip in islice(frames, 2 * model.batch_size)]
        pairs = torch.cat(squares).unflatten(0, (-1, 2))
        return pairs[:, 1], [activity.motion([activity.thumbnail(frame[0]) for frame in pair]) for pair in pairs]

    vectors: list[torch.Tensor] = []
    motion: list[float] = []
    previous = torch.empty(0)
    for views, moved in pipeline.prefetch(next_batch, range(0, len(middles), model.batch_size), workers=1):
        vectors.append(vectors[-1] if torch.equal(views, previous) else model.features(views))  # as on a still screen
        motion, previous = motion + moved, views
        bar.update(len(moved))
    duration = torch.tensor(video.duration, dtype=torch.float64)
    return {"vectors": torch.cat(vectors).half(), "motion": torch.tensor(motion), "duration": duration}


def text_vectors(model: SingleFrame, texts: Sequence[str]) -> np.ndarray:
    """A unit vector for each text, averaged over a few phrasings so that no one phrasing decides."""
    forms = ("{}", str(model.checkpoint.prompt), "a video frame of a person {}.")
    vectors = model.text_vectors([form.format(phrase(text)) for text in texts for form in forms])
    return F.normalize(F.normalize(vectors.float(), dim=-1).view(len(texts), len(forms), -1).mean(dim=1)).cpu().numpy()


def matches(vectors: np.ndarray, model: SingleFrame, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """How well each text fits each frame, beside the everyday alternatives. Both are shaped (frames, texts).

    The first is in standard deviations above their mean, and ranks frames: some resemble every text, so raw
    similarities cannot be compared from one to another. The second is the probability that the text is there at all.
    """
    own, everyday = vectors @ text_vectors(model, model.legible_to_it(tuple(texts))).T, vectors @ _everyday(model).T
    present = alternatives.presence(model.temperature * torch.from_numpy(np.hstack([own, everyday])), tuple(texts))
    return (own - everyday.mean(axis=1)[:, None]) / everyday.std(axis=1)[:, None], present.numpy()


def _everyday(model: SingleFrame) -> np.ndarray:
    if (stored := cache.read(entry := cache.entry(repr(alternatives.EVERYDAY), model.identity))) is None:
        cache.write(entry, stored := {"vectors": torch.tensor(text_vectors(model, alternatives.EVERYDAY))})
    return stored["vectors"].numpy()
