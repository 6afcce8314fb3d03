# %% [markdown]
# # 10 · What is happening now?
#
# *About 40 seconds on 2 CPU cores. Downloads X-CLIP, 0.8 GB, once. The last cell uses your camera; the rest replay a
# file.*

# %%
import time
from collections import deque

import numpy as np
import torch

import vidlab
from vidlab import charts
from vidlab.data import Example, reels
from vidlab.lessons import size

IDLE_SECONDS = size(cpu=5, gpu=10, test=3)

reel = reels.splice([Example(vidlab.demo_clip(), "people in a park")], seconds=8, idle=IDLE_SECONDS)
video = vidlab.Video(reel)
vidlab.show(video.frames_at(np.linspace(0, video.duration, 8)))

# %% [markdown]
# This stands in for a camera: a table with nothing going on, then the park, then the table again.
#
# A live stream has no start and no end, so nobody has trimmed it for us. The usual answer is a **sliding window**:
# keep the latest frames in a ring buffer, and classify whatever is in it.
#
# ## The loop everyone writes first

# %%
model = vidlab.load_model("xclip")
model.scores(video.frames_at([0] * 8))  # warm up

buffer, lag, naive = deque(maxlen=8), {}, {}
began = time.monotonic()
for frame in video.stream(video.times[video.times < 4]):
    now = frame.times[0]
    time.sleep(max(0, began + now - time.monotonic()))  # a camera cannot deliver the future
    buffer.append(frame.pixels)
    if len(buffer) == 8:
        naive[now] = model.scores(vidlab.Clip(torch.cat(list(buffer)), np.zeros(8))).top(1)[0]
        lag[now] = time.monotonic() - began - now

# %%
label, score = naive[max(naive)]
print(f"After 4 s of video the answer was {max(lag.values()):.1f} s late, and it was '{label}' at {score:.0%}")

# %% [markdown]
# Three things are wrong with it.
#
# 1. **It can fall behind.** If the model takes longer than one frame, frames queue up, and the lag grows for ever.
# 2. **Its window is in frames.** Eight frames are a third of a second here, and another length on another camera.
# 3. **It always names something**, even for a cup that has not moved.
#
# ## Mending the lag
#
# Capture on one thread and classify on another. When the model is free, give it the newest window, and throw away
# any it missed. `watch` does that, and `realtime=True` makes it treat a file as a camera.

# %%
mended = {}
for window in vidlab.watch(video, model, realtime=True):
    mended[window.end] = window.age
    if window.end > 6:
        break

curves = {"one loop": lag, "watch": mended}
charts.lines(curves, "How late is the answer?", "seconds into the stream", "seconds", "X-CLIP on this machine")

# %% [markdown]
# On a fast GPU both lines are flat, until you pick a larger model. A slow model should give you fewer answers, never
# older ones.
#
# The window is now two seconds, whatever the frame rate, and its eight frames are the segment centres of
# [notebook 02](02_sampling.ipynb). So a window scores just as that stretch of the file would. Without `realtime`, no
# window is dropped.

# %%
windows = list(vidlab.watch(video, model))

one = windows[len(windows) // 2]
offline = vidlab.classify(Example(reel.path, start=one.start, end=one.end), model)[0]
assert np.allclose(one.scores.probabilities, offline.probabilities, atol=0.02)
one

# %% [markdown]
# ## Mending the wall of labels
#
# The obvious cure is to ignore low scores. Here is the model's confidence, beside the share of the picture that
# changed within each window. The dashed lines mark the park.

# %%
signals = {
    "top probability": {window.end: window.scores.top(1)[0][1] for window in windows},
    "share of picture changing": {window.end: window.motion for window in windows},
}
charts.lines(signals, "Two signals", "end of the window, seconds", "share", "Built-in reel", marks=reel.boundaries)

# %% [markdown]
# Compare the table with the park. A model that was never shown "nothing" can be surer about an empty scene than
# about a real action, so no threshold on the score alone separates them. Motion does.
#
# With labels of your own there is a second test. A softmax over "waving" alone is always 100%, so `watch` also weighs
# each label against everyday alternatives, such as a person walking or an empty room.
#
# Scores also flicker, and a single threshold would flicker with them. Two tricks steady them. **Smoothing** blends
# each score with the one before. **Hysteresis** makes an event easier to keep than to start.


# %%
def gate(windows, threshold=0.2, motion=0.005, release=0.6):
    smooth, held = windows[0].scores.probabilities, None
    for window in windows:
        smooth = window.scores.probabilities + np.exp(-0.25 / 0.5) * (smooth - window.scores.probabilities)
        if held is not None and (
            smooth[held] < release * max(threshold, smooth.max()) or window.motion < release * motion
        ):
            held = None
        if held is None and smooth.max() >= threshold and window.motion >= motion:
            held = smooth.argmax()
        yield None if held is None else window.scores.labels[held]


assert list(gate(windows)) == [window.label for window in vidlab.Gate(threshold=0.2).apply(windows)]

# %%
from vidlab.activity import events

no_gate = vidlab.Gate(threshold=0, motion=0, smoothing=0, release=1)
rows = {"truth": reel.spans, "top label": events(no_gate.apply(windows)), "gated": events(windows)}

assert rows["gated"], "the park raises an event"
assert not any(window.label for window in windows if window.end < reel.spans[0].start), "the table does not"
charts.timeline(rows, video.duration, "From labels to events", "X-CLIP, 400 Kinetics labels, built-in reel")

# %% [markdown]
# The cuts in this reel count as motion, so the table may get a brief label on either side of the park.
#
# ## False alarms an hour, and delay
#
# Accuracy is the wrong measure for a detector. What a user feels is how often it cries wolf, and how late it is.

# %%
import pandas as pd

from vidlab.alarms import alarm_report, fit_gate

park = [vidlab.Span(span.start, span.end) for span in reel.spans]
gates = {"no gate": no_gate, "default": vidlab.Gate(), "strict": vidlab.Gate(threshold=0.6)}
reports = {name: alarm_report(windows, park, each).to_pandas().iloc[0] for name, each in gates.items()}
pd.DataFrame(reports).T.round(1)

# %% [markdown]
# Read `per_hour_at_most`: a few quiet seconds say very little about an hour. Record a long stretch of your own
# scene with nothing in it, and fit the gate to that. Here a drifting camera plays the part of a scene that is idle
# but never still.

# %%
restless = next(each for each in vidlab.labelled_clips("builtin") if each.group == "coffee")
idle = list(vidlab.watch(restless, model))
fitted = fit_gate(idle)
print(f"default: {len(events(idle))} false alarms; fitted: {len(events(fitted.apply(idle)))}")
fitted

# %% [markdown]
# Pass it on as `watch(..., gate=fitted)`. A stricter gate also misses more, so check it on footage where something
# does happen.
#
# ## Why deployed detectors look different
#
# A live system is **causal**: it may use only the past. Our window is half full of an action one second after it
# starts, so part of the delay is there before any computing. Offline, [notebook 14](14_localisation_search.ipynb) can
# look ahead and avoid it.
#
# Our windows also overlap, so X-CLIP reads each frame eight times. vidlab prepares a frame only once, and an image
# model such as `siglip2` encodes it only once, because its frames do not see each other. Detectors built for
# cameras, such as online TSM and MoViNets, go further: they carry a small state from frame to frame, and each new
# frame costs one frame's work.
#
# ## Findings
#
# - Measure windows in seconds, and drop work instead of queueing it.
# - Confidence is not evidence that something is happening.
# - Judge a detector by false alarms an hour and by delay.
#
# ## Limits
#
# The motion gate suits a fixed camera. A hand-held one always moves, and someone holding a yoga pose does not; use
# `Gate(motion=0)` to label still scenes. The gate decides whether to speak, and cannot make the label right.
#
# ## Exercises
#
# 1. In the live view below, type `waving, clapping, drinking, sitting still`. Count your false alarms in a minute.
# 2. Try `window=1` and `window=4`. Which of your actions does each miss, and what happens to the delay?
#
# ## Your camera
#
# The browser asks for permission, and frames go only to your kernel, wherever it runs. None is stored. Stop,
# interrupting or restarting the kernel, or closing this notebook turns the camera off.
#
# Give `0` instead for a camera on the kernel's own machine, an `rtsp://` address, or a file.

# %%
vidlab.live("browser", model)

# %% [markdown]
# ---
#
# Next: [11 · Can five clips teach a class, even in a new domain?](11_few_shot.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
