"""How far an accuracy, or a gap between two, can be trusted. All intervals are 95%."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

NEGLIGIBLE = 0.05  # a gap known to be smaller than this counts as none


@dataclass(frozen=True)
class Estimate:
    """A measured share with its interval."""

    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else repr(self)

    def __repr__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


class Difference(Estimate):
    """One accuracy minus another, on the same clips."""

    @property
    def clear(self) -> bool:
        """Whether the interval excludes zero."""
        return self.low > 0 or self.high < 0

    def __repr__(self) -> str:
        return f"{100 * self.value:+.1f} points ({100 * self.low:+.1f} to {100 * self.high:+.1f})"


def accuracy(correct: ArrayLike, groups: ArrayLike | None = None, weights: ArrayLike | None = None) -> Estimate:
    """The share correct, with a Clopper-Pearson interval, which stays honest near 0% and 100%.

    Clips that share a group, such as one recording, count for less than independent ones.
    """
    values = _values(correct)
    shares = np.ones(len(values)) if weights is None else np.asarray(weights, dtype=float)
    value = float(np.average(values, weights=shares))
    size = _effective_size(values, shares / shares.sum(), groups)
    right, wrong = value * size, (1 - value) * size
    low = special.betaincinv(right, wrong + 1, 0.025) if values.any() else 0.0
    high = special.betaincinv(right + 1, wrong, 0.975) if (values < 1).any() else 1.0
    return Estimate(value, float(low), float(high))


def difference(first: ArrayLike, second: ArrayLike, groups: ArrayLike | None = None) -> Difference:
    """First minus second, from whether each was right on each clip (Bonett and Price's interval)."""
    a, b = _values(first), _values(second)
    if a.shape != b.shape:
        raise ValueError(f"a paired comparison needs the same clips, not {len(a)} and {len(b)}")
    gaps = a - b
    size = _effective_size(gaps, np.full(len(gaps), 1 / len(gaps)), groups)
    gains, losses = ((np.mean(side) * size + 1) / (size + 2) for side in (gaps > 0, gaps < 0))
    reach = special.ndtri(0.975) * np.sqrt((gains + losses - (gains - losses) ** 2) / (size + 2))
    low, high = np.clip([gains - losses - reach, gains - losses + reach], -1, 1)
    return Difference(float(gaps.mean()), float(min(low, gaps.mean())), float(max(high, gaps.mean())))


def _values(correct: ArrayLike) -> np.ndarray:
    values = np.asarray(correct, dtype=float)
    if values.ndim != 1 or not values.size or not ((values >= 0) & (values <= 1)).all():
        raise ValueError("an accuracy needs one or more clips, each right (1) or wrong (0)")
    return values


def _effective_size(values: np.ndarray, shares: np.ndarray, groups: ArrayLike | None) -> float:
    """How many independent clips these are worth (after Korn and Graubard)."""
    size = 1 / np.sum(shares**2)
    if groups is None:
        return float(size)
    member = np.unique(np.asarray(groups), return_inverse=True)[1]
    count = member.max() + 1
    if count == len(values):
        return float(size)
    errors = values - shares @ values
    spread = shares @ errors**2
    fewest = 1 / np.sum(np.bincount(member, shares) ** 2)  # if each recording's clips all went the same way
    if count == 1 or spread < 1e-12:  # nothing shows how alike they are, so assume the worst
        return float(fewest)
    between = np.sum(np.bincount(member, shares * errors) ** 2) * count / (count - 1)
    size = min(size, spread / max(between, 1e-12))
    size *= (special.stdtrit(len(values) - 1, 0.975) / special.stdtrit(count - 1, 0.975)) ** 2
    return float(max(size, fewest))
