"""Unique captions against plain ones, on sets of clips of one class."""

import numpy as np

import vidlab
from common import kinetics, target
from vidlab import metrics

data, judge = kinetics().held_out(), vidlab.load_model("xclip")
sets = [vidlab.caption(data.subset([name]).sample(8), unique=True) for name in data.classes]
plain, unique = (np.concatenate([each.matched(judge, plain) for each in sets]) for plain in (True, False))
print(f"{len(plain)} clips of {data.name} in {len(sets)} sets; chosen by SigLIP 2, judged by X-CLIP")
print(f"one-to-one retrieval: plain {metrics.accuracy(plain)}, unique {metrics.accuracy(unique)}")
target(f"unique less plain: {metrics.difference(unique, plain)}", unique.mean() - plain.mean(), ">=", 0.1)
