"""A stretch of time in a video."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    """From `start` to `end` in seconds, with what happens there if that is known."""

    start: float
    end: float
    label: str | None = None
    score: float = 1.0
    video: str = ""

    def __post_init__(self) -> None:
        if not self.start <= self.end:
            raise ValueError(f"a span cannot run from {self.start} s to {self.end} s")

    @property
    def duration(self) -> float:
        return self.end - self.start

    def overlap(self, other: "Span") -> float:
        """The seconds that both spans cover."""
        return max(0.0, min(self.end, other.end) - max(self.start, other.start))

    def iou(self, other: "Span") -> float:
        """Temporal intersection over union."""
        shared = self.overlap(other)
        return shared / (self.duration + other.duration - shared) if shared else 0.0
