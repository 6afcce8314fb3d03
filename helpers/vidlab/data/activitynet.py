"""Labelled spans in ActivityNet's JSON."""

import json
from collections.abc import Iterable

from vidlab.errors import DataError
from vidlab.span import Span, Spans, video_id
from vidlab.storage import PathLike, atomic, local, read_text


def read_spans(path: PathLike, subset: str | None = None) -> Spans:
    """The spans of an annotation file, optionally of one subset such as "validation", or of a results file."""
    path = local(path)
    try:
        content = json.loads(read_text(path))
        videos = content.get("results")
        if videos is None:
            chosen = (
                each
                for each in content["database"].items()
                if not subset or each[1]["subset"].lower() == subset.lower()
            )
            videos = {name: video["annotations"] for name, video in chosen}
        return Spans(
            Span(float(each["segment"][0]), float(each["segment"][1]), each["label"], float(each.get("score", 1)), name)
            for name, spans in videos.items()
            for each in spans
        )
    except DataError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DataError(f"{path}: not ActivityNet's JSON: {error!r}") from error


def write_spans(spans: Iterable[Span], path: PathLike) -> None:
    """A results file that the official evaluation accepts. A video's id is its name without "v_" and the suffix."""
    results: dict[str, list[dict]] = {}
    for span in spans:
        record = {"label": span.label, "score": span.score, "segment": [span.start, span.end]}
        results.setdefault(video_id(span.video), []).append(record)
    external = {"used": True, "details": "pretrained weights"}
    with atomic(path) as scratch:
        scratch.write_text(json.dumps({"version": "VERSION 1.3", "results": results, "external_data": external}))
