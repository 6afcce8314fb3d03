"""`classify` against the tutorial loop: decoding included, one view, nothing kept between clips but the labels."""

import stock
import vidlab
from common import heading, kinetics, target, timed
from vidlab.models import checkpoints, hardware
from vidlab.models.memory import peak_memory

data = kinetics().held_out()
for name, clips, baseline_clips, goal in (("xclip", 31, 8, 10), ("vjepa2", 4, 4, 3)):
    sample = data.sample(clips)
    with peak_memory(hardware.pick_device()) as peak:
        model = vidlab.load_model(name)
        vidlab.classify(vidlab.demo_clip(), model)  # both sides warm up on a clip that is not timed
        ours = timed(lambda: vidlab.classify(sample, model))[0] / len(sample)
    heading(model, sample)
    vidlab.free_memory(model)
    classify = stock.tutorial(checkpoints.fetch(name), model.checkpoint.frames, model.device)
    classify(vidlab.demo_clip())
    some = sample.sample(baseline_clips)
    theirs = timed(lambda: [classify(each.path) for each in some])[0] / len(some)
    classify = None
    vidlab.free_memory()
    print(f"tutorial loop {theirs:.3f} s a clip ({len(some)} of the clips), vidlab {ours:.3f} s")
    target(f"{name} speed-up", theirs / ours, ">=", goal)
    target(f"{name} peak GB, loading included", peak(), "<", 4)
