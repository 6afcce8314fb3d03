"""None of these."""

import numpy as np
import pytest
import torch

import vidlab
from vidlab.activity import Window
from vidlab.data import Example, reels
from vidlab.errors import ModelError
from vidlab.models.alternatives import EVERYDAY, presence


def logits(own, **others):
    return torch.tensor([*own, *(others.get(name.replace(" ", "_"), -1e4) for name in EVERYDAY)], dtype=torch.float)


def test_presence_is_a_softmax_against_the_alternatives_alone():
    row = logits([np.log(6), 0], an_empty_room=0, a_blank_wall=0)
    assert presence(row, ("falling", "waving")).tolist() == pytest.approx([0.75, 1 / 3])


def test_a_label_does_not_lose_to_itself_but_does_to_a_plainer_rival():
    row = logits([5, 5, 5], a_person_walking=5 + np.log(3), an_empty_room=-5)
    assert presence(row, ("Walking", "a man walks", "walking a goat")).tolist() == pytest.approx([1, 1, 0.25], abs=1e-3)


@pytest.mark.parametrize("family", ["xclip", "clip"])
def test_a_lone_label_is_not_certain_and_results_list_only_that_label(small, family):
    model, path = small(family), vidlab.demo_clip()
    (scores,), window = vidlab.classify(path, model, ["zzz"]), next(iter(vidlab.watch(path, model, ["zzz"])))
    for each in (scores, window.scores, model.scores(vidlab.Video(path).frames_at(range(4)), ["zzz"])):
        assert (each.labels, 0 < each["zzz"] < 0.5) == (("zzz",), True)
    assert window.label is None
    assert vidlab.locate(path, ["zzz"], model) == []
    assert vidlab.classify(path, model, ["zzz", "y"])[0].probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize("label", ["射箭", "तीरंदाजी", "رماية", "стрельба"])
def test_clip_refuses_scripts_that_it_cannot_read(small, label):
    with pytest.raises(ModelError, match=r"siglip2.*fit"):
        vidlab.classify(vidlab.demo_clip(), small("xclip"), ["café", label])
    with pytest.raises(ModelError, match="reads English"):
        vidlab.search(label, vidlab.demo_clip(), small("clip"))


@pytest.mark.weights
def test_absent_things_with_real_weights(real):
    cat = next(each for each in vidlab.labelled_clips("builtin") if each.group == "cat")
    reel, siglip = reels.splice([Example(vidlab.demo_clip()), cat], idle=2), real("siglip2")
    assert siglip.vocabulary(["射箭"]) == ("射箭",)
    assert not vidlab.search("a cat", reel, siglip)[0].weak
    assert all(span.weak for span in vidlab.search("a submarine", reel, siglip))
    assert (vidlab.locate(reel, ["swimming"], siglip), len(vidlab.locate(reel, ["a cat"], siglip))) == ([], 1)
    assert not any(
        window.label for window in vidlab.watch(vidlab.demo_clip(), real("xclip"), "swimming,knitting", step=2)
    )


@pytest.mark.parametrize("others", [0, 1, 20])
def test_more_labels_neither_lower_the_bar_nor_split_the_score(others):
    def label(present):
        scores = vidlab.Scores(tuple(map(str, range(others + 1))), np.full(others + 1, 1 / (others + 1)))
        window = Window(0, 2, None, 0, scores, 1.0, present=np.full(others + 1, present))
        return next(vidlab.Gate().apply([window])).label

    assert (label(0.55), label(0.65)) == (None, "0")
