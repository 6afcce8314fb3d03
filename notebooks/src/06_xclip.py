# %% [markdown]
# # 06 · X-CLIP: can I invent the labels?
#
# *About 30 seconds on 2 CPU cores. Downloads X-CLIP, 0.8 GB, and a small sample of Kinetics, once.*

# %%
import vidlab

video = vidlab.Video(vidlab.demo_clip())
model = vidlab.load_model("xclip")
mine = ["jumping off a roof in a park", "mowing the lawn", "repairing an air conditioner", "having a picnic"]
vidlab.show(video)
vidlab.show(vidlab.classify(video, model, labels=mine))

# %% [markdown]
# Nobody trained a classifier for that list. X-CLIP is **open-vocabulary**: it turns the video into a vector, turns
# each label into a vector, and scores how well they line up.
#
# Nothing guarantees that the true label wins. The lawn fills half of every frame, and the jump is in one at most.
# This notebook is about finding out what your labels are really responding to.
#
# ## By hand

# %%
import torch
from torch.nn.functional import normalize

from vidlab.sampling import segments

clip = video.frames_at(segments(video.duration, 8))
views = model.prepare(clip)
video_vector = model.features(views)[0]
text_vectors = model.text_vectors(mine)

plain = model.temperature * normalize(text_vectors.float().cpu(), dim=-1) @ video_vector
print("dot product:", plain.numpy().round(1))
print("X-CLIP:     ", model.logits(views, mine)[0].numpy().round(1))

# %% [markdown]
# The dot product is how CLIP works, and it is not X-CLIP. One step is missing. Before the comparison, each label's
# vector looks at the video's patches and adjusts itself, so "jumping" comes to mean jumping *in this scene*.

# %%
network = model.network
with torch.no_grad():
    tokens = network.vision_model(model.normalise(views)[0]).last_hidden_state[:, 1:]
    patches = (network.prompts_visual_layernorm(tokens) @ network.prompts_visual_projection).mean(dim=0)
    adjusted = text_vectors + network.prompts_generator(text_vectors[None], patches[None])[0]
by_hand = model.temperature * normalize(adjusted.float().cpu(), dim=-1) @ video_vector

assert torch.allclose(by_hand, model.logits(views, mine)[0], atol=0.2)  # 16-bit arithmetic rounds a little

# %% [markdown]
# Only that last step depends on both. The text vectors can be made once and kept, which is most of why vidlab is
# faster than calling the model in a loop.
#
# ## A score is a share of the list
#
# Keep the clip and one label fixed, and change only its rivals.

# %%
from vidlab import charts
from vidlab.labels import kinetics400

label = "mowing the lawn"
rivals = {
    "indoor things": ["playing chess", "baking bread", "typing"],
    "the list above": mine,
    "400 Kinetics labels": kinetics400(),
}
shares = {f"against {name}": model.scores(clip, [label, *others])[label] for name, others in rivals.items()}
charts.bars(shares, f"Probability of '{label}'", "probability", "The demo clip, in which nobody mows", most=1)

# %% [markdown]
# A high probability means "the best of these", never "true". Always include the things that you expect to see and
# do not care about.
#
# ## What the words can carry
#
# Each pair below holds one true and one false description. A model that understood them would favour the first.

# %%
pairs = [
    ("people outdoors", "people indoors"),
    ("jumping off a roof", "jumping onto a roof"),
    ("walking to the left", "walking to the right"),
    ("two people", "five people"),
    ("a park with no dog", "a park with a dog"),
]
verdicts = {f"{true} / {false}": model.scores(clip, [true, false])[true] for true, false in pairs}
charts.bars(verdicts, "Probability of the true one", "probability; 0.5 is a coin toss", "The demo clip", most=1)

# %% [markdown]
# One clip can get these right by luck. The sharper test is to run it backwards, which should flip the two
# questions about direction.

# %%
for true, false in pairs[1:3]:
    forwards, backwards = (model.scores(frames, [true, false])[true] for frames in (clip, clip[::-1]))
    print(f"{true}: {forwards:.2f} forwards, {backwards:.2f} backwards")

# %% [markdown]
# If the two numbers are close, the answer came from the words and the scene, not from the motion.
#
# ## Wording, measured
#
# Labels are now part of the model, so they need testing like any other part. Here are the data's own class names
# in three phrasings.

# %%
from dataclasses import replace

from vidlab.labels import phrase
from vidlab.lessons import size

CLIPS = size(cpu=30, gpu=300, test=8)

data = vidlab.labelled_clips().held_out().sample(CLIPS)
results = {}
for template in ["{}", "a video of {}", "a blurry clip that might show {}"]:
    reworded = data.only(replace(each, label=template.format(phrase(each.label))) for each in data)
    results[template] = vidlab.evaluate(reworded, model, labels=reworded.classes).top1
note = f"{data.name}: {len(data)} clips, {len(data.classes)} labels, auto views"
charts.bars(results, "Accuracy by phrasing", "top-1, 95% interval", note)

# %% [markdown]
# Where the intervals overlap, picking the longest bar is picking noise. X-CLIP was trained on bare class
# names, so vidlab uses those.
#
# A short list of very different classes is also an easy test. Here are the same clips among 400 more labels.

# %%
vidlab.evaluate(data, model, labels=[*kinetics400(), *data.classes])

# %% [markdown]
# This checkpoint was trained, with labels, on Kinetics-400. Its score on those classes is **not zero-shot**, however
# the labels reach it. Zero-shot means classes that it was never taught.
#
# ## Findings
#
# - You can invent labels, and it costs no training.
# - A probability is relative to the list. Change the list and it changes.
# - Test direction, number and negation before you rely on them. Scenes and objects are the safer ground.
#
# ## Limits
#
# The pairs are anecdotes from one clip. The text encoder reads English, and cuts a label at 77 tokens. When no wording
# works, a few labelled examples often do: see [notebook 11](11_few_shot.ipynb).
#
# ## Exercises
#
# 1. Add "something else" to the indoor list. Does it take the probability away from mowing?
# 2. Write five labels for your own clips, tune the wording on half of them, and score the other half. How much of
#    the gain is left?

# %% [markdown]
# ---
#
# Next: [07 · V-JEPA 2: can a model tell forwards from backwards?](07_vjepa2.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
