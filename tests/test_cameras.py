"""Cameras on mocks, and streams served from loopback."""

import threading
import traceback
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice, takewhile

import cv2
import numpy as np
import pytest

import footage
import rtsp
import vidlab
from footage import Brightness
from vidlab.cameras import Camera, File, Pushed, Stream, as_source
from vidlab.errors import VideoError


class Webcam:
    """Stands in for cv2.VideoCapture. Its frames are blue, and count up in green."""

    def __init__(self, *arguments, temper="obliging"):
        self.arguments, self.temper, self.settings, self.count, self.released = arguments, temper, {}, 0, False

    def isOpened(self):
        return self.temper != "absent"

    def set(self, setting, value):
        self.settings[setting] = value
        if self.temper == "raises":
            raise cv2.error("no")
        return self.temper == "obliging"

    def read(self):
        self.count += 1
        jammed = self.temper == "jams" and self.settings
        return (False, None) if jammed else (True, np.full((48, 64, 3), (255, self.count % 256, 0), np.uint8))

    def release(self):
        self.released = True


def plug_in(monkeypatch, temper):
    made = []
    monkeypatch.setattr(cv2, "VideoCapture", lambda *given: made.append(Webcam(*given, temper=temper)) or made[-1])
    return made


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
@pytest.mark.parametrize("temper", ["obliging", "refuses", "raises", "jams"])
def test_a_camera_opens_whatever_it_refuses(monkeypatch, platform, temper):
    made = plug_in(monkeypatch, temper)
    monkeypatch.setattr("vidlab.cameras.sys", type("sys", (), {"platform": platform}))
    with closing(Camera(1).frames(threading.Event())) as frames:
        assert next(frames).pixels[:, 0, 0].tolist() == [0, Camera.WARM_UP + 1, 255]
    asked = made[0].settings
    assert asked[cv2.CAP_PROP_FOURCC] == cv2.VideoWriter.fourcc(*"MJPG")
    assert asked[cv2.CAP_PROP_AUTO_EXPOSURE] == (3 if platform == "linux" else 1)
    assert cv2.CAP_PROP_BUFFERSIZE not in asked
    assert all(each.arguments == (1,) and each.released for each in made)  # no backend is forced


def test_an_absent_camera_names_a_way_round(monkeypatch):
    plug_in(monkeypatch, "absent")
    with pytest.raises(VideoError, match=r"camera 0: cannot be opened.*browser"):
        list(vidlab.watch(0, Brightness()))


def test_sources_are_told_apart():
    kinds = [type(as_source(each)) for each in (0, "1", "/dev/video2", "rtsp://127.0.0.1/a", vidlab.demo_clip())]
    assert kinds == [Camera, Camera, Camera, Stream, File]


def test_pushed_frames_never_pile_up():
    source = Pushed()
    for number in range(100):
        source.push(cv2.imencode(".jpg", footage.frame(number))[1].tobytes(), number)
    assert next(source.frames(threading.Event())).time == 96


@contextmanager
def serving(respond):
    """A server on loopback, at an address with a password in two places."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError):
                respond(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://admin:hunter2@127.0.0.1:{server.server_port}/video?pwd=hunter2"
        finally:
            server.shutdown()


def motion_jpeg(request, frames, stall):
    """Sends 1.5 s of pictures, waits for `stall`, and sends 1.5 s more."""
    request.send_response(200)
    request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
    request.end_headers()
    for number in range(frames):
        jpeg = cv2.imencode(".jpg", footage.frame(number))[1].tobytes()
        request.wfile.write(
            b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
        )
        threading.Event().wait(1 / 30)
        if number == 44:
            stall()


def test_a_stream_that_stalls_and_resumes_starts_a_fresh_window():
    with serving(lambda request: motion_jpeg(request, 90, lambda: threading.Event().wait(2))) as address:
        watch = vidlab.watch(address, Brightness(), window=0.5)
        seen = list(takewhile(lambda window: window.end < 4.6, watch))
    assert sum(window.fresh for window in seen) >= 2
    assert all(np.ptp(window.scores.times) < 1.5 for window in seen)
    assert "hunter2" not in repr((watch, watch.source, seen))


def test_stop_does_not_wait_for_a_stalled_stream():
    stalled, resume = threading.Event(), threading.Event()
    with serving(lambda request: motion_jpeg(request, 45, lambda: (stalled.set(), resume.wait(60)))) as address:
        watch = vidlab.watch(Stream(address, timeout=60), Brightness())
        (reader := threading.Thread(target=lambda: list(watch))).start()
        assert stalled.wait(30)
        watch.stop()
        reader.join(10)
        assert not reader.is_alive()
        resume.set()


def test_a_stream_reconnects_after_a_timeout():
    done, visits = threading.Event(), []
    with serving(lambda request: (visits.append(1), motion_jpeg(request, 45, lambda: done.wait(60)))) as address:
        with closing(Stream(address, timeout=0.5).frames(threading.Event())) as frames:
            times = [frame.time for frame in islice(frames, 50)]
        done.set()
    assert (len(times), len(visits), times) == (50, 2, sorted(times))


def test_an_mpeg_stream_keeps_its_own_clock(tmp_path):
    data = footage.write(tmp_path / "a.ts", 90).read_bytes()

    def respond(request):
        request.send_response(200)
        request.send_header("Content-Length", str(len(data)))
        request.end_headers()
        request.wfile.write(data)

    with serving(respond) as address:
        times = [frame.time for frame in Stream(address).frames(threading.Event())]
    assert np.diff(times) == pytest.approx([1 / 30] * 89, abs=1e-3)


def test_a_refusal_never_quotes_the_password():
    with serving(lambda request: request.send_error(403)) as address, pytest.raises(VideoError, match="403") as raised:
        list(vidlab.watch(address, Brightness()))
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "rest",
    [
        "a:sec/ret@host/x",
        "host/x?p=sec@ret",
        "host/user=a&password=secret",
        "a:s@ecret@host",
        "host/pass@word/1",
        "user:secret",
    ],
)
def test_no_part_of_a_password_is_in_a_name(rest):
    assert Stream(f"rtsp://{rest}").name in ("rtsp://host", "rtsp://hidden")


@pytest.mark.parametrize("reset", [False, True])
def test_an_rtsp_camera_that_hangs_up_is_reconnected_and_then_given_up_loudly(tmp_path, capsys, reset):
    seen = []
    with rtsp.camera(footage.write(tmp_path / "a.h264", 45, bf="0"), 2, reset) as address:  # noqa: SIM117
        with pytest.raises(VideoError, match=r"rtsp://127.0.0.1:\d+: lost, and not back within 1.5 s") as raised:
            for frame in Stream(address, patience=1.5).frames(threading.Event()):
                seen += footage.numbers(vidlab.Clip(frame.pixels[None], [0]))
    assert seen.count(20) == seen.count(40) == 2
    assert "reconnecting" in (said := capsys.readouterr().err)
    assert "hunter2" not in said + "".join(traceback.format_exception(raised.value))


def test_an_http_camera_that_closes_is_reconnected_and_then_given_up_loudly():
    visits = []

    def respond(request):
        visits.append(1)
        motion_jpeg(request, 20, None) if len(visits) < 3 else request.send_error(503)

    with serving(respond) as address, pytest.raises(VideoError, match="lost, and not back"):
        list(vidlab.watch(Stream(address, patience=1.5), Brightness(), window=0.25))
    assert len(visits) > 2


def test_a_camera_is_first_opened_on_the_calling_thread_and_again_if_it_drops(monkeypatch):
    made, threads = plug_in(monkeypatch, "obliging"), []
    opener = cv2.VideoCapture
    monkeypatch.setattr(
        cv2, "VideoCapture", lambda *given: threads.append(threading.current_thread()) or opener(*given)
    )
    with closing(iter(vidlab.watch(7, Brightness(), window=0.1))) as windows:
        next(windows)
        (first := made[-1]).temper = "jams"
        while made[-1] is first:
            next(windows)
        next(windows)
    assert (threads[0], first.released) == (threading.current_thread(), True)
