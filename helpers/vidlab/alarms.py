"""How often does a gate cry wolf, and how late is it?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from vidlab.activity import Gate, Window, events
from vidlab.errors import DataError
from vidlab.labels import key
from vidlab.span import Span
from vidlab.tables import Table


@dataclass(frozen=True, repr=False)
class AlarmReport(Table):
    """False alarms over the idle part of some footage, and the delay for each real event; None if it was missed."""

    gate: Gate
    false_alarms: int
    idle_seconds: float
    delays: list[float | None]

    @property
    def per_hour(self) -> float:
        return self._hourly(self.false_alarms)

    @property
    def per_hour_at_most(self) -> float:
        """The 95% upper bound. No alarm in one minute is weak evidence about an hour."""
        return self._hourly(float(special.gammaincinv(self.false_alarms + 1, 0.95)))

    def _hourly(self, count: float) -> float:
        return 3600 * count / self.idle_seconds if self.idle_seconds > 0 else float("nan")

    def to_pandas(self) -> pd.DataFrame:
        found = [delay for delay in self.delays if delay is not None]
        row = {
            "idle_s": self.idle_seconds,
            "false_alarms": self.false_alarms,
            "per_hour": self.per_hour,
            "per_hour_at_most": self.per_hour_at_most,
            "events": len(self.delays),
            "found": len(found),
            "median_delay_s": np.median(found) if found else np.nan,
        }
        return pd.DataFrame([row])

    def _caption(self) -> str:
        return repr(self.gate)


def alarm_report(windows: Iterable[Window], truth: Sequence[Span] = (), gate: Gate | None = None) -> AlarmReport:
    """Score a gate on windows from `watch`. `truth` is when something really happens; the rest is idle.

    A false alarm is an event in windows that touch no true span. A true span with a label is found only by that label.
    """
    gate = gate or Gate()
    if not (gated := list(gate.apply(windows))):
        raise DataError("the footage is too short to hold a window")
    delays: list[float | None] = []
    for span in truth:
        seen = (
            window.end - span.start
            for window in gated
            if window.label and span.overlap(Span(window.start, window.end))
            if span.label is None or key(span.label) == key(window.label)
        )
        delays.append(next(seen, None))
    busy = (any(span.overlap(Span(window.start, window.end)) for span in truth) for window in gated)
    false = len(
        events(replace(window, label=None) if real else window for window, real in zip(gated, busy, strict=True))
    )
    idle, reached = 0.0, gated[0].start
    for span in sorted([*truth, Span(gated[-1].end, gated[-1].end)], key=lambda span: span.start):
        idle, reached = idle + max(0, min(span.start, gated[-1].end) - reached), max(reached, span.end)
    return AlarmReport(gate, false, idle, delays)


def fit_gate(idle: Iterable[Window], per_hour: float = 0, gate: Gate | None = None) -> Gate:
    """The least strict gate, from `gate` up, that raises at most this many alarms an hour on idle footage.

    The score threshold is raised first. If the model is all but certain about nothing, the motion threshold is.
    """
    windows, gate = list(idle), gate or Gate()
    if not windows:
        raise DataError("the idle footage is too short to hold a window")
    lowest = gate.threshold_for(windows[0].outcomes)
    candidates = [replace(gate, threshold=round(float(each), 3)) for each in np.arange(lowest, 0.9, 0.025)]
    candidates += [
        replace(gate, threshold=round(lowest, 3), motion=round(float(each), 4))
        for each in np.geomspace(max(gate.motion, 1e-3), 1, 30)
    ]
    for candidate in candidates:
        report = alarm_report(windows, gate=candidate)
        # Under a lax gate one alarm lasts all day, which is few alarms but no use.
        quiet = np.mean([window.label is None for window in candidate.apply(windows)]) >= 0.9
        if report.per_hour <= per_hour and quiet:
            return candidate
    raise DataError("no gate stays quiet on this footage: the whole picture changes all the time")
