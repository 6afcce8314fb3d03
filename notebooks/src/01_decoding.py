# %% [markdown]
# # 01 · What does a decoder give me, and what does it cost?
#
# *About 10 seconds on 2 CPU cores. No download.*

# %%
import numpy as np

import vidlab

video = vidlab.Video(vidlab.demo_clip())  # or a path of your own
clip = video.frames_at(video.duration * np.array([0, 0.7, 0.75, 0.8]))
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
    packets = sorted((packet.pts or 0, packet.size / 1000) for packet in file.demux(video=0) if packet.size)
sizes = {time: size for time, (_, size) in zip(video.times[::-1], packets[::-1], strict=False)}
charts.lines({"size": sizes}, "Size of each frame in the file", "seconds", "kB", video.path.name)

# %% [markdown]
# The spikes are **keyframes**, which are whole pictures. Every other frame only says how it differs from its
# neighbours. To show one, a decoder must go back to a keyframe and work forwards.
#
# That is the whole algorithm, and it fits in a few lines.


# %%
def frame_at(path, seconds):
    with av.open(path) as file:
        stream = file.streams.video[0]
        goal, on_screen = (stream.start_time or 0) + seconds / stream.time_base, None
        file.seek(int(goal), stream=stream)  # lands on the keyframe before
        for frame in file.decode(stream):
            if on_screen and frame.pts > goal:
                break
            on_screen = frame
    return on_screen.to_ndarray(format="rgb24")


# %%
moment = 0.65 * video.duration
by_hand, ours = frame_at(video.path, moment), video.frames_at([moment]).pixels[0].permute(1, 2, 0).numpy()
same = by_hand.shape == ours.shape and np.abs(by_hand.astype(int) - ours).mean() < 1
print("The same frame as Video gives." if same else "Not what Video gives: this file holds one of the traps below.")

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


cost = {t: milliseconds(lambda t=t: frame_at(video.path, t)) for t in np.linspace(0, video.times[-1], PROBES)}
note = f"{video.path.name}; dashed lines are keyframes"
charts.lines({"cost": cost}, "Time to fetch one frame", "seconds", "milliseconds", note, marks=video.keyframe_times)

# %% [markdown]
# Look for a sawtooth that drops at each keyframe. It means that eight frames spread over a clip cost nearly as
# much as decoding all of it, and that asking for them one at a time can cost more.

# %%
times = (np.arange(16) + 0.5) * video.duration / 16
ways = {
    "every frame": milliseconds(lambda: sum(1 for _ in video.stream())),
    "16 frames, one call each": milliseconds(lambda: [video.frames_at([t]) for t in times]),
    "16 frames, one call": milliseconds(lambda: video.frames_at(times)),
    "16 frames in a row": milliseconds(lambda: video.frames_at(video.times[len(video) // 2 :][:16])),
}
charts.bars(ways, "Four ways to read a clip", "milliseconds", f"{video.path.name}, with {video.decoder}")

# %% [markdown]
# Ask for all your frames in one call. For large video, also pass `short_side`, which shrinks each frame as it is
# decoded, so that full-size frames never pile up. `video.stream()` does the same one frame at a time.

# %%
video.frames_at(times, short_side=224)

# %% [markdown]
# ## Why seconds, and not frame numbers
#
# Phones and screen recorders change their frame rate as they go. Let us make such a file: the first half keeps
# every frame, and the rest only one in six.

# %%
import tempfile
from fractions import Fraction
from pathlib import Path

folder = tempfile.TemporaryDirectory()
kept = [time for number, time in enumerate(video.times) if number < len(video) / 2 or number % 6 == 0]
with av.open(path := Path(folder.name, "uneven.mp4"), "w") as target:
    stream = target.add_stream("libx264", options={"preset": "ultrafast"}, width=320, height=180)
    stream.cctx.time_base = Fraction(1, 1000)
    for each in video.stream(kept, short_side=180):
        frame = av.VideoFrame.from_ndarray(each.pixels[0].permute(1, 2, 0).contiguous().numpy(), "rgb24")
        frame.pts, frame.time_base = round(1000 * each.times[0]), Fraction(1, 1000)
        target.mux(stream.encode(frame))
    target.mux(stream.encode())
uneven = vidlab.Video(path)

# %%
wanted = kept[-1] * np.array([1, 3, 5, 7]) / 8
print("Asked for", wanted.round(2), "seconds")
by_number = uneven.times[(wanted * uneven.fps).astype(int)]  # the usual "frame = time x fps"
vidlab.show({"by time": video.frames_at(uneven.frames_at(wanted).times), "by time x fps": video.frames_at(by_number)})

# %% [markdown]
# Both rows asked for the same four moments. The stamps show what each really got. Multiplying by the average frame
# rate raises no error; it just hands the model other moments.
#
# Real files hold more traps of this silent kind. `Video` deals with each of them.
#
# | In the file | A naive reader gives | `Video` gives |
# |---|---|---|
# | A rotation or mirror tag | people lying on their side | what a player shows |
# | Pixels that are not square | squeezed people | the shape a player shows |
# | HDR | washed-out colours | ordinary colours |
# | No frame count, or a wrong one | a crash at the end | the frames that are there |
# | A clock that starts after zero | the first frame, again and again | times from the first frame |
# | A keyframe that is not a whole picture | a later frame, or a grey one | the frame asked for |
# | Damage in the middle | frozen or smeared frames | an error, with the time |
#
# A file that cannot be read gets an error that says why.

# %%
(broken := Path(folder.name, "half.mp4")).write_bytes(vidlab.demo_clip().read_bytes()[:200_000])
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
# The demo is one small H.264 clip with a keyframe every two seconds. HEVC, AV1 and 4K cost several times more. vidlab
# decodes with PyAV, on the CPU.
#
# ## Exercises
#
# 1. Put a video from your phone in the first cell. Predict its sawtooth from `keyframe_times`, then run the rest.
# 2. `Video` skips frames that no other frame depends on. Set `stream.cctx.skip_frame = "NONREF"` in `frame_at`. What
#    does it save, and what goes wrong?

# %% [markdown]
# ---
#
# Next: [02 · Which frames does a model see, and does it change the answer?](02_sampling.ipynb)
#
# [All notebooks](../README.md#the-notebooks) · [Terms](../docs/terms.md)
