from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vidlab import sampling
from vidlab.catalog import CATALOG
from vidlab.errors import VidlabError
from vidlab.sampling import Views, sample_times
from vidlab.variants import frame_order


def test_known_times():
    assert sampling.uniform(6, 4).tolist() == [0, 2, 4, 6]
    assert sampling.segments(8, 4).tolist() == [[1, 3, 5, 7]]
    assert sampling.dense(10, 4, 2).tolist() == [[4, 4.5, 5, 5.5]]
    assert sampling.dense(10, 2, 2, clips=3).tolist() == [[0, 1], [4, 5], [8, 9]]


@pytest.mark.parametrize(
    ("name", "stride"),
    [("videomae", 4 / 30), ("vivit", 2 / 30), ("timesformer", 32 / 30), ("vjepa2", 4 / 12)],
)
def test_defaults_keep_the_stride_of_training(name, stride):
    assert np.diff(sample_times(10, CATALOG[name])[0]) == pytest.approx(stride)


def test_published_window_positions():
    starts = sample_times(10, CATALOG["videomae"], clips=5)[:, 0] * 30
    assert starts == pytest.approx([0, 56, 116, 176, 236], abs=4)  # within one stride of the original's
    assert sample_times(10, CATALOG["timesformer"])[0, 0] == 0
    assert sample_times(10, CATALOG["clip"]).tolist() == [[5]]


@given(st.floats(0.01, 1e5), st.sampled_from(list(CATALOG.values())), st.integers(1, 10), st.data())
def test_times_rise_and_stay_inside(duration, record, clips, data):
    times = sample_times(duration, record, clips, data.draw(st.sampled_from(["auto", "segments", "dense"])))
    assert times.shape == (clips, record.frames)
    assert 0 <= times.min() <= times.max() <= duration
    assert (np.diff(times) > 0).all()


@given(st.floats(0.05, 2))
def test_a_short_clip_is_covered_whole(duration):
    times = sample_times(duration, CATALOG["videomae"])[0] / duration
    assert (times[0], times[-1]) == pytest.approx((1 / 32, 31 / 32))


@pytest.mark.parametrize("upright", [False, True])
def test_three_crops_run_along_the_longer_side(upright):
    ramp = torch.arange(12, dtype=torch.uint8).expand(1, 3, 4, 12)
    record = replace(CATALOG["xclip"], crop=4, short_side=4)
    assert sampling.crop(ramp.mT if upright else ramp, record, 3)[:, 0, 0, 0, 0].tolist() == [0, 4, 8]


@given(st.integers(1, 64), st.sampled_from([1, 3]), st.sampled_from("xX×"))
def test_views_parse(clips, crops, times):
    assert Views.parse(f"{clips}{times}{crops}") == Views(clips, crops)


@pytest.mark.parametrize("text", ["", "4", "0x1", "4x2", "65x1", "-1x3", "axb"])
def test_bad_views(text):
    with pytest.raises(VidlabError, match="views"):
        Views.parse(text)


@given(st.integers(3, 32), st.integers(0, 1000))
def test_variants(frames, seed):
    normal, shuffled = list(range(frames)), frame_order("shuffled", frames, seed).tolist()
    assert frame_order("reversed", frames).tolist() == normal[::-1]
    assert frame_order("static", frames).tolist() == [frames // 2] * frames
    assert sorted(shuffled) == normal
    assert shuffled not in (normal, normal[::-1])


def test_centres_move_to_keyframes_only_where_most_segments_have_one():
    centres = sampling.segments(4, 4)[0]
    assert sampling.on_keyframes(centres, np.array([0, 0.6, 1.9, 3])).tolist() == [0.6, 1.9, 2.5, 3]
    assert sampling.on_keyframes(centres, np.array([0, 2])).tolist() == centres.tolist()


@given(st.floats(0.1, 5000), st.integers(1, 32), st.lists(st.floats(0, 1), max_size=60))
def test_a_moved_centre_stays_in_its_segment(duration, frames, keyframes):
    centres, keyframes = sampling.segments(duration, frames)[0], duration * np.sort(keyframes)
    moved = sampling.on_keyframes(centres, keyframes)
    assert (np.abs(moved - centres) <= duration / frames / 2 + 1e-5).all()
    assert ((moved == centres) | np.isin(moved, keyframes)).all()
    assert (np.diff(moved) > 0).all()
