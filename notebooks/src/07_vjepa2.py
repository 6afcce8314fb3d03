# %% [markdown]
# # 07 · V-JEPA 2: can a model tell forwards from backwards?
#
# *About 90 seconds on 2 CPU cores. Downloads V-JEPA 2, 1.5 GB, and X-CLIP, 0.8 GB, once.*

# %%
import vidlab
from vidlab.sampling import segments

moves = vidlab.labelled_clips("builtin")
example = next(each for each in moves if each.group == "coffee")
video = vidlab.Video(example)
clip = video.frames_at(segments(video.duration, 16))
backwards = clip[::-1]
vidlab.show({"forwards": clip[::2], "backwards": backwards[1::2]})
print(example.label)

# %% [markdown]
# A virtual camera turns left across a photograph. Played backwards, it turns right. The two rows hold the very same
# frames, so no single frame, and no average of frames, can tell them apart. Only their order can.
#
# **V-JEPA 2** is pretrained much like VideoMAE, by hiding parts of a video. But it predicts the *features* of what
# is hidden instead of its pixels, so it need not spend effort on the exact look of every leaf. This checkpoint has a
# head for the 174 classes of Something-Something v2, where order is the whole point.

# %%
model = vidlab.load_model("vjepa2")
answers = {"forwards": model.scores(clip), "backwards": model.scores(backwards)}
for name, scores in answers.items():
    print(f"{name}: {scores.label} ({scores[scores.label]:.0%})")

# %% [markdown]
# Reversing is nothing more than flipping the time axis of the pixels.

# %%
import torch

assert torch.equal(model.prepare(clip).flip(1), model.prepare(backwards))

# %% [markdown]
# ## Where order enters
#
# Attention treats its tokens as a set. Order gets in only because each token is marked with its position, and it
# stays in only if training rewards it. Let us ask X-CLIP, which has such marks but was trained on Kinetics.

# %%
from vidlab import charts

xclip = vidlab.load_model("xclip")
left, right = (f"Turning the camera {way} while filming something" for way in ("left", "right"))

says_left = {f"V-JEPA 2, {name}": scores[left] / (scores[left] + scores[right]) for name, scores in answers.items()}
says_left["X-CLIP, forwards"] = xclip.scores(clip[::2], [left, right])[left]
says_left["X-CLIP, backwards"] = xclip.scores(clip[::2][::-1], [left, right])[left]
says_left = {name: round(share, 3) for name, share in says_left.items()}
charts.bars(says_left, "Left rather than right?", "probability of left", "One built-in clip", most=1)

# %% [markdown]
# A model that sees time has one long bar and one short one. A model that does not gives the same answer twice.
#
# ## The whole built-in set
#
# Six camera moves over four photographs. The labels are true by construction, and the model must find each among
# all of its 174 classes.

# %%
from vidlab.lessons import size

CLIPS = size(cpu=24, gpu=24, test=6)

data = moves.sample(CLIPS)
vidlab.show(data)
result = vidlab.evaluate(data, model)
result

# %%
vidlab.show(result)

# %% [markdown]
# The interval is wide for so many clips. That is deliberate: they come from only four photographs, and a fifth
# might behave differently.
#
# X-CLIP gets an easier test, with only the six true labels to choose from. Guessing would score 17%.

# %%
vidlab.evaluate(data, xclip)

# %% [markdown]
# ## On real video
#
# Finally the backflip, forwards and backwards. None of the 174 classes is about people, so the model must use the
# nearest words that it has.

# %%
flip = vidlab.Video(vidlab.demo_clip()).frames_at(5.2 + segments(1.4, 16))
vidlab.show({f"{model.scores(frames).label}": frames[::2] for frames in (flip, flip[::-1])})

# %% [markdown]
# ## Findings
#
# - Reversing a clip is a test that appearance cannot pass.
# - Taking several frames as input does not make a model use their order. The training task decides that.
# - Seeing motion has a price: V-JEPA 2 does over twenty times X-CLIP's arithmetic for each view.
#
# ## Limits
#
# Camera moves over a flat photograph are far easier than Something-Something itself, where the authors report 74%. The
# head knows only its 174 classes. For yours, use its features, as in [notebook 11](11_few_shot.ipynb).
#
# ## Exercises
#
# 1. Mirror the clip, with `dataclasses.replace(clip, pixels=clip.pixels.flip(-1))`. What should the label be? What
#    does that mean for mirroring as a training augmentation?
# 2. Film yourself opening a box, and reverse it. Then find an action that looks the same both ways.

# %% [markdown]
# ---
#
# Next: [08 · Does my task need motion?](08_motion_ablation.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
