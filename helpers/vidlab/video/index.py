"""What a file really holds, from its packets. Headers often lack the count or duration, or misstate them."""

import math
import threading
from array import array
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from cachetools import LRUCache, cached

from vidlab.errors import VideoError
from vidlab.video import damage
from vidlab.video.containers import HEADERS_ONLY, decode, file_state, opened, video_stream
from vidlab.video.orientation import Orientation

MAX_FRAMES, MAX_HOURS, MAX_HOURS_A_FRAME = 10_000_000, 100, 4
LONG = 3000  # frames from which it pays to keep a file's index, and its container open
JUMP = 10  # seconds by which a broadcast clock may step before FFmpeg takes it to have jumped
REORDER = 16  # the most frames that a decoder holds back
PQ, HLG = 16, 18  # transfer functions, as ITU-T H.273 numbers them
FIELDS = ("pts", "dts", "length", "pos", "size", "key", "hidden", "flagged", "zeroed")
PACKET = np.dtype([(name, float) for name in FIELDS])  # what is unknown is NaN


@dataclass(frozen=True, eq=False)
class Index:
    """One video stream. Packets are numbered in the file's order, and frames in the order a player shows them."""

    path: Path
    stream: int
    codec: str
    container: str
    time_base: float
    frames: np.ndarray  # each packet's frame, or -1 if it shows none
    sizes: np.ndarray  # each packet's bytes
    counted: bool  # the file does not say which packet is which frame, so `frames` is right only at keyframes
    stamps: np.ndarray | None  # each frame's timestamp; None unless they are sound and in one run
    keys: np.ndarray  # the packets that are marked as keyframes
    key_places: np.ndarray  # their rows of `PACKET`
    damaged: frozenset[int]  # packets that are damaged, or next to lost ones
    times: np.ndarray  # seconds from the first frame
    duration: float
    size: tuple[int, int]  # height and width as a player shows them
    orientation: Orientation
    transfer: int
    interlaced: bool

    @property
    def hdr(self) -> bool:
        return self.transfer in (PQ, HLG)


def stated_duration(path: Path) -> float:
    """The duration from the header, which is quick but may be a little off; by `scan` if it has none."""
    with suppress(VideoError), opened(path, **HEADERS_ONLY) as container:
        stream, stated = video_stream(container, path), 0.0
        _check_whole(stream, path)
        if stream.duration and stream.time_base and container.format.name.startswith(("mov", "avi")):
            stated = float(stream.duration * stream.time_base)
        elif container.duration and container.format.name.startswith("matroska") and not container.streams.audio:
            stated = container.duration / av.time_base
        if 0 < stated <= 3600 * MAX_HOURS:
            return stated
    return scan(path).duration


def scan(path: Path) -> Index:
    """Read every packet, and decode only the first frames. A long file is read once for all its segments."""
    return _scan(path, path.absolute(), file_state(path))


@cached(
    LRUCache(MAX_FRAMES, lambda index: len(index.times) if len(index.times) >= LONG else math.inf),
    condition=threading.Condition(),
)
def _scan(path: Path, place: Path, _: tuple[int, ...]) -> Index:
    with opened(path) as container:
        stream = video_stream(container, path)
        _check_whole(stream, path)
        packets, first, opening = _read_packets(stream, path)
        tick, period = float(stream.time_base or 0), 1 / float(stream.guessed_rate or stream.average_rate or 25)
        damaged = _damaged(path, packets, stream)
        clock, counted = _clock(packets, stream, damaged, period / tick)
        if clock is None:  # time is only a count of packets, so nothing after a loss can be placed
            clock, damaged = np.arange(len(packets)) * period / tick, damaged and damaged | {len(packets)}
        # A recording that starts between keyframes opens with packets that never become pictures.
        shown = packets["hidden"] == 0
        if counted:
            shown[: max(opening[0], max(opening) - REORDER)] = False
            shown[opening] = True
        else:
            shown &= clock >= clock[opening[0]]
        order = np.flatnonzero(shown)[np.argsort(clock[shown], kind="stable")]
        frames = np.full(len(packets), -1)
        frames[order] = np.arange(len(order))
        times = (clock[order] - clock[order[0]]) * tick
        last = 0 if counted else np.nan_to_num(packets["length"][order[-1]]) * tick
        duration = float(times[-1] + (last if last > 0 else period))
        if len(packets) in damaged:
            when = times[min(len(times), *damaged) - 1] if min(damaged) else 0
            raise VideoError(f"{path}: damaged: nothing can be read after {when:.2f} s")
        _check_length(path, times, duration)
        # A frame must not stay on screen in place of lost ones.
        near = {at + step for at in damaged for step in range(-REORDER, REORDER)}
        damaged |= near & set(order[_before_gaps(times)].tolist())
        orientation = Orientation.of(first)
        size = first.height, round(first.width * (stream.sample_aspect_ratio or 1))
        keys = np.flatnonzero((packets["key"] == 1) & (packets["pos"] >= 0) & shown)
        return Index(
            path=place,
            stream=stream.index,
            codec=stream.cctx.name,
            container=container.format.name,
            time_base=tick,
            frames=frames,
            sizes=packets["size"].astype(np.int32),
            counted=counted,
            stamps=clock[order].astype(np.int64) if not counted and (clock == packets["pts"]).all() else None,
            keys=keys,
            key_places=packets[keys],
            damaged=frozenset(damaged),
            times=times,
            duration=duration,
            size=(size[1], size[0]) if orientation.swap else size,
            orientation=orientation,
            transfer=first.color_trc,
            interlaced=first.interlaced_frame,
        )


def _check_whole(stream: av.VideoStream, path: Path) -> None:
    entries, container = stream.index_entries, stream.container
    fragmented = len(entries) > stream.frames  # and so written to be read wherever it stops
    beyond = len(entries) and entries[-1].pos + entries[-1].size > path.stat().st_size
    if container.format.name.startswith("mov") and beyond and not fragmented:
        raise VideoError(f"{path}: truncated: the file ends before its last frames")


def _check_length(path: Path, times: np.ndarray, duration: float) -> None:
    if duration > 3600 * MAX_HOURS:
        raise VideoError(f"{path}: lasts {duration / 3600:,.0f} hours by its clock, past the limit of {MAX_HOURS}")
    if (held := np.diff(times, append=duration)).max() > 3600 * MAX_HOURS_A_FRAME:
        raise VideoError(
            f"{path}: by its clock the frame at {times[held.argmax()]:.2f} s lasts {held.max() / 3600:.0f} hours, "
            f"past the limit of {MAX_HOURS_A_FRAME}"
        )


def _read_packets(stream: av.VideoStream, path: Path) -> tuple[np.ndarray, av.VideoFrame, list[int]]:
    """A row for each packet, the first frame, and the packets of the first frames in the order that they came."""
    assert isinstance(stream.container, av.container.InputContainer)
    rows, first, codec = array("d"), None, stream.cctx.name
    opening: list[int] = []
    for packet in stream.container.demux(stream):
        number = len(rows) // len(FIELDS)
        if packet.size:
            facts = (packet.pts, packet.dts, packet.duration, packet.pos, packet.size, packet.is_keyframe)
            rows.extend([math.nan if fact is None else fact for fact in facts])
            rows.extend((packet.is_discard, packet.is_corrupt, damage.zeroed(packet, codec)))
        if number >= MAX_FRAMES and packet.size:
            raise VideoError(f"{path}: more than the limit of {MAX_FRAMES:,} frames; split it")
        # Where frames must be counted, it matters how many of the opening packets give none.
        if len(opening) < (3 * REORDER if _unstamped(stream) and stream.cctx.has_b_frames else 1):
            packet.pts = number if packet.size else None
            for frame in decode(packet) or ():
                first = first or frame
                opening.append(frame.pts or 0)
    if first is None:
        raise VideoError(f"{path}: holds no frame that can be decoded")
    packets = np.frombuffer(rows, PACKET)
    if packets["key"].all():  # editing codecs pad each frame with zeros
        packets["zeroed"] = 0
    # A packet that the end of the file cuts short is no frame.
    packets["hidden"][-1] += packets["flagged"][-1] * (len(packets) > 1 + max(opening))
    return packets, first, opening


def _unstamped(stream: av.VideoStream) -> bool:
    """Whether the format stores no presentation times, so that any which FFmpeg gives are made up."""
    kind = stream.container.format
    return kind.name == "avi" or av.format.Flags.no_timestamps in av.format.Flags(kind.flags)


def _damaged(path: Path, packets: np.ndarray, stream: av.VideoStream) -> set[int]:
    """Packets that are damaged or stand beside lost ones. One past the last means that the rest is lost."""
    container, count = stream.container.format.name, len(packets)
    places = np.fmax.accumulate(np.nan_to_num(packets["pos"])).astype(int)
    gaps = [(places[at], places[at + 1]) for at in _before_gaps(packets["dts"])]
    holes = np.array(damage.holes(path, stream, places[packets["key"] == 1], places[-1], gaps))
    lost = np.searchsorted(places, holes[holes > places[0]]).clip(max=count - (container == "mpegts")).tolist()
    if container == "avi" and len(entries := stream.index_entries) > count:  # its times are only a count
        listed = np.array([entry.pos for entry in entries[:count]])
        astray = np.flatnonzero(listed - listed[0] != places - places[0])
        lost += [int(astray[0]), count] if len(astray) else []
    lost += np.flatnonzero(packets["zeroed"]).tolist()
    return {*lost, *(at - 1 for at in lost if at)}


def _before_gaps(stamps: np.ndarray) -> np.ndarray:
    steps = np.diff(stamps)
    return np.flatnonzero(steps > 1.5 * np.median(steps[steps > 0])) if (steps > 0).any() else np.empty(0, int)


def _clock(
    packets: np.ndarray, stream: av.VideoStream, damaged: set[int], period: float
) -> tuple[np.ndarray | None, bool]:
    """When each packet is shown, in ticks, if the file says; and whether frames must be counted to tell them apart."""
    presented, decoded, reordered = packets["pts"].copy(), packets["dts"].copy(), bool(stream.cctx.has_b_frames)
    for at in sorted(damaged - {0, len(packets)}):  # what is left of a packet may have lost its stamps
        for stamps in (presented, decoded):
            stamps[at] = stamps[at - 1] + 1 if np.isnan(stamps[at]) else stamps[at]
    jumpy = av.format.Flags.ts_discont in av.format.Flags(stream.container.format.flags)
    jump = JUMP / float(stream.time_base) if jumpy else math.inf
    if not _unstamped(stream) and not np.isnan(presented).any():
        clock = _mended(presented, packets, jump, period)
        # Stamps that only ever rise, on frames that are stored out of order, were made up by a muxer.
        rising = bool((np.diff(clock) > 0).all())
        if rising != reordered and len(np.unique(clock)) == len(clock):
            return clock, False
        decoded = presented if rising and np.isnan(decoded).any() else decoded
    steady = not np.isnan(decoded).any() and (np.diff(clock := _mended(decoded, packets, jump, period)) > 0).all()
    return clock if steady else None, reordered


def _mended(stamps: np.ndarray, packets: np.ndarray, jump: float, period: float) -> np.ndarray:
    """Stamps in which each recording of a joined file follows straight on from the one before."""
    steps = np.diff(packets["dts"])
    back = (steps < -2 * REORDER * period) | ((steps <= 0) & (np.diff(stamps) <= 0) & (packets["key"][1:] == 1))
    # FFmpeg stamps the last frame of an MPEG program by the frame that follows, even across a join.
    astray = np.abs(stamps - packets["dts"]) > jump
    runs = np.split(np.where(astray, np.nan, stamps), np.flatnonzero(back | (steps > jump)) + 1)
    end = None
    for run in runs:
        run[np.isnan(run)] = np.fmax.reduce(run, initial=-jump) + period
        run += 0 if end is None else end - run.min()
        end = run.max() + period
    return np.concatenate(runs)
