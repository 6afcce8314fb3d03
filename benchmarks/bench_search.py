"""`search` and `locate` on reels of real clips with idle stretches between them, and the cost of the index."""

import os
import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

import vidlab
from common import heading, real_clips, repeated, target, timed
from vidlab.data import reels
from vidlab.inference.timeline import timeline
from vidlab.metrics import temporal_map

scratch = tempfile.TemporaryDirectory()
os.environ["VIDLAB_CACHE"] = scratch.name
data, model = real_clips(), vidlab.load_model("siglip2")
heading(model, data)
right, truth, found, plain = [], [], [], {threshold: [] for threshold in (0.3, 0.5, 0.7, 0.9, 0.97)}
for seed in range(3):  # one clip of each class, so that a query has one answer
    sample = data.sample(len(data.classes), seed)
    reel = reels.splice(
        [sample[i] for i in np.random.default_rng(seed).permutation(len(sample)).tolist()], idle=2, seed=seed
    )
    for span in reel.spans:
        first = vidlab.search(span.label, reel, model, top=1)[0]
        right.append(span.start <= (first.start + first.end) / 2 < span.end)
    truth += reel.spans
    found += vidlab.locate(reel, data.classes, model)
    # The baseline: the same model's softmax over a sliding window, cut at a threshold.
    vectors = torch.tensor(timeline(reel.path, model).vectors)
    each = model.match(vectors, tuple(data.classes)).softmax(-1).numpy()
    windows = (each[:-1] + each[1:]) / 2
    for threshold, spans in plain.items():
        for label, run in groupby(enumerate(windows), lambda w: w[1].argmax() if w[1].max() >= threshold else None):
            if label is not None:
                seconds, scores = zip(*((at, row.max()) for at, row in run), strict=True)
                spans.append(
                    vidlab.Span(seconds[0], seconds[-1] + 2, data.classes[label], np.mean(scores), str(reel.path))
                )
target(f"first result in the right clip, of {len(right)} queries", np.mean(right), ">=", 0.85)
target(f"locate mAP at tIoU 0.5, of {len(truth)} spans", score := temporal_map(truth, found, 0.5), ">=", 0.6)
baseline = max(temporal_map(truth, spans, 0.5) for spans in plain.values())
target(f"locate / a sliding window at its best threshold ({baseline:.3f})", score / baseline, ">", 1)

minute = repeated(vidlab.demo_clip(), 8, Path(scratch.name, "minute.mp4"))
seconds, index = timed(lambda: timeline(minute, model))
target("indexing at 360p, times real time", index.duration / seconds, ">=", 8)
