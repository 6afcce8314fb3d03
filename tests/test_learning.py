"""The feature cache, episodes, fitting and saved classifiers."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vidlab
from footage import Brightness, fade, fades
from vidlab import curriculum, probes
from vidlab.episodes import draw_episodes, score_episodes
from vidlab.errors import DataError, ModelError, VidlabError
from vidlab.inference import cache, pipeline
from vidlab.labels import kinetics400
from vidlab.overlap import overlapping
from vidlab.training import loop
from vidlab.training.augment import augment

FIXTURE = Path(__file__).parent / "fixtures" / "classifier-format-1"


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("VIDLAB_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    root = tmp_path_factory.mktemp("colours")
    for name, tint in (("red", (1, 0.2, 0.2)), ("=green", (0.2, 1, 0.2)), ("blue", (0.2, 0.2, 1))):
        for n in range(4):
            fade(root / name / f"{n}.mp4", 120 + 20 * n, 200 - 9 * n, 30, tint)
    return root


@pytest.fixture
def decoded(monkeypatch):
    files, decode = [], pipeline.decode
    monkeypatch.setattr(pipeline, "decode", lambda each, *rest: files.append(each.path.name) or decode(each, *rest))
    return files


def test_the_cache_follows_content_and_settings(tmp_path, decoded):
    folder, model = fades(tmp_path / "a", 2), Brightness()
    first = vidlab.features(folder, model).vectors
    decoded.clear()
    moved = shutil.move(folder, tmp_path / "b")
    assert np.array_equal(vidlab.features(moved, model).vectors, first)
    assert decoded == []
    fade(moved / "darker/1.mp4", 0, 9)
    assert vidlab.features(moved, model).vectors[3].max() < 0.1
    assert decoded == ["1.mp4"]
    for change in ({"revision": "other"}, {"dtype": torch.bfloat16}, {"fast": True}):
        vars(model).update(change)
        vidlab.features(moved, model)
    vidlab.features(moved, model, sampling="uniform")
    assert len(decoded) == 1 + 4 * 4


def test_a_damaged_entry_is_made_again_and_writers_may_race(tmp_path, decoded):
    folder = fades(tmp_path, 2)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: vidlab.features(folder, Brightness()).vectors, range(3)))
    cut, flipped, *_ = vidlab.storage.cache_folder("features").glob("*/*.safetensors")
    cut.write_bytes(cut.read_bytes()[:50])
    flipped.write_bytes(flipped.read_bytes()[:-12] + b"\x7f" + flipped.read_bytes()[-11:])
    decoded.clear()
    assert all(np.allclose(vidlab.features(folder, Brightness()).vectors, each) for each in results)
    assert (len(decoded), cache.size()[0]) == (2, 4)
    cache.clear()
    assert cache.size() == (0, 0)


@given(st.integers(0, 1000), st.integers(2, 5), st.integers(1, 5), st.booleans())
def test_episodes_are_sound(seed, ways, shots, shared):
    labels = np.repeat(np.arange(6), 12)
    groups = np.arange(72) % 4 if shared else np.arange(72) // 2
    plan = [labels, groups, np.full(72, "either"), ways, shots, 3, seed]
    for (support, queries), (again, _) in zip(draw_episodes(*plan), draw_episodes(*plan), strict=True):
        assert np.array_equal(support, again)
        assert np.unique(labels[np.unique(support)], return_counts=True)[1].tolist() == [shots] * ways
        assert set(labels[queries]) == set(labels[support])
        assert not set(groups[support]) & set(groups[queries])


def test_every_class_and_clip_gets_its_turn():
    labels = np.repeat(np.arange(6), 8)
    drawn = draw_episodes(labels, np.arange(48), np.full(48, "either"), 3, 2, 200)
    assert len(np.unique(np.concatenate([support for support, _ in drawn]))) == 48


@pytest.mark.parametrize("classifier", probes.CLASSIFIERS)
def test_shuffled_labels_give_chance_and_more_episodes_no_narrower_interval(classifier):
    generator, labels, groups = np.random.default_rng(0), np.repeat(np.arange(5), 40), np.arange(200)
    vectors = np.eye(64)[labels] + generator.normal(0, 0.1, (200, 64))

    def score(labels, count):
        episodes = list(draw_episodes(labels, groups, np.full(200, "either"), 5, 5, count))
        accuracy, each = score_episodes(vectors, labels, groups, episodes, classifier)
        assert accuracy.value == pytest.approx(each.mean())
        return accuracy

    shuffled = generator.permutation(labels)
    few, many = score(shuffled, 20), score(shuffled, 200)
    assert score(labels, 20).value > 0.99
    assert many.low < 0.2 < many.high
    assert many.high - many.low == pytest.approx(few.high - few.low, rel=0.1)


def test_the_probe_equals_scikit_learn_on_all_dimensions():
    from sklearn.linear_model import LogisticRegression

    vectors, labels = np.random.default_rng(0).normal(size=(12, 40)), np.arange(12) % 2
    scaled = (vectors - vectors.mean(0)) / vectors.std(0).mean()
    weight, bias = probes.logistic(vectors, labels)
    expected = LogisticRegression(max_iter=1000).fit(scaled, labels).decision_function(scaled)
    assert np.diff(vectors @ weight.T + bias).ravel() == pytest.approx(expected, abs=0.02)


def test_overlap():
    found = overlapping(["HighJump", "Jump", "Knitting", "Tabla", "surfing"], kinetics400())
    assert (found["HighJump"], found["Knitting"], "Tabla" in found) == ("high jump", "knitting", False)
    assert "jump" in found["Jump"]


def test_fewshot(tmp_path):
    folder = fades(tmp_path)
    result = vidlab.fewshot(folder, model=Brightness(), ways=2, shots=2, episodes=10)
    assert (result.accuracy.value, result.episodes, list(result.overlap)) == (1, 10, ["brighter", "darker"])
    assert "was taught" in repr(result)
    for options, cause in (
        ({"ways": 2, "shots": 6}, "'brighter' has too few"),
        ({"ways": 3}, "only 'brighter', 'darker'"),
        ({"ways": 2, "exclude_overlap": True}, "without 'brighter'"),
    ):
        with pytest.raises(DataError, match=cause):
            vidlab.fewshot(folder, model=Brightness(), **options)


@pytest.mark.parametrize("family", ["xclip", "videomae", "timesformer", "vivit", "vjepa2", "siglip"])
@pytest.mark.parametrize("method", ["probe", "attentive", "lora", "last-blocks"])
def test_what_is_saved_is_what_was_trained(colours, small, tmp_path, family, method):
    result = vidlab.fit(colours, tmp_path / "out", small(family), method=method, epochs=3 + 9 * (method == "attentive"))
    assert result.accuracy.value == 1
    assert {file.suffix for file in tmp_path.rglob("*.*")} <= {".json", ".safetensors", ".txt", ".jinja"}
    if method != "probe":
        data, model = vidlab.labelled_clips(colours), vidlab.load_model(result, precision="float32")
        validation = data.partition()[1]
        logits = torch.tensor(np.log([scores.probabilities for scores in vidlab.classify(validation, model)]))
        truth = torch.tensor([data.classes.index(each.label) for each in validation])
        loss = torch.nn.functional.cross_entropy(logits, truth, label_smoothing=0.05)
        assert loss == pytest.approx(result.history["val_loss"].min(), abs=5e-3)
        assert result.history["val_loss"].min() < result.history["val_loss"][0]


def test_a_classifier_moves_and_serves_everywhere(colours, checkpoint, tmp_path, decoded):
    backbone = shutil.copytree(checkpoint("xclip"), tmp_path / "backbone")
    vidlab.fit(colours, tmp_path / "first", backbone)
    decoded.clear()
    vidlab.fit(colours, tmp_path / "second", backbone)
    assert decoded == []
    here = vidlab.classify(colours / "red/0.mp4", tmp_path / "first")[0]
    shutil.rmtree(backbone), (tmp_path / "far").mkdir(), shutil.move(tmp_path / "first", tmp_path / "far/moved")
    command = [sys.executable, "-m", "vidlab", "classify", colours / "red/0.mp4", "--model", "moved", "--json"]
    there = json.loads(subprocess.check_output(command, cwd=tmp_path / "far"))
    assert [(each["label"], each["score"]) for each in there["top"]] == here.top()
    assert vidlab.watch(vidlab.demo_clip(), tmp_path / "second").window == pytest.approx(1, abs=0.1)
    assert "fitted on 12 of these very clips" in repr(vidlab.evaluate(colours, tmp_path / "second"))


def test_a_hub_backbone_is_pinned_and_not_copied(colours, checkpoint, tmp_path, monkeypatch):
    snapshot, asked = shutil.copytree(checkpoint("videomae"), tmp_path / "snapshots" / ("a" * 40)), []
    monkeypatch.setattr(vidlab.hub, "download", lambda *_, revision: asked.append(revision) or snapshot)
    vidlab.load_model(vidlab.fit(colours, tmp_path / "out", "someone/model"))
    assert (asked[0], asked[-1], len(list((tmp_path / "out").iterdir()))) == (None, "a" * 40, 2)


def test_nothing_is_overwritten_unasked(colours, small, tmp_path):
    vidlab.fit(colours, tmp_path / "out", small())
    with pytest.raises(VidlabError, match="already exists"):
        vidlab.fit(colours, tmp_path / "out", small())
    vidlab.fit(colours, tmp_path / "out", small("clip"), overwrite=True)
    assert vidlab.load_model(tmp_path / "out").checkpoint.family == "clip"
    with pytest.raises(VidlabError, match="not a classifier's"):
        vidlab.fit(colours, tmp_path, small(), overwrite=True)


def test_too_few_clips_or_one_class_is_named(colours, small, tmp_path):
    data = vidlab.labelled_clips(colours)
    for part, cause in ((data[:4], "only the class '=green'"), (data[:5], "too few clips of 'blue'")):
        with pytest.raises(DataError, match=cause):
            vidlab.fit(part, tmp_path / "out", small())


def test_format_1_still_opens(colours):
    model = vidlab.load_model(FIXTURE, precision="float32")
    expected = json.loads(FIXTURE.with_suffix(".json").read_text())
    views = torch.arange(4 * 3 * 16 * 16).remainder(251).byte().view(1, 4, 3, 16, 16)
    assert model.logits(views)[0].tolist() == pytest.approx(expected, abs=1e-4)
    assert (model.labels, model.watch_seconds) == (("=green", "blue", "red"), pytest.approx(1, abs=0.1))


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("classifier.json", lambda data: data.replace(b'"format": 1', b'"format": 3'), "format 3.*Upgrade"),
        ("classifier.json", lambda data: data[:40], "damaged"),
        ("classifier.json", lambda data: data.replace(b'"blue",', b""), "damaged"),
        ("classifier.json", lambda data: data.replace(b'"sampling"', b'"other"'), "damaged"),
        ("classifier.safetensors", lambda data: data[:-4] + b"oops", "damaged"),
    ],
)
def test_a_damaged_or_newer_classifier_is_refused(tmp_path, file, change, cause):
    target = shutil.copytree(FIXTURE, tmp_path / "copy") / file
    target.write_bytes(change(target.read_bytes()))
    with pytest.raises(ModelError, match=f"copy.*{cause}"):
        vidlab.load_model(tmp_path / "copy")


def test_a_killed_run_resumes_to_the_same_weights(colours, small, tmp_path, monkeypatch):
    def run(name):
        vidlab.fit(colours, tmp_path / name, small("videomae"), method="lora", epochs=3)
        return (tmp_path / name / "classifier.safetensors").read_bytes()

    whole, steps, gradients = run("whole"), [], loop.Trainer._gradients

    def mortal(self, batch):
        steps.append(len(batch))
        if len(steps) == 4:  # the second step of the second epoch
            raise KeyboardInterrupt
        return gradients(self, batch)

    monkeypatch.setattr(loop, "SAVE_EVERY", 0)
    monkeypatch.setattr(loop.Trainer, "_gradients", mortal)
    with pytest.raises(KeyboardInterrupt):
        run("killed")
    assert run("killed") == whole
    assert len(steps) == 6 + 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["killed", "whole"]


def train_line(tmp_path, at_once, validation_label):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(2, 2), torch.tensor([[1.0, 0], [0, 1]] * 4)
    job = loop.Job(
        list(layer.parameters()),
        layer,
        lambda positions, _: [(inputs[i], i % 2) for i in positions],
        lambda: [(inputs[0], validation_label), (inputs[1], 1 - validation_label)],
        [4, 4],
    )
    history = loop.Trainer(job, loop.Recipe(10, 0.1, at_once=at_once), tmp_path / f"{at_once}{validation_label}").run()
    return layer.weight, history


def test_accumulation_changes_nothing_and_early_stopping_keeps_the_best(tmp_path):
    assert torch.allclose(train_line(tmp_path, 8, 0)[0], train_line(tmp_path, 3, 0)[0], atol=1e-5)
    weight, history = train_line(tmp_path, 8, 1)  # validation only gets worse
    torch.manual_seed(0)
    assert (len(history), torch.equal(weight, torch.nn.Linear(2, 2).weight)) == (4, True)


@given(st.integers(0, 1000))
def test_augmentation_keeps_left_right_and_time(seed):
    ramp = torch.arange(60).expand(5, 3, 40, 60) + 30 * torch.arange(5).view(5, 1, 1, 1)
    changed = augment(ramp.byte(), 32, np.random.default_rng(seed)).float()
    assert (changed[..., -1] > changed[..., 0]).all()
    assert (changed.mean(dim=(1, 2, 3)).diff() > 0).all()


def test_the_curriculum(tmp_path, capsys):
    weights = [curriculum.consistency_weight(done) for done in (0, 0.5, 1)]
    assert weights == pytest.approx([0.0628, 0.5, 0.9372], abs=1e-4)
    target = vidlab.labelled_clips(fades(tmp_path / "target", 4))
    for n, name in enumerate(["dim", "lit", "Darker"]):
        fade(tmp_path / "source" / name / "a.mp4", 100 * n, 100 * n + 9)
    size = curriculum.Size(side=16, frames=4, width=16, layers=1, pretraining_epochs=2, epochs=2, batch=2)
    options = {"seeds": [0], "ways": 2, "shots": 1}
    table = curriculum.study(
        tmp_path / "source",
        target[::4],
        target.only(target[i] for i in (1, 2, 5, 6)),
        size,
        keep=tmp_path / "kept",
        **options,
    )
    assert list(table.columns) == list(curriculum.ARMS)
    assert "overlap the target's: 'Darker'" in capsys.readouterr().err
    assert vidlab.load_model(tmp_path / "kept").labels == ("dim", "lit")
    with pytest.raises(DataError, match="shares a recording"):
        curriculum.study(tmp_path / "source", target, target, size, **options)
