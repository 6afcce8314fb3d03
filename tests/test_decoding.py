"""Keyframe flags, timestamps and headers may all be false. Each file gives the right frames, or an error."""

import os
from fractions import Fraction

import av
import numpy as np
import pytest
import torch

from footage import frame, numbers, write
from vidlab import Video
from vidlab.errors import VideoError
from vidlab.video import containers, index, pyav

COUNT = 96
FRAGMENTS = {"movflags": "frag_keyframe+empty_moov"}
GOPS = {
    "libx264": [
        {},
        {"bf": "0"},
        {"bf": "3", "x264-params": "open-gop=1:b-adapt=0"},
        {"bf": "0", "x264-params": "intra-refresh=1"},
        {"x264-params": "intra-refresh=1"},
        {"g": "1000", "sc_threshold": "0"},
        {"x264-params": "interlaced=1"},
    ],
    "libx265": [{}, {"bf": "0"}, {"x265-params": "open-gop=0"}, {"bf": "0", "x265-params": "intra-refresh=1"}],
    "libvpx-vp9": [{"cpu-used": "8", "deadline": "realtime"}, {"cpu-used": "5", "auto-alt-ref": "1"}],
    "libvpx": [{"cpu-used": "8"}],
    "mpeg4": [{}, {"bf": "0"}],
    "mpeg2video": [{}, {"bf": "0"}],
}
KINDS = [
    *[(suffix, "libx264") for suffix in ("mp4", "fragments.mp4", "mkv", "ts", "flv", "avi", "h264")],
    *[(suffix, "libx265") for suffix in ("mp4", "mkv", "ts", "hevc")],
    *[("webm", "libvpx-vp9"), ("webm", "libvpx"), ("avi", "mpeg4"), ("mp4", "mpeg4")],
    *[("mpg", "mpeg2video"), ("ts", "mpeg2video")],
]
SEEDS = range(int(os.environ.get("DECODING_SEEDS", 2 * len(KINDS))))


def grainy(number):
    """With some texture, so that packets have a likely size."""
    pixels = frame(number)
    pixels[:32, 48:] = np.random.default_rng(number).integers(60, 200, (8, 28, 1)).repeat(4, 0).repeat(4, 1)
    return pixels


def drawn(folder, seed, first=0, count=COUNT, start=0):
    """A file of the seed's kind, and the generator that chose its structure."""
    generator, (suffix, codec) = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    options = GOPS[codec][generator.integers(len(GOPS[codec]))]
    muxer = FRAGMENTS if "fragments" in suffix else {"cluster_time_limit": "500"} if suffix in ("mkv", "webm") else {}
    times = start + np.arange(count) / 30
    path = folder / f"{first}.{suffix}"
    return write(path, times=times, codec=codec, draw=lambda n: grainy(first + n), muxer=muxer, **options), generator


def plain_decode(path):
    with av.open(path) as file:
        return [torch.from_numpy(each.to_ndarray(format="rgb24")).permute(2, 0, 1) for each in file.decode(video=0)]


def check(path, decoder, generator, truth, may_fail=False):
    """Reads of a few frames, and of all, must match `truth`. Gives how many were refused."""
    try:
        video = Video(path, decoder=decoder, threads=int(generator.integers(3)))
    except VideoError:
        assert may_fail
        return 1
    assert video.duration == pytest.approx(len(truth) / 30, abs=0.11)
    refused, last = 0, min(len(truth), round(video.duration * 30))
    for wanted in [*(generator.integers(last, size=size) for size in (1, 1, 1, 2, 4, 8)), np.arange(last)]:
        try:
            clip = video.frames_at(np.minimum((wanted + 0.1) / 30, video.duration))
        except VideoError as error:
            assert may_fail and "damaged" in str(error)
            refused += 1
            continue
        assert numbers(clip) == wanted.tolist()
        assert max((a.int() - truth[n]).abs().float().mean() for a, n in zip(clip.pixels, wanted, strict=True)) < 1
    return refused


def remux(source, target, change):
    with av.open(source) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(each for each in old.demux(video=0) if each.size):
            change(number, packet)
            packet.stream = stream
            new.mux(packet)
    return target


@pytest.mark.parametrize("seed", SEEDS)
def test_any_structure_gives_the_frames_of_a_plain_decode(tmp_path, decoder, seed):
    path, generator = drawn(tmp_path, seed)
    check(path, decoder, generator, plain_decode(path))


@pytest.mark.parametrize("seed", SEEDS)
def test_zeroed_bytes_give_the_right_frames_or_an_error(tmp_path, decoder, seed):
    path, generator = drawn(tmp_path, seed)
    truth, data = plain_decode(path), bytearray(path.read_bytes())
    at, size = int(len(data) * generator.uniform(0.2, 0.75)), int(generator.choice([512, 1024, 4096]))
    data[at : at + size] = bytes(size)
    path.write_bytes(data)
    check(path, decoder, generator, truth, may_fail=True)


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if KINDS[seed % len(KINDS)][0] in ("mp4", "mkv", "webm")])
def test_false_keyframe_flags(tmp_path, decoder, seed):
    path, generator = drawn(tmp_path, seed)

    def lie(number, packet):
        packet.is_keyframe = number == 0 or bool(generator.random() < 0.3)

    check(remux(path, path.with_stem("lying"), lie), decoder, generator, plain_decode(path))


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if KINDS[seed % len(KINDS)][0] in ("ts", "mpg", "h264")])
@pytest.mark.parametrize("start", [0, 0.5, 1.6, 5000])
def test_joined_recordings_play_one_after_another(tmp_path, decoder, seed, start):
    (first, generator), (second, _) = drawn(tmp_path, seed, 0, 48), drawn(tmp_path, seed, 48, 48, start)
    (joined := first.with_stem("joined")).write_bytes(first.read_bytes() + second.read_bytes())
    check(joined, decoder, generator, plain_decode(first) + plain_decode(second))


def test_stamps_in_the_order_of_decoding(tmp_path, decoder):
    def restamp(number, packet):
        packet.pts = packet.dts = round(Fraction(number, 30) / packet.time_base)

    path = write(tmp_path / "a.mp4", COUNT)
    check(remux(path, tmp_path / "b.mp4", restamp), decoder, np.random.default_rng(0), plain_decode(path))


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirror", [False, True])
def test_all_eight_display_matrices(tmp_path, decoder, turns, mirror):
    def stored(number):
        return np.rot90(frame(number)[:, :: -1 if mirror else 1], -turns)

    path = write(tmp_path / "a.mp4", 9, draw=stored, setup=lambda each: each.set_display_rotation(90 * turns, mirror))
    clip = Video(path, decoder=decoder).frames_at([7 / 30])
    assert (clip.pixels.shape, numbers(clip)) == ((1, 3, 96, 160), [7])
    assert clip.pixels[0, :, 8, 8].min() > 240


@pytest.mark.parametrize("seed", [1, 2, 3, 11])
def test_damage_is_named_with_its_time_and_the_start_may_still_be_read(tmp_path, decoder, seed):
    path = drawn(tmp_path, seed)[0]
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 4096] = bytes(4096)
    path.write_bytes(data)
    with pytest.raises(VideoError, match=r"damaged: .* [12]\.\d\d s"):
        list(Video(path, decoder=decoder).stream())


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.webm", "a.ts", "a.flv"])
def test_a_still_screen_is_not_damage(tmp_path, decoder, name):
    times = np.r_[np.arange(20) / 30, 8 + np.arange(20) / 30]
    path = write(tmp_path / name, times=times, codec="libvpx-vp9" if "webm" in name else "libx264", bf="0")
    assert numbers(Video(path, decoder=decoder).frames_at([0.1, 4, 7.9, 8.1])) == [3, 19, 19, 23]


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 6, 11])
def test_a_file_that_was_cut_off_reads_up_to_the_cut(tmp_path, decoder, seed):
    path = drawn(tmp_path, seed)[0]
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    seen = [numbers(each)[0] for each in Video(path, decoder=decoder).stream()]
    assert (seen[:40], len(seen) < COUNT) == (list(range(40)), True)


@pytest.mark.parametrize(("last", "limit"), [(3e7, "limit of 100"), (3e4, "limit of 4")])
def test_a_clock_that_runs_for_days_is_refused(tmp_path, last, limit):
    with pytest.raises(VideoError, match=limit):
        Video(write(tmp_path / "a.mkv", times=[0, 0.1, 0.2, last], bf="0"))


def test_text_and_playlists_are_not_videos_and_a_video_needs_no_suffix(tmp_path, decoder):
    real = write(tmp_path / "real.ts", 9)
    (tmp_path / "notes.txt").write_text("Some notes about the clips.\n" * 200)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.ts\n")
    (tmp_path / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n")
    for name in ("notes.txt", "list.mp4", "list.m3u8"):
        with pytest.raises(VideoError, match=f"{name}: not a video"):
            Video(tmp_path / name, decoder=decoder)
    for name in ("a.txt", "b%d.jpg", os.fsdecode(b"caf\xe9")):
        real = real.rename(tmp_path / name)
        assert numbers(Video(real, decoder=decoder).frames_at([0.1])) == [3]


@pytest.mark.parametrize(("name", "reordered"), [("a.mp4", "2"), ("a.ts", "2"), ("a.h264", "0"), ("a.h264", "2")])
def test_the_segments_of_a_long_file_cost_one_scan_and_little_decoding(tmp_path, monkeypatch, name, reordered):
    for module in (index, pyav):
        monkeypatch.setattr(module, "LONG", 500)
    path, opens, packets, open_file = write(tmp_path / name, 900, bf=reordered), [], [], av.open
    monkeypatch.setattr(av, "open", lambda *given, **how: opens.append(1) or open_file(*given, **how))
    monkeypatch.setattr(pyav, "decode", lambda packet: packets.append(1) or containers.decode(packet))
    for first in (800, 100, 101, 500, 490, 300, 899, 700):
        assert numbers(Video(path, threads=1).frames_at([first / 30])) == [first]
    pyav.close_idle()
    assert (len(opens), len(packets) < 200) == (2, True)
