"""From a few words to the moments that show them."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np
from scipy.ndimage import uniform_filter1d

from vidlab.data import Sources, gather
from vidlab.errors import VideoError, VidlabError
from vidlab.inference.timeline import Timeline, image_model, matches, timeline
from vidlab.labels import key
from vidlab.models import Model, alternatives, as_model
from vidlab.models.single_frame import SingleFrame
from vidlab.progress import progress, say
from vidlab.span import Span, Spans
from vidlab.storage import PathLike

SAME_SCENE = 0.8  # the cosine above which two frames count as one scene
LONGEST_MOMENT = 30


def search(text: str, videos: Sources, model: Model | PathLike = "siglip2", *, top: int = 10) -> Spans:
    """The best moments for `text` in a file, a folder or a list, best first.

    Each video is indexed once, at a frame a second. A score is in standard deviations above everyday alternatives.
    Something is always returned, and is marked `weak` if they fit each of its frames far better than the words do.
    """
    if not key(text) or top < 1:
        raise VidlabError("a search needs some words, and room for at least one result")
    parts = list(dict.fromkeys(replace(example, label="", group="", split="") for example in gather(videos)))
    encoder, found, failures = image_model(as_model(model)), [], []
    encoder.legible_to_it((text,))
    for part in progress(parts, "Searching", unit="video"):
        try:
            found += moments(timeline(part, encoder), encoder, text, top)
        except VideoError as error:
            failures.append(error)
            if len(parts) > 1:
                say(f"Left out {error}")
    if len(failures) == len(parts):
        raise failures[0] if failures else VidlabError("there is no video to search")
    return Spans(sorted(found, key=lambda span: -span.score)[:top])


def moments(index: Timeline, model: SingleFrame, text: str, top: int, whole_scenes: bool = False) -> list[Span]:
    """Peaks of the match within one video, each grown while the match stays high, or over its whole scene."""
    match, present = (each[:, 0] for each in matches(index.vectors, model, [text]))
    steady = np.minimum(
        match, (match + uniform_filter1d(match, 3, mode="nearest")) / 2
    )  # one lucky frame is not a moment
    free = np.ones(len(index), bool)
    found: list[Span] = []
    for peak in np.argsort(-steady, kind="stable").tolist():
        if len(found) == top:
            break
        if free[peak]:
            belongs = match >= match[peak] - max(0.3, 0.2 * match[peak])
            if whole_scenes:
                belongs |= index.vectors @ index.vectors[peak] > SAME_SCENE
            belongs &= free
            start = peak - _run(belongs[:peak][::-1])
            end = peak + 1 + _run(belongs[peak + 1 :])
            free[start:end] = False
            begins, ends = max(index.first + start, index.start), min(index.first + end, index.end)
            moment, weak = (
                float(np.clip(index.times[peak], begins, ends)),
                present[start:end].max() < alternatives.SEEN,
            )
            found.append(Span(begins, ends, text, float(steady[peak]), str(index.path), moment, bool(weak)))
    return found


def _run(flags: Iterable[bool]) -> int:
    return sum(1 for _ in islice(takewhile(bool, flags), LONGEST_MOMENT // 2))
