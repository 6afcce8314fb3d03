import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vidlab
from footage import Brightness, write
from vidlab import Gate, Scores, Span, activity, sampling
from vidlab.activity import Window, events
from vidlab.alarms import alarm_report, fit_gate
from vidlab.cameras import Frame, Source
from vidlab.data import Example
from vidlab.errors import VidlabError
from vidlab.inference.windows import Windows

BLANK = torch.zeros(3, 16, 16, dtype=torch.uint8)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("watch") / "a.mp4", 150)


@pytest.mark.parametrize(
    ("family", "views"), [("xclip", "auto"), ("xclip", "1x1"), ("vjepa2", "auto"), ("clip", "8x1")]
)
@pytest.mark.parametrize("listening", [False, True])
def test_a_replayed_file_gives_the_offline_scores(path, small, family, views, listening):
    model, labels = small(family), None if family == "vjepa2" else ["a", "b"]
    watch = vidlab.watch(path, model, labels, views=views.replace("8x", "1x"))
    watch.listeners += [id] * listening  # with a listener, every frame is decoded
    seen = list(watch)
    assert [(each.start, each.end) for each in seen] == [(n / 4, n / 4 + 2) for n in range(13)]
    parts = [Example(path, start=each.start, end=each.end) for each in seen]
    for window, scores in zip(seen, vidlab.classify(parts, model, labels, views=views), strict=True):
        assert window.scores.times.ravel().tolist() == scores.times.ravel().tolist()
        assert window.scores.probabilities == pytest.approx(scores.probabilities, abs=1e-5)


def test_a_file_shorter_than_the_window_is_one_window(tmp_path):
    assert [(w.start, w.end) for w in vidlab.watch(write(tmp_path / "a.mp4", 15), Brightness())] == [(0, 0.5)]


def test_each_frame_is_prepared_and_encoded_once(path, small, monkeypatch):
    model, prepared, encoded, whole = small("clip"), [], [], sampling.whole
    monkeypatch.setattr(sampling, "whole", lambda *given: prepared.append(1) or whole(*given))
    model.network.vision_model.register_forward_hook(lambda _, __, output: encoded.append(len(output[0])))
    assert len(list(vidlab.watch(path, model, ["a", "b"]))) == 13
    assert len(prepared) == sum(encoded) == 20


@given(st.sampled_from([2, 5, 24, 30, 120]), st.floats(0.5, 4), st.floats(0.1, 3))
def test_a_window_spans_the_same_seconds_at_any_rate(fps, seconds, step):
    grid = Windows(Brightness(), seconds, step)
    seen = [each for n in range(12 * fps) for each in grid.add(Frame(BLANK, n / fps, n / fps), live=False)]
    assert len(seen) >= 2
    assert np.diff([each.start for each in seen]) == pytest.approx(step, rel=0.51)
    for each in seen:
        late = each.start + (np.arange(4) + 0.5) * seconds / 4 - [slot.time for slot in each.slots]
        assert each.end - each.start == pytest.approx(seconds, abs=1e-5)
        assert ((late > -1e-3) & (late < 1 / fps + 1e-3)).all()


def test_a_stall_resets_the_window():
    grid, times = Windows(Brightness(), 2), np.r_[np.arange(0, 3, 0.1), np.arange(60, 63, 0.1)]
    seen = [each for at in times for each in grid.add(Frame(BLANK, at, at), live=True)]
    assert all(each.slots[-1].time - each.slots[0].time < 2 for each in seen)
    assert len({each.stretch for each in seen}) == 2


class Lockstep(Source):
    """Delivers a second of frames each time the test lets it, so that no clock is involved."""

    def __init__(self):
        self.go, self.delivered, self.released = threading.Semaphore(0), threading.Semaphore(0), threading.Event()

    def frames(self, stop):
        try:
            for second in range(10_000):
                while not self.go.acquire(timeout=0.01):
                    if stop.is_set():
                        return
                yield from (Frame(BLANK, second + n / 30, second + n / 30) for n in range(30))
                self.delivered.release()
        finally:
            self.released.set()


def test_a_slow_model_gets_the_newest_window_and_leaving_releases_the_source():
    source, ends = Lockstep(), []
    source.go.release(2)
    for window in vidlab.watch(source, Brightness()):
        ends.append(window.end)
        if len(ends) == 4:
            break
        source.go.release(5)  # five seconds pass while the model is busy
        for _ in range(7 if len(ends) == 1 else 5):
            source.delivered.acquire()
    assert ends == [2, 7, 12, 17]
    assert source.released.wait(10)


def test_stop_works_during_inference():
    source, model, busy, finish = Lockstep(), Brightness(), threading.Event(), threading.Event()
    model.embed = lambda inputs: (busy.set(), finish.wait(), inputs.mean(dim=(2, 3, 4)))[2]
    watch, seen = vidlab.watch(source, model), []
    source.go.release(2)
    (thread := threading.Thread(target=lambda: seen.extend(watch))).start()
    busy.wait()
    watch.stop()
    assert source.released.wait(10)
    finish.set(), thread.join()
    assert seen == []


def test_an_error_in_capture_reaches_the_reader():
    class Broken(Source):
        def frames(self, stop):
            yield Frame(BLANK, 0)
            raise OSError("unplugged")

    with pytest.raises(OSError, match="unplugged"):
        list(vidlab.watch(Broken(), Brightness()))


def test_a_file_plays_at_its_own_pace(tmp_path):
    path, began = write(tmp_path / "a.mp4", 30), time.monotonic()
    assert list(vidlab.watch(path, Brightness(), window=0.5, realtime=True))[-1].end == 1
    assert time.monotonic() - began > 0.95


def test_labels_change_while_it_runs(path, small):
    watch = vidlab.watch(path, small(), ["a", "b"])
    seen = iter(watch)
    assert next(seen).scores.labels == ("a", "b")
    watch.labels = "c,d,e"
    assert next(seen).scores.labels == ("c", "d", "e")


def test_the_annotated_video(path, tmp_path):
    everything = Gate(threshold=0, motion=0)
    list(vidlab.watch(path, Brightness(), gate=everything, output=tmp_path / "out.mp4"))
    video = vidlab.Video(tmp_path / "out.mp4")
    assert (len(video), video.duration) == (150, pytest.approx(5, abs=0.05))
    assert video.frames_at([0, 4.99]).pixels[:, :, 1, 1].max() < 50  # a caption covers the white corner
    with pytest.raises(VidlabError, match="already exists"):
        vidlab.watch(path, Brightness(), output=tmp_path / "out.mp4")
    with pytest.raises(VidlabError, match="an input too"):
        vidlab.watch(path, Brightness(), output=path, overwrite=True)
    for _ in vidlab.watch(path, Brightness(), output=tmp_path / "cut short.mp4"):
        break
    assert 1.5 < vidlab.Video(tmp_path / "cut short.mp4").duration < 2.5


def test_noise_and_exposure_are_not_motion_but_a_small_figure_is():
    generator = torch.Generator().manual_seed(0)
    scene = vidlab.Video(vidlab.demo_clip()).frames_at([0]).pixels[0, :, :224, :224].float()

    def measured(frames):
        noisy = [(each + 8 * torch.randn(each.shape, generator=generator)).clamp(0, 255).byte() for each in frames]
        return activity.motion([activity.thumbnail(each) for each in noisy])

    walking = scene.repeat(8, 1, 1, 1)
    for step, frame in enumerate(walking):
        frame[:, 100:160, 20 * step : 20 * step + 20] = 0
    assert measured([scene] * 8) == 0
    assert measured([scene * gain for gain in np.linspace(0.5, 1, 8)]) < Gate().motion < measured(walking)
    assert measured(walking * 0.2) > Gate().motion


def run_of(scores, motion=1.0):
    return [
        Window(n / 4, n / 4 + 2, None, 0, Scores(tuple("abcdefghij"), np.r_[p, np.full(9, (1 - p) / 9)]), motion)
        for n, p in enumerate(scores)
    ]


def test_hysteresis_makes_one_event_of_a_flicker():
    gate, flicker = Gate(threshold=0.5, smoothing=0), run_of([0.1, 0.45, 0.6, 0.4, 0.6, 0.35, 0.2, 0.45])
    assert events(gate.apply(flicker)) == [Span(1.5, 3.25, "a", 0.6)]
    assert len(events(replace(gate, release=1).apply(flicker))) == 2
    assert events(Gate(threshold=0.5).apply(run_of([0.1, 0.1, 0.9, 0.1]))) == []  # smoothed away
    assert events(Gate().apply(run_of([0.99] * 9, motion=0))) == []


def test_false_alarms_and_delay():
    scores = np.full(233, 0.1)  # a minute
    scores[20:24] = scores[116:140] = 0.9
    report = alarm_report(run_of(scores), [Span(30, 36, "A"), Span(50, 54)], Gate(smoothing=0))
    assert (report.false_alarms, report.idle_seconds, report.per_hour, report.delays) == (1, 50, 72, [1, None])
    assert alarm_report(run_of([0.1] * 233)).per_hour_at_most == pytest.approx(-60 * np.log(0.05))


def test_fitting_a_gate():
    assert 0.5 < fit_gate(run_of([0.1] * 9 + [0.5] * 30)).threshold < 0.55
    assert 0.02 < fit_gate(run_of([0.99] * 30, motion=0.02)).motion < 0.03
