# %% [markdown]
# # 05 · TimeSformer and ViViT: what does attention over time cost?
#
# *About 25 seconds on 2 CPU cores, plus the time to score the two models. Downloads them, 0.85 GB, once.
# TimeSformer's licence is non-commercial.*

# %%
from dataclasses import replace

import torch

import vidlab
from vidlab import charts
from vidlab.catalog import CATALOG
from vidlab.sampling import crop, segments

video = vidlab.Video(vidlab.demo_clip())
clip = video.frames_at(4.7 + segments(2, 8))
pixels = crop(clip.pixels, CATALOG["timesformer"])[0]

lit = {name: torch.full((8, 1, 224, 224), 0.25) for name in ["space only", "divided", "joint"]}
lit["space only"][3] = lit["divided"][3] = lit["joint"][:] = 1
lit["divided"][..., 48:64, 112:128] = 1
vidlab.show({name: replace(clip, pixels=(pixels * light).byte()) for name, light in lit.items()})

# %% [markdown]
# A transformer cuts each frame into 196 patches, makes each a token, and lets each token look at others. The bright
# areas are what one token in the fourth frame may look at.
#
# With *space only*, it sees its own frame. With **joint** attention, as in this ViViT checkpoint, it sees every
# patch of every frame. TimeSformer's **divided** attention takes two steps: the same place in all frames, then all
# places in its own frame. Two such hops connect any token to any other.
#
# ## Counting pairs

# %%
PATCHES = 196


def pairs(frames, kind):
    others = {"space only": PATCHES, "divided": PATCHES + frames, "joint": PATCHES * frames}[kind]
    return frames * PATCHES * others


{kind: f"{pairs(8, kind):,}" for kind in lit}

# %% [markdown]
# Double the frames, and joint attention has four times the pairs. That looks like the end of the argument, but pairs
# are not the whole bill. Every token also passes through dense layers, whatever it looks at.
#
# With a width of `d`, one layer spends `4d²` multiply-adds a token on attention's projections, `8d²` on its MLP, and
# `2d` on each pair. Divided attention has a second set of projections and one more dense layer, which is `5d²` more.


# %%
def gflops(frames, kind, d=768, layers=12):
    dense = (17 if kind == "divided" else 12) * d * d * frames * PATCHES
    return layers * (dense + 2 * d * pairs(frames, kind)) / 1e9


# %% [markdown]
# Is the formula right? PyTorch can count the operations of the real architectures, without any weights. ViViT's
# tokens are two frames deep, so its 32 frames make 16 steps.

# %%
from torch.utils.flop_counter import FlopCounterMode
from transformers import TimesformerConfig, TimesformerModel, VivitConfig, VivitModel

with torch.device("meta"):  # shapes without numbers
    for network, by_hand in [
        (TimesformerModel(TimesformerConfig()), gflops(8, "divided")),
        (VivitModel(VivitConfig(attn_implementation="eager")), gflops(16, "joint")),
    ]:
        with FlopCounterMode(display=False) as counter:
            network(torch.empty(1, network.config.num_frames, 3, 224, 224))
        counted = counter.get_total_flops() / 2e9  # papers count a multiply and an add as one
        assert abs(by_hand / counted - 1) < 0.02
        print(f"{network.config.model_type}: {by_hand:.0f} GFLOPs by hand, {counted:.0f} counted")

# %%
curves = {kind: {frames: gflops(frames, kind) for frames in [1, 2, 4, 8, 16, 32, 64, 96]} for kind in lit}
crossing = next(frames for frames in range(1, 97) if gflops(frames, "joint") > gflops(frames, "divided"))
print(f"Joint attention is the cheaper of the two below {crossing} time steps")
charts.lines(curves, "Cost of one view", "time steps", "GFLOPs", "Counted for a ViT-B at 224 px", log="xy")

# %% [markdown]
# At eight frames, the scheme that was built to save work costs more than the one it replaces. Its saving is real
# only for longer clips, where the square takes over.
#
# ## Counting is not timing
#
# Here is one layer of each kind on this machine. The weights are random, which changes nothing about the time.

# %%
from timeit import repeat

from vidlab.lessons import size

LONGEST = size(cpu=32, gpu=32, test=8)


@torch.no_grad()
def seconds(frames, kind):
    config = TimesformerConfig(num_frames=frames, num_hidden_layers=1, attention_type=f"{kind}_space_time")
    layer, tokens = TimesformerModel(config).eval().encoder.layer[0], torch.randn(1, 1 + frames * PATCHES, 768)
    return min(repeat(lambda: layer(tokens), number=1, repeat=2))


lengths = [frames for frames in [2, 4, 8, 16, 32] if frames <= LONGEST]
timed = {kind: {frames: seconds(frames, kind) for frames in lengths} for kind in ["divided", "joint"]}
charts.lines(timed, "Time for one layer", "time steps", "seconds", "Float32, on this machine's CPU", log="xy")

# %% [markdown]
# See where the lines cross here, against the count above. This plain implementation writes a score for every pair
# into memory, and that traffic is not in any FLOP count.

# %%
for frames in [8, 32, 96]:
    print(f"{frames} steps: {12 * 4 * pairs(frames, 'joint') / 1e9:.1f} GB of scores in one layer of joint attention")

# %% [markdown]
# Fused attention kernels never store that table. They removed the memory problem, though not the arithmetic, and
# that is one reason why newer models went back to joint attention.
#
# ## The trained models

# %%
from vidlab.lessons import load_if_available

for name in ["timesformer", "vivit"]:
    if model := load_if_available(name):
        print(model)
        vidlab.show(vidlab.classify(video, model))
        vidlab.free_memory(model)

# %% [markdown]
# The two also spend their frames differently. TimeSformer spreads 8 over 8.5 seconds; ViViT packs 32 into 2.1.
# [Notebook 09](09_benchmark.ipynb) scores them side by side.
#
# If you load ViViT through transformers yourself, check two things. Its labels are `LABEL_0`, `LABEL_1` and so on,
# so comparing names scores 0%. And its processor's defaults normalise twice, so check that black comes out as -1.
#
# ## Findings
#
# - Joint attention grows with the square of the frames, and divided attention about in proportion.
# - For short clips the dense layers dominate, and dividing saves nothing.
# - FLOPs leave out memory traffic. Time it.
#
# ## Limits
#
# This is cost alone. It says nothing about which scheme learns better.
#
# ## Exercises
#
# 1. Set `PATCHES` for 448 px frames. Where is the crossing now?
# 2. You have 500 GFLOPs for a ten-second clip. Compare one long joint view with several short ones. What can the
#    long one see that they cannot?

# %% [markdown]
# ---
#
# Next: [06 · X-CLIP: can I invent the labels?](06_xclip.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
