"""The default views ignore nothing, and any form of footage or stretch of it can be given."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vidlab
from footage import Brightness, fades, frame, numbers, write
from vidlab import sampling
from vidlab.catalog import CATALOG
from vidlab.data import Example
from vidlab.errors import VideoError
from vidlab.sampling import AUTO


def lights_up_at_the_edge(number, width=170):
    pixels = np.full((96, width, 3), 20, np.uint8)
    pixels[:, -32:] += 3 * number
    return pixels


@given(st.integers(16, 64), st.integers(16, 2000), st.booleans(), st.floats(0, 1))
def test_every_part_of_a_picture_is_seen(short, long, upright, place):
    pixels = torch.zeros(1, 3, short, long, dtype=torch.uint8)
    pixels[..., min(long - 1, int(place * long))] = 255
    squares = AUTO.squares(pixels.mT if upright else pixels, replace(CATALOG["xclip"], crop=32))
    assert squares.max() > 0
    assert len(squares) == 1 if max(long / short, short / long) <= 2 else 2 <= len(squares) <= sampling.MOST_TILES


@given(st.floats(0.1, 1e5), st.sampled_from(list(CATALOG.values())))
def test_windows_cover_a_long_video_up_to_the_cap(duration, record):
    times, window = AUTO.times(duration, record), record.window or 10
    assert times.min() >= 0 and times.max() <= duration
    if duration <= 3 * window:
        assert np.array_equal(times, sampling.sample_times(duration, record))
    elif duration > 3.001 * window:
        assert len(times) == min(16, np.ceil(duration / window - 1e-6))
        assert times.min() < window and times.max() > duration - window
        assert np.ptp(times, axis=1).max() < window


@pytest.mark.parametrize("width", [170, 500])
def test_action_at_the_edge_is_seen_by_default(tmp_path, width):
    path, model = write(tmp_path / "a/1.mp4", draw=lambda n: lights_up_at_the_edge(n, width)), Brightness()
    centre, whole = (vidlab.classify(path, model, **how)[0]["brighter"] for how in ({"views": "1x1"}, {}))
    assert whole > centre + 0.1
    assert next(iter(vidlab.watch(path, model))).scores["brighter"] == pytest.approx(whole, abs=1e-3)
    data = vidlab.data.LabelledClips([Example(path, "a")], "one clip")
    assert (
        np.ptp(vidlab.features(data, model, views="1x1").vectors) < 0.01 < np.ptp(vidlab.features(data, model).vectors)
    )


def test_an_hour_is_read_from_end_to_end(tmp_path, small, capsys):
    vidlab.progress.say_once.cache_clear()
    for name in ("opening something", "closing something"):
        write(tmp_path / name / "a.mkv", times=np.arange(360) * 10)
    result = vidlab.evaluate(tmp_path, small("vjepa2"))
    assert (result.outcomes[0].times.min(), result.outcomes[0].times.max()) == (0, pytest.approx(3590, abs=10))
    assert [result.protocol[key] for key in ("views", "picture", "most_windows")] == ["auto", "whole", 16]
    assert capsys.readouterr().err.count("16 evenly spread windows") == 1


@pytest.mark.parametrize("method", ["probe", "attentive", "last-blocks"])
@pytest.mark.parametrize("views", ["auto", "1x1"])
def test_a_classifier_is_fed_as_it_was_fitted(tmp_path, small, method, views):
    data = fades(tmp_path / "data", 3)
    write(data / "darker/long.mkv", times=np.arange(40))
    fitted = vidlab.fit(data, tmp_path / "out", small(), method=method, views=views, epochs=1)
    assert json.loads((tmp_path / "out/classifier.json").read_text())["views"] == views
    clip, model = vidlab.Video(vidlab.demo_clip()).frames_at([1, 2, 3, 4]), vidlab.load_model(fitted)
    assert torch.equal(model.prepare(clip), small().prepare(clip, "auto" if views == "auto" else 1))
    assert len(vidlab.classify(data / "darker/long.mkv", model)[0].times) == (4 if views == "auto" else 1)


def test_frames_in_any_form_score_alike(tmp_path, small):
    model, frames = small(), np.stack([frame(n) for n in range(60)])
    (tmp_path / "clip").mkdir()
    for number, pixels in enumerate(frames):
        Image.fromarray(pixels).save(tmp_path / f"clip/img_{number + 1}.png")
    clip = vidlab.Video(tmp_path / "clip").frames_at(np.arange(60) / 30)
    assert numbers(clip) == list(range(60))
    expected = vidlab.classify(clip, model, "a,b")[0].probabilities
    forms = [frames, list(frames), iter(frames), map(Image.fromarray, frames), clip.pixels, tmp_path / "clip", [frames]]
    for form in forms:
        (scores,) = vidlab.classify(form, model, "a,b")
        assert scores.probabilities == pytest.approx(expected, abs=1e-6)
    assert model.scores(frames, "a,b").probabilities == pytest.approx(expected, abs=1e-2)
    for form in (frames, iter(frames), clip, tmp_path / "clip", vidlab.Video(frames).stream()):
        (window,) = vidlab.watch(form, model, "a,b", fps=30)
        assert window.scores.probabilities == pytest.approx(expected, abs=1e-5)
    assert len(vidlab.classify(np.stack([frames, frames]), model)) == 2
    assert vidlab.Video(frames, fps=10).duration == 6
    assert numbers(vidlab.Video(clip[::-1]).frames_at([0])) == [59]
    assert vidlab.find_boundaries(frames) == vidlab.find_boundaries(clip)
    assert vidlab.search("a", frames, small("clip"))[0].end <= 2


@pytest.mark.parametrize(
    "bad", [np.zeros((4, 8, 8, 3)), np.zeros((8, 8, 3), np.uint8), np.zeros((4, 8, 8, 4), np.uint8)]
)
def test_other_arrays_are_refused(bad):
    with pytest.raises(VideoError, match="must be uint8 RGB"):
        vidlab.classify(bad, Brightness())


def test_a_stretch_is_only_that_stretch(tmp_path, small):
    shots = [
        np.random.default_rng(n).integers(0, 255, (6, 10, 3), np.uint8).repeat(16, 0).repeat(16, 1) for n in range(5)
    ]
    path = write(tmp_path / "a.mp4", 300, draw=lambda n: shots[n // 60] // (1 + n // 60 % 2 * 3))
    part, model = Example(path, start=3, end=7.5), small("clip")
    assert vidlab.find_boundaries(path) == pytest.approx([2, 4, 6, 8], abs=0.1)
    assert vidlab.find_boundaries(part) == pytest.approx([4, 6], abs=0.1)
    for spans in (vidlab.search("a", part, model), vidlab.locate(part, "a,b", model, ordered=True)):
        assert spans and all(3 <= span.start <= span.key_time <= span.end <= 7.5 for span in spans)
    for boundaries in (False, True):
        windows = list(vidlab.watch(part, Brightness(), boundaries=boundaries))
        assert (windows[0].start, windows[-1].end) == (3, 7.5)
    assert [time for window in windows for time in window.boundaries] == pytest.approx([4, 6], abs=0.1)


def test_a_boundary_at_the_very_end_is_kept(tmp_path):
    shots = [np.random.default_rng(n).integers(0, 255 >> 2 * n, (6, 10, 3), np.uint8) for n in range(2)]
    path = write(tmp_path / "a.mp4", 96, draw=lambda n: shots[n >= 84].repeat(16, 0).repeat(16, 1))
    seen = [time for window in vidlab.watch(path, Brightness(), boundaries=True) for time in window.boundaries]
    assert seen == vidlab.find_boundaries(path, causal=True) == pytest.approx([2.8], abs=0.1)
