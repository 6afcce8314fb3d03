# %% [markdown]
# # 09 · Which model for my budget?
#
# *About three minutes on 2 CPU cores, most of it for the language model. Downloads the whole catalog, 7.6 GB, once.*

# %%
import pandas as pd

import vidlab
from vidlab import charts
from vidlab.lessons import size

CLIPS = size(cpu=32, gpu=500, test=6)

data = vidlab.labelled_clips().held_out().sample(CLIPS)
vidlab.show(data)

# %% [markdown]
# Published tables mix test sets, view counts and hardware. The only comparison that can settle your choice is on
# your clips and your machine. Set `VIDLAB_DATA`, and this notebook is that comparison.
#
# ## Timing, by hand
#
# The first call pays for things that happen once, such as encoding the labels. So warm up, then time.

# %%
from time import perf_counter

xclip = vidlab.load_model("xclip")
for run in ["cold", "warm"]:
    began = perf_counter()
    result = vidlab.evaluate(data, xclip)
    print(f"{run}: {result.clips / (perf_counter() - began):.1f} clips a second, decoding included")

# %% [markdown]
# On a GPU there is a second trap: a call returns before the work is done. vidlab stops the clock only once the
# scores are back on the CPU.
#
# ## Every model, on the same clips
#
# `compare` loads each in turn, warms it up, scores it, and frees its memory.

# %%
vidlab.free_memory(xclip)
comparison = vidlab.compare(data)
assert comparison["xclip"].top1.value == result.top1.value
comparison

# %% [markdown]
# A model with a fixed head is left out if it has no names for these classes. One that chose among other labels is
# listed apart, because picking one of 6 and one of 174 are different exams. And a model that was trained on this
# data set is playing at home: expect less on footage of your own.
#
# Here is the full record.

# %%
table = comparison.to_pandas().set_index("model")
accuracies = {name: [str(r.top1), str(r.top5), str(r.mean_class)] for name, r in comparison.results.items()}
costs = ["views", "frames", "parameters_m", "gflops_x_views", "peak_gb", "forward_clips_per_s", "clips_per_s"]
facts = table[["clips", "failed", *costs, "licence", "trained_on_this"]].round(1).T
pd.concat([pd.DataFrame(accuracies, index=["top-1", "top-5", "mean class"]), facts])

# %% [markdown]
# `comparison.to_csv("results.csv")` saves it.
#
# ## Accuracy against speed

# %%
for league in comparison.leagues:
    points = {name: (table.clips_per_s[name], comparison[name].top1) for name in league}
    note = "{data}, {clips} clips, {labels}, {views} views, {hardware}".format(**table.loc[league[0]])
    vidlab.show(charts.scatter(points, "Accuracy against speed", "clips a second, with decoding", "top-1", note))

# %% [markdown]
# Up and to the right is better. If two models are too close to call, take the faster one, or the one with the better
# licence.
#
# ## Where the time goes

# %%
model_time = 1 / table.forward_clips_per_s
parts = pd.DataFrame({"model": model_time, "decoding and the rest": (1 / table.clips_per_s - model_time).clip(lower=0)})
charts.stacked(parts, "Time for one clip", "seconds", f"{data.name}, {len(data)} clips, {table.hardware.iloc[0]}")

# %% [markdown]
# Decoding runs alongside the model, so the second colour is only the part that could not be hidden. The faster the
# model, the more that part matters. On a GPU it is often most of the bill.
#
# ## What extra views buy

# %%
xclip = vidlab.load_model("xclip")
by_views = {views: vidlab.evaluate(data, xclip, views=views) for views in ["1x1", "1x3", "4x1"]}
points = {views: (r.clips / r.seconds["total"], r.top1) for views, r in by_views.items()}
for views in ["1x3", "4x1"]:
    print(f"{views} against 1x1: {by_views[views].minus(by_views['1x1'])}")
charts.scatter(points, "X-CLIP with more views", "clips a second", "top-1", f"{data.name}, {len(data)} clips")

# %% [markdown]
# The cost is certain. In papers the gain is a point or two, which takes thousands of clips to see.
#
# ## Look at the mistakes

# %%
vidlab.show(result)

# %%
from vidlab.lessons.seen import worst_mistakes

if mistakes := worst_mistakes(result, xclip):
    print(*mistakes, sep="\n")
    vidlab.show(mistakes)
else:
    print("No mistakes on these clips.")

# %% [markdown]
# These are the frames as the model got them, after sampling and resizing. Often the action is too small to see, or
# between the frames, or the label is arguable. A larger model mends none of those.
#
# For comparison, here is how X-CLIP fails on a task that it cannot do, the built-in camera moves.

# %%
vidlab.show(worst_mistakes(vidlab.evaluate("builtin", xclip), xclip, most=2))

# %% [markdown]
# ## Findings

# %%
print(*comparison.verdicts, sep="\n")
print(f"Fastest here: {table.clips_per_s.idxmax()}, at {table.clips_per_s.max():.1f} clips a second.")

# %% [markdown]
# ## Limits
#
# A few dozen clips can only separate very different models. Speed depends on the hardware and on the size of your
# videos. On a CPU, peak memory is that of the whole process, Python included.
#
# ## Exercises
#
# 1. Give the image model eight frames, with `vidlab.evaluate(data, "siglip2", views="8x1")`. Is it now as good as
#    X-CLIP? Is it still cheap?
# 2. From the table, work out how many days each model needs for a million clips. Which would you pick at that size?

# %% [markdown]
# ---
#
# Next: [10 · What is happening now?](10_webcam.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
