"""Kinetics-GEBD and ActivityNet: their files, their cleaning and their metrics."""

import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import write
from vidlab import Span
from vidlab.data import activitynet, gebd
from vidlab.errors import DataError
from vidlab.metrics import boundary_f1, temporal_map


def marks(events=(), cuts=(), ranges=()):
    found = [{"start_time": t, "end_time": t, "label": "EventChange : Change of Action"} for t in events]
    found += [{"start_time": t, "end_time": t, "label": "ShotChangeImmediateTimestamp: Cut"} for t in cuts]
    return found + [{"start_time": a, "end_time": b, "label": "ShotChangeGradualRange: Fade"} for a, b in ranges]


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        (marks(ranges=[(6, 7), (2, 3)]), [6.5]),
        (marks(ranges=[(4, 5)], events=[4.2, 4.6]), [4.5, 4.6]),
        (marks(events=[1.0, 1.5, 2.0]), [1.0, 2.0]),
        (marks(cuts=[3, 7], events=[3.2, 7.2]), [3, 7, 7.2]),
        (marks(events=[0.29, 0.3, 9.71]), [0.3]),
        (marks(ranges=[(1, 3), (2, 5), (4, 6), (8, 9)]), [3.5, 8.5]),
        (marks(ranges=[(1, 2), (5, 6), (1, 3)]), [3.5, 3.5]),  # by value, the first range loses its start
    ],
)
def test_cleaning(raw, cleaned):
    assert gebd.clean(raw, 10) == pytest.approx(cleaned)


def video(*raters, consistency=1):
    return {"video_duration": 10, "f1_consis_avg": consistency, "substages_timestamps": raters}


@pytest.mark.parametrize(
    ("annotations", "detections", "f1"),
    [
        ({"a": video([1.0, 1.6])}, [0.6, 1.3], 0.5),
        ({"a": video([2, 5, 8], [2])}, [2.1, 7], 2 / 3),
        ({"a": video([2, 5, 8], [2]), "b": video([2, 5, 8], [2])}, [2.1, 7], 1 / 3),
        ({"a": video([5], []), "b": video([2])}, [1], 0.5),  # one positive from a, and one from b
        ({"a": video([], [5]), "b": video([2])}, [1], 2 / 3),  # none from a
        ({"a": video([2]), "c": video([7], consistency=0.29)}, [2.5, -1, 11], 1),
        ({"a": video([2])}, [2, 2], 2 / 3),
    ],
)
def test_boundary_f1(annotations, detections, f1):
    hit = {"b": [2]} if annotations.get("b") == video([2]) else {}
    assert boundary_f1(annotations, {"a": detections} | hit) == pytest.approx(f1)


@given(st.floats(0.5, 12), st.sampled_from([12, 25, 29.97]), st.lists(st.floats(0, 1), max_size=5))
def test_the_training_form(duration, fps, shares):
    times, frames = sorted(share * duration for share in shares), math.ceil(duration * fps)
    row = gebd.training_form([[], times, [0.1]], duration, fps, frames, [0.1, 0.2, 0.2])
    expected = [any(abs(i / 24 - t) <= 0.15 + 1e-9 for t in times) for i in range(math.ceil(duration * 24))]
    assert row["binary_labels"] == expected
    assert row["training_boundary_source_frame_indices"] == [min(frames - 1, int(t * fps)) for t in times]
    assert all(row["binary_labels"][i] for i in row["training_boundary_sample_indices"])
    assert not row["evaluation_eligible"]


def test_the_positive_window_is_inclusive():
    assert np.flatnonzero(gebd.training_form([[1.15]], 2, 30, 60)["binary_labels"]).tolist() == list(range(24, 32))


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_the_raw_pickle_and_its_audit(tmp_path, protocol):
    base = {
        "fps": np.float64(30),
        "num_frames": np.int64(60),
        "video_duration": 2.0,
        "f1_consis": np.array([0.2, 0.9, 0.9]),
    }
    base |= {"f1_consis_avg": np.float32(0.25), "substages_timestamps": [[], marks([1.01]), marks([0.5])]}
    raw = {name: base | {"path_video": f"x/{name}_000000_000010.mp4"} for name in ("a" * 11, "b" * 11, "c" * 11)}
    raw |= {"two raters": base | {"substages_timestamps": [[], []]}, "no fps": {"substages_timestamps": [[]] * 3}}
    (tmp_path / "raw.pkl").write_bytes(pickle.dumps(raw, protocol))
    rows = gebd.read_gebd(tmp_path / "raw.pkl")
    row = rows["a" * 11]
    assert (len(rows), row["evaluation_eligible"], row["boundary_source_frame_indices"]) == (3, False, [[], [30], [15]])
    assert (row["training_boundary_source_frame_indices"], row["training_boundary_sample_indices"]) == ([30], [24])
    write(tmp_path / "videos" / f"{'a' * 11}.mp4", 3), (tmp_path / "videos" / f"{'c' * 11}.mp4").touch()
    assert gebd.audit(rows, tmp_path / "videos")["state"].tolist() == ["present", "missing", "unreadable"]


def test_a_pickle_never_runs(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for content in (Touch(), np.array([Touch()], dtype=object)):
        (tmp_path / "a.pkl").write_bytes(pickle.dumps({"a": content}))
        with pytest.raises(DataError, match=r"a\.pkl: not read as plain data"):
            gebd.read_gebd(tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()


def test_rows_with_only_frame_indices_are_scored():
    row = {"video_id": "a", "fps": 30, "num_frames": 300, "boundary_source_frame_indices": [[60]]}
    rows = [row | {"evaluation_eligible": True}, row | {"video_id": "b", "evaluation_eligible": False}]
    assert boundary_f1(rows, {"a": [2.4]}) == 1


def test_your_own_boundaries(tmp_path):
    write(tmp_path / "a.mp4"), write(tmp_path / "b.mp4")
    (tmp_path / "a.csv").write_text("My marks\nVideo;Time\na.mp4;1,5\n\nA.MP4;0,5\nb.mp4;\n")
    assert [row["substages_timestamps"] for row in gebd.read_boundaries(tmp_path / "a.csv").values()] == [
        [[0.5, 1.5]],
        [[]],
    ]
    (tmp_path / "a.csv").write_text("video,time\na.mp4,45\n")
    with pytest.raises(DataError, match="line 2: the time is past the end"):
        gebd.read_boundaries(tmp_path / "a.csv")


def test_activitynet_average_precision():
    truth = [Span(0, 10, "a"), Span(20, 30, "a")]
    ranked = [Span(40, 50, "a", 0.9), Span(0, 10, "A", 0.8), Span(20, 26, "a", 0.7)]  # miss, hit, hit
    assert temporal_map(truth, ranked, 0.5) == pytest.approx(2 / 3)
    assert temporal_map(truth, ranked) == pytest.approx((3 * 2 / 3 + 7 / 4) / 10)
    assert temporal_map([*truth, Span(0, 1, "b")], ranked, 0.5) == pytest.approx(1 / 3)
    assert temporal_map(truth, [Span(0, 10, "a"), Span(0, 10, "a"), Span(20, 30, "a", video="other")], 0.5) == 0.5


def test_activitynet_files(tmp_path):
    entry = {"subset": "validation", "annotations": [{"label": "Walking the dog", "segment": [1, 5]}]}
    (tmp_path / "truth.json").write_text(
        json.dumps({"database": {"GGSY1Qvo990": entry, "x": entry | {"subset": "training"}}})
    )
    activitynet.write_spans([Span(1, 5, "Walking the dog", 0.5, "clips/v_GGSY1Qvo990.mp4")], tmp_path / "found.json")
    assert set(json.loads((tmp_path / "found.json").read_text())) == {"version", "results", "external_data"}
    truth = activitynet.read_spans(tmp_path / "truth.json", "validation")
    assert temporal_map(truth, activitynet.read_spans(tmp_path / "found.json")) == 1
