import json
import os
import subprocess
import sys

import pytest

import vidlab
from footage import fade, fades
from vidlab.cli import main


@pytest.fixture
def run(capsys):
    def lines(*words, status=0):
        capsys.readouterr()
        assert main([*map(str, words), "--json"]) == status
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return lines


def test_help_does_not_import_torch():
    result = subprocess.run([sys.executable, "-X", "importtime", "-m", "vidlab", "--help"], capture_output=True)
    assert b"classify" in result.stdout
    assert b"torch" not in result.stderr


def test_classify(run, checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fade(tmp_path / "-dash.mp4", 0, 200)
    good, bad = run("classify", "-dash.mp4", "absent.mp4", "--model", checkpoint("xclip"), "--labels", "High_Jump,b")
    assert (good["video"], good["error"]) == ("-dash.mp4", None)
    assert {each["label"] for each in good["top"]} == {"High_Jump", "b"}
    assert sum(each["score"] for each in good["top"]) == pytest.approx(1)
    assert bad == {"video": "absent.mp4", "top": [], "error": "absent.mp4: no such file"}
    run("classify", "absent.mp4", "--model", checkpoint("xclip"), status=1)


def test_evaluate_ablate_and_data(run, checkpoint, tmp_path):
    model = ["--model", checkpoint("xclip")]
    (result,) = run("evaluate", fades(tmp_path, 2), *model, "--views", "2x3")
    assert (result["clips"], result["failed"], result["top5"], result["protocol"]["views"]) == (
        4,
        0,
        1,
        "2x3",
    )
    assert result["interval"][0] <= result["top1"] == result["mean_class"] <= result["interval"][1]
    lines = run("ablate", tmp_path, *model, "--single-frame", checkpoint("clip"))
    assert [line["variant"] for line in lines] == ["normal", "reversed", "shuffled", "static", "single-frame"]
    assert [row["clips"] for row in run("data", tmp_path)[0]["classes"]] == [2, 2]


def test_fit_fewshot_and_watch(run, checkpoint, tmp_path):
    model, data = ["--model", checkpoint("xclip")], fades(tmp_path / "data", 3)
    (fitted,) = run("fit", data, "--output", tmp_path / "out", *model)
    assert (fitted["output"], fitted["classes"]) == (str(tmp_path / "out"), ["brighter", "darker"])
    (result,) = run("fewshot", data, *model, "--ways", 2, "--shots", 1, "--episodes", 3)
    assert (result["episodes"], result["interval"][0] <= result["accuracy"]) == (3, True)
    windows = vidlab.watch(vidlab.demo_clip(), tmp_path / "out", window=6)
    lines = run("watch", vidlab.demo_clip(), "--model", tmp_path / "out", "--window", 6)
    keys = ("start", "end", "label", "score")
    assert [[line[key] for key in keys] for line in lines] == [[getattr(w, key) for key in keys] for w in windows]


def test_commands_for_long_video(run, checkpoint, tmp_path):
    clip, image, language = vidlab.demo_clip(), ["--model", checkpoint("clip")], ["--model", checkpoint("qwen3_vl")]
    good, bad = run("boundaries", clip, "absent.mp4", "--causal")
    assert (good["boundaries"], bad["boundaries"]) == (
        pytest.approx(vidlab.find_boundaries(clip, causal=True), abs=1e-3),
        [],
    )
    steps = run("locate", clip, "--labels", "b,a,b", "--ordered", *image, "--output", tmp_path / "a.json")
    assert [step["label"] for step in steps] == ["b", "a", "b"]
    assert {"video", "start", "end", "score"} <= set(run("search", "a", clip, *image)[0])
    assert len(run("ask", clip, "what", "--frames", 3, "--policy", "uniform", *language)[0]["evidence"]) == 3
    assert run("caption", clip, *language)[0]["video"] == str(clip)


def test_models_and_doctor(run):
    licences = {line["name"]: line["licence"] for line in run("models")}
    assert (licences["xclip"], licences["videomae"]) == ("MIT", "CC-BY-NC-4.0 (non-commercial)")
    assert next(line for line in run("doctor") if line["check"] == "pyav")["ok"]


def test_errors_are_one_line(capsys):
    assert main(["evaluate", "nowhere"]) == 1
    assert capsys.readouterr() == ("", "vidlab: nowhere: no such folder or file\n")


def test_dotenv_paths_start_from_the_file(tmp_path):
    (tmp_path / "clips").mkdir(), (tmp_path / "notebooks").mkdir()
    (tmp_path / ".env").write_text("HF_TOKEN=\nVIDLAB_DATA=clips\nOTHER=1\n")
    script = "import os, vidlab; print(*map(os.environ.get, ['VIDLAB_DATA', 'HF_TOKEN', 'OTHER']))"
    options = {"cwd": tmp_path / "notebooks", "env": {"PATH": os.environ["PATH"]}, "text": True}
    assert subprocess.check_output([sys.executable, "-c", script], **options) == f"{tmp_path / 'clips'} None None\n"
