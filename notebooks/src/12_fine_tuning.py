# %% [markdown]
# # 12 · When does training pay?
#
# *About three minutes on 2 CPU cores. Downloads X-CLIP, 0.8 GB, once.*

# %%
import tempfile
from pathlib import Path

import numpy as np

import vidlab
from vidlab import charts
from vidlab.data import LabelledClips
from vidlab.data.generated import motion_clips
from vidlab.lessons import size

CLIPS, EPOCHS, SEEDS = size(cpu=32, gpu=2000, test=16), size(cpu=6, gpu=10, test=1), size(cpu=3, gpu=5, test=1)

built_in = LabelledClips(motion_clips(takes=4, moves=["in", "out"]), "built-in zooms")
data = (vidlab.labelled_clips() if vidlab.settings.own_data() else built_in).sample(CLIPS).readable()
vidlab.show(data)

# %% [markdown]
# There is a ladder of ways to teach a model your classes, and each rung costs more than the last.
#
# | Method | What learns | Cost |
# |---|---|---|
# | Prompts | nothing | none |
# | `probe` | one linear layer on frozen features | one pass over the clips |
# | `attentive` | a small attention layer on frozen tokens | one pass, and more disk |
# | `last-blocks` | the backbone's last layers | a pass for every epoch |
# | `lora` | a thin correction to every attention layer | about three passes for every epoch |
#
# Climb only when the rung below has failed. We judge each on recordings that it has never seen.
#
# ## The probe

# %%
train, held_out = data.partition()
xclip, folder = vidlab.load_model("xclip"), Path((scratch := tempfile.TemporaryDirectory()).name)
probe = vidlab.fit(train, folder / "probe", xclip)
print(f"{len(train)} clips to learn from, {len(held_out)} held out")

# %% [markdown]
# A probe is only logistic regression. Here it is by hand, on the same cached features.

# %%
from sklearn.linear_model import LogisticRegression

known, unseen = vidlab.features(train, xclip), vidlab.features(held_out, xclip)
centre, scale = known.vectors.mean(axis=0), known.vectors.std(axis=0).mean()
by_hand = LogisticRegression(class_weight="balanced").fit((known.vectors - centre) / scale, known.labels)

saved = [scores.probabilities for scores in vidlab.classify(unseen.data, probe)]
assert np.allclose(by_hand.predict_proba((unseen.vectors - centre) / scale), saved, atol=0.1)

# %% [markdown]
# ## Fine-tuning
#
# A probe cannot use what the features have thrown away. Fine-tuning changes the features. **LoRA** does it cheaply:
# each chosen weight matrix stays frozen, and gets a low-rank correction that starts at zero.
#
# `fit` sets aside some training recordings to decide when to stop. It crops and dims clips at random, but never
# mirrors or reverses them, since that would change a label such as "left".

# %%
lora = vidlab.fit(train, folder / "lora", xclip, method="lora", epochs=EPOCHS)
vidlab.show(lora)

# %% [markdown]
# Training loss nearly always falls. The other curve is the one to watch: when it turns upwards, the model has begun
# to memorise. `fit` keeps the epoch at its lowest point, even if that is epoch 0.

# %%
attentive = vidlab.fit(train, folder / "attentive", xclip, method="attentive", epochs=5 * EPOCHS)
results = {each.method: vidlab.evaluate(held_out, each) for each in (probe, attentive, lora)}
gain = results["lora"].minus(results["probe"])
print(f"LoRA against the probe: {gain}.", "A clear difference." if gain.clear else "Too close to call.")
note = f"X-CLIP on {data.name}: {len(held_out)} held-out clips, {len(data.classes)} classes, auto views"
charts.bars({name: result.top1 for name, result in results.items()}, "Three rungs", "top-1, 95% interval", note)

# %% [markdown]
# On the built-in zooms, the probe has nothing to work with: X-CLIP's features barely change when a clip is reversed.
# The intervals there span nearly everything, because all the held-out clips come from one photograph.
# [Measurements](../docs/measurements.md#fine-tuning-finetune) has the same task at a size that can settle it.
#
# Fine-tuning pays when the probe is poor *and* there are enough recordings to learn from. If the probe is poor, first
# try it on another backbone, which is far cheaper.
#
# ## Learning from unlabelled clips
#
# Often you have plenty of footage from the new domain, and no labels. **CDFSL-V** uses it in two stages. First, a
# VideoMAE fills in hidden patches of both source and target clips, as in [notebook 04](04_videomae.ipynb). Then it
# learns the source's labels while a *teacher*, a slower copy of itself, labels the target. A curriculum moves the
# weight from the first job to the second.

# %%
from vidlab import curriculum

weights = {done: 0.5 + np.arctan(10 * (done - 0.5)) / np.pi for done in np.linspace(0, 1, 41)}
assert np.allclose(list(weights.values()), list(map(curriculum.consistency_weight, weights)))
series = {"weight of the target": weights, "classifier's learning rate": {done: 1 - w for done, w in weights.items()}}
charts.lines(series, "The curriculum", "share of training done", "share")

# %% [markdown]
# The source is three camera moves in daylight. The target is the other three, at night. Two photographs supply the
# unlabelled clips, and the other two the test, which is a few-shot exam on the network's features.

# %%
source = LabelledClips(motion_clips(takes=4, moves=["left", "up", "in"]), "daylight")
night = LabelledClips(motion_clips(takes=3, moves=["right", "down", "out"], dark=True), "night")
unlabelled = night.only(each for each in night if each.group in ("astronaut", "cat"))
test = night.only(each for each in night if each.group in ("coffee", "rocket"))

small = curriculum.Size(pretraining_epochs=6 * EPOCHS, epochs=12 * EPOCHS)
table = curriculum.study(source, unlabelled, test, small, seeds=range(SEEDS), ways=3, shots=3)
table.round(2)

# %%
gaps = table["CDFSL-V"] - table["source only"]
print(f"3-way 3-shot on {len(test)} night clips; chance is 33%. Means: {table.mean().round(2).to_dict()}")
print(
    f"Against source only: ahead on {(gaps > 0).sum()} of {len(gaps)} seeds; {100 * gaps.mean():+.0f} points on average"
)

# %% [markdown]
# First check that any column is above chance. Then look at the spread between seeds, before the gap between columns.
#
# Ours is a toy: 32-pixel frames, a few hundred steps, and four photographs, which a network can learn by heart without
# learning anything about motion. The paper trains a ViT-S for 600 epochs on Kinetics, which is `curriculum.PAPER`. So
# this shows how the method runs, and cannot show whether it works at scale.
#
# ## Save, reload, run
#
# What `fit` wrote is a folder of JSON and safetensors, with no code in it. You can move it anywhere.

# %%
best = max(results, key=lambda name: results[name].top1.value)
moved = (folder / best).rename(folder / "my-classifier")
print(sorted(file.name for file in moved.iterdir()))
(classifier := vidlab.load_model(moved))

# %% [markdown]
# It works wherever a model does: in `classify`, `evaluate` and `watch`, and as `--model my-classifier`. On a stream,
# its window is as long as the clips that it learned from.

# %%
from vidlab.activity import events
from vidlab.data import reels

reel = reels.splice(held_out.sample(3), idle=3)
stream = vidlab.watch(reel, classifier, step=0.75)
rows = {"truth": reel.spans, "found": events(stream)}
scratch.cleanup()
charts.timeline(
    rows, reel.duration, f"The {best} classifier on a stream", f"Windows of {stream.window:.1f} s, {data.name}"
)

# %% [markdown]
# Expect this to be worse than the held-out score. The classifier learned from trimmed clips, and most of these windows
# straddle a cut, which it has never seen. Before you deploy, give it a class of clips in which nothing happens.
#
# ## Findings
#
# - Start with a probe. It is quick, and it is the baseline that everything else must beat.
# - Judge by held-out recordings, never by the training loss.
# - Run several seeds before you believe a method helps.
#
# ## Limits
#
# The held-out set here is tiny, and we picked the best of three on it, which flatters the winner. A real decision
# needs a test set that is used once.
#
# ## Exercises
#
# 1. Fit a probe on `"vjepa2"` instead. Does a better backbone beat a fine-tuned worse one, and at what cost?
# 2. Interrupt the LoRA cell after an epoch, and run it again. Then find the file that let it resume.

# %% [markdown]
# ---
#
# Next: [13 · Where does one event end, without seeing the future?](13_event_boundaries.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
