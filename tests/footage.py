"""Videos whose pixels say which frame they are, and a model whose answers are known."""

from fractions import Fraction

import av
import numpy as np
import torch

from vidlab.catalog import Checkpoint
from vidlab.models import Model

WIDTH, HEIGHT = 160, 96
COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200), (16, 16, 16), (235, 235, 235)]


def frame(number):
    """A white corner at the top left, the number in binary across the middle, and colours below."""
    pixels = np.full((HEIGHT, WIDTH, 3), 90, np.uint8)
    pixels[:32, :32] = 255
    for bit in range(10):
        pixels[32:64, 16 * bit : 16 * bit + 16] = 255 * (number >> bit & 1)
    for place, colour in enumerate(COLOURS):
        pixels[64:, 32 * place : 32 * place + 32] = colour
    return pixels


def numbers(clip):
    height, width = clip.pixels.shape[-2:]
    bits = clip.pixels[:, 1, height // 2, [width * (2 * bit + 1) // 20 for bit in range(10)]] > 128
    return (bits * 2 ** torch.arange(10)).sum(dim=1).tolist()


def colours(clip):
    return clip.pixels[0, :, 80, 16::32].T.numpy().astype(int)


def write(path, count=60, *, codec="libx264", times=None, draw=frame, audio=0, setup=None, muxer=None, **options):
    """Encode `draw(n)` at 30 fps or at `times`, with `audio` seconds of silence."""
    path.parent.mkdir(parents=True, exist_ok=True)
    times = np.arange(count) / 30 if times is None else times
    options = {
        "g": "12",
        "bf": "2",
        "qmin": "1",
        "qmax": "12" if "mpeg" in codec else "40",
    } | options
    if codec == "libx265":
        options["x265-params"] = ":".join(filter(None, ["log-level=none", options.get("x265-params")]))
    with av.open(str(path), "w", container_options=muxer or {}) as container:
        stream = container.add_stream(codec, 30, options)
        sound = container.add_stream("libopus", 48000) if audio else None
        for number, time in enumerate(times):
            picture = draw(number)
            if isinstance(picture, np.ndarray):
                picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            if number == 0:
                stream.cctx.width, stream.cctx.height = picture.width, picture.height
                if setup:
                    setup(stream)
            picture.pts, picture.time_base = round(time * 30), Fraction(1, 30)
            container.mux(stream.encode(picture))
        if len(times):
            container.mux(stream.encode())
        if sound:
            write_silence(container, sound, audio)
    return path


def write_silence(container, stream, seconds):
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000 * seconds), np.int16), "s16", "mono")
    silence.sample_rate, silence.pts = 48000, 0
    container.mux(stream.encode(silence))
    container.mux(stream.encode())


def fade(path, start, end, count=20, tint=(1, 1, 1)):
    """A plain picture whose brightness goes from `start` to `end`."""
    levels = np.linspace(start, end, count)
    return write(path, count, draw=lambda n: (np.full((32, 48, 3), levels[n]) * tint).astype(np.uint8))


def fades(root, each=6):
    """Classes that only the order of frames tells apart."""
    for n in range(each):
        fade(root / "brighter" / f"{n}.mp4", 20 + 3 * n, 220 - n)
        fade(root / "darker" / f"{n}.mp4", 221 - n, 21 + 3 * n)
    return root


class Brightness(Model):
    """Calls a clip brighter if its last frame is brighter than its first, and darker if it is darker."""

    labels = ("steady", "Brighter", "Darker")

    def __init__(self):
        record = Checkpoint("brightness", "", "", 4, None, crop=16, short_side=16, mean=(0, 0, 0), std=(1, 1, 1))
        super().__init__(record, torch.nn.Identity(), torch.device("cpu"), torch.float32)
        self.batch_size, self.views_seen = 4, 0

    def embed(self, inputs):
        self.views_seen += len(inputs)
        return inputs.mean(dim=(2, 3, 4))

    def score(self, inputs, labels):
        levels = self.embed(inputs)
        change = 20 * (levels[:, -1] - levels[:, 0])
        return torch.stack([torch.ones_like(change), change, -change], dim=1)
