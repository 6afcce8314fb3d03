"""Few-shot accuracy, its speed and its sanity."""

import numpy as np

import vidlab
from common import kinetics, optional, target, timed
from vidlab.episodes import draw_episodes, score_episodes

data, xclip = kinetics(), vidlab.load_model("xclip")
print(result := vidlab.fewshot(data, model=xclip, shots=5 if len(data) > 50 else 2))
target("X-CLIP few-shot accuracy", result.accuracy.value, ">=", 0.9)

if folder := optional("arid"):
    arid, vjepa2 = vidlab.labelled_clips(folder), vidlab.load_model("vjepa2")
    print(vidlab.fewshot(arid, model=xclip))
    print(result := vidlab.fewshot(arid, model=vjepa2))
    target("V-JEPA 2 few-shot accuracy", result.accuracy.value, ">=", 0.8)
    print("other seeds:", [f"{vidlab.fewshot(arid, model=vjepa2, seed=seed).accuracy.value:.3f}" for seed in (1, 2, 3)])
    seconds, result = timed(lambda: vidlab.fewshot(arid, model=vjepa2, episodes=1000))
    target(f"seconds for 1,000 episodes on cached features ({result.accuracy})", seconds, "<", 10)
    encoded, groups = vidlab.features(arid, vjepa2), np.array(arid.groups)
    roles = np.array(["support" if each.split == "train" else "query" for each in arid])
    shuffled = np.random.default_rng(0).permutation(encoded.labels)
    episodes = list(draw_episodes(shuffled, groups, roles, 5, 5, 200))
    print("with shuffled labels, where chance is 20%:", score_episodes(encoded.vectors, shuffled, groups, episodes)[0])
    vidlab.free_memory(vjepa2)
