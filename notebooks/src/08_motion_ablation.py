# %% [markdown]
# # 08 · Does my task need motion?
#
# *About two minutes on 2 CPU cores, or five with classes of your own. Downloads X-CLIP, V-JEPA 2, VideoMAE and CLIP,
# 3.3 GB, once.*

# %%
import numpy as np

import vidlab
from vidlab import charts
from vidlab.sampling import segments

moves = vidlab.labelled_clips("builtin")
clip = vidlab.Video(moves[2]).frames_at(segments(3, 8))
orders = {
    "normal": np.arange(8),
    "reversed": np.arange(8)[::-1],
    "shuffled": np.random.default_rng(0).permutation(8),
    "static": np.full(8, 4),
}
vidlab.show({name: clip[order] for name, order in orders.items()})

# %% [markdown]
# Video models cost many times more than image models. Before you pay, find out whether your task needs one. An
# **ablation** takes one thing away, keeps the model and the clips the same, and sees what breaks.
#
# | Variant | Takes away | Leaves |
# |---|---|---|
# | reversed | the direction of time | smooth motion, and every frame |
# | shuffled | all order | every frame |
# | static | everything but the centre frame | one picture |
#
# Each is only a list of frame numbers, so one decode serves all four.

# %%
from vidlab.variants import frame_order

assert all(np.array_equal(order, frame_order(name, 8)) for name, order in orders.items())

# %% [markdown]
# ## First half: labelled clips of real actions
#
# These are your clips if `VIDLAB_DATA` is set, and a sample of Kinetics otherwise. Beside the four variants stands
# an image model that sees the centre frame alone.

# %%
from vidlab.lessons import load_if_available, size

CLIPS, MOVES = size(cpu=50, gpu=500, test=8), size(cpu=8, gpu=24, test=4)

data = vidlab.labelled_clips().held_out().sample(CLIPS)
xclip = vidlab.load_model("xclip")
actions = vidlab.ablate(data, xclip)
vidlab.show(actions)
actions

# %% [markdown]
# Read the last column of the table, not the overlap of the bars. It compares each variant with normal on the same
# clips, which is the sharper test.
#
# "Too few clips to tell" is a result too. It says that no harm was seen, and how much could still be hiding. We can
# also ask how many of the right answers survived.


# %%
def survivors(ablation):
    right = {name: np.array([each.rank == 1 for each in ablation[name].outcomes]) for name in orders}
    for name in ["reversed", "shuffled", "static"]:
        print(f"{name}: {(right[name] & right['normal']).sum()} of {right['normal'].sum()} right answers survive")


survivors(actions)

# %% [markdown]
# The single-frame row is a different model, with other training. It is not an ablation, and its gap cannot be put
# down to motion. It answers a practical question instead: what would the cheap option score?
#
# One model's indifference may be its own blindness, as [notebook 07](07_vjepa2.ipynb) showed. So we ask a second
# opinion. VideoMAE judges Kinetics classes. For other classes V-JEPA 2 does, through a small classifier fitted on its
# features.

# %%
from vidlab.labels import covers, kinetics400

if covers(kinetics400(), data.classes) or data.classes == moves.classes:
    judge, sample = load_if_available("videomae"), data.sample(size(cpu=16, gpu=500, test=12))
else:
    judge, sample = load_if_available("vjepa2"), data.sample(size(cpu=15, gpu=500, test=12))
if judge:
    try:
        vidlab.show(vidlab.ablate(sample, judge, single_frame=None))
    except vidlab.errors.DataError as reason:
        print(f"No second opinion: {reason}.")
    vidlab.free_memory(judge)

# %% [markdown]
# ## Second half: a task made of motion
#
# In the built-in clips every photograph appears under every label, so appearance is worth nothing.

# %%
vjepa2 = vidlab.load_model("vjepa2")
camera = vidlab.ablate(moves[:MOVES], vjepa2, single_frame=None)
vidlab.show(camera)
camera

# %%
survivors(camera)

# %% [markdown]
# A fall in accuracy could just mean that odd input confuses the model. If it really reads the direction of time,
# its mistakes will be orderly: each answer should turn into its opposite.

# %%
note = f"V-JEPA 2 on {camera['normal'].clips} built-in clips"
charts.heatmap(camera.swaps("reversed"), "Answer when normal (rows) and when reversed (columns)", note)

# %% [markdown]
# Counts on the diagonal are answers that ignored the reversal. Counts that trade places are a model that saw it.
#
# ## What did the answer rest on?
#
# The same idea works inside one clip. Grey out one frame at a time, then one region at a time, and watch the top
# label's probability.

# %%
from vidlab.lessons.seen import as_seen, occlusion

video = vidlab.Video(vidlab.demo_clip())
demo = video.frames_at(segments(video.duration, 8))
by_frame, by_region = occlusion(demo, xclip)
label = xclip.scores(demo).label
vidlab.show({"what X-CLIP saw": as_seen(demo, xclip)[::2], f"bright where '{label}' came from": by_region[::2]})
charts.lines({"fall": by_frame}, f"Fall in '{label}' without each frame", "seconds", "probability", "The demo clip")

# %% [markdown]
# The man balances at the top left until five seconds, then flips. Check whether the answer leans on him, or on the
# scenery. A point below zero is a frame that argued against the label.
#
# ## Findings

# %%
for ablation in (actions, camera):
    print("{model} on {data}:".format(**ablation["normal"].protocol), ablation.verdict)

# %% [markdown]
# | If accuracy | Then |
# |---|---|
# | survives static | try an image model first |
# | survives shuffling but not static | several frames help, and averaging an image model over them may do |
# | falls under shuffling or reversal | you need a model that reads order; do not reverse clips in training |
#
# ## Limits
#
# An ablation tells you what this model uses, not what the task allows. Shuffled and static clips are unlike anything
# in training, so part of any fall is surprise. Grey patches are unnatural in the same way.
#
# ## Exercises
#
# 1. Run `vidlab.ablate(moves, xclip)`. Its bars are level too. Why does that not show that the task needs no motion?
# 2. Use `actions["static"].to_pandas()` to find the classes that suffer most from a single frame. Could you have
#    guessed them?

# %% [markdown]
# ---
#
# Next: [09 · Which model for my budget?](09_benchmark.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
