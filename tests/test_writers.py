"""No output replaces an input, and a kill or a full disk loses no more than it must."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import vidlab
from footage import Brightness, fade, fades, numbers, write
from vidlab import archive
from vidlab.archive import classify_to_file
from vidlab.cli import main
from vidlab.errors import DataError, ModelError, VidlabError
from vidlab.storage import atomic
from vidlab.video.recorder import Recorder

HERE = Path(__file__).parent
RECORDING = """
import itertools, os, resource, sys, footage, vidlab
output, ending = sys.argv[1], int(sys.argv[2])
if not ending:
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
try:
    for window in vidlab.watch(map(footage.frame, itertools.count()), footage.Brightness(), fps=30, output=output):
        if ending and window.end >= 10:
            os.kill(os.getpid(), ending)
except vidlab.VidlabError as error:
    print(error)
"""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, 0], ids=["kill", "terminate", "full disk"])
def test_a_recording_survives(tmp_path, ending):
    command = [sys.executable, "-c", RECORDING, tmp_path / "a.mp4", str(int(ending))]
    result = subprocess.run(command, cwd=HERE, capture_output=True, text=True)
    assert (result.returncode, "cannot be written" in result.stdout) == (-ending, not ending)
    video = vidlab.Video(tmp_path / "a.mp4")
    assert (os.listdir(tmp_path), video.duration > (7 if ending else 1)) == (["a.mp4"], True)
    assert [numbers(each)[0] for each in video.stream()] == list(range(len(video)))


@pytest.mark.parametrize("overwrite", [False, True])
def test_two_runs_never_share_a_recording(tmp_path, overwrite):
    source = write(tmp_path / "a.mp4", 120)
    first, second = (
        iter(vidlab.watch(source, Brightness(), output=tmp_path / "out.mp4", overwrite=overwrite)) for _ in "ab"
    )
    next(first)
    with pytest.raises(VidlabError, match=r"another run|already exists"):
        next(second)
    list(first)
    assert len(vidlab.Video(tmp_path / "out.mp4")) == 120


def test_each_caption_lands_on_its_own_stretch(tmp_path):
    with Recorder(tmp_path / "a.mp4") as recorder:
        for number in range(60):
            recorder.add(torch.full((3, 96, 160), 255, dtype=torch.uint8), number / 10)
            if number % 10 == 9 and number > 10:  # a window of 2 s, every second
                end = (number + 1) // 10
                recorder.caption(vidlab.Span(end - 2, end, "射箭" if end in (3, 6) else None))
    video = vidlab.Video(tmp_path / "a.mp4")
    captioned = np.flatnonzero(video.frames_at(video.times).pixels[:, 0, 1, 1] < 128)
    assert captioned.tolist() == [*range(15, 25), *range(45, 60)]


def test_no_command_replaces_an_input_or_unasked_anything_else(tmp_path, checkpoint, monkeypatch, capsys):
    monkeypatch.chdir(fades(tmp_path, 2))
    Path("labels.csv").write_text("path,label\nbrighter/0.mp4,a\ndarker/0.mp4,b\n")
    Path("names.txt").write_text("a\nb\n")
    Path("link.csv").symlink_to("labels.csv")
    model, clip = ["--model", str(checkpoint("clip"))], "brighter/0.mp4"
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for words in (
        ["evaluate", "labels.csv", "--csv", "labels.csv"],
        ["evaluate", ".", "--csv", "link.csv"],
        ["ablate", "labels.csv", "--csv", clip],
        ["locate", clip, "--labels", "names.txt", "--output", "names.txt"],
        ["locate", clip, "--output", clip],
        ["watch", clip, "--output", clip],
        ["watch", "darker/0.mp4", "--idle", clip, "--output", clip],
        ["export", "--labels", "names.txt", "--output", "names.txt"],
        ["extract", ".", "--output", "brighter"],
        ["classify", clip, "--labels", "labels.csv", "--output", "labels.csv"],
    ):
        assert main([*words, *model, "--overwrite"]) == 1
        assert "is an input too" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    for words in (["evaluate", "labels.csv", "--csv"], ["locate", clip, "--output"], ["classify", clip, "--output"]):
        Path("mine.csv").write_text("precious")
        assert (main([*words, "mine.csv", *model]), Path("mine.csv").read_text()) == (1, "precious")
        assert (main([*words, "mine.csv", *model, "--overwrite"]), Path("mine.csv").read_text() != "precious") == (
            0,
            True,
        )


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_a_rerun_keeps_awkward_labels_and_names(tmp_path, kind):
    videos, output, model = fades(tmp_path / "videos", 1), tmp_path / f"a.{kind}", Brightness()
    fade(videos / "two\rlines.mp4", 9, 9)
    model.labels = ("None", "NA", "nan")
    classify_to_file(videos, output, model)
    before = output.read_bytes()
    assert (list(classify_to_file(videos, output, model)), output.read_bytes()) == ([], before)
    (videos / "zzz.mp4").write_text("broken")
    classify_to_file(videos, output, model)
    assert kind == "parquet" or output.read_bytes().startswith(before)


def test_rows_scored_in_different_ways_never_mix(tmp_path, checkpoint, monkeypatch):
    videos, output = fades(tmp_path / "videos", 2), tmp_path / "a.csv"
    vidlab.fit(videos, tmp_path / "fitted", checkpoint("xclip"))
    classify_to_file(videos, output, vidlab.load_model(tmp_path / "fitted", precision="float32"))
    moved = shutil.copytree(tmp_path / "fitted", tmp_path / "elsewhere/renamed")
    assert list(classify_to_file(videos, output, vidlab.load_model(moved, precision="float32"))) == []
    with pytest.raises(VidlabError, match="other settings"):
        classify_to_file(videos, output, vidlab.load_model(moved, precision="bfloat16"))
    monkeypatch.setattr(archive, "SCORING", -1)
    with pytest.raises(VidlabError, match="other settings"):
        classify_to_file(videos, output, vidlab.load_model(moved, precision="float32"))


def test_a_password_is_never_printed_or_saved(tmp_path, checkpoint, capsys):
    address, output = "http://user:secret@127.0.0.1:9/a.mp4?key=secret", tmp_path / "a.csv"
    model, good = ["--model", str(checkpoint("clip"))], str(fade(tmp_path / "b.mp4", 0, 9))
    assert main(["classify", address, good, "--output", str(output), *model]) == 0
    assert (
        "this takes files" in (printed := "".join(capsys.readouterr())) and "secret" not in printed + output.read_text()
    )
    for words in (
        ["search", "a", address],
        ["locate", address],
        ["evaluate", address],
        ["classify", good, "--labels", address],
    ):
        assert main([*words, *model]) == 1
    with pytest.raises(SystemExit):
        main(["models", address])
    assert "secret" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("share", np.linspace(0, 0.9, 10))
def test_a_shard_with_zeroed_bytes_is_damaged(tmp_path, share):
    data, model = tmp_path / "data", Brightness()
    for number in range(4):
        fade(data / ("brighter", "darker")[number % 2] / f"{number}.mp4", 200 - number, 100)
    vidlab.extract(data, tmp_path / "shards", model)
    content = bytearray((shard := tmp_path / "shards/shard-000000.tar").read_bytes())
    at = int(share * len(content.rstrip(b"\0"))) // 512 * 512
    content[at : at + 4096] = bytes(4096)
    shard.write_bytes(content)
    try:
        complaint = vidlab.evaluate(tmp_path / "shards", model).failures[0]
    except DataError as error:
        complaint = str(error)
    assert "damaged" in complaint


def test_a_fitted_classifier_is_as_it_was_fitted(tmp_path, checkpoint, small):
    data = fades(tmp_path / "data", 3)
    fitted = vidlab.fit(data, tmp_path / "quick", checkpoint("xclip"), fast=True)
    assert vidlab.load_model(fitted).fast
    assert np.allclose(
        vidlab.features(data, fitted).vectors,
        vidlab.features(data, vidlab.load_model(checkpoint("xclip"), fast=True)).vectors,
    )
    with pytest.raises(VidlabError, match="no option 'lr'"):
        vidlab.fit(data, tmp_path / "typo", small(), lr=0.1)
    vidlab.extract(data, tmp_path / "shards", small())
    fitted = vidlab.fit(tmp_path / "shards", tmp_path / "plain", small())
    assert [vidlab.evaluate(each, fitted).protocol["training_clips"] for each in (data, tmp_path / "shards")] == [6, 6]
    (tmp_path / "usual").touch()
    assert {stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "usual", *fitted.output.rglob("*.*"))} == {
        stat.S_IMODE((tmp_path / "usual").stat().st_mode)
    }


def test_an_export_has_the_classifiers_window_and_a_lone_label_its_rivals(tmp_path, checkpoint):
    import onnxruntime

    fitted = vidlab.fit(fades(tmp_path / "data", 2), tmp_path / "fitted", checkpoint("xclip"))
    vidlab.export_onnx(fitted, tmp_path / "a.onnx")
    facts = onnxruntime.InferenceSession(tmp_path / "a.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(facts["window_seconds"]) == pytest.approx(2 / 3, abs=0.1)
    vidlab.export_onnx(checkpoint("clip"), tmp_path / "b.onnx", ["zzz"])
    (scores,) = onnxruntime.InferenceSession(tmp_path / "b.onnx").run(
        None, {"frames": np.zeros((1, 9, 9, 3), np.uint8)}
    )
    assert (scores.shape, scores[0] < 0.5) == ((1,), True)


def test_a_classifier_called_like_a_stock_model(tmp_path, checkpoint, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted = vidlab.fit(fades(tmp_path / "data", 2), "vjepa2", checkpoint("xclip"))
    with pytest.raises(ModelError, match=r"\./vjepa2 for the folder, or facebook/vjepa2"):
        vidlab.load_model("vjepa2")
    assert {vidlab.load_model(each).labels for each in ("./vjepa2", fitted, Path("vjepa2"))} == {("brighter", "darker")}


def test_a_rerun_clears_what_a_kill_left_but_not_what_is_in_use(tmp_path):
    script = (
        "import os, sys, vidlab.storage as s\nwith s.atomic(sys.argv[1]) as new: new.mkdir(); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "out"])
    assert os.listdir(tmp_path)
    with atomic(tmp_path / "out") as slow:
        slow.write_text("slow")
        with atomic(tmp_path / "out") as quick:
            quick.write_text("quick")
    assert (os.listdir(tmp_path), (tmp_path / "out").read_text()) == (["out"], "slow")


FULL_DISK = """
import resource, sys
from vidlab.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
data, model, folder = sys.argv[1:]
for words in ("fit", "fit --method attentive --epochs 1", "extract", "classify"):
    assert main([*words.split(), data, "--model", model, "--output", f"{folder}/out.csv"]) == 1
"""


def test_a_full_disk_is_one_line(tmp_path, checkpoint):
    command = [sys.executable, "-B", "-c", FULL_DISK, fades(tmp_path / "data", 4), checkpoint("xclip"), tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    lines = [line for line in result.stderr.splitlines() if "vidlab: " in line or "Traceback" in line]
    assert (result.returncode, [": cannot be written" in line for line in lines]) == (0, [True] * 4)
    assert not list(tmp_path.glob(".*"))


def test_a_recording_that_never_starts_replaces_nothing(tmp_path):
    (tmp_path / "old.mp4").write_text("old")
    for name in ("old.mp4", "new.mp4"):
        with pytest.raises(VidlabError, match="uint8"):
            list(vidlab.watch(iter([np.zeros(3)]), Brightness(), fps=30, output=tmp_path / name, overwrite=True))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.mp4", "old")]
