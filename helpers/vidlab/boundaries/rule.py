"""The default score, which needs no training: how much the moments before and after one sample differ."""

import numpy as np

from vidlab.boundaries.signals import ACTIVITY, BRIGHTNESS, CAMERA, COLOURS, RATE, SURPRISE

FLOOR, WOBBLE = 0.04, 3.5  # a change of speed must pass the floor, plus this many times the wobble


class Rule:
    """Scores the sample that has `past` samples before it and `future` after. One or more is a boundary."""

    past = RATE

    def __init__(self, future: int) -> None:
        self.future = future

    def __call__(self, rows: np.ndarray) -> float:
        return max(self.cues(rows).values())

    def cues(self, rows: np.ndarray) -> dict[str, float]:
        before, now, after = rows[: self.past], rows[self.past], rows[self.past + 1 :]
        return {
            "cut": _cut(before, now, after),
            "fade": _fade(before, now, after),
            "camera": _camera(before, after),
            "activity": _activity(before, after),
        }


def _cut(before: np.ndarray, now: np.ndarray, after: np.ndarray) -> float:
    """One frame that motion cannot explain, after which the picture stays different, unlike after a flash."""
    usual = np.sort(np.r_[before[-8:, SURPRISE], after[:8, SURPRISE]])[-4]
    if now[SURPRISE] < max(before[-1, SURPRISE], after[0, SURPRISE]):
        return 0.0
    lasting = np.linalg.norm(after[:4, COLOURS].mean(axis=0) - before[-4:, COLOURS].mean(axis=0))
    flash = np.linalg.norm(after[2:5, COLOURS] - before[-3, COLOURS], axis=1).min() < 0.3 * np.linalg.norm(
        now[COLOURS] - before[-1, COLOURS]
    )
    return 0.0 if flash else float(2 * min(now[SURPRISE] / (0.3 + 2.5 * usual), lasting / 0.1))


def _fade(before: np.ndarray, now: np.ndarray, after: np.ndarray) -> float:
    """The bottom of a fade through black, or colours that change wholesale while the camera holds still."""
    lit = min(before[:, BRIGHTNESS].max(), after[:, BRIGHTNESS].max())
    dip = 1.5 * (1 - now[BRIGHTNESS] / lit) if lit > 0.1 else 0.0
    around = np.concatenate([before[-12:], now[None], after[:12]])
    change = np.linalg.norm(after[:12, COLOURS].mean(axis=0) - before[-12:, COLOURS].mean(axis=0))
    jump = np.linalg.norm(np.diff(around[:, COLOURS], axis=0), axis=1).max()  # the part that a cut explains
    return float(max(dip, (change - jump) / (0.3 + np.linalg.norm(np.median(around[:, CAMERA], axis=0)))))


def _camera(before: np.ndarray, after: np.ndarray) -> float:
    """A change of velocity, along any axis, that is both sudden and lasting beside the wobble around it."""
    # Pairs of samples are averaged, because resampling and repeated frames make speeds alternate.
    sides = [(side[1:, CAMERA] + side[:-1, CAMERA]) / 2 for side in (before[::-1], after)]
    ratios = []
    for reach in (4, min(len(after) - 1, 12)):
        centres = [np.median(side[:reach], axis=0) for side in sides]
        wobble = sum(np.abs(side[:reach] - centre).mean(axis=0) for side, centre in zip(sides, centres, strict=True))
        ratios.append(np.abs(centres[1] - centres[0]) / (FLOOR + WOBBLE * wobble))
    return float(np.linalg.norm(np.sqrt(ratios[0] * ratios[1])))


def _activity(before: np.ndarray, after: np.ndarray) -> float:
    """Something starting to move in a scene that was still, or coming to rest."""
    calm, busy = sorted((before[:, ACTIVITY], after[:, ACTIVITY]), key=np.mean)
    return float(np.log((0.01 + np.median(busy)) / (0.01 + calm.mean())) / np.log(8))
