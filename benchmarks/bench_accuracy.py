"""Accuracy at the default settings, and what the default precision changes."""

import numpy as np

import vidlab
from common import heading, kinetics, optional, target

everything = kinetics()
model = vidlab.load_model("xclip")
result = vidlab.evaluate(everything, model)
print(result)
if everything.origin == "Kinetics-400":
    target("X-CLIP top-1 on Kinetics", result.top1.value, ">=", 27 / 31)
if (folder := optional("ucf101")) and (labels := optional("ucf101_labels.txt")):
    print(result := vidlab.evaluate(folder, model, labels))
    target("X-CLIP top-1 on UCF101", result.top1.value, ">=", 10 / 17)

for name, data in (("xclip", everything), ("vjepa2", everything.held_out().sample(10))):
    answers = []
    for precision in ("float32", None):
        vidlab.free_memory(model)
        model = vidlab.load_model(name, precision=precision)
        answers.append(np.array([scores.label for scores in vidlab.classify(data, model)]))
    heading(model, data)
    target("same top-1 as float32", np.mean(answers[0] == answers[1]), ">=", 0.95)

print(ablation := vidlab.ablate("builtin", model, single_frame=None))
target("V-JEPA 2 on the built-in clips", ablation["normal"].top1.value, ">=", 0.9)
for variant in ("reversed", "static"):
    target(f"the same, {variant}", ablation[variant].top1.value, "<=", 0.25)
