"""Unique captions against plain ones, on sets of clips of one class.

SigLIP 2 chooses the prompts and X-CLIP judges, with its scores centred and raw. Two controls follow. Captions dealt to
the wrong clips give chance. Always adding the first two answers shows what choosing is worth, and since no model chose
those, SigLIP 2 may judge them too.
"""

from dataclasses import replace

import numpy as np

import vidlab
from common import kinetics, target, timed
from vidlab import metrics
from vidlab.captions import Captions, one_to_one

data = kinetics().held_out()
writer, xclip, siglip2 = map(vidlab.load_model, ("smolvlm2", "xclip", "siglip2"))
alike = [data.subset([name]).sample(8) for name in data.classes]
seconds, sets = timed(lambda: [vidlab.caption(clips, writer, unique=True, index=siglip2) for clips in alike])
unchosen = [Captions(replace(one, caption=" ".join(list(one.answers.values())[:3])) for one in each) for each in sets]
count = sum(map(len, sets))
print(f"{count} clips of {data.name} in {len(sets)} sets, {seconds / count:.1f} s a clip")

judged = {
    model.name: {
        "plain": [each.scores(model, plain=True) for each in sets],
        "unique": [each.scores(model) for each in sets],
        "unchosen": [each.scores(model) for each in unchosen],
    }
    for model in (xclip, siglip2)
}
for judge, centred in (("xclip", True), ("xclip", False), ("siglip2", False)):
    scores = judged[judge]
    found = {name: np.concatenate([one_to_one(each, centred) for each in tables]) for name, tables in scores.items()}
    dealt = [one_to_one(np.roll(each, by, 1), centred) for each in scores["unique"] for by in range(1, len(each))]
    print(f"{judge}, {'centred' if centred else 'raw'}; wrong captions match {np.concatenate(dealt).mean():.0%}")
    for name, each in found.items():
        print(f"  {name}: {metrics.accuracy(each)}; less plain: {metrics.difference(each, found['plain'])}")
    if judge == "xclip":
        target("unique less plain", found["unique"].mean() - found["plain"].mean(), ">=", 0.1)
