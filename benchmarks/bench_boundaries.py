"""Boundaries on 10 s reels of real clips, half with cuts and half with a virtual camera, beside two baselines.

A real clip may hold cuts and camera moves of its own, which the reel's answers do not list. So it is run twice: on
clips that two outside tools find steady and uncut, and on all clips.
"""

import logging

import cv2
import numpy as np
import scenedetect

import vidlab
from common import kinetics, real_clips, target, timed
from vidlab.boundaries import Detector, detect, measure
from vidlab.boundaries.head import fit_head
from vidlab.data import Example, LabelledClips, reels
from vidlab.metrics import boundary_f1

logging.getLogger("pyscenedetect").setLevel(logging.ERROR)


def cuts(path: object, detector: type = scenedetect.AdaptiveDetector) -> list[float]:
    return [start.seconds for start, _ in scenedetect.detect(str(path), detector())[1:]]


def steady(example: Example) -> bool:
    video = vidlab.Video(example)
    grey = video.frames_at(np.arange(0, video.duration, 0.5), short_side=128).pixels.float().mean(dim=1).numpy()
    drift = max(np.hypot(*cv2.phaseCorrelate(a, b)[0]) for a, b in zip(grey[:-1], grey[1:], strict=True))  # noqa: RUF007
    return drift < 0.025 * 128 and not cuts(example.path)


def make(data: LabelledClips, pairs: int) -> list[reels.Reel]:
    generator, made = np.random.default_rng(1), []
    for number, example in zip(range(pairs), generator.permutation(len(data)).tolist() * pairs, strict=False):
        chosen = generator.choice(len(data), min(len(data), generator.integers(3, 6)), replace=False).tolist()
        made.append(reels.splice([data[i] for i in chosen], seconds=10 / len(chosen)))
        made.append(reels.camera_moves(data[example], seed=100 + number))
    return made


everything = real_clips()
training = kinetics().split("train") if "train" in kinetics().splits else vidlab.labelled_clips("builtin")
head = fit_head([reel.annotation for reel in make(training.only(filter(steady, training)), 8)])
for name, data in (("steady", everything.only(filter(steady, everything))), ("all", everything)):
    made = make(data, 12)
    truth = {str(reel.path): reel.annotation for reel in made}
    signals = {path: list(measure(path)) for path in truth}
    methods = {
        "offline": lambda path: detect(signals[path], Detector(causal=False)),
        "causal": lambda path: detect(signals[path], Detector()),
        "causal head": lambda path: detect(signals[path], Detector(head=head)),
        "PySceneDetect adaptive": cuts,
        "PySceneDetect content": lambda path: cuts(path, scenedetect.ContentDetector),
    }
    for guesses in range(2, 10):
        methods[f"{guesses} even guesses"] = lambda path, n=guesses: np.linspace(
            0, truth[path]["video_duration"], n + 2
        )[1:-1]
    scores = {method: boundary_f1(truth, {path: find(path) for path in truth}) for method, find in methods.items()}
    print(f"{len(made)} reels from {len(data)} {name} clips of {data.name}: F1 at 0.05")
    print("; ".join(f"{method} {score:.3f}" for method, score in scores.items()))
    baseline = max(score for method, score in scores.items() if "Scene" in method or "even" in method)
    for method, goal in (("offline", 0.85), ("causal", 0.75)):
        target(f"{name} clips, {method}", scores[method], ">=", goal)
        target(f"{name} clips, {method} / the best baseline", scores[method] / baseline, ">", 1)

demo = vidlab.Video(vidlab.demo_clip())
target(
    "causal at 360p, times real time",
    demo.duration / timed(lambda: vidlab.find_boundaries(demo, causal=True))[0],
    ">=",
    3,
)
