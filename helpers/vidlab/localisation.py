"""When does it happen? Labelled spans in untrimmed video."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from scipy.special import expit

from vidlab.activity import Gate, Window
from vidlab.boundaries import find_boundaries
from vidlab.data import Example, as_example
from vidlab.errors import VidlabError
from vidlab.inference import cache
from vidlab.inference.timeline import matches, timeline
from vidlab.labels import Labels, positions, read_labels
from vidlab.models import Model, alternatives, as_model
from vidlab.models.single_frame import SingleFrame
from vidlab.progress import progress
from vidlab.span import Span, Spans
from vidlab.storage import PathLike
from vidlab.streaming import Watch
from vidlab.video.reader import Footage

STANDS_OUT = 1.5  # standard deviations above everyday alternatives at which a label ties with background
CHANGE, CHANGE_AT_BOUNDARY = 1.5, 0.3  # in the units of a label's gain: log-odds times seconds


@dataclass(frozen=True, eq=False)
class Evidence:
    """At each of `times`, how `present` each label is, from 0 to 1, and whether anything is `moving`."""

    video: str
    end: float
    labels: tuple[str, ...]
    times: np.ndarray
    present: np.ndarray
    moving: np.ndarray
    start: float = 0.0
    presence: np.ndarray | None = None  # against everyday alternatives, where `present` only ranks the moments

    def confirms(self, span: Span, threshold: float) -> bool:
        """Whether the label is really there, and does not merely fit this stretch better than most things do."""
        if self.presence is None:
            return True
        own = self.presence[self.rows(span.start, span.end), self.labels.index(str(span.label))]
        return own.max() >= alternatives.SEEN * threshold / 0.5

    def span(self, start: float, end: float, label: int) -> Span:
        inside = self.rows(start, end)
        best = inside[self.present[inside, label].argmax()]
        own, moment = self.present[inside, label], np.clip(self.times[best], start, end)
        score = np.mean(own * own / (self.present[inside].sum(axis=1) + 1e-9))  # less, where other labels fit too
        return Span(float(start), float(end), self.labels[label], float(score), self.video, float(moment))

    def rows(self, start: float, end: float) -> np.ndarray:
        """The samples within a stretch, or else the nearest one."""
        first, last = np.searchsorted(self.times, [start, end])
        return np.arange(first, last) if last > first else np.abs(self.times - (start + end) / 2).argmin(keepdims=True)


def evidence(video: Footage, labels: Labels | None, model: Model | PathLike = "siglip2") -> Evidence:
    """From the search index for an image-and-text model; from sliding windows for any other."""
    example, model = as_example(video), as_model(model)
    given = None if labels is None else read_labels(labels)
    names = model.vocabulary(given)
    if isinstance(model, SingleFrame):
        index = timeline(example, model)
        match, presence = matches(index.vectors, model, names)
        behind = match - match.max(axis=1, keepdims=True)  # two labels that fit alike are both present, not both half
        present = expit(2 * (match - STANDS_OUT)) * np.exp(2 * behind)
        times, motion, start, end = index.times, index.motion, index.start, index.end
    else:
        watch = Watch(example, model, given, step=0.5)
        rows = [((w.start + w.end) / 2, w.motion, _even(w)) for w in progress(watch, "Watching")]
        times, motion, present = map(np.array, zip(*rows, strict=True))
        start, end, presence = watch.source.start, watch.source.end, None  # a window's evidence includes it
        if given:  # a fixed head scores all of its classes; report those asked for
            present, names = present.take(positions(given, names), axis=1), given
    return Evidence(str(example.path), end, names, times, present, motion >= Gate().motion / 3, start, presence)


def _even(window: Window) -> np.ndarray:
    """A window's evidence, with its odds scaled so that what would just start an event is a half."""
    start = Gate().threshold_for(window.outcomes)
    return window.evidence * (1 - start) / (window.evidence * (1 - start) + (1 - window.evidence) * start)


def locate(
    video: Footage,
    labels: Labels | None = None,
    model: Model | PathLike = "siglip2",
    *,
    ordered: bool = False,
    threshold: float = 0.5,
) -> Spans:
    """Spans of these labels, in order of time. Still stretches, and those that match no label, are left out.

    With `ordered`, the labels are steps: each gets exactly one span, in the order given, and a label may repeat.
    """
    if not 0 < threshold < 1:
        raise VidlabError(f"a threshold lies between 0 and 1, and {threshold} does not")
    video = as_example(video)
    steps = read_labels(labels, repeats=True) if ordered and labels is not None else ()
    if ordered and not steps:
        raise VidlabError("ordered steps need a list of labels")
    seen = evidence(video, steps or labels, model)
    edges = [seen.start, *_boundaries(video), seen.end]
    if ordered:
        return _align(seen, positions(steps, seen.labels), edges, threshold)
    return Spans(span for span in _segments(seen, edges, threshold) if seen.confirms(span, threshold))


def _boundaries(video: Example) -> list[float]:
    """Kept in the cache beside the index, so that trying other labels decodes nothing."""
    if (stored := cache.read(entry := cache.entry(video.content(), "boundaries", video.start, video.end))) is None:
        cache.write(entry, stored := {"seconds": torch.tensor(find_boundaries(video), dtype=torch.float64)})
    return stored["seconds"].tolist()


def _grid(seen: Evidence, edges: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """Where each sample's stretch begins, with the end last, and the cost of changing label there.

    A boundary between two samples says where exactly the change would be, and makes it cheap.
    """
    cuts = np.r_[seen.start, (seen.times[:-1] + seen.times[1:]) / 2, seen.end]
    costs = np.full(len(seen.times), CHANGE)
    for edge in edges[1:-1]:
        if 0 < (place := np.searchsorted(seen.times, edge)) < len(costs):
            cuts[place], costs[place] = edge, CHANGE_AT_BOUNDARY
    return cuts, costs


def _gains(seen: Evidence, threshold: float, cuts: np.ndarray) -> np.ndarray:
    """What each label gains over background at each sample."""
    present = seen.present * np.where(seen.moving, 1, threshold / 2)[:, None]
    return np.log(present / threshold + 0.1) * np.diff(cuts)[:, None]


def _segments(seen: Evidence, edges: list[float], threshold: float) -> Spans:
    """The best path through the labels and background, paying for each change."""
    cuts, costs = _grid(seen, edges)
    gains = np.pad(_gains(seen, threshold, cuts), ((0, 0), (1, 0)))  # column 0 is background
    best, leaders, stayed = gains[0], np.zeros(len(gains), int), np.ones(gains.shape, bool)
    for time in range(1, len(gains)):
        leaders[time], stayed[time] = best.argmax(), best >= best.max() - costs[time]
        best = np.maximum(best, best.max() - costs[time]) + gains[time]
    path = [int(best.argmax())]
    for time in range(len(gains) - 1, 0, -1):
        path.append(path[-1] if stayed[time, path[-1]] else leaders[time])
    runs = ((state, [time for time, _ in run]) for state, run in groupby(enumerate(path[::-1]), key=lambda row: row[1]))
    return Spans(seen.span(cuts[rows[0]], cuts[rows[-1] + 1], state - 1) for state, rows in runs if state)


def _align(seen: Evidence, steps: list[int], edges: list[float], threshold: float) -> Spans:
    """The best path through gap, step, gap, step, ..., gap. Gaps may be empty; steps may not."""
    count, states = len(seen.times), 2 * len(steps) + 1
    if count < len(steps):
        raise VidlabError(f"{seen.video}: {seen.end - seen.start:.1f} s is too short for {len(steps)} steps")
    gains = np.zeros((count, states))
    cuts, costs = _grid(seen, edges)
    gains[:, 1::2] = _gains(seen, threshold, cuts)[:, steps]
    best = np.where(np.arange(states) < 2, gains[0], -np.inf)
    moves = np.zeros((count, states), np.int8)
    for time in range(1, count):
        options = np.full((3, states), -np.inf)
        options[0], options[1, 1:], options[2, 3::2] = best, best[:-1] - costs[time], best[1:-2:2] - costs[time]
        moves[time], best = options.argmax(axis=0), options.max(axis=0) + gains[time]
    path = np.empty(count, int)
    path[-1] = states - 2 + best[-2:].argmax()
    for time in range(count - 1, 0, -1):
        path[time - 1] = path[time] - moves[time, path[time]]
    held = (np.flatnonzero(path == 2 * number + 1) for number in range(len(steps)))
    return Spans(seen.span(cuts[rows[0]], cuts[rows[-1] + 1], step) for rows, step in zip(held, steps, strict=True))
