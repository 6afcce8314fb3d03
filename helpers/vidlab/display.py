"""`show`: the right picture for whatever it is given."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from vidlab import charts, pictures
from vidlab.ablation import Ablation
from vidlab.adaptation import Fit
from vidlab.answering import Answer
from vidlab.classification import Predictions
from vidlab.clip import Clip, joined
from vidlab.data import Example, LabelledClips
from vidlab.data.report import share
from vidlab.errors import VideoError, VidlabError
from vidlab.evaluation import Evaluation
from vidlab.progress import in_notebook
from vidlab.sampling import segments
from vidlab.scores import Scores
from vidlab.span import Spans
from vidlab.video import Video


def show(thing: Any, *, columns: int = 8) -> Any:
    """Draw a video, a clip, a dict of titled clips, labelled data, a result or a pyecharts chart.

    In a notebook it appears at once. Elsewhere it is returned: a picture has `save`.
    """
    drawn = _draw(thing, columns)
    if not in_notebook():
        return drawn
    from IPython.display import display

    return display(drawn)


def _draw(thing: Any, columns: int) -> Any:
    match thing:
        case Clip() | Mapping():
            return pictures.contact_sheet(thing, columns)
        case Example():
            video, start, length = thing.open()
            return pictures.Player(video, start, start + length)
        case np.ndarray() if thing.dtype == np.uint8 and thing.ndim == 4:
            return pictures.Player(Video(thing))
        case Video():
            return pictures.Player(thing)
        case LabelledClips():
            return pictures.contact_sheet(_one_of_each(thing, columns), columns)
        case Predictions() if len(thing) == 1:
            return _draw(thing[0], columns)
        case Fit() if len(thing.history):
            curves = thing.history.set_index("epoch")[["train_loss", "val_loss"]]
            series = {name.replace("_", " "): curves[name].dropna() for name in curves}
            return charts.lines(series, "Loss", "epoch", "cross-entropy", f"{thing.method}, {thing.clips} clips")
        case Answer():
            return pictures.contact_sheet({thing.answer: joined(thing.frames)}, columns) if thing.frames else thing
        case Spans() if thing and all(os.path.exists(span.video) for span in thing):
            return pictures.Moments(thing)
        case Scores():
            if thing.error:
                raise VidlabError(thing.error)
            return charts.top_k(thing)
        case Evaluation():
            table = thing.confusion()
            return charts.heatmap(table, "Confusion: true class (rows) against answer (columns)", _basis(thing))
        case Ablation():
            rows = thing.to_pandas().query("not controlled")
            other = {row.variant: f"{row.variant} ({row.model}: another model)" for row in rows.itertuples()}
            values = {other.get(name, name): result.top1 for name, result in thing.results.items()}
            return charts.bars(values, "Accuracy without motion", "top-1, 95% interval", _basis(thing["normal"]))
        case str() | os.PathLike() if not isinstance(thing, Fit):
            return pictures.Player(Video(thing))
    return charts.Chart(thing) if hasattr(thing, "get_options") else thing


def _basis(result: Evaluation) -> str:
    clips = share(result.clips, result.protocol["drawn_from"])
    return "{model} on {data}: {clips} clips, {labels}, {views} views".format(clips=clips, **result.protocol)


def _one_of_each(data: LabelledClips, frames: int, most: int = 40) -> dict[str, Clip]:
    """A clip from each class. If some are missing, the first title says so."""
    rows: dict[str, Clip] = {}
    for example in data.sample(3 * len(data.classes)):
        if example.label not in rows and len(rows) < most:
            try:
                video, start, length = example.open()
                rows[example.label] = video.frames_at(start + segments(length, frames), short_side=160)
            except VideoError:
                continue  # the set's own report lists it
    partial = f"{len(rows)} of {len(data.classes)} classes. " * (len(rows) < len(data.classes))
    return {partial * (place == 0) + label: clip for place, (label, clip) in enumerate(rows.items())}
