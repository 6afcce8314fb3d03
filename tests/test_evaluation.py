"""classify, evaluate, ablate and compare, with a model whose answers are known."""

import numpy as np
import pandas as pd
import pytest
import torch

import vidlab
from footage import Brightness, fade, fades, write
from vidlab.errors import DataError, LabelMismatch
from vidlab.inference import pipeline


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = fades(tmp_path_factory.mktemp("fades"))
    (root / "darker" / "2_broken.mp4").write_text("no")
    return root


def test_classify_keeps_order_and_survives_bad_files(folder):
    paths = [folder / "darker/0.mp4", folder / "darker/2_broken.mp4", "absent.mp4", folder / "brighter/0.mp4"]
    results = vidlab.classify(paths, Brightness(), labels=["darker"])
    assert [scores.label for scores in results] == ["darker", None, None, "Brighter"]
    assert "2 of 4 videos failed" in repr(results)
    assert results.to_pandas()["error"].notna().tolist() == [False, True, True, False]
    assert len(vidlab.classify(folder, Brightness())) == 13


def test_views_average_probabilities(small, tmp_path):
    model, video = small("videomae"), vidlab.Video(write(tmp_path / "a.mp4", 120))
    scores = vidlab.classify(video, model, views="2x3")[0]
    views = torch.cat([model.prepare(video.frames_at(times), crops=3) for times in scores.times])
    assert len(views) == 6
    assert scores.probabilities == pytest.approx(model.logits(views).softmax(-1).mean(0).numpy(), abs=1e-6)


def test_decoding_never_runs_far_ahead():
    started = []
    results = pipeline.prefetch(started.append, range(10_000))
    next(results)
    results.close()
    assert len(started) <= 13


def test_evaluate(folder, tmp_path):
    rows = ["brighter/0.mp4,brighter", "brighter/1.mp4,brighter", "brighter/2.mp4,brighter"]
    rows += ["brighter/3.mp4,darker", "darker/2_broken.mp4,darker"]
    (tmp_path / "a.csv").write_text("\n".join(["path,label", *rows]))
    result = vidlab.evaluate(vidlab.labelled_clips(tmp_path / "a.csv", videos=folder), Brightness())
    assert (result.clips, result.failed, result.top1.value, result.mean_class.value) == (4, 1, 0.75, 0.5)
    assert [(each.example.path.name, each.rank) for each in result.mistakes()] == [("3.mp4", 3)]
    assert "2_broken.mp4" in repr(result)
    result.to_csv(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["rank"].tolist()[:4] == [1, 1, 1, 3]


def test_start_and_end_choose_the_frames(tmp_path):
    write(tmp_path / "a.mp4", 60, draw=lambda n: np.full((32, 32, 3), 240 - 7 * abs(n - 30), np.uint8))
    (tmp_path / "a.csv").write_text("path,label,start,end\na.mp4,brighter,0,1\na.mp4,darker,1,9\na.mp4,darker,5,6")
    result = vidlab.evaluate(tmp_path, Brightness())
    assert (result.clips, result.top1.value) == (2, 1)
    assert "starts at 5 s" in result.failures[0]


def test_which_labels_an_open_vocabulary_model_gets(folder, small, tmp_path):
    model = small("xclip")
    assert vidlab.evaluate(folder, model).protocol["labels"] == "the data's own 2 classes"
    assert len(vidlab.evaluate(folder, model, "darker,BRIGHTER,other").labels) == 3
    fade(tmp_path / "HighJump/a.mp4", 0, 99)
    assert vidlab.evaluate(tmp_path, model).protocol["labels"] == "the 400 Kinetics labels"
    for chosen, labels in ((model, "darker,other"), (small("vivit"), None)):
        with pytest.raises(LabelMismatch, match="brighter"):
            vidlab.evaluate(folder, chosen, labels)


def test_ablate_decodes_once_and_shows_the_swap(folder, small, monkeypatch):
    decoded, decode = [], pipeline.decode
    monkeypatch.setattr(pipeline, "decode", lambda each, *rest: decoded.append(each) or decode(each, *rest))
    model = Brightness()
    result = vidlab.ablate(folder, model, single_frame=small("clip"))
    assert (len(decoded), model.views_seen) == (13, 4 * 12)
    assert [result[name].top1.value for name in ("normal", "reversed", "static")] == [1, 0, 0]
    assert result.swaps().to_numpy().tolist() == [[0, 6], [6, 0]]
    assert result.verdict.startswith("Motion matters")
    assert result.to_pandas()["controlled"].tolist() == [True] * 4 + [False]
    assert result["single-frame"].failed == 1


def test_ablate_admits_too_few_clips(folder):
    data = vidlab.labelled_clips(folder)[:1]
    assert vidlab.ablate(data, Brightness(), single_frame=None).verdict.startswith("Too few clips to tell")


def test_ablate_probes_a_head_that_cannot_name_the_classes(folder):
    model = Brightness()
    model.labels = ("a", "b", "c")
    result = vidlab.ablate(folder, model, single_frame=None)
    assert "probe" in result["normal"].protocol["labels"]
    assert (result["normal"].top1.value, result["reversed"].top1.value) == (1, 0)


def test_compare_ranks_only_within_one_label_space(checkpoint, small, tmp_path):
    for n, label in enumerate(["opening something", "closing something"] * 2):
        fade(tmp_path / label / f"{n}.mp4", 50 * n, 0)
    result = vidlab.compare(tmp_path, [small("xclip"), *map(checkpoint, ("clip", "vjepa2", "vivit"))])
    assert [sorted(league) for league in result.leagues] == [["clip", "xclip"], ["vjepa2"]]
    assert list(result.left_out) == ["vivit"]
    assert len(result.verdicts) == 1
    assert "too close to call" in result.verdicts[0]
    assert (result.to_pandas()[["gflops_x_views", "peak_gb", "clips_per_s", "forward_clips_per_s"]] > 0).all(axis=None)
    with pytest.raises(DataError, match="different labels"):
        result["xclip"].minus(result["vjepa2"])
