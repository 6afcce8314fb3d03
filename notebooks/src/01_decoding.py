# %% [markdown]
# # 01 · What does a decoder give me, and what does it cost?
#
# *About 10 seconds on 2 CPU cores. No download.*

# %%
import vidlab

video = vidlab.Video(vidlab.demo_clip())
clip = video.frames_at([0.0, 5.4, 5.8, 6.2])
vidlab.show(clip)
video

# %% [markdown]
# A `Video` is a file, and a `Clip` is some of its frames. You ask in seconds, and each frame comes back with the
# time at which it appears. The pixels are bytes, in the order (frames, colours, height, width).

# %%
clip.pixels.shape, clip.pixels.dtype, clip.times

# %%
stored, unpacked = video.path.stat().st_size, len(video) * clip.pixels[0].numel()
print(f"{stored / 1e6:.1f} MB on disk, {unpacked / 1e6:.0f} MB as pixels: {unpacked / stored:.0f} times as much")
print(f"Two hours of 1080p would be {2 * 3600 * 30 * 1920 * 1080 * 3 / 1e9:,.0f} GB as pixels")

# %% [markdown]
# So "read the video into an array" is not a plan. We have to decode only what we need.
#
# ## Most frames are not pictures
#
# A file holds *packets*, one for each frame. We can look at their sizes without decoding anything.

# %%
import av

from vidlab import charts

with av.open(video.path) as file:
    sizes = {float(packet.pts * packet.time_base): packet.size / 1000 for packet in file.demux(video=0) if packet.size}
charts.lines({"size": dict(sorted(sizes.items()))}, "Size of each frame in the file", "seconds", "kB", "The demo clip")

# %% [markdown]
# The spikes are **keyframes**, which are whole pictures. Every other frame only says how it differs from its
# neighbours. To show one, a decoder must go back to a keyframe and work forwards.
#
# That is the whole algorithm, and it fits in a few lines.


# %%
def frame_at(path, seconds):
    with av.open(path) as file:
        stream = file.streams.video[0]
        file.seek(int(seconds / stream.time_base), stream=stream)  # lands on the keyframe before
        for frame in file.decode(stream):
            if frame.time > seconds:
                break
            on_screen = frame
    return on_screen.to_ndarray(format="rgb24")


# %%
import numpy as np

ours = video.frames_at([5.01]).pixels[0].permute(1, 2, 0).numpy()
assert np.abs(frame_at(video.path, 5.01).astype(int) - ours).mean() < 1  # decoders round colours differently

# %% [markdown]
# ## What one frame costs
#
# If that is how it works, the price of a frame should depend on how far it lies from the keyframe before it.

# %%
from timeit import repeat

from vidlab.lessons import size

PROBES = size(cpu=40, gpu=40, test=10)


def milliseconds(work):
    return 1000 * min(repeat(work, number=1, repeat=3))


cost = {t: milliseconds(lambda t=t: frame_at(video.path, t)) for t in np.linspace(0.05, 7.6, PROBES)}
note = "The demo clip; dashed lines are keyframes"
charts.lines({"cost": cost}, "Time to fetch one frame", "seconds", "milliseconds", note, marks=video.keyframe_times)

# %% [markdown]
# Look for a sawtooth that drops at each keyframe. It means that eight frames spread over a clip cost nearly as
# much as decoding all of it, and that asking for them one at a time can cost more.

# %%
times = np.linspace(0.5, 7.5, 16)
ways = {
    "every frame": milliseconds(lambda: sum(1 for _ in video.stream())),
    "16 frames, one call each": milliseconds(lambda: [video.frames_at([t]) for t in times]),
    "16 frames, one call": milliseconds(lambda: video.frames_at(times)),
    "16 frames in a row": milliseconds(lambda: video.frames_at(4 + np.arange(16) / 30)),
}
charts.bars(ways, "Four ways to read a clip", "milliseconds", f"The demo clip, with {video.decoder}")

# %% [markdown]
# Ask for all your frames in one call. For large video, also pass `short_side`, which shrinks each frame as it is
# decoded, so that full-size frames never pile up. `video.stream()` does the same one frame at a time.

# %%
video.frames_at(times, short_side=224)

# %% [markdown]
# ## Why seconds, and not frame numbers
#
# Phones and screen recorders change their frame rate as they go. Let us make such a file: the first four seconds
# at 30 frames a second, and the rest at 5.

# %%
import tempfile
from fractions import Fraction
from pathlib import Path

folder = tempfile.TemporaryDirectory()
with av.open(video.path) as source, av.open(path := Path(folder.name, "uneven.mp4"), "w") as target:
    stream = target.add_stream("libx264", 30, {"preset": "ultrafast"}, width=640, height=360)
    for number, frame in enumerate(source.decode(video=0)):
        if number < 120 or number % 6 == 0:
            frame.pts, frame.time_base = number, Fraction(1, 30)
            target.mux(stream.encode(frame))
    target.mux(stream.encode())
uneven = vidlab.Video(path)

# %%
wanted = np.array([1.0, 3.0, 5.0, 7.0])
by_number = uneven.times[(wanted * uneven.fps).astype(int)]  # the usual "frame = time x fps"
vidlab.show({"by time": video.frames_at(uneven.frames_at(wanted).times), "by time x fps": video.frames_at(by_number)})

# %% [markdown]
# Both rows asked for 1, 3, 5 and 7 seconds. The stamps show what each really got. Multiplying by the average frame
# rate raises no error; it just hands the model other moments.
#
# Real files hold more traps of this silent kind. `Video` deals with each of them.
#
# | In the file | A naive reader gives | `Video` gives |
# |---|---|---|
# | A phone's rotation tag | people lying on their side | upright frames |
# | Pixels that are not square | squeezed people | the shape a player shows |
# | HDR | washed-out colours | ordinary colours |
# | No frame count, or a wrong one | a crash at the end | the frames that are there |
# | A clock that starts after zero | the first frame, again and again | times from the first frame |
#
# A file that cannot be read gets an error that says why.

# %%
(broken := Path(folder.name, "half.mp4")).write_bytes(video.path.read_bytes()[:200_000])
try:
    vidlab.Video(broken)
except vidlab.VidlabError as error:
    print(str(error).replace(folder.name, "..."))
folder.cleanup()

# %% [markdown]
# ## Findings
#
# - A decoder gives bytes and times. Keep the two together.
# - A frame costs its distance from the last keyframe, so sparse frames are not cheap frames.
# - Decoding mistakes are usually silent. Look at what your model is fed.
#
# ## Limits
#
# These timings are for one small H.264 clip with a keyframe every two seconds. HEVC, AV1 and 4K cost several times
# more. vidlab decodes with torchcodec where FFmpeg is installed and with PyAV elsewhere, both on the CPU.
#
# ## Exercises
#
# 1. Open a video from your phone and print `keyframe_times`. Predict its sawtooth, then measure it.
# 2. Time `frames_at(times)` on `Video(path, decoder="pyav")`, which skips frames that no other frame depends on.
#    Compare it with the third bar above.

# %% [markdown]
# ---
#
# Next: [02 · Which frames does a model see, and does it change the answer?](02_sampling.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
