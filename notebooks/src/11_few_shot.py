# %% [markdown]
# # 11 · Can five clips teach a class, even in a new domain?
#
# *About two minutes on 2 CPU cores. Downloads X-CLIP and V-JEPA 2, 2.3 GB, once.*

# %%
from dataclasses import replace

import numpy as np

import vidlab
from vidlab import charts
from vidlab.data import LabelledClips
from vidlab.data.generated import motion_clips
from vidlab.lessons import size

CLIPS, DARK_MOVES = size(cpu=80, gpu=1000, test=80), size(cpu=6, gpu=6, test=2)

dark = LabelledClips(
    motion_clips(moves=["left", "right", "up", "down", "in", "out"][:DARK_MOVES], dark=True), "dark clips"
)
vidlab.show(dark)

# %% [markdown]
# Real problems rarely look like YouTube. These are the built-in camera moves, filmed at night, and they will be our
# new domain. But first, the method, on ordinary labelled clips.
#
# ## Features
#
# A pretrained model turns a clip into one vector, its **features**. We leave the model frozen, so each clip is
# encoded once. vidlab keeps the result on disk.

# %%
data = vidlab.labelled_clips().sample(CLIPS)
if data.name == "built-in clips":  # four clips a class are too few, so film each move several times
    data = data.only(motion_clips(takes=4, moves=["left", "up", "in"]))
xclip = vidlab.load_model("xclip")
encoded = vidlab.features(data, xclip)
print(f"{data.name}: {encoded.vectors.shape[0]} clips, {encoded.vectors.shape[1]} numbers each")

# %% [markdown]
# ## One episode by hand
#
# An **episode** is a small exam. Pick N classes (the *ways*) and K labelled clips of each (the *shots*, together the
# *support*). Then classify other clips of those classes (the *queries*), which must come from other recordings.

# %%
from vidlab.episodes import draw_episodes, score_episodes

labels, groups = encoded.labels, np.array(encoded.data.groups)
anyone = np.full(len(labels), "either")
ways = min(5, len(set(labels)))
most_shots = min(
    len(own) - np.unique(own, return_counts=True)[1].max() for own in (groups[labels == n] for n in set(labels))
)
support, queries = next(draw_episodes(labels, groups, anyone, ways, shots=min(5, most_shots), count=1))
print(f"{len(support)} support clips, {len(queries)} queries")

# %% [markdown]
# The simplest classifier averages each class's support into a **prototype**, and gives each query the nearest one.

# %%
from sklearn.preprocessing import normalize

vectors = normalize(encoded.vectors)
vectors -= vectors[support].mean(axis=0)
names = np.unique(labels[support])
prototypes = normalize([vectors[support][labels[support] == name].mean(axis=0) for name in names])
by_hand = np.mean(names[(vectors[queries] @ prototypes.T).argmax(axis=1)] == labels[queries])

assert np.isclose(by_hand, score_episodes(encoded.vectors, labels, groups, [(support, queries)], "prototype")[0].value)
print(f"{by_hand:.0%} right")

# %% [markdown]
# One episode is luck, so `fewshot` averages hundreds. It uses logistic regression unless told otherwise.

# %%
pool = encoded.data.only(replace(each, split="") for each in encoded.data)  # any clip may be support or query
vidlab.fewshot(pool, model=xclip, ways=ways, shots=min(5, most_shots))

# %% [markdown]
# Papers often quote a tiny interval, because they run thousands of episodes. But those are the same few clips again
# and again. This interval counts the distinct recordings, so more episodes do not shrink it.
#
# Read the last line too. If the model was taught these classes, the exam tests memory, not learning.
#
# ## How many examples do I need?
#
# Zero examples means using the class names as prompts, as in [notebook 06](06_xclip.ipynb).

# %%
few = pool.subset(pool.classes[:ways])
curve = {0: vidlab.evaluate(few, xclip, labels=few.classes).top1}
for shots in [shots for shots in [1, 5, 10] if shots <= most_shots]:
    curve[shots] = vidlab.fewshot(few, model=xclip, ways=ways, shots=shots).accuracy
note = f"X-CLIP on {data.name}: {len(few)} clips, {ways} classes, auto views"
charts.lines({"X-CLIP": curve}, "Accuracy against examples", "examples of each class", "top-1, 95% interval", note)

# %% [markdown]
# If the curve starts high, prompts are enough. If it climbs, label more. If it stays flat and low, more labels will
# not help, because the features do not hold what your classes need.
#
# ## Which features transfer?
#
# Back to the dark. We compare X-CLIP with two things from V-JEPA 2: the output of its attentive pooler, which is
# what `features` gives, and the plain mean of its tokens.

# %%
vjepa2 = vidlab.load_model("vjepa2")
means = []
hook = vjepa2.network.vjepa2.encoder.register_forward_hook(
    lambda *seen: means.append(seen[2][0].float().mean(dim=1).cpu())
)
clips = (vidlab.Video(each).frames_at(vidlab.sampling.segments(3, 16)) for each in dark)
pooled = np.concatenate(
    [vjepa2.features(vjepa2.prepare(clip)) for clip in vidlab.progress.progress(clips, "Encoding", len(dark))]
)
hook.remove()

# %%
kinds = {
    "X-CLIP": vidlab.features(dark, xclip).vectors,
    "V-JEPA 2, mean": np.concatenate(means),
    "V-JEPA 2, pooler": pooled,
}
moves, photos = np.array([each.label for each in dark]), np.array(dark.groups)
episodes = list(draw_episodes(moves, photos, np.full(len(dark), "either"), min(5, DARK_MOVES), shots=1, count=100))
scores = {name: score_episodes(vectors, moves, photos, episodes)[0] for name, vectors in kinds.items()}
note = f"{len(dark)} dark clips, {min(5, DARK_MOVES)}-way 1-shot; chance is {1 / min(5, DARK_MOVES):.0%}"
charts.bars(scores, "The same classifier on three kinds of features", "top-1, 95% interval", note)

# %% [markdown]
# The choice of features moves the score far more than the choice of classifier could. One caveat: V-JEPA 2's pooler
# was trained on these camera moves, though in daylight.
#
# ## Leakage, in numbers
#
# Here is a made-up task with nothing to learn. Each photograph is filmed in two ways, which makes eight recordings of
# four clips, and each recording gets an arbitrary label. Clips of one recording look alike, as they do in real data.

# %%
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict

takes = LabelledClips(motion_clips(takes=4, moves=["left", "in"]), "built-in takes")
recording = np.array([f"{each.group} {each.label}" for each in takes])
look = vidlab.features(takes, xclip).vectors
splits = {"random split": KFold(4, shuffle=True, random_state=0), "split by recording": GroupKFold(4)}

right = {name: [] for name in splits}
for seed in range(20):
    coin = np.random.default_rng(seed).permutation(8)[np.unique(recording, return_inverse=True)[1]] % 2
    for name, split in splits.items():
        folds = list(split.split(look, coin, recording if "recording" in name else None))
        right[name].append(np.mean(cross_val_predict(LogisticRegression(C=1000), look, coin, cv=folds) == coin))

# %%
note = f"X-CLIP, {len(takes)} built-in clips from 8 recordings, 20 draws of meaningless labels"
charts.bars({name: np.mean(each) for name, each in right.items()}, "Accuracy on nothing", "top-1", note, most=1)

# %% [markdown]
# The labels are coin tosses, so nothing can honestly beat 50%. The random split does, because it recognises the
# recording. The honest split may even fall below chance: holding out one recording leaves its label in the minority.
#
# vidlab keeps recordings together whenever it can tell them apart: by a folder below the class, by a `group` column,
# or by the naming of the public data sets.
#
# ## Findings
#
# - With good features, a handful of clips can teach a class. With the wrong ones, no number will.
# - Try more than one backbone before you label more clips.
# - Split by recording, or you will measure recognition of the room.
#
# ## Limits
#
# Darkened photographs are a mild shift beside real night footage. Episodes are balanced and have five classes at
# most, so they flatter a problem with fifty.
#
# ## Exercises
#
# 1. Run `fewshot` with `classifier="prototype"` at 1 and at 5 shots. When does the classifier start to matter?
# 2. Take the support from the daylight clips and the queries from the dark ones, with `fewshot(support, query)`.
#    What does crossing domains cost?

# %% [markdown]
# ---
#
# Next: [12 · When does training pay?](12_fine_tuning.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
