# %% [markdown]
# # 13 · Where does one event end, without seeing the future?
#
# *About 30 seconds on 2 CPU cores. Downloads a small sample of Kinetics, and no model.*

# %%
import numpy as np

import vidlab
from vidlab import charts
from vidlab.data import Example, reels

moves = vidlab.labelled_clips("builtin")
cuts = reels.splice([moves[1], Example(vidlab.demo_clip()), moves[18], moves[11]], seconds=2.5)
camera = reels.camera_moves(Example(vidlab.demo_clip()), seed=3)
vidlab.show(
    {name: vidlab.Video(r).frames_at(np.arange(0.6, 10, 1.2)) for name, r in {"cuts": cuts, "camera": camera}.items()}
)

# %% [markdown]
# People agree surprisingly well on the moments when "something else starts", without being given any labels. These
# are **event boundaries**. A cut is the easy kind. The second reel is one unbroken shot, in which a virtual camera
# starts, stops and turns. We made both, so we know the answers.
#
# ## Self-similarity
#
# Describe each frame with a few numbers, and compare every frame with every other. An event is a dark square on the
# diagonal, and a boundary is where two squares meet.

# %%
import pandas as pd
from scipy.spatial.distance import cdist

from vidlab.boundaries import measure, signals


def similarity(rows, title):
    times = (np.arange(len(rows)) / 24).round(1)[2::5]
    distance = cdist(rows[2::5], rows[2::5])
    table = pd.DataFrame(-distance.clip(max=np.quantile(distance, 0.8)), times, pd.Index(times, name="seconds"))
    return charts.heatmap(table, title, "Dark is alike")


similarity(np.array(list(measure(cuts)))[:, signals.COLOURS], "The reel with cuts, by its colours")

# %% [markdown]
# Colours find cuts. They say little about the second reel, where the scene never changes. There we need the camera's
# velocity, which comes from optical flow.

# %%
rows = np.array(list(measure(camera)))
velocity = {
    name: dict(zip(np.arange(len(rows)) / 24, rows[:, axis], strict=True))
    for axis, name in enumerate(["across", "down"])
}
note = "The camera reel; dashed lines are the true boundaries"
charts.lines(velocity, "Velocity of the camera", "seconds", "picture heights a second", note, marks=camera.boundaries)

# %% [markdown]
# The teeth come from our virtual camera, which moves by whole pixels.
#
# ## A detector by hand
#
# Slide along, and compare the half second before each moment with the half second after. Peaks are boundaries.

# %%
from scipy.signal import find_peaks

speed = rows[:, signals.CAMERA]
change = [np.linalg.norm(speed[i : i + 12].mean(0) - speed[i - 12 : i].mean(0)) for i in range(12, len(speed) - 12)]
by_hand = (find_peaks(change, height=0.08, distance=12)[0] + 12) / 24

found = vidlab.find_boundaries(camera)
assert all(np.abs(np.subtract(found, time)).min() < 0.25 for time in by_hand)
charts.timeline({"truth": camera.boundaries, "by hand": by_hand, "find_boundaries": found}, 10, "The camera reel")

# %% [markdown]
# `find_boundaries` does the same with four cues: cuts, fades, the camera, and activity that starts or stops. So it may
# also mark things in the clip itself, such as a flicker, which our list of answers leaves out. And it asks that a
# change be large beside the wobble around it, or a shaky hand would be all boundaries.
#
# ## The metric, and how to fool it
#
# Kinetics-GEBD counts a detection as right if it lies within 5% of the video's length from a true boundary, and
# reports F1. So each detection covers a tenth of the clip. How well can we do without looking at the video at all?

# %%
from vidlab.lessons import size
from vidlab.metrics import boundary_f1

PAIRS = size(cpu=6, gpu=20, test=2)

data = vidlab.labelled_clips().held_out().readable()
made = [reels.splice(data.sample(4, seed), seconds=2 + seed % 3 / 2) for seed in range(PAIRS)]
made += [reels.camera_moves(data.sample(1, seed)[0], seed=seed) for seed in range(PAIRS)]
truth = {str(reel.path): reel.annotation for reel in made}
measured = {path: list(measure(path)) for path in truth}

# %%
from vidlab.boundaries import Detector, detect
from vidlab.temporal_metrics import BOUNDARY_THRESHOLDS

answers = {
    "offline": {path: detect(rows, Detector(causal=False)) for path, rows in measured.items()},
    "4 even guesses": {path: np.linspace(0, row["video_duration"], 6)[1:-1] for path, row in truth.items()},
}
curves = {name: {t: boundary_f1(truth, each, t) for t in BOUNDARY_THRESHOLDS} for name, each in answers.items()}
note = f"{len(made)} spliced reels from {data.name}"
charts.lines(curves, "F1 against tolerance", "tolerance, as a share of the video", "F1", note)

# %% [markdown]
# As the tolerance grows, blind guessing catches up. A score averaged over these ten tolerances, as papers often give,
# is mostly made of that. Trust the left end, and ask for the blind baseline.
#
# Real clips also hold cuts and camera moves of their own, which our answers do not list. They count against the
# detector here.
#
# ## What is the future worth?
#
# To know that something has changed, you must see a little of what follows. A **causal** detector may wait only so
# long. Let us vary the wait.

# %%
from vidlab.boundaries.rule import Rule

waiting = {}
for future in [5, 8, 12, 24]:
    found = {path: detect(rows, detector := Detector(head=Rule(future))) for path, rows in measured.items()}
    waiting[detector.delay] = boundary_f1(truth, found)
waiting[Detector(causal=False).delay] = boundary_f1(truth, answers["offline"])
charts.lines({"F1": waiting}, "F1 against delay", "seconds of future seen", "F1 at 0.05", note)

# %% [markdown]
# The last point is the offline detector. The default causal one waits half a second. It takes a frame at a time, in
# constant memory, so it also runs inside `watch(..., boundaries=True)`.

# %%
detector = Detector()
for frame in vidlab.Video(cuts).stream():
    for time in detector.add(frame.pixels[0], frame.times[0]):
        print(f"boundary at {time:.2f} s, reported at {frame.times[0]:.2f} s")

# %% [markdown]
# ## Learning what counts
#
# Your idea of a boundary may differ from ours. Given marked times, vidlab makes a label for every 24th of a second,
# positive within 0.15 s of a mark, and trains a small causal network on the same signals.

# %%
from vidlab.boundaries.head import fit_head

learn, test = list(truth)[::2], list(truth)[1::2]
head = fit_head([truth[path] for path in learn])
for name, scorer in {"the rule": None, "a trained head": head}.items():
    found = {path: detect(measured[path], Detector(head=scorer)) for path in test}
    print(f"{name}: F1 {boundary_f1([truth[path] for path in test], found):.2f} on {len(test)} other reels")

# %% [markdown]
# A few reels are very little to learn from, and these share source clips. For your own marks, write a CSV of video
# and time, and read it with `vidlab.data.gebd.read_boundaries`.
#
# ## Your own video

# %%
mine = vidlab.Video(vidlab.demo_clip())  # put your path here
edges = vidlab.find_boundaries(mine, threshold=0.7)  # lower finds more
if edges:
    vidlab.show(
        {f"around {t:.1f} s": mine.frames_at(np.clip(t + np.linspace(-1, 1, 6), 0, mine.duration)) for t in edges[:4]}
    )
edges

# %% [markdown]
# ## Findings
#
# - Cuts show in appearance. Changes within a shot need motion.
# - The standard metric is generous to blind guesses.
# - A causal detector trades delay against certainty, and should state its delay.
#
# ## Limits
#
# These are spliced reels with sharp, made-up boundaries. Their scores cannot be compared with published ones on
# Kinetics-GEBD, where people marked changes of meaning that no motion cue reveals.
#
# ## Exercises
#
# 1. Find the number of even guesses that scores best. Why does it depend on the number of true boundaries?
# 2. Draw the self-similarity of the camera reel, once by `COLOURS` and once by `CAMERA`. Which shows the squares?

# %% [markdown]
# ---
#
# Next: [14 · When does it happen?](14_localisation_search.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
