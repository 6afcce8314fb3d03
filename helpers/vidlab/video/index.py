"""What a file really holds, from its packets. Headers often lack the count or duration, or misstate them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from vidlab.errors import VideoError

MAX_PIXELS = 8192 * 8192
MAX_FRAMES = 10_000_000
PQ, HLG = 16, 18  # transfer functions, as ITU-T H.273 numbers them


@dataclass(frozen=True, eq=False)
class Index:
    """One video stream. Frames are numbered in the order a player shows them."""

    path: Path
    stream: int
    codec: str
    container: str
    time_base: float
    stamps: np.ndarray | None  # each frame's timestamp; None if the file's do not identify frames
    keyframes: np.ndarray  # rows of (presentation stamp, decoding stamp)
    times: np.ndarray  # seconds from the first frame
    duration: float
    size: tuple[int, int]  # height and width as a player shows them
    quarter_turns: int  # anticlockwise, to stand a stored frame upright
    transfer: int

    @property
    def hdr(self) -> bool:
        return self.transfer in (PQ, HLG)


@contextmanager
def opened(path: Path, **options: str) -> Iterator[InputContainer]:
    """The file's container, with FFmpeg's errors turned into ours."""
    if not path.is_file():
        raise VideoError(f"{path}: {'is a folder, not a video' if path.is_dir() else 'no such file'}")
    if path.stat().st_size == 0:
        raise VideoError(f"{path}: the file is empty")
    try:
        # An absolute path, so that a name with a colon is not taken for a protocol.
        with av.open(str(path.absolute()), container_options=options) as container:
            yield container
    except av.InvalidDataError as error:
        raise VideoError(f"{path}: not a video, or truncated or damaged") from error
    except (av.FFmpegError, OSError) as error:
        raise VideoError(f"{path}: cannot be decoded: {error.strerror}") from error


def decode(packet: av.Packet) -> list[av.VideoFrame]:
    """The frames that a packet completes. Like a player, pass over one that is damaged."""
    try:
        return [frame for frame in packet.decode() if isinstance(frame, av.VideoFrame)]
    except av.InvalidDataError:
        return []


def video_stream(container: InputContainer, path: Path) -> av.VideoStream:
    """The stream that a player would show."""
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.disposition & Disposition.attached_pic:
        raise VideoError(
            f"{path}: has no video stream" + (", only audio" if container.streams.audio else "; truncated?")
        )
    if stream.cctx is None:
        raise VideoError(f"{path}: its video codec is not one that FFmpeg can decode")
    if stream.cctx.width * stream.cctx.height > MAX_PIXELS:
        raise VideoError(f"{path}: {stream.cctx.width}x{stream.cctx.height} is past the limit of 8192x8192 pixels")
    entries = stream.index_entries
    if "mp4" in container.format.name and len(entries) and entries[-1].pos + entries[-1].size > path.stat().st_size:
        raise VideoError(f"{path}: truncated: the file ends before its last frames")
    return stream


def stated_duration(path: Path) -> float:
    """The duration from the header, which is quick but may be a little off; by `scan` if it has none."""
    # Allowing no codec keeps FFmpeg from decoding a frame just to describe it.
    with suppress(VideoError), opened(path, codec_whitelist="none", probesize="32") as container:
        stream = video_stream(container, path)
        if stream.duration and stream.time_base and container.format.name.startswith(("mov", "avi")):
            return float(stream.duration * stream.time_base)
        if container.duration and container.format.name.startswith("matroska") and not container.streams.audio:
            return container.duration / av.time_base
    return scan(path).duration


def scan(path: Path) -> Index:
    """Read every packet's timestamps, and decode only the first frame."""
    with opened(path) as container:
        stream = video_stream(container, path)
        first, shown, keyframes = None, [], []
        for packet in container.demux(stream):
            if first is None:
                first = next(iter(decode(packet)), None)
            if packet.size and packet.is_keyframe and packet.pts is not None:
                keyframes.append((packet.pts, packet.pts if packet.dts is None else packet.dts))
            if packet.size and not packet.is_discard:
                shown.append((packet.pts, packet.dts, packet.duration))
            if len(shown) > MAX_FRAMES:
                raise VideoError(f"{path}: more than the limit of {MAX_FRAMES:,} frames; split it")
        if first is None or not shown:
            raise VideoError(f"{path}: holds no frame that can be decoded")
        stamps, times, duration = _timing(np.array(shown, dtype=float), first, stream)
        size = first.height, round(first.width * (stream.sample_aspect_ratio or 1))
        turns = round(first.rotation / 90) % 4
        return Index(
            path=path.absolute(),
            stream=stream.index,
            codec=stream.cctx.name,
            container=container.format.name,
            time_base=float(stream.time_base or 0),
            stamps=stamps,
            keyframes=np.array(sorted(keyframes), dtype=np.int64).reshape(-1, 2),
            times=times,
            duration=duration,
            size=(size[1], size[0]) if turns % 2 else size,
            quarter_turns=turns,
            transfer=first.color_trc,
        )


def _timing(
    packets: np.ndarray, first: av.VideoFrame, stream: av.VideoStream
) -> tuple[np.ndarray | None, np.ndarray, float]:
    """Stamps, times and duration from rows of (presentation stamp, decoding stamp, length)."""
    presented, decoded, lengths = packets.T
    tick, period = float(stream.time_base or 0), 1 / float(stream.guessed_rate or stream.average_rate or 25)
    # AVI stores no presentation times, so with reordered frames the ones that FFmpeg makes up are wrong.
    reordered_avi = stream.container.format.name == "avi" and stream.cctx.has_b_frames
    if reordered_avi or np.isnan(presented).any() or len(np.unique(presented)) < len(presented):
        steady = bool((np.diff(decoded) > 0).all()) and not np.isnan(decoded[0])
        times = (decoded - decoded[0]) * tick if steady else np.arange(len(packets)) * period
        return None, times, float(times[-1] + period)
    # A recording that starts between keyframes opens with packets that never become pictures.
    stamps = np.sort(presented[presented >= min(first.pts or 0, presented.max())]).astype(np.int64)
    times = (stamps - stamps[0]) * tick
    last = np.nan_to_num(lengths[presented.argmax()]) * tick or period
    return stamps, times, float(times[-1] + last)
