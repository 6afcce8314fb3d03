# %% [markdown]
# # 04 · VideoMAE: why does hiding 90% of a video teach a model anything?
#
# *About 10 seconds on 2 CPU cores, plus the time to score VideoMAE. Downloads VideoMAE, 0.35 GB, once. Its licence
# is non-commercial.*

# %%
from dataclasses import replace

import torch

import vidlab
from vidlab import charts
from vidlab.catalog import CATALOG
from vidlab.sampling import crop, sample_times

record = CATALOG["videomae"]
video = vidlab.Video(vidlab.demo_clip())
clip = video.frames_at(sample_times(video.duration, record)[0] + 2)  # a little later, to catch the flip
clip = replace(clip, pixels=crop(clip.pixels, record)[0])
vidlab.show(clip)

# %% [markdown]
# Labels are expensive and video is free. A *masked autoencoder* makes its own exercise: hide part of the clip, and
# learn to paint it back. The hope is that doing so takes some knowledge of objects and how they move.
#
# VideoMAE cuts these 16 frames into blocks of 2 frames by 16 by 16 pixels. Each block is one **token**.

# %%
STEPS, GRID = 8, 14
tokens = clip.pixels.float().reshape(STEPS, 2, 3, GRID, 16, GRID, 16).permute(0, 3, 5, 1, 2, 4, 6)
print(f"{STEPS * GRID * GRID} tokens of {tokens[0, 0, 0].numel()} numbers each")


def as_clip(tokens):
    return replace(clip, pixels=tokens.permute(0, 3, 4, 1, 5, 2, 6).reshape(16, 3, 224, 224).byte())[::2]


# %% [markdown]
# ## Two ways to hide
#
# A *random* mask hides other places at each step. A **tube** mask hides the same places all the way through.


# %%
def random_mask(share):
    return torch.rand(STEPS, GRID * GRID).argsort().reshape(STEPS, GRID, GRID) < int(share * GRID * GRID)


def tube_mask(share):
    return random_mask(share)[:1].expand(STEPS, GRID, GRID)


def hide(mask):
    return as_clip(tokens.masked_fill(mask[..., None, None, None, None], 128))


# %%
torch.manual_seed(0)
masks = {"random, 75%": random_mask(0.75), "tube, 75%": tube_mask(0.75), "tube, 90%": tube_mask(0.9)}
vidlab.show({name: hide(mask) for name, mask in masks.items()})

# %% [markdown]
# ## A student who cheats
#
# An exercise teaches only if it cannot be done by a trick. Here is the trick for video: fill each hidden token
# with a copy of the nearest visible one, preferring the same place at another time. It learns nothing at all.

# %%
places = torch.cartesian_prod(torch.arange(STEPS) / STEPS, torch.arange(GRID) * 1.0, torch.arange(GRID) * 1.0)


def cheat(mask):
    visible = ~mask.flatten()
    nearest = torch.cdist(places, places[visible]).argmin(dim=1)
    return tokens.flatten(0, 2)[visible][nearest].reshape(tokens.shape)


vidlab.show({f"copied in under {name}": as_clip(cheat(mask)) for name, mask in masks.items()})

# %% [markdown]
# Under the random mask, copying rebuilds most of the scene, because nearly every place shows at some moment.
# Under a tube there is nothing to copy from. Let us put a number on it, for every share hidden.


# %%
def error(mask):
    return (cheat(mask) - tokens)[mask].abs().mean().item()


shares = [0.25, 0.5, 0.65, 0.75, 0.85, 0.9, 0.95]
kinds = {"random": random_mask, "tube": tube_mask}
curves = {name: {share: error(kind(share)) for share in shares} for name, kind in kinds.items()}
note = "The demo clip; higher means more is left to learn"
charts.lines(curves, "Error of copying", "share of tokens hidden", "mean error, 0 to 255", note)

# %% [markdown]
# Video repeats itself, so a mask that is hard for a photograph is easy for a clip. Tubes close the shortcut through
# time. Hiding 90% pushes the nearest clue further away in space. What is left can only be done by knowing what
# things look like and how they move.
#
# ## Hiding is also cheap
#
# The encoder never receives the hidden tokens. We can check that on the real architecture, with no weights at all.

# %%
from transformers import VideoMAEConfig, VideoMAEModel

encoder = VideoMAEModel(VideoMAEConfig(num_hidden_layers=1))
mask = masks["tube, 90%"].reshape(1, -1)
with torch.no_grad():
    kept = encoder(clip.pixels[None] / 255, bool_masked_pos=mask).last_hidden_state.shape[1]

assert kept == (~mask).sum()
print(
    f"The encoder works on {kept} of {mask.numel()} tokens, and compares {(kept / mask.numel()) ** 2:.0%} of the pairs"
)

# %% [markdown]
# A small decoder paints the rest, and is thrown away after pretraining. The encoder is then fine-tuned with labels,
# on whole clips. So the saving is in training only: classifying costs the full 1,568 tokens.
#
# ## The fine-tuned model

# %%
from vidlab.errors import LabelMismatch
from vidlab.lessons import load_if_available, size

CLIPS = size(cpu=20, gpu=300, test=4)

if model := load_if_available("videomae"):
    vidlab.show(vidlab.classify(video, model, views="5x1"))
    try:
        vidlab.show(vidlab.evaluate(vidlab.labelled_clips().held_out().sample(CLIPS), model))
    except LabelMismatch as mismatch:
        print(f"Not scored on this data: {mismatch}.")

# %% [markdown]
# This checkpoint has a fixed head: it can name the 400 Kinetics classes and nothing else. One view covers about two
# seconds, which is why the cell asks for five.
#
# ## Findings
#
# - Under a random mask, copying from other frames does much of the job, so there is little to learn.
# - Tubes remove that shortcut, and a high share makes the rest harder still.
# - The same choice makes pretraining cheap, because the encoder skips what is hidden.
#
# ## Limits
#
# We showed that the exercise is hard, not that it is useful. The evidence for that is the published accuracy after
# fine-tuning. [Notebook 12](12_fine_tuning.ipynb) runs this pretraining on a small scale.
#
# This camera is fixed. When a camera moves, the scene slides out from under the tubes.
#
# ## Exercises
#
# 1. Rerun the notebook on a built-in panning clip, `vidlab.labelled_clips("builtin")[0]`, without the 2 s shift.
#    Does the gap between the curves survive?
# 2. Write a mask that hides whole time steps. Is it easier or harder to cheat on than a random one?

# %% [markdown]
# ---
#
# Next: [05 · TimeSformer and ViViT: what does attention over time cost?](05_timesformer_vivit.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
