"""How far can the answers be trusted? The same questions blind, with one frame, and under each policy."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vidlab import intervals
from vidlab.answering import Answer, ask
from vidlab.data.questions import Question, read_questions
from vidlab.errors import DataError, VideoError
from vidlab.models import Model, as_model
from vidlab.progress import progress
from vidlab.span import Span
from vidlab.storage import PathLike
from vidlab.tables import Table

SOFT_MARGIN = 2.0  # seconds, or half the span's length if that is more


def was_read(span: Span, answer: Answer) -> bool:
    """Whether any frame lies in the span."""
    margin = max(SOFT_MARGIN, span.duration / 2) if span.label == "soft" else 0
    frames = (each for each in answer.frames if not span.video or each.source == Path(span.video).absolute())
    return any(span.start - margin <= frame.times[0] < span.end + margin for frame in frames)


@dataclass(frozen=True, repr=False, eq=False)
class Quiz(Table):
    """`rows` has one for each question and run.

    `evidence` is the share of a question's spans that were read, and `named` whether the first of them was.
    """

    rows: pd.DataFrame
    model: str
    failures: list[str]

    def score(self, run: str, what: str = "right") -> intervals.Estimate | None:
        """The mean of "right", "evidence" or "named" for a run; None if no question has evidence."""
        values = self.rows[self.rows["run"] == run][what].dropna()
        return intervals.accuracy(values) if len(values) else None

    def gain(self, run: str, over: str) -> intervals.Difference:
        """One run's accuracy less another's."""
        return intervals.difference(*(self.rows[self.rows["run"] == name]["right"] for name in (run, over)))

    @property
    def chance(self) -> float:
        return float(self.rows["chance"].mean())

    def summary(self) -> list[dict[str, Any]]:
        records = []
        for run, rows in self.rows.groupby("run", sort=False):
            record = {"run": run, "questions": len(rows), "frames": rows["frames"].mean(), "chance": self.chance}
            for name, what in (("accuracy", "right"), ("evidence", "evidence"), ("named", "named")):
                score = self.score(str(run), what)
                record |= {name: score and score.value, f"{name}_interval": score and [score.low, score.high]}
            records.append(record | {"failed": len(self.failures)})
        return records

    def to_pandas(self) -> pd.DataFrame:
        return self.rows

    def _shown(self) -> pd.DataFrame:
        runs = self.rows.groupby("run", sort=False)[["frames", "seconds"]].mean().map("{:.1f}".format)
        scores = {"answers right": "right", "evidence read": "evidence", "named event read": "named"}
        shown = {name: [str(self.score(run, what) or "-") for run in runs.index] for name, what in scores.items()}
        return runs.assign(**shown).reset_index()

    def _caption(self) -> str:
        rows = self.rows
        lines = [f"{self.model}, {rows['question'].nunique()} questions, 95% intervals. Chance is {self.chance:.0%}."]
        lines.append(f"Adaptive also indexed {rows['indexed'].sum():,} new frames, in {rows['indexing'].sum():.0f} s.")
        return "\n".join(lines + [f"{len(self.failures)} questions failed:", *self.failures[:5]] * bool(self.failures))


def quiz(
    questions: Iterable[Question] | PathLike,
    model: Model | PathLike = "smolvlm2",
    *,
    frames: int = 4,
    index: Model | PathLike = "siglip2",
) -> Quiz:
    """Score answers and evidence apart. A question that cannot be seen whole is named and left out of every run."""
    asked = read_questions(questions) if isinstance(questions, str | os.PathLike) else list(questions)
    index = as_model(index, model := as_model(model))
    runs = {
        "blind": (0, "uniform"),
        "single frame": (1, "uniform"),
        "uniform": (frames, "uniform"),
        "adaptive": (frames, "adaptive"),
    }
    rows, failures = [], []
    for number, question in enumerate(progress(asked, "Asking", unit="question")):
        if 0 < frames < len(question.footage):
            failures.append(f"question {number}: has {len(question.footage)} inputs, and the budget is {frames} frames")
            continue
        try:
            answers = {
                run: ask(
                    question.footage, question.text, question.options, model, frames=budget, policy=policy, index=index
                )
                for run, (budget, policy) in runs.items()
            }
        except VideoError as error:
            failures.append(str(error))
            continue
        rows += [{"question": number, "run": run} | _marks(question, answer) for run, answer in answers.items()]
    if not rows:
        raise DataError(f"no question could be asked: {failures[0] if failures else 'there are none'}")
    return Quiz(pd.DataFrame(rows), model.name, failures)


def _marks(question: Question, answer: Answer) -> dict[str, Any]:
    read = [float(was_read(span, answer)) for span in question.evidence]
    return {
        "kind": question.kind,
        "text": question.text,
        "answer": answer.answer,
        "right": float(answer.answer == question.answer),
        "chance": 1 / len(question.options),
        "evidence": np.mean(read) if read else np.nan,
        "named": read[0] if read and question.kind != "state" else np.nan,
        "frames": len(answer.frames),
        "seconds": answer.cost["seconds"],
        "indexed": answer.cost["index_frames_new"],
        "indexing": answer.cost["index_seconds"],
    }
