import base64
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from nbformat.v4 import new_output

import vidlab
from build_notebooks import publishable
from footage import write
from vidlab import Scores, Video, charts

MARKUP = "<img src=x onerror=alert(1)>"


def test_numpy_values_become_numbers():
    chart = charts.lines({"a": {np.int64(2): np.float32(0.5)}}, "title", "x", "y")
    assert json.loads(json.dumps(chart.option, allow_nan=False))["series"][0]["data"] == [[2, 0.5]]


def test_labels_stay_text(tmp_path):
    scores = Scores((MARKUP, "=SUM(A1)", "</script>&\x01"), np.array([0.5, 0.3, 0.2]))
    assert "<img" not in scores._repr_html_()
    option = vidlab.show(scores).option
    assert option["tooltip"]["renderMode"] == "richText"
    page = vidlab.show(scores)._repr_mimebundle_()["text/html"]
    assert (page.count("<img"), page.count("</script>")) == (1, 1)
    picture = ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]*)', page)[1]))
    assert {MARKUP, "=SUM(A1)"} <= set(picture.itertext())
    scores.to_csv(tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["label"][1] == "'=SUM(A1)"


def published(thing):
    data, metadata = vidlab.show(thing)._repr_mimebundle_()
    return set(publishable(new_output("display_data", data, metadata=metadata)).data)


def test_only_built_in_frames_are_published(tmp_path):
    own, private = Video(vidlab.demo_clip()), Video(write(tmp_path / "private.mp4", 5))
    assert published(own) == published(own.frames_at([0])) == {"image/jpeg"}
    mixed = {"a": own.frames_at([0]), "b": private.frames_at([0])}
    assert published(private) == published(mixed) == {"text/markdown"}
    assert set(publishable(new_output("display_data", {"image/png": "AAAA"})).data) == {"text/markdown"}


def test_a_message_does_not_run_on_from_a_progress_bar(capsys):
    with vidlab.progress.Bar(desc="Working") as bar:
        vidlab.progress.say("first")
        bar.refresh()
        vidlab.progress.say("second")
    first, second, _ = capsys.readouterr().err.split("\n")
    assert (first, "Working" in second, second.split("\r")[-1]) == ("first", True, "second")


@pytest.mark.parametrize("pair", [("café", "cafè"), ("Größe", "Grüße"), ("射箭", "跑步"), ("رماية", "سباحة")])
def test_any_script_is_legible_on_a_sheet(pair):
    clip = Video(vidlab.demo_clip()).frames_at([0])
    first, second = (vidlab.show({title: clip}).image.tobytes() for title in pair)
    assert first != second  # as rows of empty boxes would not be


def test_a_lone_series_and_thirty_classes_are_named():
    def words(chart):
        return set(ElementTree.fromstring(vidlab.drawing.svg(chart.option, 760, chart.height)).itertext())

    assert "archery" in words(charts.lines({"archery": {0: 1, 1: 2}}, "title", "x", "y"))
    assert "archery" in words(charts.timeline({"found": [vidlab.Span(0, 1, "archery")]}, 2, "title"))
    names = [f"class {number}" for number in range(30)]
    assert set(names) <= words(charts.heatmap(pd.DataFrame(np.eye(30), names, names), "title"))
