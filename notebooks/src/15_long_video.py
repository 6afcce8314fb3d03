# %% [markdown]
# # 15 · What can a video-language model answer on a frame budget?
#
# *About two minutes on 2 CPU cores. Downloads SmolVLM2, SigLIP 2 and X-CLIP, 4.3 GB, once.*

# %%
import pandas as pd

import vidlab
from vidlab import charts

model = vidlab.load_model("smolvlm2")
answer = vidlab.ask(vidlab.demo_clip(), "What does the man do?", model=model, frames=4, policy="uniform")
vidlab.show(answer)

# %% [markdown]
# A **video-language model** reads some frames and a question, and writes an answer. Each frame costs it dozens of
# tokens and a good part of a second, so it can afford only a few. Those four pictures are all that it saw.
#
# It answers just as fluently with none.

# %%
vidlab.ask(vidlab.demo_clip(), "What does the man do? Answer in one sentence.", model=model, frames=0)

# %% [markdown]
# ## Which four frames?
#
# Here is a longer reel, and a question about one moment in it. With options, we do not parse the model's prose. We
# read off the probability that it gives to each option's letter.

# %%
from vidlab.data import reels
from vidlab.lessons.scenes import scenes

scene = {each.label: each for each in scenes()}
order = ["people in a park", "an astronaut", "a cup of coffee", "a cat", "a rocket", "people in a park", "an astronaut"]
reel = reels.splice([scene[name] for name in [*order, "a cup of coffee", "people in a park"]], seconds=8)
question, options = "What is shown right after the cat?", ["an astronaut", "a rocket", "a cup of coffee", "a park"]

index = vidlab.load_model("siglip2")
answers = {
    p: vidlab.ask(reel, question, options, model, frames=4, policy=p, index=index) for p in ["uniform", "adaptive"]
}
vidlab.show({f"{policy}: {each.answer}": vidlab.clip.joined(each.frames) for policy, each in answers.items()})

# %% [markdown]
# The *uniform* policy spreads its frames and hopes. The *adaptive* one first searches the index of
# [notebook 14](14_localisation_search.ipynb) for what the question names, then adds the next scene, because the
# question says "after". Its first step is this:

# %%
cat = vidlab.search("cat", reel, index)[0]
assert any(cat.start <= time <= cat.end for time in answers["adaptive"].evidence)
answers["adaptive"]

# %% [markdown]
# The true answer is the rocket. The right frames make it possible, and do not guarantee it.
#
# The index is not free. It reads a frame for every second, with a much cheaper model, and once for all questions.
#
# ## An exam that punishes shortcuts
#
# A right answer can be a lucky one. So we generate questions whose answers *and evidence* we know, shuffle the
# options, and score the two apart. Every question is also asked blind, and with one frame.

# %%
from vidlab.data.questions import make_questions
from vidlab.lessons import size
from vidlab.quiz import quiz

QUESTIONS, CAPTIONS = size(cpu=16, gpu=200, test=2), size(cpu=8, gpu=12, test=2)

data = vidlab.labelled_clips().held_out().readable()
source = data if len(data.classes) >= 5 and data.name != "built-in clips" else scenes()
questions = make_questions(source, QUESTIONS, per_reel=16)
for each in questions[:4]:
    print(f"{each.kind}: {each.text} {each.options}")

# %%
result = quiz(questions, model, frames=4, index=index)
result

# %%
runs = ["blind", "single frame", "uniform", "adaptive"]
note = f"SmolVLM2, {len(questions)} questions on {source.name}"
vidlab.show(charts.bars({run: result.score(run, "evidence") for run in runs}, "Did it look?", "evidence read", note))
charts.bars({run: result.score(run) for run in runs}, "Was it right?", "accuracy; chance is 0.25", note)

# %% [markdown]
# Read the two charts together. If blind beats chance, the questions leak. If evidence is high and accuracy is not,
# the model looked in the right place and could not reason about it. A small model is often near chance on order and
# on counting, however good its frames are. If adaptive reads less evidence than uniform, the index cannot recognise
# these classes from one frame, as with sitting down and standing up.

# %%
for run in runs:
    print(f"{run}: {'above chance' if result.score(run).low > result.chance else 'not clearly above chance'}")
by_kind = result.rows.pivot_table("right", "kind", "run")[runs].round(2)
by_kind.assign(questions=pd.Series([each.kind for each in questions]).value_counts())

# %% [markdown]
# A *link* question asks what comes before or after, and a *look-alike* one does so for one of several similar events.
# *Count* and *state* need the whole reel, which four frames cannot hold. A few questions of each kind prove little;
# [Measurements](../docs/measurements.md#questions-questions) has a hundred.

# %% [markdown]
# ## Captions that tell clips apart
#
# In repetitive footage, every clip gets much the same caption, which is true and useless. The remedy is to ask
# several questions about each clip, and add the answers that fit it better than they fit any other. If none does,
# move on in time and describe what happens next.
#
# This is the exhaustive search from "It's Just Another Day: Unique Video Captioning by Discriminative Prompting"
# (ACCV 2024). The paper also trains a network to predict the best prompt; we do not.

# %%
alike = max((data.subset([name]) for name in data.classes), key=len)  # the clips of one class
alike = (alike if len(alike) > 1 else data).sample(CAPTIONS)
captions = vidlab.caption(alike, model, unique=True, index=index)
for each in captions[:4]:
    print(f"plain:  {each.plain}\nunique: {each.caption}\n")

# %% [markdown]
# A caption is useful if it finds its clip, and the clip finds it. SigLIP 2 chose the prompts, so it would be a biased
# judge. X-CLIP scores every caption against every clip instead.

# %%
vidlab.free_memory(model, index)
raw = pd.DataFrame(captions.scores("xclip")).rename_axis(index="clip", columns="caption")
note = f"X-CLIP on {len(raw)} clips of {data.name}: {', '.join(alike.classes)}"
charts.heatmap(raw.round(), "Logit of each clip (rows) with each caption (columns)", note)

# %% [markdown]
# We hoped for a dark diagonal. Look for stripes instead: X-CLIP likes some clips whatever the caption, and some
# captions whatever the clip. That says nothing about which belongs to which, so take away the mean of each row and of
# each column. A pair is found if it is then the best in both its row and its column.

# %%
fit = raw.sub(raw.mean(axis=1), axis=0) - raw.mean(axis=0) + raw.mean(axis=None)
rivals = [max(fit.loc[i].drop(i).max(), fit[i].drop(i).max()) for i in fit.index]
found = [fit.loc[i, i] > rival + 1e-9 for i, rival in enumerate(rivals)]  # a tie is a miss

assert sum(found) == round(captions.retrieval("xclip").value * len(found))
charts.heatmap(fit.round(1), "The same, centred", note)

# %%
scores = {"plain": captions.retrieval("xclip", plain=True), "unique": captions.retrieval("xclip")}
charts.bars(scores, "Caption and clip find each other", "share of clips, 95% interval", note)

# %% [markdown]
# On so few clips, either bar can win. [Measurements](../docs/measurements.md#unique-captions-captions) has five such
# sets, and also asks whether choosing the prompts beats simply adding the first two answers.
#
# ## Findings
#
# - Fluency is no evidence. Always look at the frames behind an answer.
# - On a small budget, searching first pays, as long as one frame can show what the question names.
# - Score evidence and answers apart, and always run the exam blind.
# - Test the judge too. Its habits can be larger than the thing that you are measuring.
#
# ## Limits
#
# This is a 500M-parameter model and a handful of questions. A larger one loads by its Hub id, such as
# `Qwen/Qwen3-VL-4B-Instruct`. The adaptive policy reads English cue words, and finds only what one frame can show. A
# unique caption can still be false: nothing here checks the details that the model adds.
#
# ## Exercises
#
# 1. Run the quiz with 2 and with 8 frames. Which policy gains more from the extra frames?
# 2. Write five questions about a video of your own in a CSV, and pass it to `quiz`. How many can be answered blind?

# %% [markdown]
# ---
#
# Next: [16 · How do I score an archive, or ship to a camera?](16_scale_deployment.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
