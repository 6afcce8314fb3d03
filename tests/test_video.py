"""One conformance suite for both decoders."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
import torch

import footage
from footage import COLOURS, colours, frame, numbers, write
from vidlab import Video, demo_clip
from vidlab.errors import VideoError
from vidlab.video import default_decoder, find_videos, pyav, torchcodec, write_video

KINDS = [
    ("a.mp4", "libx264"),
    ("a.mov", "libx265"),
    ("a.mkv", "libx264"),
    ("a.webm", "libvpx-vp9"),
    ("a.ts", "libx264"),
    ("a.ts", "libx265"),
    ("a.mpg", "mpeg2video"),
    ("a.avi", "mpeg4"),
    ("a.avi", "libx264"),
    ("a.flv", "libx264"),
    ("a.h264", "libx264"),
]


@pytest.mark.parametrize(("name", "codec"), KINDS)
def test_each_time_gives_the_frame_on_screen(tmp_path, decoder, name, codec):
    video = Video(write(tmp_path / name, 100, codec=codec), decoder=decoder)
    assert len(video) == 100
    assert video.duration == pytest.approx(100 / 30, abs=0.002)
    for wanted in (
        [99, 0, 50, 50, 11, 12, 13],
        [97],
        [2],
        [59, 60],
        list(range(0, 100, 7)),
        [23, 47, 71, 95],
    ):
        clip = video.frames_at(np.array(wanted) / 30)
        assert numbers(clip) == wanted
        assert clip.times == pytest.approx(np.array(wanted) / 30, abs=0.001)
    assert numbers(video.frames_at([0.03, 0.04, video.duration])) == [0, 1, 99]
    assert [numbers(each)[0] for each in video.stream()] == list(range(100))


def test_torchcodec_really_decodes_an_ordinary_file(tmp_path, monkeypatch):
    if not torchcodec.works():
        pytest.skip("FFmpeg's libraries are not installed")
    wanted = Video(demo_clip(), decoder="pyav").frames_at([0, 3, 7])
    monkeypatch.setattr(pyav, "read", None)
    clip = Video(demo_clip(), decoder="torchcodec").frames_at([0, 3, 7])
    assert (clip.pixels.int() - wanted.pixels).abs().float().mean() < 1


def test_pyav_is_the_default():
    assert default_decoder() == "pyav"
    assert Video(demo_clip()).frames_at([1]).pixels.shape == (1, 3, 360, 640)


def test_non_square_pixels_take_the_shape_a_player_shows(tmp_path, decoder):
    def widen(stream):
        stream.cctx.sample_aspect_ratio = Fraction(2)

    clip = Video(write(tmp_path / "a.mp4", 9, setup=widen), decoder=decoder).frames_at([5 / 30])
    assert clip.pixels.shape == (1, 3, 96, 320)
    assert numbers(clip) == [5]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_variable_rate(tmp_path, decoder, name):
    times = np.concatenate([np.arange(60) / 30, 2 + np.arange(10) / 5])
    video = Video(write(tmp_path / name, times=times), decoder=decoder)
    assert numbers(video.frames_at([1.0, 1.99, 2.0, 2.19, 2.2, 3.1, 3.8])) == [30, 59, 60, 60, 61, 65, 69]


def test_no_duration_in_the_header_and_longer_audio(tmp_path, decoder):
    path = write(tmp_path / "a.webm", 30, codec="libvpx-vp9", audio=4, muxer={"live": "1"})
    video = Video(path, decoder=decoder)
    assert video.duration == pytest.approx(1, abs=0.002)
    assert numbers(video.frames_at([0, video.duration])) == [0, 29]


def test_a_stream_that_starts_after_zero(tmp_path, decoder):
    video = Video(write(tmp_path / "a.mkv", times=8 + np.arange(30) / 30), decoder=decoder)
    assert numbers(video.frames_at([0, 0.5, video.duration])) == [0, 15, 29]


def test_a_stream_copy_cut_hides_its_leading_frames(tmp_path, decoder):
    with av.open(str(write(tmp_path / "a.mp4", 40))) as source, av.open(str(tmp_path / "b.mp4"), "w") as cut:
        stream = cut.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.size:
                shift = round(Fraction(5, 30) / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
                cut.mux(packet)
    video = Video(tmp_path / "b.mp4", decoder=decoder)
    assert numbers(video.frames_at([0, video.duration])) == [5, 39]


def test_a_recording_that_starts_between_keyframes(tmp_path, decoder):
    data = write(tmp_path / "a.ts", 60, sc_threshold="0").read_bytes()
    (tmp_path / "b.ts").write_bytes(data[len(data) // 188 // 3 * 188 :])
    video = Video(tmp_path / "b.ts", decoder=decoder)
    assert 12 <= len(video) < 60
    assert numbers(video.frames_at(video.times)) == list(range(60 - len(video), 60))


def test_a_header_that_overstates_the_count(tmp_path, decoder):
    data = bytearray(write(tmp_path / "a.avi", 30, codec="mpeg4", bf="0").read_bytes())
    for marker, offset in ((b"avih", 24), (b"strh", 40)):
        at = data.index(marker) + offset
        assert data[at : at + 4] == (30).to_bytes(4, "little")
        data[at : at + 4] = (90).to_bytes(4, "little")
    (tmp_path / "a.avi").write_bytes(data)
    video = Video(tmp_path / "a.avi", decoder=decoder)
    assert numbers(video.frames_at([0, video.duration])) == [0, 29]


def yuv(rgb, red, blue, bits=8, full=False):
    """A 4:4:4 frame from RGB in 0..1, by the standard's own equations."""
    luma = rgb @ [red, 1 - red - blue, blue]
    planes = [luma, (rgb[..., 2] - luma) / (2 - 2 * blue), (rgb[..., 0] - luma) / (2 - 2 * red)]
    levels = [(255, 0), (255, 128), (255, 128)] if full else [(219, 16), (224, 128), (224, 128)]
    picture = av.VideoFrame(footage.WIDTH, footage.HEIGHT, "yuv444p" if bits == 8 else "yuv444p10le")
    for target, plane, (span, zero) in zip(picture.planes, planes, levels, strict=True):
        rows = np.frombuffer(target, f"<u{1 if bits == 8 else 2}").reshape(footage.HEIGHT, -1)
        rows[:, : footage.WIDTH] = np.round((plane * span + zero) * 2 ** (bits - 8))
    return picture


def tagged(pixel_format, **tags):
    def setup(stream):
        stream.cctx.pix_fmt = pixel_format
        for name, value in tags.items():
            setattr(stream.cctx, name, value)

    return setup


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(("space", "red", "blue"), [(6, 0.299, 0.114), (1, 0.2126, 0.0722)])
def test_colour_ranges_and_matrices(tmp_path, decoder, full, space, red, blue):
    setup = tagged("yuv444p", colorspace=space, color_range=1 + full)
    path = write(tmp_path / "a.mp4", 2, draw=lambda n: yuv(frame(n) / 255, red, blue, full=full), setup=setup)
    assert abs(colours(Video(path, decoder=decoder).frames_at([0])) - COLOURS).max() <= 4


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_looks_like_the_sdr_it_was_made_from(tmp_path, decoder, transfer):
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (frame(0) / 255) ** 2.4 @ to_bt2020.T + 1e-6
    if transfer == 16:
        power = (nits / 10000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (nits @ [0.2627, 0.678, 0.0593] / 1000)[..., None] ** (-1 / 6)
        log = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), log)
    setup = tagged("yuv444p10le", colorspace=9, color_primaries=9, color_trc=transfer, color_range=1)
    path = write(tmp_path / "a.mp4", 2, draw=lambda n: yuv(signal, 0.2627, 0.0593, bits=10), setup=setup, qp="0")
    assert abs(colours(Video(path, decoder=decoder).frames_at([0])) - COLOURS).max() <= 10


@pytest.mark.parametrize("count", [1, 3, 7])
def test_very_short_clips_repeat_frames(tmp_path, decoder, count):
    video = Video(write(tmp_path / "a.mp4", count), decoder=decoder)
    seen = numbers(video.frames_at(np.linspace(0, video.duration, 16)))
    assert len(seen) == 16
    assert seen == sorted(seen)
    assert set(seen) == set(range(count))


def test_bad_files_are_named_with_their_cause(tmp_path, decoder):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    for name, muxer in (("cut.mp4", {}), ("streamed.mp4", {"movflags": "faststart"})):
        data = write(tmp_path / name, 200, muxer=muxer).read_bytes()
        (tmp_path / name).write_bytes(data[: len(data) * 3 // 4])
    with av.open(str(tmp_path / "sound.webm"), "w") as container:
        footage.write_silence(container, container.add_stream("libopus", 48000), 1)
    causes = {"empty.mp4": "is empty", "text.mp4": "not a video", "cut.mp4": "truncated"}
    causes |= {"streamed.mp4": "truncated", "sound.webm": "only audio", "absent.mp4": "no such file"}
    for name, cause in causes.items():
        with pytest.raises(VideoError, match=f"{name}: .*{cause}"):
            Video(tmp_path / name, decoder=decoder)


@pytest.mark.parametrize("time", [-0.1, 9, float("nan")])
def test_a_time_outside_the_video_is_an_error(time):
    with pytest.raises(VideoError, match="it lasts 7"):
        Video(demo_clip()).frames_at([time])


def test_too_many_frames_are_refused_before_decoding():
    with pytest.raises(VideoError, match="limit of 4 GB"):
        Video(demo_clip()).frames_at(np.zeros(10_000))


def test_threads_and_processes_may_share_a_video(tmp_path, decoder):
    video = pickle.loads(pickle.dumps(Video(write(tmp_path / "a.mp4"), decoder=decoder)))
    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda n: numbers(video.frames_at([n / 30]))[0], range(59, -1, -1))
    assert list(seen) == list(range(59, -1, -1))


def test_only_what_is_needed_is_decoded(tmp_path, monkeypatch):
    video, packets, decode = Video(write(tmp_path / "a.mp4", 600), decoder="pyav"), [], pyav.decode
    monkeypatch.setattr(pyav, "decode", lambda packet: packets.append(packet) or decode(packet))
    clip = video.frames_at([5.1, 19], short_side=48)
    assert (numbers(clip), clip.pixels.shape) == ([153, 570], (2, 3, 48, 80))
    assert len(packets) < 60


def test_awkward_names_are_read_and_litter_is_not(tmp_path, decoder, monkeypatch):
    names = ["-dash.mp4", "SHOUT.MP4", "café au lait.mov", "time:12.mp4"]
    for name in names:
        write(tmp_path / name, 3)
    for name in ("._x.mp4", ".DS_Store", "notes.txt"):
        (tmp_path / name).write_text("litter")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [path.name for path in find_videos(tmp_path)] == names
    monkeypatch.chdir(tmp_path)
    assert [numbers(Video(name, decoder=decoder).frames_at([0.04])) for name in names] == [[1]] * 4


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def frames():
        yield torch.zeros(3, 33, 33, dtype=torch.uint8)
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", frames(), 30)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.mp4", "old")]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_tags_that_are_not_utf_8(tmp_path, decoder, name):
    def tag(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "cafXX"

    data = write(tmp_path / name, 9, setup=tag).read_bytes()
    assert b"cafXX" in data
    (tmp_path / name).write_bytes(data.replace(b"cafXX", b"caf\xe9\xff"))
    assert numbers(Video(tmp_path / name, decoder=decoder).frames_at([0.2])) == [6]
