"""Boundaries, the index, search and localisation."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import vidlab
from footage import Brightness, write
from vidlab import localisation
from vidlab.boundaries import Detector
from vidlab.boundaries.head import Head, fit_head
from vidlab.data import Example, generated, reels
from vidlab.errors import ModelError
from vidlab.inference import timeline
from vidlab.metrics import boundary_f1, temporal_map

SIZE = (96, 128)
PICTURES = [np.array(generated.photograph(name).resize(SIZE[::-1])) for name in generated.PHOTOGRAPHS]


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    root = tmp_path_factory.mktemp("stills")
    return [Example(write(root / f"{n}.mp4", 75, draw=lambda _, n=n: PICTURES[n]), str(n)) for n in range(4)]


@pytest.mark.parametrize("causal", [False, True])
def test_cuts_and_camera_moves_are_found(stills, causal):
    for reel in (reels.splice(stills, size=SIZE), reels.camera_moves(stills[0], seconds=7, size=(192, 256))):
        assert vidlab.find_boundaries(reel, causal=causal) == pytest.approx(list(reel.boundaries), abs=0.2)
    assert vidlab.find_boundaries(stills[0], causal=causal) == []


def dip(n):
    return PICTURES[n >= 60] * min(1, abs(n - 60) / 12)


def dissolve(n):
    return (share := np.clip((n - 48) / 24, 0, 1)) * PICTURES[3] + (1 - share) * PICTURES[2]


def starts_moving(n):
    picture, left = PICTURES[3].copy(), 10 + max(0, n - 60)
    picture[30:70, left : left + 30] = PICTURES[0][20:60, 40:70]
    return picture


@pytest.mark.parametrize(
    ("draw", "expected"),
    [(dip, [2]), (dissolve, [2]), (starts_moving, [2]), (lambda n: PICTURES[0] | 200 * (n == 60), [])],
    ids=["fade", "dissolve", "action", "flash"],
)
def test_other_changes(tmp_path, draw, expected):
    path = write(tmp_path / "a.mp4", 120, draw=lambda n: draw(n).astype(np.uint8))
    assert vidlab.find_boundaries(path) == pytest.approx(expected, abs=0.45)


@settings(max_examples=12)
@given(st.lists(st.integers(0, 3), min_size=6, max_size=6), st.integers(20, 80), st.booleans())
def test_later_frames_never_change_what_was_reported(shots, turn, trained):
    torch.manual_seed(0)
    head = Head() if trained else None

    def reports(pick):
        detector = Detector(head=head, threshold=0.5)
        frames = (torch.from_numpy(PICTURES[pick(n)]).permute(2, 0, 1) for n in range(96))
        found = [(n, time) for n, pixels in enumerate(frames) for time in detector.add(pixels, n / 24)]
        assert all(n / 24 - time <= detector.delay + 1e-6 for n, time in found)
        assert len(detector._rows) <= 33
        return [each for each in found if each[0] < turn]

    assert reports(lambda n: shots[n // 16]) == reports(lambda n: shots[n // 16] if n < turn else n // 5 % 4)


def test_watch_carries_the_causal_boundaries(stills):
    reel = reels.splice(stills, size=SIZE)
    seen = [time for window in vidlab.watch(reel, Brightness(), boundaries=True) for time in window.boundaries]
    assert seen == vidlab.find_boundaries(reel, causal=True) == pytest.approx([2.5, 5, 7.5], abs=0.1)


def test_a_head_learns_from_the_24_fps_labels(stills, tmp_path):
    rows = [reels.splice(stills[::step], seconds=1.5, size=SIZE).annotation for step in (1, -1)]
    fit_head([*rows, rows[0] | {"video_id": "missing"}], steps=150).save(tmp_path / "head.safetensors")
    reel = reels.splice([stills[i] for i in (2, 0, 3, 1)], size=SIZE)
    found = vidlab.find_boundaries(reel, causal=True, head=Head.load(tmp_path / "head.safetensors"))
    assert boundary_f1([reel.annotation], {str(reel.path): found}) == 1
    with pytest.raises(ModelError, match="not a boundary head"):
        Head.load(reel.path)


def test_an_interrupted_index_goes_on_and_a_cached_one_opens_nothing(small, tmp_path, monkeypatch):
    monkeypatch.setenv("VIDLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(timeline, "CHUNK", 2)
    model, path, encode = small("clip"), write(tmp_path / "a.mp4", 135), timeline._encode
    monkeypatch.setattr(timeline, "_encode", lambda *given: encode(*given) if given[2] < 4 else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        timeline.timeline(path, model)
    monkeypatch.setattr(timeline, "_encode", encode)
    index = timeline.timeline(path, model)
    assert (index.encoded, index.times.tolist()) == (1, [0.5, 1.5, 2.5, 3.5, 4.25])
    expected = model.features(model.prepare(vidlab.Video(path).frames_at([2.5])))
    assert index.vectors[2] == pytest.approx(expected[0].numpy(), abs=2e-3)
    monkeypatch.setattr(Example, "open", None)
    found = vidlab.search("a", [path, tmp_path / "absent.mp4"], model)
    assert sum(span.duration for span in found) == pytest.approx(4.5)
    assert [span.score for span in found] == sorted((span.score for span in found), reverse=True)


def evidence(rows, moving=True):
    present = np.array([[0.9 if letter == label else 0.02 for label in "ab"] for letter in rows])
    return localisation.Evidence(
        "v", len(rows), ("a", "b"), np.arange(len(rows)) + 0.5, present, np.broadcast_to(moving, len(rows))
    )


def found(spans):
    return [(span.label, span.start, span.end) for span in spans]


def test_spans_follow_boundaries_and_leave_out_background():
    spans = localisation._segments(evidence("..aaaa.bbb"), [0, 2.2, 4, 5.8, 7.1, 10], 0.3)
    assert found(spans) == [("a", 2.2, 5.8), ("b", 7.1, 10)]
    assert localisation._segments(evidence("aaaa", moving=False), [0, 4], 0.3) == []


def test_steps_keep_their_order_and_may_repeat():
    spans = localisation._align(evidence("b.aa.bbaaa."), [0, 1, 0], [*range(12)], 0.3)
    assert found(spans) == [("a", 2, 4), ("b", 5, 7), ("a", 7, 10)]
    assert all(span.start <= span.key_time <= span.end for span in spans)


def test_locate_with_a_fixed_head(tmp_path, monkeypatch):
    def draw(n):
        step = np.clip(n - 90, 0, 90)  # it moves as it brightens, since a change of exposure alone is not motion
        return np.clip(np.roll(PICTURES[0] // 3, step, axis=1) + step * 1.5, 0, 255).astype(np.uint8)

    (span,) = vidlab.locate(write(tmp_path / "a.mp4", 270, draw=draw), ["brighter"], Brightness())
    assert (span.label, span.iou(vidlab.Span(3, 6)) > 0.5) == ("brighter", True)
    monkeypatch.setattr(localisation, "find_boundaries", None)  # the second time, they come from the cache
    assert vidlab.locate(tmp_path / "a.mp4", ["brighter"], Brightness()) == [span]


@pytest.mark.weights
def test_search_and_locate_with_real_weights(real):
    model, names = real("siglip2"), {"astronaut": "an astronaut", "cat": "a cat", "rocket": "a rocket"}
    clips = [
        Example(each.path, names[each.group]) for each in vidlab.labelled_clips("builtin")[:4] if each.group in names
    ]
    reel = reels.splice(clips, idle=2)
    for span in reel.spans:
        assert span.iou(vidlab.search(span.label, reel, model)[0]) > 0.5
    assert temporal_map(reel.spans, vidlab.locate(reel, list(names.values()), model), 0.7) == 1
