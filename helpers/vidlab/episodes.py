"""Can a few clips teach a class? N-way K-shot episodes on frozen features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from vidlab import intervals, probes
from vidlab.data import Data, LabelledClips, labelled_clips
from vidlab.errors import DataError, VidlabError
from vidlab.inference.features import features
from vidlab.inference.pipeline import views_for
from vidlab.labels import key, listing, one_spelling
from vidlab.models import Model, as_model
from vidlab.overlap import overlapping
from vidlab.progress import progress
from vidlab.storage import PathLike
from vidlab.tables import Table

MAX_EPISODES = 100_000
Episode = tuple[np.ndarray, np.ndarray]  # positions of the support and of the queries


@dataclass(frozen=True, repr=False, eq=False)
class FewShot(Table):
    """The mean accuracy of the episodes. Its interval counts distinct query recordings, not episodes."""

    accuracy: intervals.Estimate
    per_episode: np.ndarray
    protocol: dict[str, Any]
    overlap: dict[str, str]
    failures: list[str]

    @property
    def episodes(self) -> int:
        return len(self.per_episode)

    def summary(self) -> dict[str, Any]:
        figures = {"accuracy": self.accuracy.value, "interval": [self.accuracy.low, self.accuracy.high]}
        return (
            figures | {"episodes": self.episodes} | self.protocol | {"overlap": self.overlap, "failures": self.failures}
        )

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame({"episode": range(self.episodes), "accuracy": self.per_episode})

    def _shown(self) -> pd.DataFrame:
        task = "{ways}-way {shots}-shot".format(**self.protocol)
        chance = f"{1 / self.protocol['ways']:.0%}"
        return pd.DataFrame([{"task": task, "accuracy (95% interval)": str(self.accuracy), "chance": chance}])

    def _caption(self) -> str:
        basis = (
            "{model} on {data}, {classifier}: {episodes} episodes over {query_clips} distinct queries, {views} views."
        )
        lines = [basis.format(episodes=self.episodes, **self.protocol)]
        if self.overlap:
            pairs = [name if key(name) == key(label) else f"{name} ~ {label}" for name, label in self.overlap.items()]
            fate = "Left out, because the" if self.protocol["exclude_overlap"] else "Not quite new: the"
            lines.append(f"{fate} model was taught {listing(pairs, 6)}.")
        else:
            lines.append("No class matches a label that the model is known to have been taught.")
        return "\n".join(lines + [f"{len(self.failures)} files failed."] * bool(self.failures))


def draw_episodes(
    labels: np.ndarray, groups: np.ndarray, roles: np.ndarray, ways: int, shots: int, count: int, seed: int = 0
) -> Iterator[Episode]:
    """Distinct classes, `shots` random clips of each, and as queries all their clips from other recordings.

    A clip's role is "support", "query" or "either".
    """
    groups = np.unique(groups, return_inverse=True)[1]
    classes = np.unique(labels)
    pools = {name: np.flatnonzero((labels == name) & (roles != "query")) for name in classes}
    tests = {name: np.flatnonzero((labels == name) & (roles != "support")) for name in classes}
    if len(classes) < ways:
        raise DataError(f"{ways}-way episodes need {ways} classes, and there are only {listing(list(classes), 6)}")
    for name in classes:
        if not any(np.sum(groups[pools[name]] != group) >= shots for group in np.unique(groups[tests[name]])):
            raise DataError(
                f"class {str(name)!r} has too few clips: {shots}-shot episodes need {shots} for support, "
                "and one to test on from another recording"
            )
    generator = np.random.default_rng(seed)
    for _ in range(count):
        chosen = generator.choice(classes, ways, replace=False)
        for _ in range(200):
            reserved: list[int] = []  # recordings kept out of the support, so that every class has a query
            for name in chosen:
                if not np.isin(groups[tests[name]], reserved).any():
                    reserved.append(groups[generator.choice(tests[name])])
            free = [pools[name][~np.isin(groups[pools[name]], reserved)] for name in chosen]
            if min(map(len, free)) >= shots:
                break
        else:
            short = chosen[np.argmin(list(map(len, free)))]
            raise DataError(f"class {str(short)!r} has too few clips from recordings that the queries do not use")
        support = np.concatenate([generator.choice(pool, shots, replace=False) for pool in free])
        queries = np.concatenate([tests[name] for name in chosen])
        yield support, queries[~np.isin(groups[queries], groups[support])]


def score_episodes(
    vectors: np.ndarray, labels: np.ndarray, groups: np.ndarray, episodes: list[Episode], classifier: str = "logistic"
) -> tuple[intervals.Estimate, np.ndarray]:
    """The mean accuracy, and each episode's. Features are compared by direction, as is usual with few examples.

    More episodes over the same clips are not more evidence, so the interval is worked out from how often each
    distinct query was right.
    """
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    right, weight, each = np.zeros(len(labels)), np.zeros(len(labels)), []
    with threadpool_limits(1):  # the problems are too small to share
        for support, queries in progress(episodes, "Episodes", unit="episode"):
            weights, bias = probes.CLASSIFIERS[classifier](vectors[support], labels[support])
            correct = (
                np.unique(labels[support])[(vectors[queries] @ weights.T + bias).argmax(axis=1)] == labels[queries]
            )
            right[queries] += correct / len(queries)
            weight[queries] += 1 / len(queries)
            each.append(correct.mean())
    used = weight > 0
    return intervals.accuracy((right[used] / weight[used]).clip(0, 1), groups[used], weight[used]), np.array(each)


def fewshot(
    support: Data = None,
    query: Data = None,
    model: Model | PathLike = "xclip",
    *,
    ways: int = 5,
    shots: int = 5,
    episodes: int = 200,
    classifier: str = "logistic",
    exclude_overlap: bool = False,
    views: str = "auto",
    sampling: str = "auto",
    seed: int = 0,
) -> FewShot:
    """Draw `shots` clips of each of `ways` classes, fit a classifier on their features, and test it; many times.

    Queries come from `query`, else from the data's held-out split, else from its other recordings.
    """
    if classifier not in probes.CLASSIFIERS or ways < 2 or shots < 1 or not 1 <= episodes <= MAX_EPISODES:
        raise VidlabError(f"use 2 or more ways, 1 or more shots, 1 to {MAX_EPISODES:,} episodes, logistic or prototype")
    data, model = _with_roles(labelled_clips(support), labelled_clips(query) if query else None), as_model(model)
    overlap = overlapping(data.classes, model.training_labels)
    if exclude_overlap:
        if len(data.classes) - len(overlap) < ways:
            raise DataError(
                f"without {listing(list(overlap), 6)}, which {model.name} was taught, under {ways} classes remain"
            )
        data = data.only(example for example in data if example.label not in overlap)

    def plan(clips: LabelledClips, count: int) -> list[Episode]:
        labels, roles = np.array([(example.label, example.split) for example in clips]).T
        return list(draw_episodes(labels, np.array(clips.groups), roles, ways, shots, count, seed))

    plan(data, 1)  # too few clips should fail before the slow part
    encoded = features(data, model, views=views, sampling=sampling)
    drawn = plan(encoded.data, episodes)
    accuracy, each = score_episodes(encoded.vectors, encoded.labels, np.array(encoded.data.groups), drawn, classifier)
    protocol = {"model": model.name, "data": data.name, "ways": ways, "shots": shots, "classifier": classifier}
    queries = len(np.unique(np.concatenate([queries for _, queries in drawn])))
    protocol |= {"query_clips": queries, "exclude_overlap": exclude_overlap, "seed": seed}
    protocol["views"] = str(views_for(data, model, views))
    return FewShot(accuracy, each, protocol, overlap, encoded.failures)


def _with_roles(support: LabelledClips, query: LabelledClips | None) -> LabelledClips:
    """One set, with each clip's role as its split."""
    name = support.name if query is None else f"{support.name} and {query.name}"
    if "train" in support.splits and len(support.splits) > 1:
        support, query = support.split("train"), query or support.held_out()
    if query is None:
        return support.only(replace(example, split="either") for example in support)
    spelling = one_spelling([*support.classes, *query.classes], name)
    examples = [replace(example, split="support") for example in support]
    examples += [replace(each, split="query", label=spelling[each.label]) for each in query.held_out()]
    return LabelledClips(examples, name)
