"""Captions, and captions that tell look-alike clips apart.

The second follows "It's Just Another Day: Unique Video Captioning by Discriminative Prompting" (ACCV 2024). It is
that paper's exhaustive search over prompts, not its trained predictor.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F

from vidlab import intervals
from vidlab.data import Example, Sources, gather
from vidlab.errors import DataError, ModelError, VideoError, legible
from vidlab.inference import pipeline
from vidlab.inference.timeline import image_model
from vidlab.models import Model, as_model
from vidlab.models.language import Language, language_model
from vidlab.models.open_vocabulary import OpenVocabulary
from vidlab.models.single_frame import SingleFrame
from vidlab.progress import progress, say
from vidlab.sampling import AUTO, segments, whole
from vidlab.storage import PathLike, read_text
from vidlab.tables import Table, table_of

PLAIN = "What is happening? Answer in one short sentence."
PROMPTS = (
    "What is the person wearing? Answer in one short sentence.",
    "Describe the place and the background in one short sentence.",
    "What objects can be seen? Answer in one short sentence.",
    "Describe the main colours and the light in one short sentence.",
)
FRAMES, MOST_TOKENS, MAX_CLIPS = 2, 28, 2000
MARGIN = 0.002  # of cosine similarity, by which a caption must prefer its own clip


@dataclass(frozen=True)
class Caption:
    """`prompts` are those whose `answers` make the caption. `unique` is None unless that was asked for."""

    example: Example
    caption: str | None
    plain: str | None = None
    prompts: tuple[str, ...] = ()
    unique: bool | None = None
    error: str | None = None
    answers: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def video(self) -> str:
        return str(self.example.path)


class Captions(Table, list[Caption]):
    def to_pandas(self) -> pd.DataFrame:
        columns = ("video", "caption", "unique", "prompts", "plain", "error")
        return table_of(({name: getattr(each, name) for name in columns} for each in self), columns)

    def _shown(self) -> pd.DataFrame:
        table = self.to_pandas()[["video", "caption", "unique", "error"]].dropna(axis=1, how="all")
        return table.assign(video=[legible(each.example.path.name) for each in self])

    def retrieval(
        self, judge: Model | PathLike = "xclip", plain: bool = False, centred: bool = True
    ) -> intervals.Estimate:
        """How often a caption and its clip are each other's best match. Use a model that did not choose the prompts."""
        return intervals.accuracy(one_to_one(self.scores(judge, plain), centred))

    def scores(self, judge: Model | PathLike = "xclip", plain: bool = False) -> np.ndarray:
        """The judge's logit for each captioned clip (rows) with each caption (columns)."""
        if not isinstance(model := as_model(judge), OpenVocabulary):
            raise ModelError(f"{model.name} cannot compare text with video; use xclip, clip or siglip2")
        good = [each for each in self if not each.error]
        texts = tuple(str(each.plain if plain else each.caption) for each in good)
        distinct = tuple(dict.fromkeys(texts))
        rows, columns = [], []
        scored = pipeline.logits([each.example for each in good], model, distinct, AUTO)
        for each, text in zip(scored, texts, strict=True):
            if each.values is None:
                say(f"Left out {each.error}")
            else:
                rows.append(each.values.mean(dim=0).numpy())
                columns.append(distinct.index(text))
        if len(rows) < 2:
            raise DataError("telling clips apart takes at least two readable clips")
        return np.array(rows, dtype=float)[:, columns]


def one_to_one(scores: np.ndarray, centred: bool = True) -> np.ndarray:
    """From (clips, captions): whether each clip and its caption are each other's one best match.

    A judge scores some clips high with every caption, and some captions high with every clip. In X-CLIP that outweighs
    the fit between them. `centred` first takes away each clip's mean, and each caption's.
    """
    scores = np.asarray(scores, dtype=float)
    if centred:
        scores = scores - scores.mean(axis=1, keepdims=True)
        scores = scores - scores.mean(axis=0, keepdims=True)
    return _margins(scores) > 1e-9


def _margins(scores: np.ndarray) -> np.ndarray:
    """From (clips, captions): by how much each clip's own caption beats the rivals in its row and its column."""
    rivals = np.where(np.eye(len(scores), dtype=bool), -np.inf, scores)
    return scores.diagonal() - np.maximum(rivals.max(axis=0), rivals.max(axis=1))


def caption(
    videos: Sources,
    model: Model | PathLike = "smolvlm2",
    *,
    unique: bool = False,
    prompts: Sequence[str] | PathLike | None = None,
    index: Model | PathLike = "siglip2",
) -> Captions:
    """One sentence for each clip. With `unique`, the answers that best set it apart from the others are added.

    `prompts` replaces the bank: a list, or a file of one a line. If no answer sets a clip apart, what happens next
    is described too: the stretch after a clip that has an end, else the close of the file.
    """
    examples = gather(videos)
    bank = read_text(Path(prompts)).splitlines() if isinstance(prompts, str | os.PathLike) else prompts or PROMPTS
    bank = [prompt.strip() for prompt in bank if prompt.strip()] if unique else []
    if unique and (not 0 < len(bank) <= 20 or len(examples) > MAX_CLIPS):
        raise DataError(f"unique captions take 1 to 20 prompts, and up to {MAX_CLIPS:,} clips at a time")
    writer = language_model(as_model(model))
    chooser = image_model(as_model(index, writer)) if unique else None
    results, vectors = Captions(), {}
    for number, example in enumerate(progress(examples, "Captioning")):
        try:
            answers, vector = _look(example, writer, chooser, [PLAIN, *bank], later=False)
            results.append(Caption(example, answers[PLAIN], answers[PLAIN], (PLAIN,), answers=answers))
            vectors[number] = vector
        except VideoError as error:
            results.append(Caption(example, None, error=str(error)))
    if chooser is not None and vectors:
        _set_apart(results, vectors, writer, chooser)
    return results


def _look(
    example: Example, writer: Language, chooser: SingleFrame | None, prompts: list[str], later: bool
) -> tuple[dict[str, str], torch.Tensor]:
    """An answer to each prompt from one reading of the frames, and the frames' vector."""
    video, start, length = example.open()
    if later:
        follows = video.duration - start - length > 0.2
        start, length = (
            (start + length, min(length, video.duration - start - length))
            if follows
            else (start + 0.8 * length, 0.2 * length)
        )
    pixels = video.frames_at(start + segments(length, FRAMES), short_side=writer.checkpoint.crop).pixels
    reading = writer.read(list(pixels))
    answers = dict(zip(prompts, map(_sentence, reading.say_each(prompts, MOST_TOKENS)), strict=True))
    return answers, chooser.features(whole(pixels, chooser.checkpoint, tiled=False))[0] if chooser else torch.empty(0)


def _sentence(text: str) -> str:
    """The first sentence. One that was cut short ends at its last comma."""
    first = re.split(r"(?<=[.!?])\s|\n", text)[0]
    if first == text and len(text.split()) > MOST_TOKENS / 2 and text[-1] not in '.!?"':
        first = first.rpartition(",")[0] or first
    return first.rstrip(".,;!? ") + "."


def _set_apart(results: Captions, vectors: dict[int, torch.Tensor], writer: Language, chooser: SingleFrame) -> None:
    numbers, clips = list(vectors), torch.stack(list(vectors.values()))

    def fit(texts: Sequence[str], among: torch.Tensor) -> torch.Tensor:
        """Cosine similarities, shaped (texts, clips)."""
        return F.normalize(chooser.text_vectors([text.lower() for text in texts]).float().cpu(), dim=-1) @ among.T

    def lead(scores: torch.Tensor, place: int) -> torch.Tensor:
        return scores[..., place] - scores.index_fill(-1, torch.tensor(place), -1).amax(dim=-1)

    # A caption must prefer its own clip, and the clip must prefer it to the others' captions as they stand.
    current = fit([results[number].answers[PLAIN] for number in numbers], clips)
    for place, number in [*enumerate(numbers)] * 2:
        answers = results[number].answers
        choices = [(PLAIN, *added) for size in (0, 1, 2) for added in combinations(list(answers)[1:], size)]
        texts = [" ".join(dict.fromkeys(answers[prompt] for prompt in chosen)) for chosen in choices]
        scores, rival = fit(texts, clips), current[:, place].index_fill(0, torch.tensor(place), -1).max()
        best = int(torch.minimum(lead(scores, place), scores[:, place] - rival).argmax())
        current[place] = scores[best]
        results[number] = replace(results[number], caption=texts[best], prompts=choices[best], unique=True)
    stuck = np.flatnonzero(_margins(current.numpy()) <= MARGIN).tolist()
    for place in stuck:
        results[numbers[place]] = replace(results[numbers[place]], unique=False)
    following, after = clips.clone(), {}
    for place in stuck:
        try:
            answers, following[place] = _look(results[numbers[place]].example, writer, chooser, [PLAIN], later=True)
            after[place] = answers[PLAIN]
        except VideoError:
            continue  # it keeps the caption that it has, marked as not unique
    for place, sentence in after.items():
        old = results[numbers[place]]
        if sentence not in str(old.caption):
            text = f"{old.caption} Then: {sentence}"
            results[numbers[place]] = replace(
                old, caption=text, unique=bool(lead(fit([sentence], following), place) > MARGIN)
            )
