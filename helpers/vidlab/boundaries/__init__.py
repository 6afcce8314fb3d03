"""Where does one event end and the next begin?"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from vidlab.boundaries.detector import Detector, Sampler, Scorer
from vidlab.boundaries.signals import HEIGHT, RATE
from vidlab.progress import progress
from vidlab.storage import PathLike
from vidlab.tables import Table
from vidlab.video import Video, as_video


class Boundaries(Table, list[float]):
    """Seconds, in order."""

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame({"seconds": list(self)}, dtype=float)

    def _caption(self) -> str:
        return "" if self else "No boundaries."


def measure(video: PathLike | Video) -> Iterator[np.ndarray]:
    """The signals of a file, a row for each of its ceil(duration x 24) samples."""
    video, sampler = as_video(video), Sampler()
    times = np.arange(np.ceil(video.duration * RATE - 1e-6)) / RATE
    for clip in progress(video.stream(times, short_side=2 * HEIGHT), "Measuring", len(times), "frame"):
        yield from sampler.add(clip.pixels[0], clip.times[0])
    yield from sampler.until(times[-1] + 0.5 / RATE)


def find_boundaries(
    video: PathLike | Video, *, causal: bool = False, head: Scorer | None = None, threshold: float = 1
) -> Boundaries:
    """The moments at which the shot, the camera's motion or the activity changes.

    With `causal`, each is decided from at most half a second of what follows it, as on a live stream.
    """
    return detect(measure(video), Detector(causal=causal, head=head, threshold=threshold))


def detect(rows: Iterable[np.ndarray], detector: Detector) -> Boundaries:
    """Run a new detector over measured signals."""
    found, number = Boundaries(), -1
    for number, row in enumerate(rows):
        found += detector.add_row(row, number)
    found += detector.flush(number + 1)
    return found
