"""What a model thinks of one video."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from vidlab.labels import positions
from vidlab.tables import Table


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Table):
    """A probability for each label, averaged over views. A video that failed has an `error` instead.

    `times` holds the seconds of the frames that the model saw, one row a clip.
    """

    labels: tuple[str, ...]
    probabilities: np.ndarray
    video: str = ""
    times: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    error: str | None = None

    def top(self, k: int = 5) -> list[tuple[str, float]]:
        """The `k` likeliest labels with their probabilities, best first."""
        order = np.argsort(-self.probabilities, kind="stable")[:k]
        return [(self.labels[i], float(self.probabilities[i])) for i in order]

    @property
    def label(self) -> str | None:
        """The likeliest label; None for a video that failed."""
        return None if self.error else self.top(1)[0][0]

    def __getitem__(self, label: str) -> float:
        return float(self.probabilities[positions([label], self.labels)[0]])

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(self.top(len(self.labels)), columns=["label", "score"])

    def _shown(self) -> pd.DataFrame:
        return self.to_pandas().head(5)

    def _caption(self) -> str:
        return self.error or ""
