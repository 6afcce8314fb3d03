# %% [markdown]
# # 14 · When does it happen?
#
# *About 30 seconds on 2 CPU cores. Downloads SigLIP 2, 1.5 GB, once.*

# %%
import numpy as np

import vidlab
from vidlab import charts
from vidlab.data import reels
from vidlab.lessons.scenes import scenes

scene = {each.label: each for each in scenes()}
order = ["a cat", "people in a park", "a rocket", "an astronaut", "a cat"]
reel = reels.splice([scene[name] for name in order], seconds=6, idle=3)
vidlab.show(vidlab.Video(reel).frames_at(np.linspace(1, reel.duration - 1, 16)))

# %% [markdown]
# Real footage is not trimmed. This reel has five events, with a still table between them, and we know when each one
# starts and ends.
#
# ## An index
#
# Reading hours of video for every question would be hopeless. Instead, an image model turns one frame a second into
# a vector, once. Any text can then be compared with all of them in a single matrix product.

# %%
from vidlab.inference.timeline import text_vectors, timeline

model = vidlab.load_model("siglip2")
index = timeline(reel.path, model)
labels = sorted(set(order))
match = index.vectors @ text_vectors(model, labels).T

curves = {label: dict(zip(index.times, match[:, i], strict=True)) for i, label in enumerate(labels)}
charts.lines(curves, "How well each text fits each second", "seconds", "cosine similarity", "SigLIP 2, built-in reel")

# %% [markdown]
# ## Search
#
# The best moment for a text is the peak of its curve.

# %%
peak = index.times[match[:, labels.index("a rocket")].argmax()]
best = vidlab.search("a rocket", reel, model)[0]
assert best.start <= peak <= best.end

# %% [markdown]
# `search` adds two things. It grows each peak while the match stays high, so that the results are different moments.
# And it measures a match against some seventy everyday alternatives, since some frames resemble every text. Its score
# is in standard deviations above those. Click a thumbnail to play from there.

# %%
vidlab.show(vidlab.search("whiskers", reel, model, top=3))

# %%
print(vidlab.search("a submarine", reel, model, top=1))

# %% [markdown]
# There is no submarine. A search always returns its best guess, and marks it `weak` when the everyday alternatives
# together fit those frames far better than the words do.
#
# ## Localisation
#
# **Localisation** asks for every span of every label, and for silence elsewhere. The obvious way is to label each
# second, and join neighbours that agree.

# %%
from itertools import groupby

import torch


def sliding(path, labels, threshold=0.5):
    chances = model.match(torch.tensor(timeline(path, model).vectors), tuple(labels)).softmax(dim=-1).numpy()
    for label, run in groupby(
        range(len(chances)), lambda t: chances[t].argmax() if chances[t].max() > threshold else -1
    ):
        if label >= 0 and (run := list(run)):
            yield vidlab.Span(run[0], run[-1] + 1, labels[label], chances[run, label].mean(), str(path))


# %%
rows = {
    "truth": reel.spans,
    "each second": list(sliding(reel.path, labels)),
    "locate": vidlab.locate(reel, labels, model),
}
charts.timeline(rows, reel.duration, "Spans found", "SigLIP 2, built-in reel")

# %% [markdown]
# Look at the gaps. A softmax must share its probability among the labels, so the table may be called whichever it
# resembles most. `locate` has a real background: a label must beat the everyday alternatives, and something must
# move. It also pays for each change of label, and pays less at a boundary from
# [notebook 13](13_event_boundaries.ipynb), which gives clean edges.
#
# ## Scoring spans
#
# A found span is right if its **temporal IoU** with a true one, the overlap divided by the union, passes a threshold.
# Ranking the spans by score then gives an average precision for each class, as in [notebook 03](03_metrics.ipynb).

# %%
from vidlab.metrics import temporal_map

one, other = vidlab.Span(0, 6), vidlab.Span(2, 8)
assert one.iou(other) == (6 - 2) / (8 - 0)

# %% [markdown]
# Here are both methods on a reel of labelled clips: a sample of Kinetics, or your own.

# %%
from vidlab.lessons import size

CLIPS = size(cpu=15, gpu=60, test=4)

data = vidlab.labelled_clips().held_out().sample(CLIPS).readable()
mixed = reels.splice([data[i] for i in np.random.default_rng(0).permutation(len(data)).tolist()], idle=2)
found = {"each second": list(sliding(mixed.path, data.classes)), "locate": vidlab.locate(mixed, data.classes, model)}
curves = {name: {t: temporal_map(mixed.spans, spans, t) for t in [0.3, 0.5, 0.7, 0.9]} for name, spans in found.items()}
charts.lines(
    curves, "mAP against strictness", "temporal IoU", "mAP", f"A spliced reel of {len(data)} clips of {data.name}"
)

# %% [markdown]
# The left end asks whether the event was found at all, and the right end whether its edges are exact. Classes that
# differ only in motion will score badly at both, because the index sees single frames. For those, pass a video model
# or a classifier from [notebook 12](12_fine_tuning.ipynb) as `model`.
#
# ## Steps in order
#
# A recipe or an assembly has steps in a known order. That is strong evidence: each step must get one span, after the
# one before. `locate` finds the best such path, and a key frame for each step.

# %%
steps = vidlab.locate(reel, order, model, ordered=True)
vidlab.show(vidlab.Video(reel).frames_at([step.key_time for step in steps]))
steps

# %% [markdown]
# ## Your own video
#
# Give a file, or a whole folder. The first search builds the index, and later ones take a fraction of a second.

# %%
mine = vidlab.demo_clip()  # put your path here
vidlab.search("a woman walking on the grass", mine, model, top=3)

# %% [markdown]
# ## Findings
#
# - Index once, and every later question is nearly free.
# - Localisation needs a notion of background, which a softmax lacks.
# - Boundaries give the edges, and a known order helps further.
#
# ## Limits
#
# Spliced reels are easy, because the scene changes with the action. In real footage it stays the same, so these
# scores cannot be compared with ActivityNet's or THUMOS's. An event shorter than a second can fall between frames.
#
# ## Exercises
#
# 1. Give the steps in a wrong order. What happens to their scores, and could you use that to spot a skipped step?
# 2. Add "a cup of coffee" to the labels. Why does `locate` leave it out, while `search` finds it?

# %% [markdown]
# ---
#
# Next: [15 · What can a video-language model answer on a frame budget?](15_long_video.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
