"""What release 0.1.0 stored still opens, and scores as it did. It wrote the fixtures: never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vidlab
from footage import Brightness, fade, fades
from vidlab.archive import classify_to_file
from vidlab.boundaries.head import Head
from vidlab.errors import VidlabError

FIXTURES = Path(__file__).parent / "fixtures"
THEN = json.loads((FIXTURES / "format-1-scores.json").read_text())


def test_a_classifier_keeps_its_centre_crop():
    model = vidlab.load_model(FIXTURES / "classifier-format-1", precision="float32")
    assert vidlab.classify(vidlab.demo_clip(), model)[0].probabilities == pytest.approx(THEN["classifier"], abs=1e-4)
    first = next(iter(vidlab.watch(vidlab.demo_clip(), model)))
    assert first.scores.probabilities == pytest.approx(THEN["classifier_watch"], abs=1e-4)


def test_a_boundary_head():
    rows = np.linspace(0, 1, 30 * 134, dtype="f").reshape(30, 134)
    assert Head.load(FIXTURES / "head-format-1.safetensors")(rows) == pytest.approx(THEN["head"], abs=1e-5)


def test_shards_keep_their_centre_crop():
    result = vidlab.evaluate(FIXTURES / "shards-format-1", Brightness())
    assert result.to_pandas()["score"].tolist() == pytest.approx(THEN["shards"], abs=1e-7)
    assert (result.protocol["views"], result.protocol["picture"]) == ("1x1", "centre crop")
    assert np.allclose(vidlab.features(FIXTURES / "shards-format-1", Brightness()).vectors, THEN["shard_features"])


@pytest.fixture
def begun(tmp_path):
    """A results file as 0.1.0 marked and wrote it, and one video that it lacks."""
    videos, output = fades(tmp_path / "videos", 2), tmp_path / "results.csv"
    fade(videos / "two\rlines.mp4", 100, 200)
    classify_to_file(videos, output, Brightness(), views="1x1")
    table = pd.read_csv(output).assign(run=THEN["archive_run"])
    table.to_csv(output, index=False, lineterminator="\n")
    shutil.copy(videos / "darker/0.mp4", videos / "new.mp4")
    return videos, output


def test_an_archive_resumes_under_the_views_that_it_began_with(begun, capsys):
    assert [Path(each.video).name for each in classify_to_file(*begun, Brightness())] == ["new.mp4"]
    assert "was begun with 1x1 views" in capsys.readouterr().err
    assert pd.read_csv(begun[1])["run"].tolist() == [THEN["archive_run"]] * 6
    with pytest.raises(VidlabError, match="other settings"):
        classify_to_file(*begun, Brightness(), views="auto")


def test_such_an_archive_is_not_resumed_in_another_precision(begun):
    before, model = begun[1].read_bytes(), Brightness()
    model.score = lambda inputs, labels: 1.004 * Brightness.score(model, inputs, labels)
    with pytest.raises(VidlabError, match="score differently"):
        classify_to_file(*begun, model)
    assert begun[1].read_bytes() == before
