"""Every public function and command, cold and warm, on a 2 s clip, 4K video, an hour of video and 1,000 clips.

"Cold" is the whole command in a new process with an empty feature cache. "Warm" is the function's second call in a
process. Weights are on disk throughout.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import av
import transformers as tf

import vidlab
from common import kinetics, repeated, timed
from vidlab.data.reels import cover
from vidlab.models import checkpoints, hardware
from vidlab.models.memory import give_back, peak_memory
from vidlab.video import write_video

scratch = tempfile.TemporaryDirectory()
root, data, device = Path(scratch.name), kinetics(), hardware.pick_device()
os.environ["VIDLAB_CACHE"] = str(root / "cache")


def make_inputs() -> dict[str, Path]:
    frames = [clip.pixels for clip in vidlab.Video(vidlab.demo_clip()).stream()]
    write_video(root / "short.mp4", (frame[0] for frame in frames[130:190]), 30)
    with av.open(str(root / "phone-1s.mp4"), "w") as file:
        options = {"preset": "ultrafast", "x265-params": "log-level=none:bitrate=25000"}
        stream = file.add_stream("libx265", 30, options, width=3840, height=2160)
        for frame in frames[150:180]:
            picture = cover(frame, (2160, 3840))[0].permute(1, 2, 0).contiguous().numpy()
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())
    for number in range(1000):  # a different last byte makes each a different file to the cache
        (copy := root / "many" / data[number % len(data)].label / f"{number}.mp4").parent.mkdir(
            parents=True, exist_ok=True
        )
        copy.write_bytes(data[number % len(data)].path.read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4))
    for example in data.sample(20):
        (root / "few" / example.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(example.path, root / "few" / example.label)
    return {
        "2 s clip": root / "short.mp4",
        "4K, 5 s": repeated(root / "phone-1s.mp4", 5, root / "phone.mp4"),
        "6 minutes": repeated(vidlab.demo_clip(), 47, root / "six.mp4"),
        "1 hour": repeated(vidlab.demo_clip(), 470, root / "hour.mp4"),
        "20 clips": root / "few",
        "1,000 clips": root / "many",
    }


def row(
    name: str, size: str, words: list[object] | None, call: Callable[[], object] | None, once: bool = False
) -> None:
    """Print a line of the table. With `once`, a long job is run only in this process, and only one time."""
    cold = first = warm = "-"
    if words and not once:
        command = [sys.executable, "-m", "vidlab", *map(str, words)]
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | {"VIDLAB_CACHE": empty}
            cold = f"{timed(lambda: subprocess.run(command, env=environment, capture_output=True, check=True))[0]:.1f}"
    give_back()
    with peak_memory(device) as peak:
        if call:
            first = f"{timed(call)[0]:.2f}"
            warm = "-" if once else f"{timed(call)[0]:.2f}"
        print(f"| `{name}` | {size} | {cold} | {first} | {warm} | {f'{peak():.2f}' if call else '-'} |", flush=True)


inputs, labels = make_inputs(), "jumping,walking"
short, phone, hour, few, many = (inputs[name] for name in ("2 s clip", "4K, 5 s", "1 hour", "20 clips", "1,000 clips"))
full = "--full" in sys.argv  # adds the rows that take from several minutes to half an hour each
print(hardware.describe(device))
print("| Function | Input | Command, cold | First call | Warm | Peak GB |\n|---|---|---|---|---|---|")
for name in ("--help", "models", "doctor"):
    row(name, "-", [name], None)
row("data", "1,000 clips", ["data", many], lambda: vidlab.labelled_clips(many).report)
for size in ("2 s clip", "4K, 5 s"):
    row("boundaries", size, ["boundaries", inputs[size]], lambda: vidlab.find_boundaries(inputs[size]))
for size in ("6 minutes", "1 hour"):
    row("boundaries", size, None, lambda: vidlab.find_boundaries(inputs[size], causal=True), True)

vidlab.classify(short)
for size in ("2 s clip", "4K, 5 s", "1 hour"):
    row("classify", size, ["classify", inputs[size]], lambda: vidlab.classify(inputs[size]))
    row("show", size, None, lambda: vidlab.show(inputs[size])._repr_mimebundle_(), once=True)
row("watch", "2 s clip", ["watch", short], lambda: list(vidlab.watch(short)))
row("watch", "4K, 5 s", None, lambda: list(vidlab.watch(phone)), once=True)
row("evaluate", "20 clips", ["evaluate", few], lambda: vidlab.evaluate(few))
row("ablate", "20 clips", None, lambda: vidlab.ablate(few, single_frame=None), once=True)
row("extract", "20 clips", None, lambda: vidlab.extract(few, root / "shards"), once=True)
row("fit", "20 clips", ["fit", few, "--output", root / "a"], lambda: vidlab.fit(few, root / "b", overwrite=True))
row("fewshot", "20 clips", ["fewshot", few, "--shots", 2], lambda: vidlab.fewshot(few, shots=2))
quick = vidlab.load_model(fast=True)
row(
    "classify --fast --output",
    "1,000 clips",
    None,
    lambda: list(vidlab.archive.classify_to_file(many, root / "r.parquet", quick)),
    True,
)
if full:
    row("watch", "1 hour", None, lambda: sum(1 for _ in vidlab.watch(hour)), once=True)
    row("evaluate", "1,000 clips", None, lambda: vidlab.evaluate(many), once=True)
    row("ablate", "1,000 clips", None, lambda: vidlab.ablate(many, single_frame=None), once=True)
    row("fit", "1,000 clips", None, lambda: vidlab.fit(many, root / "c", overwrite=True))
    row("fewshot", "1,000 clips", None, lambda: vidlab.fewshot(many))
vidlab.free_memory(quick)

vidlab.search("a lawn", vidlab.demo_clip())
row("search", "2 s clip", ["search", "a jump", short], lambda: vidlab.search("a jump", short))
row("search", "4K, 5 s", None, lambda: vidlab.search("a jump", phone))
for size in ("6 minutes", "1 hour"):
    row("search", size, None, lambda: vidlab.search("a jump", inputs[size]), True)
row("locate", "2 s clip", ["locate", short, "--labels", labels], lambda: vidlab.locate(short, labels))
row("locate", "4K, 5 s", None, lambda: vidlab.locate(phone, labels))
if full:
    row("locate", "1 hour", None, lambda: vidlab.locate(hour, labels))
vidlab.ask(short, "Who jumps?", frames=1)
for size in ("2 s clip", "4K, 5 s", "6 minutes", "1 hour"):
    words = ["ask", short, "Who jumps?", "--frames", 4] if size == "2 s clip" else None
    row("ask", size, words, lambda: vidlab.ask(inputs[size], "Who jumps?", frames=4), once=not words)
row("caption", "2 s clip", ["caption", short], lambda: vidlab.caption(short))
vidlab.free_memory()

vjepa2 = vidlab.load_model("vjepa2")
vidlab.classify(short, vjepa2)
row("classify --model vjepa2", "2 s clip", None, lambda: vidlab.classify(short, vjepa2), once=True)
row("classify --model vjepa2", "4K, 5 s", None, lambda: vidlab.classify(phone, vjepa2), once=True)
vidlab.free_memory(vjepa2)
try:
    pipeline = tf.pipeline("video-classification", str(checkpoints.fetch("vjepa2")))
    for size in ("2 s clip", "4K, 5 s"):
        row("transformers.pipeline, vjepa2", size, None, lambda: pipeline(str(inputs[size])), once=True)
except (OSError, ValueError, TypeError, AttributeError) as error:
    print(f"transformers.pipeline does not run this checkpoint: {error!r}")
