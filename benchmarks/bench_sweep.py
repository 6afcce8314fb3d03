"""Every public function and command, cold and warm, on a 2 s clip, 4K video, an hour of video and 1,000 clips.

"Cold" is the command in a new process, with an empty feature cache. "Warm" is the function, with its model loaded and
that cache. Weights are on disk throughout. A long job that keeps no cache is run only cold.

Give names of commands, or of inputs, to time only those. The slowest jobs get a tenth of the input, unless `--full` is
given.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path

import av
import psutil
import transformers as tf

import vidlab
from common import kinetics, repeated, timed
from vidlab.cli import commands
from vidlab.data.reels import cover
from vidlab.models import checkpoints, hardware
from vidlab.video import write_video

scratch = tempfile.TemporaryDirectory()
root, data, numbers = Path(scratch.name), kinetics(), count()
FULL, SIZES = "--full" in sys.argv, {word for word in sys.argv[1:] if word[:1].isdigit()}
ONLY = set(sys.argv[1:]) - SIZES - {"--full"}
SHORT, PHONE, HOUR, MANY = "2 s clip", "4K, 10 s", "1 hour", "1,000 clips"
LONG, SOME = (HOUR, MANY) if FULL else ("6 minutes", "100 clips")
LABELS, QUESTION = "jumping,walking", "Who jumps?"


def fresh(suffix: str = "") -> Path:
    return root / f"{next(numbers)}{suffix}"


def copies(clips: int) -> Path:
    """A labelled folder of this size. A different ending makes each copy a different file to the cache."""
    folder = fresh()
    for number in range(clips):
        example = data[number % len(data)]
        (copy := folder / example.label / f"{number}.mp4").parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(example.path.read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4))
    return folder


def make_inputs() -> dict[str, Path]:
    frames = [clip.pixels for clip in vidlab.Video(vidlab.demo_clip()).stream()]
    write_video(short := fresh(".mp4"), (frame[0] for frame in frames[130:190]), 30)
    with av.open(str(second := fresh(".mp4")), "w") as file:  # HEVC with a keyframe a second, as phones record
        options = {"preset": "ultrafast", "x265-params": "log-level=none:bitrate=25000"}
        stream = file.add_stream("libx265", 30, options, width=3840, height=2160)
        for frame in frames[150:180]:
            picture = cover(frame, (2160, 3840))[0].permute(1, 2, 0).contiguous().numpy()
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())
    videos = {PHONE: (second, 10), "6 minutes": (vidlab.demo_clip(), 47), HOUR: (vidlab.demo_clip(), 470)}
    long = {name: repeated(*how, fresh(".mp4")) for name, how in videos.items()}
    return {SHORT: short, **long, "100 clips": copies(100), MANY: copies(1000)}


def command(words: list[object]) -> tuple[float, float]:
    """Seconds, and peak GB."""

    def run() -> float:
        peak = 0
        with psutil.Popen([sys.executable, "-m", "vidlab", *map(str, words)], stdout=subprocess.DEVNULL) as process:
            while True:
                try:
                    peak = max(peak, process.memory_info().rss)
                    if process.wait(0.05):
                        raise RuntimeError(f"vidlab {words} failed")
                    return peak / 1e9
                except psutil.TimeoutExpired:
                    continue

    return timed(run)


def rows(name: str, call: Callable[[Path], object] | None, *sizes: str, cold_only: tuple[str, ...] = ()) -> None:
    """A line of the table for each size. In `name`, a word in capitals stands for a value."""
    if ONLY and name.split()[0] not in ONLY:
        return
    if call:
        os.environ["VIDLAB_CACHE"] = str(fresh())
        call(inputs[SHORT] if SHORT in sizes else few)  # loads the model
    for size in (*sizes, *cold_only) or ("-",):
        if SIZES and size not in SIZES:
            continue
        os.environ["VIDLAB_CACHE"] = str(fresh())
        values = {"INPUT": inputs.get(size), "LABELS": LABELS, "TEXT": QUESTION, "FOLDER": fresh(), "EXAM": exam}
        words = [values.get(word, fresh(word[3:]) if word.startswith("OUT.") else word) for word in name.split()]
        cold = peak = warm = "-"
        if name == "--help" or hasattr(commands, str(words[0])):
            cold, peak = map("{:.1f}".format, command(words))
        if call and size in sizes:
            warm = f"{timed(lambda: call(inputs[size]))[0]:.2f}"
        print(f"| `{name.replace(' INPUT', '')}` | {size} | {cold} | {warm} | {peak} |", flush=True)


inputs, few, files = make_inputs(), copies(min(80, len(data))), (SHORT, PHONE, HOUR)
(exam := fresh(".csv")).write_text(f"video,question,options,answer\n{inputs[SHORT]},{QUESTION},a man|a cat,a man")
print(hardware.describe(hardware.pick_device()))
print("| Command or function | Input | Cold | Warm | Peak GB |\n|---|---|---|---|---|")
for name in ("--help", "models", "doctor", "cache", "export --output OUT.onnx"):
    rows(name, None)
rows("Video", vidlab.Video, *files)
rows("show", lambda video: vidlab.show(video)._repr_mimebundle_(), *files)
rows("data INPUT", lambda folder: vidlab.labelled_clips(folder).report, MANY)
rows("boundaries INPUT", vidlab.find_boundaries, SHORT, PHONE, cold_only=(HOUR, SOME))

rows("classify INPUT", vidlab.classify, *files)
rows("classify INPUT --output OUT.parquet", None, cold_only=(MANY,))
quick = vidlab.load_model(fast=True)
rows("classify INPUT --fast", lambda video: vidlab.classify(video, quick), *files, cold_only=(MANY,))
vidlab.free_memory(quick)
rows("watch INPUT", lambda video: list(vidlab.watch(video)), SHORT, PHONE, cold_only=(LONG,))
rows("evaluate INPUT", None, cold_only=(MANY,))
rows("ablate INPUT", None, cold_only=(SOME,))
rows("compare INPUT --models xclip,siglip2", None, cold_only=(SOME,))
rows("extract INPUT --output FOLDER", None, cold_only=(MANY,))
rows("fit INPUT --output FOLDER", lambda folder: vidlab.fit(folder, fresh()), MANY)
rows("fewshot INPUT", vidlab.fewshot, SOME)

rows("search TEXT INPUT", lambda video: vidlab.search("a lawn", video), *files, SOME)
rows("locate INPUT --labels LABELS", lambda video: vidlab.locate(video, "sitting,waving"), SHORT, PHONE, LONG)
rows("ask INPUT TEXT", lambda video: vidlab.ask(video, "Who walks?"), SHORT, PHONE, "6 minutes", HOUR)
rows("quiz EXAM", None)
rows("caption INPUT", vidlab.caption, *files, cold_only=(SOME,))
vidlab.free_memory()

rows("classify INPUT --model vjepa2", lambda video: vidlab.classify(video, "vjepa2"), *files)
vidlab.free_memory()
if not ONLY or "transformers.pipeline" in ONLY:  # it takes only models with a fixed head
    pipeline = tf.pipeline("video-classification", str(checkpoints.fetch("vjepa2")))
    rows("transformers.pipeline with V-JEPA 2", lambda video: pipeline(str(video)), *files)
