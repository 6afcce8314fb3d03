import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from footage import Brightness, fade, fades
from vidlab.archive import classify_to_file, storing_each
from vidlab.errors import VidlabError

READERS = {
    "csv": pd.read_csv,
    "parquet": pd.read_parquet,
    "jsonl": lambda file: pd.read_json(file, lines=True),
}


@pytest.fixture
def videos(tmp_path):
    (fades(tmp_path / "videos", 3) / "broken.mp4").touch()
    return tmp_path / "videos"


@pytest.mark.parametrize("kind", READERS)
def test_a_second_run_reads_only_new_changed_and_failed_videos(videos, tmp_path, kind):
    output, model = tmp_path / f"results.{kind}", Brightness()
    model.labels = ("NA", "=1+1", "007")
    assert len(list(classify_to_file(videos, output, model))) == 7
    before = READERS[kind](output)
    assert [Path(each.video).name for each in classify_to_file(videos, output, model)] == ["broken.mp4"]
    pd.testing.assert_frame_equal(READERS[kind](output), before)
    assert ("'=1+1" if kind == "csv" else "=1+1") in set(before["label"])
    fade(videos / "darker/0.mp4", 0, 200, 25), shutil.copy(videos / "darker/1.mp4", videos / "new.mp4")
    again = [Path(each.video).name for each in classify_to_file(videos, output, model)]
    assert sorted(again) == ["0.mp4", "broken.mp4", "new.mp4"]
    table = READERS[kind](output)
    assert (len(table), table["video"].nunique(), table["error"].notna().sum()) == (8, 8, 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == [output.name, "videos"]


def test_a_killed_run_loses_nothing_and_repeats_nothing(videos, tmp_path):
    script = (
        "import os, sys, footage; from vidlab.archive import storing_each\n"
        "for n, _ in enumerate(storing_each(*sys.argv[1:], footage.Brightness())):\n"
        "    if n == 3: os.kill(os.getpid(), 9)"
    )
    output, model = tmp_path / "out.parquet", Brightness()
    assert subprocess.run([sys.executable, "-c", script, videos, output], cwd=Path(__file__).parent).returncode == -9
    list(classify_to_file(videos, output, model))
    assert model.views_seen == 3
    assert pd.read_parquet(output)["label"].value_counts().to_dict() == {"Brighter": 3, "Darker": 3}


def test_other_files_other_settings_and_other_runs_are_left_alone(videos, tmp_path):
    (mine := tmp_path / "mine.csv").write_text("path,label\na.mp4,run\n")
    with pytest.raises(VidlabError, match="not vidlab's results"):
        list(classify_to_file(videos, mine, Brightness()))
    assert mine.read_text() == "path,label\na.mp4,run\n"
    running = storing_each(videos, tmp_path / "out.csv", Brightness())
    next(running)
    with pytest.raises(VidlabError, match="another run"):
        next(classify_to_file(videos, tmp_path / "out.csv", Brightness()))
    list(running)
    with pytest.raises(VidlabError, match="other settings"):
        next(classify_to_file(videos, tmp_path / "out.csv", Brightness(), views="2x1"))
    assert len(pd.read_csv(tmp_path / "out.csv")) == 7
