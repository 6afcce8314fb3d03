"""Which model should I pick? Several on the same clips, with what each costs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vidlab.catalog import CATALOG
from vidlab.data import Data, LabelledClips, labelled_clips
from vidlab.data.report import share
from vidlab.errors import DataError, LabelMismatch, Unavailable
from vidlab.evaluation import Evaluation, evaluate, label_space
from vidlab.labels import Labels, key
from vidlab.models import Model, cost, load_model
from vidlab.models.memory import free_memory, peak_memory
from vidlab.progress import say
from vidlab.sampling import Views
from vidlab.storage import PathLike
from vidlab.tables import Table


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Table):
    """An `Evaluation` and the costs of each model, and why any other was left out."""

    results: dict[str, Evaluation]
    costs: dict[str, dict[str, Any]]
    left_out: dict[str, str]

    def __getitem__(self, model: str) -> Evaluation:
        return self.results[model]

    @property
    def leagues(self) -> list[list[str]]:
        """Models that chose among the same labels, best first. Only these can be ranked together."""
        leagues: dict[frozenset[str], list[str]] = {}
        for name, result in self.results.items():
            leagues.setdefault(frozenset(map(key, result.labels)), []).append(name)
        return [sorted(league, key=lambda name: -self[name].top1.value) for league in leagues.values()]

    @property
    def verdicts(self) -> list[str]:
        """Each league's leader against each of the others, by paired intervals."""
        lines = []
        for leader, *others in self.leagues:
            for other in others:
                gap = self[leader].minus(self[other])
                reading = (
                    f"{leader} is ahead of {other}" if gap.clear else f"{leader} and {other} are too close to call"
                )
                lines.append(f"{reading}: {gap}.")
        return lines

    def to_pandas(self) -> pd.DataFrame:
        rows = []
        for name in (name for league in self.leagues for name in league):
            result = self[name]
            row = {"model": name, "clips": result.clips, "failed": result.failed}
            for metric in ("top1", "top5", "mean_class"):
                estimate = getattr(result, metric)
                row |= {
                    metric: estimate.value,
                    f"{metric}_low": estimate.low,
                    f"{metric}_high": estimate.high,
                }
            rows.append(row | self.costs[name] | result.protocol)
        return pd.DataFrame(rows)

    def _shown(self) -> pd.DataFrame:
        table = self.to_pandas()
        shown = table[["model", "labels"]].assign(**{"top-1 (95% interval)": [str(self[m].top1) for m in table.model]})
        return shown.join(table[["clips_per_s", "peak_gb", "licence", "trained_on_this"]])

    def _caption(self) -> str:
        first = next(iter(self.results.values()))
        protocol = first.protocol
        clips = share(first.clips, protocol["drawn_from"])
        lines = [f"{protocol['data']}: {clips} clips, {protocol['views']} views, {protocol['hardware']}."]
        if len(self.leagues) > 1:
            lines.append("Rows with different labels answer different questions and are not ranked together.")
        failures = list(dict.fromkeys(error for result in self.results.values() for error in result.failures))
        lines += [f"{len(failures)} files failed and are not counted:", *failures[:10]] if failures else []
        return "\n".join(lines + self.verdicts)


def compare(
    data: Data = None,
    models: Iterable[Model | PathLike] | None = None,
    labels: Labels | None = None,
    *,
    views: str | Views = "auto",
) -> Comparison:
    """Evaluate and time each model in turn; by default, the catalog's classifiers.

    One that cannot be downloaded, or cannot name the data's classes, is left out with a line that says why.
    """
    data, views = labelled_clips(data).held_out(), Views.parse(views)
    comparison = Comparison({}, {}, {})
    for choice in CATALOG if models is None else models:
        model = None
        try:
            model = choice if isinstance(choice, Model) else load_model(choice)
            name = model.name
            while name in comparison.results:
                name += "'"
            comparison.results[name], comparison.costs[name] = _measure(model, data, labels, views)
        except (Unavailable, LabelMismatch) as error:
            name = model.name if model else str(choice)
            comparison.left_out[name] = str(error)
            say(f"Left out {name}: {error}.")
        finally:
            if model is not None and model is not choice:
                free_memory(model)
    if not comparison.results:
        raise DataError(f"{data.name}: no model could be scored on it")
    return comparison


def _measure(model: Model, data: LabelledClips, labels: Labels | None, views: Views) -> tuple[Evaluation, dict]:
    checkpoint = model.checkpoint
    vocabulary = label_space(model, data, labels)[0]
    forward = cost.forward_seconds(model, vocabulary)  # also the warm-up
    with peak_memory(model.device) as peak:
        result = evaluate(data, model, labels, views=views)
    passes = np.mean([each.passes for each in result.outcomes])
    return result, {
        "parameters_m": model.parameters / 1e6,
        "gflops_x_views": cost.gflops(model, vocabulary) * passes,
        "peak_gb": peak(),
        "forward_clips_per_s": 1 / (forward * passes),
        "clips_per_s": result.clips / result.seconds["total"],
        "decode_s_per_clip": result.seconds["decode"] / result.clips,
        "licence": checkpoint.terms,
    }
