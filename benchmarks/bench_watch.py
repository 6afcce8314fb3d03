"""The live view against a plain loop, then the gate on real footage."""

import tempfile
import time
from collections import deque
from pathlib import Path

import cv2
import nbformat
import numpy as np
import torch

import vidlab
from build_notebooks import KERNEL
from common import kinetics, optional, target
from lab import fake_camera, find_browser, jupyterlab
from vidlab.alarms import alarm_report
from vidlab.data import reels
from vidlab.models import hardware
from vidlab.video import write_video

SECONDS = 15
EMPTY = [(0, 5), (20.5, 22), (46, 49), (71, 74), (88, 91), (121, 123)]  # model-labelled, from a contact sheet
RECORD = "() => { window.ages = []; addEventListener('vidlab-window', event => ages.push(event.detail.age)) }"


def plain_loop(path: Path) -> None:
    """Capture, classify every eighth frame, draw: in turn, with the same tuned model."""
    buffer, ages, draws, began = deque(maxlen=8), [], [], time.monotonic()
    for number, frame in enumerate(vidlab.Video(path).stream(np.arange(30 * SECONDS) / 30)):
        time.sleep(max(0, began + frame.times[0] - time.monotonic()))
        if number % 8 == 0:
            buffer.append(frame.pixels)
            if len(buffer) == 8:
                model.scores(vidlab.Clip(torch.cat(list(buffer)), np.zeros(8)))
                ages.append(time.monotonic() - began - frame.times[0])
        cv2.imencode(".jpg", frame.pixels[0].permute(1, 2, 0).contiguous().numpy())
        draws.append(time.monotonic())
    elapsed = time.monotonic() - began
    print(
        f"plain loop, no browser: {len(draws) / elapsed:.1f} fps, longest freeze {np.diff(draws).max():.2f} s, "
        f"{len(ages) / (elapsed - 2):.1f} labels a second, age {np.percentile(ages, 95):.2f} s"
    )


def in_jupyterlab(folder: Path, source: str) -> None:
    cell = nbformat.v4.new_code_cell(f"import vidlab; vidlab.live({source!r})")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata={"kernelspec": KERNEL}), folder / "live.ipynb")
    with jupyterlab(folder, fake_camera(folder)) as lab:
        lab.open("live.ipynb")
        lab.command("notebook:run-all-cells")
        lab.page.wait_for_selector(".vidlab-live .top div")
        lab.page.wait_for_timeout(2000)
        lab.page.evaluate(RECORD)
        began, rates = time.monotonic(), []
        while time.monotonic() - began < SECONDS:
            lab.page.wait_for_timeout(2000)
            rates.append(int(lab.page.inner_text(".vidlab-live .rates").split()[0]))
        ages, elapsed = lab.page.evaluate("ages"), time.monotonic() - began
    target(f"{source}: picture fps", np.mean(rates), ">=", 24)
    target(f"{source}: labels a second", len(ages) / elapsed, ">=", 3)
    target(f"{source}: age of a new label, 95th percentile", np.percentile(ages, 95), "<", 0.6)


model = vidlab.load_model("xclip")
with tempfile.TemporaryDirectory() as scratch:
    path = Path(scratch, "camera.mp4")
    frames = [reels.cover(each.pixels, (480, 640))[0] for each in vidlab.Video(vidlab.demo_clip()).stream()]
    write_video(path, frames * 5, 30)
    print(f"X-CLIP, 400 labels, {model.precision} on {hardware.describe(model.device)}; the demo clip, 640x480, 30 fps")
    list(vidlab.watch(vidlab.demo_clip(), model, step=4))
    plain_loop(path)
    for source in ("browser", "camera.mp4") if find_browser() else ():
        in_jupyterlab(Path(scratch), source)

data = kinetics().held_out()
raised = [any(window.label for window in vidlab.watch(example, model)) for example in data]
target(f"share of {len(data)} clips of {data.name} that raise an event", np.mean(raised), ">=", 0.8)
if room := optional("long/one-by-one-person-detection.mp4"):
    windows = list(vidlab.watch(room, model))
    labelled = [w for w in windows if w.label and any(start <= w.start and w.end <= end for start, end in EMPTY)]
    target("labelled windows while the room is empty", len(labelled), "<=", 0)
    edges = [0, *np.ravel(EMPTY), windows[-1].end][2:]
    print(alarm_report(windows, [vidlab.Span(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]))
