"""Where does one event end and the next begin?"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from vidlab.boundaries.detector import Detector, Sampler, Scorer
from vidlab.boundaries.signals import HEIGHT, RATE
from vidlab.data import as_example
from vidlab.progress import progress
from vidlab.tables import Table
from vidlab.video.reader import Footage


class Boundaries(Table, list[float]):
    """Seconds, in order."""

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame({"seconds": list(self)}, dtype=float)

    def _caption(self) -> str:
        return "" if self else "No boundaries."


def measure(source: Footage) -> Iterator[np.ndarray]:
    """The signals of a video or a stretch of one, a row for each of its ceil(duration x 24) samples."""
    (video, start, length), sampler = as_example(source).open(), Sampler()
    times = np.arange(max(1, np.ceil(length * RATE - 1e-6))) / RATE
    for clip in progress(video.stream(start + times, short_side=2 * HEIGHT), "Measuring", len(times), "frame"):
        yield from sampler.add(clip.pixels[0], clip.times[0] - start)
    yield from sampler.until(times[-1] + 0.5 / RATE)


def find_boundaries(
    video: Footage, *, causal: bool = False, head: Scorer | None = None, threshold: float = 1
) -> Boundaries:
    """The moments at which the shot, the camera's motion or the activity changes.

    With `causal`, each is decided from at most half a second of what follows it, as on a live stream.
    """
    example = as_example(video)
    found = detect(measure(example), Detector(causal=causal, head=head, threshold=threshold))
    return Boundaries((example.start or 0) + time for time in found)


def detect(rows: Iterable[np.ndarray], detector: Detector) -> Boundaries:
    """Run a new detector over measured signals."""
    found, number = Boundaries(), -1
    for number, row in enumerate(rows):
        found += detector.add_row(row, number)
    found += detector.flush(number + 1)
    return found
