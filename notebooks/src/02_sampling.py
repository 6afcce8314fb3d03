# %% [markdown]
# # 02 · Which frames does a model see, and does it change the answer?
#
# *About 30 seconds on 2 CPU cores. Downloads X-CLIP, 0.8 GB, and a small sample of Kinetics, once.*

# %%
import numpy as np
import pandas as pd

import vidlab
from vidlab import charts, sampling

video = vidlab.Video(vidlab.demo_clip())
plans = {
    "uniform": sampling.uniform(video.duration, 8),
    "segment centres": sampling.segments(video.duration, 8)[0],
    "dense, the middle 2 s": sampling.dense(video.duration, 8, window=2)[0],
    "dense, the last 2 s": sampling.dense(video.duration, 8, window=2, clips=2)[1],
}
vidlab.show({name: video.frames_at(times) for name, times in plans.items()})

# %% [markdown]
# The model takes eight frames, and this clip has 230. **Sampling** is the choice of which eight.
#
# *Uniform* runs from the first frame to the last. *Segment centres* cuts the clip into equal parts and takes the
# middle of each, which avoids the fades and title cards at the ends. Both see everything, coarsely. A *dense*
# window sees smooth motion, but only a little of it.
#
# Segment centres are one line of arithmetic.

# %%
centres = (np.arange(8) + 0.5) * video.duration / 8
assert np.allclose(centres, plans["segment centres"])

# %% [markdown]
# ## Same clip, same model, other frames

# %%
model = vidlab.load_model("xclip")
answers = {name: model.scores(video.frames_at(times)).top(1)[0] for name, times in plans.items()}
pd.DataFrame(answers.values(), answers, ["label", "probability"]).round(2)

# %% [markdown]
# Now slide the two-second window along the clip, and follow each label that ever comes first.

# %%
from vidlab.lessons import size

WINDOWS, CLIPS = size(cpu=16, gpu=48, test=6), size(cpu=16, gpu=200, test=4)

windows = sampling.dense(video.duration, 8, window=2, clips=WINDOWS)
along = {times.mean(): model.scores(video.frames_at(times)) for times in windows}
winners = dict.fromkeys(scores.label for scores in along.values())
curves = {label: {time: scores[label] for time, scores in along.items()} for label in winners}
print(f"{len(winners)} different answers from {WINDOWS} windows")
charts.lines(curves, "The answer depends on when you look", "middle of the window, seconds", "probability", "Demo clip")

# %% [markdown]
# The flip happens just before six seconds. A window elsewhere is not wrong about what it saw; it saw something else.
#
# ## Sampling in space
#
# The model also wants a square. Papers cut one from the centre, which throws away 44% of a 16:9 picture, or three
# that cover the width. vidlab's default squashes the whole picture instead: people get thinner, but nobody is lost.

# %%
from dataclasses import replace

clip = video.frames_at(centres)
crops = dict(zip(["left", "centre", "right"], model.prepare(clip, crops=3), strict=True))
crops = {side: replace(clip, pixels=pixels) for side, pixels in (crops | {"whole": model.prepare(clip)[0]}).items()}
vidlab.show({f"{side}: {model.scores(crop).label}": crop for side, crop in crops.items()})

# %% [markdown]
# ## Views
#
# One choice of frames with one crop is a **view**. Papers run several and average the probabilities: "4x3" means
# four clips times three crops, so twelve passes for each video.

# %%
import torch

clips = [video.frames_at(times) for times in sampling.segments(video.duration, 8, clips=4)]
views = torch.cat([model.prepare(clip, crops=3) for clip in clips])
averaged = model.logits(views).softmax(dim=-1).mean(dim=0)

assert np.allclose(averaged, vidlab.classify(video, model, views="4x3")[0].probabilities, atol=0.02)

# %%
choices = ["auto", "1x1", "1x3", "4x1", "4x3"]
by_views = {views: vidlab.classify(video, model, views=views)[0].top(1)[0] for views in choices}
pd.DataFrame(by_views.values(), by_views, ["label", "probability"]).round(2)

# %% [markdown]
# "auto" is the default: here, one view of the whole picture. "1x1" is one centre crop.
#
# Averaging steadies the answer, and the price is in proportion to the views. A published 4x3 score is not what you get
# from one pass. [Notebook 09](09_benchmark.ipynb) measures what the extra views buy.
#
# ## How often does it matter?
#
# Let us classify a set of clips in four ways, and list those whose scores move most. They are a sample of Kinetics,
# or your own clips if `VIDLAB_DATA` is set.

# %%
data = vidlab.labelled_clips().held_out().sample(CLIPS)
ways = {"segments": {}, "uniform": {"sampling": "uniform"}, "dense": {"sampling": "dense"}, "1x3": {"views": "1x3"}}
table = pd.concat({way: vidlab.classify(data, model, **how).to_pandas() for way, how in ways.items()}, axis=1)
label, score = (table.xs(column, axis=1, level=1).dropna() for column in ["label", "score"])
print(f"{(label.nunique(axis=1) > 1).sum()} of {len(label)} clips of {data.name} change their top label")

# %%
swing = score.max(axis=1) - score.min(axis=1)
(label + score.map(" {:.0%}".format)).loc[swing.nlargest(4).index].rename_axis(columns="clip")

# %% [markdown]
# ## Each model has its habit
#
# A model learns motion at the speed it was trained on. "Every fourth frame" means one thing at 30 frames a second
# and another at 120, so vidlab keeps each checkpoint's window in seconds. This is what each reads of a
# ten-second video by default.

# %%
from vidlab.catalog import CATALOG

defaults = {name: sampling.sample_times(10, record)[0] for name, record in CATALOG.items()}
charts.timeline(defaults, 10, "The frames each model reads", "One view of a 10 s video")

# %% [markdown]
# A video shorter than the window is sampled across its whole length. For a much longer one, a single window in the
# middle would miss nearly everything. So past three windows' length, "auto" spreads up to 16 windows from end to end
# and averages them. To find one brief event in an hour, see [notebook 14](14_localisation_search.ipynb).
#
# ## Findings
#
# - Sampling is part of the model. Report it with every score.
# - The choice of frames and crops moves the probabilities, and at times the label.
# - Views trade time for steadiness.
#
# ## Limits
#
# This clip holds several events, which makes it sensitive. A clip of one steady action changes far less. X-CLIP was
# trained on whole clips, so the dense windows here are also a little foreign to it.
#
# ## Exercises
#
# 1. Shrink the sliding window to half a second. Is there any window in which the top label describes the flip?
# 2. Average the logits instead of the probabilities. Construct three views on which the two ways disagree.

# %% [markdown]
# ---
#
# Next: [03 · How far can an accuracy be trusted?](03_metrics.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
