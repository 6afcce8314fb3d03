# %% [markdown]
# # 16 · How do I score an archive, or ship to a camera?
#
# *About a minute on 2 CPU cores. Downloads X-CLIP, 0.8 GB, once.*

# %%
import tempfile
from pathlib import Path
from timeit import timeit

import numpy as np
import pandas as pd

import vidlab
from vidlab import charts
from vidlab.sampling import segments

model, video = vidlab.load_model("xclip"), vidlab.Video(vidlab.demo_clip(), threads=1)
clip = video.frames_at(times := segments(video.duration, 8))
views, labels = model.prepare(clip), model.vocabulary()
steps = {
    "encode 400 labels (once)": lambda: model.label_vectors(labels),
    "open the file": lambda: vidlab.Video(video.path),
    "decode 8 frames": lambda: video.frames_at(times),
    "resize": lambda: model.prepare(clip),
    "run the model": lambda: model.logits(views),
}
milliseconds = {name: 1000 * timeit(step, number=1) for name, step in steps.items()}
charts.bars(milliseconds, "Where the time goes", "milliseconds", "X-CLIP on the demo clip, 640x360, on this machine")

# %% [markdown]
# Measure before you tune. The usual loop pays the first bar for every clip, and it need only be paid once. After
# that, two costs are left, and speeding up one soon leaves the other in charge.
#
# ## Each speed-up, and its price
#
# Sixteen-bit arithmetic is the default wherever the hardware has it. `fast=True` goes further: 8-bit matrix products,
# fewer tokens, and cheaper decoding. Where a file's keyframes are frequent, as in video from a phone, it
# reads those, which [notebook 01](01_decoding.ipynb) showed to cost least.
#
# Eight-bit arithmetic is only rounding. Scale each row to fit a byte, multiply whole numbers, and scale back.

# %%
import torch

from vidlab.models import fast

torch.manual_seed(0)
layer, tokens = torch.nn.Linear(768, 768, bias=False).requires_grad_(False), torch.randn(50, 768)


def rounded(matrix, levels):
    step = matrix.abs().amax(dim=1, keepdim=True) / levels
    return (matrix / step).round() * step


by_hand = rounded(tokens, 126) @ rounded(layer.weight, 127).T
if fast.has_int8():
    assert torch.allclose(by_hand, fast.Int8Linear(layer, torch.float32)(tokens), atol=0.01)
print(f"error from rounding: {(by_hand - layer(tokens)).norm() / layer(tokens).norm():.1%}")

# %% [markdown]
# None of this is free, so each step gets an accuracy beside its speed.

# %%
from vidlab.labels import covers
from vidlab.lessons import size

CLIPS = size(cpu=32, gpu=500, test=6)

data = vidlab.labelled_clips().held_out().sample(CLIPS)
choices, results = labels if covers(labels, data.classes) else data.classes, {}
for name, options in {"float32": {"precision": "float32"}, "default": {}, "fast": {"fast": True}}.items():
    variant = vidlab.load_model("xclip", **options)
    vidlab.classify(video, variant, choices)  # warm up
    results[name] = vidlab.evaluate(data, variant, choices)
    vidlab.free_memory(variant)

# %%
answers = {name: result.to_pandas()["predicted"] for name, result in results.items()}
rates = {name: result.clips / result.seconds["total"] for name, result in results.items()}
print(f"{data.name}, {len(data)} clips, auto views, {results['fast'].protocol['hardware']}")
pd.DataFrame(
    {
        "clips a second": pd.Series(rates).round(1),
        "top-1 (95% interval)": {name: str(result.top1) for name, result in results.items()},
        "same answer as float32": {
            name: f"{(each == answers['float32']).mean():.0%}" for name, each in answers.items()
        },
    }
)

# %% [markdown]
# The last column is the more sensitive one. Answers change first on clips where the model was unsure, so check on
# your own data before you switch.
#
# ## Shipping one file
#
# A camera or a phone will not have Python. **ONNX** is a format that many runtimes read. The usual bug is to export
# the network and rewrite the preprocessing slightly wrong, so vidlab puts the resizing and the labels inside.

# %%
import onnxruntime

folder = Path((scratch := tempfile.TemporaryDirectory()).name)
mine = ["balancing on a roof", "cooking", "driving a car"]
vidlab.export_onnx("xclip", folder / "model.onnx", mine)

session = onnxruntime.InferenceSession(folder / "model.onnx")
(probabilities,) = session.run(None, {"frames": clip.pixels.permute(0, 2, 3, 1).numpy()})
assert np.allclose(probabilities, model.scores(clip, mine).probabilities, atol=0.05)
print(
    f"{(folder / 'model.onnx').stat().st_size / 1e6:.0f} MB",
    f"'{mine[probabilities.argmax()]}' at {probabilities.max():.0%}",
)
del session

# %% [markdown]
# The text tower is gone, since the labels are now constants. What remains for the device is to pick the frames, as in
# [notebook 02](02_sampling.ipynb). A classifier from [notebook 12](12_fine_tuning.ipynb) exports in the same way.
#
# ## An archive
#
# A job that runs for days will be killed, and some of its files will be broken. So each result is stored as it comes,
# a failure is a row like any other, and running again goes on where it stopped.

# %%
from itertools import islice

from vidlab.archive import classify_to_file, storing_each

(folder / "broken.mp4").write_text("not a video")
archive = [*dict.fromkeys(each.path for each in data[:6]), folder / "broken.mp4"]

job = storing_each(archive, folder / "local.parquet", model)  # the same job, a result at a time
print(f"stopped after {len(list(islice(job, 1)))}")
job.close()
print(f"then read {len(list(classify_to_file(archive, folder / 'local.parquet', model)))} more")

# %% [markdown]
# ## Many machines
#
# With `ray=`, the same job runs on Ray Data. Stateless tasks decode, and long-lived actors hold the model, so the two
# can be scaled apart. Here the cluster is this machine alone, which is slower than not using Ray at all.

# %%
classify_to_file(archive, folder / "ray.parquet", model, ray="local")
local, on_ray = (pd.read_parquet(folder / f"{name}.parquet") for name in ["local", "ray"])
scratch.cleanup()

assert np.allclose(local["score"], on_ray["score"], atol=0.02, equal_nan=True)
on_ray[["label", "score"]].assign(failed=on_ray["error"].notna()).round(2)

# %% [markdown]
# On the command line that is `vidlab classify FOLDER --output results.parquet --ray ADDRESS`.
#
# ## A million clips
#
# Now the arithmetic, from the speeds measured above. The price is only an example; put in your own.

# %%
MILLION, PRICE_AN_HOUR = 1_000_000, 0.10
hours = {name: MILLION / rate / 3600 for name, rate in rates.items()}
terabytes = MILLION * np.mean([each.path.stat().st_size for each in data if each.path.exists()]) / 1e12
print(f"{terabytes:.2f} TB to read, or {8e6 * terabytes / (8 * 3600):,.0f} Mbit/s to finish in 8 hours")
estimate = pd.DataFrame({"hours on this machine": hours})
estimate["machines for 8 hours"] = np.ceil(estimate["hours on this machine"] / 8)
estimate["cost"] = estimate["hours on this machine"] * PRICE_AN_HOUR
estimate.round(1)

# %% [markdown]
# That holds for clips like these. Decoding grows with the pixels, so a million 4K clips is another problem, and there
# a GPU would sit idle waiting for frames. Time a hundred of your real files before you rent anything.
#
# ## Findings
#
# - The largest gains are in work that is not repeated, and they cost no accuracy.
# - Lower precision and fewer tokens do cost some. Measure it.
# - At scale, resuming and recording failures matter as much as speed.
#
# ## Limits
#
# The 8-bit path needs a CPU with VNNI. The estimate assumes that storage keeps up and that machines scale perfectly.
#
# ## Exercises
#
# 1. Run the first cell on a 4K clip from your phone. Which bar wins, and what would `fast=True` buy there?
# 2. Store a labelled set with `vidlab.extract`, and fine-tune from the shards. How much faster is an epoch?

# %% [markdown]
# ---
#
# That is the end of the course. The package stays useful: [the manual](../README.md#the-manual) lists all that it does.
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
