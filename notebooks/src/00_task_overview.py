# %% [markdown]
# # 00 · What happens in this clip, and what does the task really test?
#
# *About 10 seconds on 2 CPU cores. Downloads X-CLIP, 0.8 GB, once.*

# %%
import vidlab

video = vidlab.Video(vidlab.demo_clip())
model = vidlab.load_model("xclip")
scores = vidlab.classify(video, model)[0]
vidlab.show(video)
vidlab.show(scores)

# %% [markdown]
# That is **video classification**: a trimmed clip goes in, and one probability for each label comes out. With no
# labels given, X-CLIP chooses among the 400 actions of the Kinetics data set.
#
# Watch the clip, then read the bars. A man balances on the edge of a roof and backflips off it, while someone
# walks past. Kinetics has "parkour" and "somersaulting"; see whether the model went for the flip or for the
# balancing. To try a video of your own, put its path in place of `vidlab.demo_clip()`.
#
# ## What went in
#
# The model never saw a video. It saw eight small squares, each the whole picture squashed.

# %%
from vidlab.lessons.seen import as_seen

clip = video.frames_at(scores.times[0])
vidlab.show(as_seen(clip, model))
print(f"{len(clip)} of {len(video)} frames")

# %% [markdown]
# The flip lasts under a second, so it can fall between two frames. The rest of the recipe is short enough to write
# out: shrink the frames, get one number for each label (its *logit*), and turn the logits into probabilities.

# %%
views = model.prepare(clip)  # (views, frames, colours, height, width)
probabilities = model.logits(views).softmax(dim=-1)[0]

assert model.vocabulary()[probabilities.argmax()] == scores.label
print(tuple(views.shape), "->", tuple(probabilities.shape))

# %% [markdown]
# ## What a Kinetics score hides
#
# X-CLIP's authors report 80% on Kinetics. Three things are missing from that number.
#
# **The background does much of the work.** Bowling happens in bowling alleys, so a model can score well without
# watching anyone move. Here is the opening frame, before anything has happened, repeated eight times.

# %%
frozen = video.frames_at([0.0] * 8)
model.scores(frozen)

# %% [markdown]
# Compare this list with the first one. Whatever they share came from the scene and the pose, because this clip has no
# motion at all. [Notebook 08](08_motion_ablation.ipynb) measures the effect.
#
# **There is no "nothing" class.** The probabilities always add up to one. Here is a camera drifting over a
# photograph of a cup, with no person in it.

# %%
from vidlab.sampling import segments

cup = next(each for each in vidlab.labelled_clips("builtin") if each.group == "coffee")
empty = vidlab.Video(cup).frames_at(segments(3, 8))
vidlab.show(empty)
model.scores(empty)

# %% [markdown]
# Every label on that list is something a person does. A camera in the real world sees nothing of interest for most of
# the day, so [notebook 10](10_webcam.ipynb) adds a way to say so.
#
# **Someone pays for decoding.** Papers count the model's arithmetic. Your computer must also unpack the video.

# %%
from timeit import timeit

from vidlab import charts

seconds = {
    "decode every frame": timeit(lambda: sum(1 for _ in video.stream()), number=1),
    "decode the 8 frames": timeit(lambda: video.frames_at(clip.times), number=1),
    "run the model": timeit(lambda: model.logits(views), number=1),
}
charts.bars(seconds, "Where the time goes", "seconds", "The demo clip, 640x360, 1 view, on this machine")

# %% [markdown]
# This clip is small. A phone's 4K video has 36 times the pixels to decode, and costs the model exactly the same.
#
# ## The neighbouring tasks
#
# Classification assumes that someone has already cut the clip to one action. Drop that assumption, or ask for
# more than a name, and you get the rest of the field.
#
# | Task | In | Out | Here |
# |---|---|---|---|
# | Classification | a trimmed clip | a label, or several | 00 to 12 |
# | Online recognition | a live stream | a label for right now | [10](10_webcam.ipynb) |
# | Event boundaries | a video | the moments when something changes | [13](13_event_boundaries.ipynb) |
# | Temporal localisation | a long video and labels | each action's start and end | [14](14_localisation_search.ipynb) |
# | Retrieval | text and many videos | ranked moments | [14](14_localisation_search.ipynb) |
# | Question answering | a video and a question | text | [15](15_long_video.ipynb) |
# | Spatio-temporal detection | a video | a box and an action for each person | not covered |
# | Repetition counting | a clip of a repeated movement | a number | not covered |
#
# ## Real uses, and what limits them
#
# | Use | The hard part |
# |---|---|
# | Tagging an archive | Cost for each hour of video, much of it decoding |
# | Moderation | Rare classes, and people who are trying to slip past |
# | Falls and safety cameras | False alarms an hour, delay, darkness, and consent to be filmed |
# | Sport and physiotherapy | Every class has the same background; only the motion differs |
# | Assembly lines and surgery | Steps in order, few labelled examples, footage that cannot leave the site |
# | Gesture control | A tenth of a second, on a small device |
#
# Few of these look like Kinetics. That is why this course keeps asking you to measure on your own clips.
#
# ## How the models got here
#
# Each step is an answer to one question: how can a network see motion at a price we can pay?
#
# | Year | Model | Idea | What it costs |
# |---|---|---|---|
# | 2014 | Two-stream | One network for a frame, one for optical flow | Computing the flow is slow |
# | 2017 | I3D | Inflate an image network's filters into 3D | Heavy, and needs much labelled video |
# | 2018 | R(2+1)D | Split each 3D filter into space, then time | Still sees only a second or so |
# | 2019 | SlowFast | Few frames in detail, many frames thinly | Two pathways, many test views |
# | 2019 | TSM | Shift channels between frames of a 2D network | Cheap, but time is mixed only locally |
# | 2021 | TimeSformer, ViViT | Attention among patches of many frames | Grows with the square of the patches |
# | 2022 | VideoMAE | Learn without labels, by filling in hidden patches | Needs fine-tuning to be useful |
# | 2022 | X-CLIP | Add time to an image-and-text model | Any labels, but leans on appearance |
# | 2024 | InternVideo2 | Masking, text and a billion parameters together | Size |
# | 2025 | V-JEPA 2 | Predict hidden features instead of pixels | Strong on motion; slow, and knows no text |
# | 2023 on | Video-LLMs | Feed frames to a language model | Few frames, and fluent even when wrong |
#
# The older rows are not obsolete. On a phone or inside a camera, a TSM-like network may be all that fits.
#
# ## Data sets
#
# | Data set | Classes | What it tests |
# |---|---|---|
# | HMDB51, UCF101 | 51, 101 | Small and old; today a test of transfer |
# | Kinetics-400 | 400 | Ten-second YouTube clips, mostly told apart by scene and objects |
# | Something-Something v2 | 174 | Hands moving objects; the order of frames decides the label |
# | Diving48 | 48 | Dives that differ only in their somersaults and twists |
# | Charades | 157 | Several labels for each clip |
# | ActivityNet, THUMOS14 | 200, 20 | Untrimmed video, with start and end times |
#
# Kinetics was published as a list of YouTube links, and links rot. Two groups that downloaded it in different
# years tested on different clips, so a gap of half a point between their papers may mean nothing. Always report
# how many clips you scored.
#
# ## The models in this course

# %%
vidlab.list_models().drop(columns="hub_id").astype(object).fillna("").set_index("name")

# %% [markdown]
# Read the licence column before you build on one. The published scores are on each model's own training set, with
# several *views* of each clip ([notebook 02](02_sampling.ipynb)), so V-JEPA 2's cannot be compared with the others.
#
# ## When to use something else
#
# | Tool | Reach for it when |
# |---|---|
# | transformers alone | You need one model's internals; vidlab is a thin layer over it |
# | MMAction2 | You need skeletons, person boxes, or the training recipe of an older paper |
# | PySlowFast, PyTorchVideo | You are reproducing SlowFast, X3D or MViT |
# | torchvision | You want a small 3D convolutional baseline with few dependencies |
# | NVIDIA DeepStream | You run dozens of camera streams on one GPU |
# | A hosted video API | The volume is low, and the footage may leave your machines |
#
# ## Findings
#
# - A video model reads a handful of small frames, and always names something.
# - It gives an answer even when nothing moves and nobody is there.
# - Decoding is part of the bill.
#
# ## Limits
#
# One clip proves nothing about accuracy. [Notebook 03](03_metrics.ipynb) shows how many you need.
#
# ## Exercises
#
# 1. Classify only the flip, with `model.scores(video.frames_at(4.8 + segments(2, 8)))`. Does the answer improve?
# 2. Film yourself miming a sport in the wrong place, such as golf in a kitchen. Which wins, the motion or the room?

# %% [markdown]
# ---
#
# Next: [01 · What does a decoder give me, and what does it cost?](01_decoding.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
