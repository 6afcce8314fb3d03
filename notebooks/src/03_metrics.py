# %% [markdown]
# # 03 · How far can an accuracy be trusted?
#
# *About 30 seconds on 2 CPU cores. Downloads X-CLIP, 0.8 GB, and a small sample of Kinetics, once.*

# %%
import numpy as np

import vidlab
from vidlab import charts, metrics
from vidlab.lessons import size

CLIPS = size(cpu=50, gpu=500, test=12)

data = vidlab.labelled_clips().held_out().sample(CLIPS)
vidlab.show(data)
data

# %% [markdown]
# From here on we need labelled clips. To use your own, give each class a folder and set `VIDLAB_DATA` in `.env`.
# Every notebook then runs on them.

# %%
model = vidlab.load_model("xclip")
result = vidlab.evaluate(data, model)
result

# %% [markdown]
# **Top-1** is how often the best guess is right, and **top-5** how often the truth is among the five best. Top-5
# forgives near misses in a long label list, and says little about a short one. Both come from the rank of the
# true label.

# %%
ranks = np.array([outcome.rank for outcome in result.outcomes])
assert np.isclose((ranks == 1).mean(), result.top1.value)
assert np.isclose((ranks <= 5).mean(), result.top5.value)
ranks

# %% [markdown]
# ## The interval
#
# Other clips of the same kind would have given another score. The 95% interval holds every true accuracy that
# could plausibly have produced ours. We can find it by trying them all: keep an accuracy unless it makes our count
# of right answers a one-in-forty surprise, in either direction.

# %%
from scipy.stats import binom

right, clips = (ranks == 1).sum(), len(ranks)
truths = np.linspace(0, 1, 2001)
plausible = truths[(binom.cdf(right, clips, truths) > 0.025) & (binom.sf(right - 1, clips, truths) > 0.025)]

estimate = metrics.accuracy(ranks == 1)
assert np.allclose([plausible.min(), plausible.max()], [estimate.low, estimate.high], atol=0.001)
print(f"{right} of {clips}: {estimate}")

# %% [markdown]
# This is the Clopper-Pearson interval. The textbook one, two standard errors either side, is simpler, and fails just
# where good models live. Let us count how often each contains the truth.


# %%
def textbook(correct):
    share = correct.mean()
    reach = 1.96 * np.sqrt(share * (1 - share) / len(correct))
    return metrics.Estimate(share, share - reach, share + reach)


def coverage(interval, truth, clips=30):
    trials = np.random.default_rng(0).random((400, clips)) < truth
    return np.mean([each.low <= truth <= each.high for each in map(interval, trials)])


# %%
methods = {"Clopper-Pearson": metrics.accuracy, "textbook": textbook}
curves = {name: {t: coverage(method, t) for t in np.linspace(0.05, 0.99, 25)} for name, method in methods.items()}
charts.lines(curves, "How often a 95% interval is right", "true accuracy", "share of trials", "Simulated, 30 clips")

# %% [markdown]
# With every clip right, the textbook interval has no width at all. It claims certainty from 30 clips.
#
# So how many clips do you need? Here is a model that scores 80%, on test sets of four sizes.

# %%
sizes = {f"{n:,} clips": metrics.accuracy(np.arange(n) < 0.8 * n) for n in (20, 100, 500, 20_000)}
charts.bars(sizes, "The same 80%", "accuracy, 95% interval", "Four times the clips halves the interval")

# %% [markdown]
# ## Clips are not always independent
#
# Ten clips cut from one recording share a person, a room and a camera. They tend to be right or wrong together, so
# they are worth fewer than ten. Here are 100 made-up clips from ten recordings, eight easy and two hard.

# %%
recording = np.repeat(np.arange(10), 10)
print("as 100 clips:    ", metrics.accuracy(recording < 8))
print("as 10 recordings:", metrics.accuracy(recording < 8, groups=recording))

# %% [markdown]
# `evaluate` makes this correction whenever it can tell which clips belong together. That is why its interval may be
# wider than the one we worked out by hand.
#
# ## Comparing two scores
#
# Run both on the same clips, and only the clips where they disagree carry any news. Here is one frame against eight.

# %%
one_frame = vidlab.ablate(data, model, single_frame=None)["static"]
gap = result.minus(one_frame)
print(f"eight frames {result.top1.value:.0%}, one frame {one_frame.top1.value:.0%}: {gap}")
print("A clear difference." if gap.clear else "The interval includes zero: too close to call on these clips.")

# %% [markdown]
# ## When classes are uneven
#
# Suppose 95 clips show walking and 5 show a fall. A model that always says "walk" looks excellent.
# **Mean class accuracy** gives each class one vote, and exposes it.

# %%
truth, lazy = np.array(["walk"] * 95 + ["fall"] * 5), np.array(["walk"] * 100)
print("top-1:     ", metrics.accuracy(lazy == truth))
print("mean class:", metrics.mean_class_accuracy(lazy, truth))

# %% [markdown]
# A confusion matrix shows where the mistakes go. This is the real one for our clips.

# %%
vidlab.show(result)

# %% [markdown]
# Mistakes that pile up in one cell point to two classes that overlap, or to a badly worded label. One full column
# means that the model is ignoring the video.
#
# ## When a clip has several labels
#
# If someone can cook and talk at once, "the" top label means nothing. Instead, rank the clips for each class, and
# average the precision at each true one. The mean over classes is **mAP**.

# %%
present = np.array([0, 1, 1, 0])  # one class, best-scored clip first
precision = present.cumsum() / np.arange(1, 5)
by_hand = precision[present == 1].mean()

scores = np.array([[0.9, 1], [0.8, 0], [0.7, 0], [0.1, 1]])  # the second class is ranked perfectly
assert np.isclose(metrics.mean_average_precision(scores, np.c_[present, 1 - present]), (by_hand + 1) / 2)
print(f"average precision of miss, hit, hit, miss: {by_hand:.3f}")

# %% [markdown]
# ## Findings
#
# - An accuracy without its clip count and interval is an anecdote.
# - Count recordings, not clips.
# - Compare models on the same clips, and accept "too close to call".
#
# ## Limits
#
# An interval covers the luck of the draw and nothing else. It does not cover wrong labels, clips unlike those you
# will meet, or trying twenty settings and reporting the best.
#
# ## Exercises
#
# 1. Your model gets every test clip right. How many clips do you need before the interval stays above 99%?
# 2. Simulate two models with true accuracies of 80% and 82%. On 100 clips, how often does the worse one win?

# %% [markdown]
# ---
#
# Next: [04 · VideoMAE: why does hiding 90% of a video teach a model anything?](04_videomae.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
