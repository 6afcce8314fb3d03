"""Decoding with PyAV, whose wheel carries its own FFmpeg."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import av
import numpy as np
import torch
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from vidlab.errors import VideoError
from vidlab.video.index import Index, decode, opened

MAX_GAP = 0.5  # seconds for which a lost frame may be covered by the one before, as a player would


def read(index: Index, numbers: Sequence[int], threads: int) -> Iterator[torch.Tensor]:
    """The frames with these ascending numbers: upright RGB (3, height, width), bytes or HDR floats."""
    converter = VideoReformatter()
    with opened(index.path) as container:
        stream = container.streams[index.stream]
        assert isinstance(stream, av.VideoStream)
        stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", threads
        for frame in (_counted if index.stamps is None else _sought)(container, stream, index, numbers):
            rgb = converter.reformat(frame, format="rgb48le" if index.hdr else "rgb24", threads=1).to_ndarray()
            pixels = torch.from_numpy(rgb.astype(np.float32) / 65535 if index.hdr else rgb)
            yield (pixels.rot90(index.quarter_turns) if index.quarter_turns else pixels).permute(2, 0, 1)


def _counted(
    container: InputContainer, stream: av.VideoStream, index: Index, numbers: Sequence[int]
) -> Iterator[av.VideoFrame]:
    """Without usable timestamps the only sure way to a frame is to count from the start."""
    frames = chain.from_iterable(map(decode, container.demux(stream)))
    position, frame = -1, None
    for number in numbers:
        while position < number and (following := next(frames, None)) is not None:
            position, frame = position + 1, following
        yield _standing_in(frame, index, number, index.times[number] - index.times[position])


def _sought(
    container: InputContainer, stream: av.VideoStream, index: Index, numbers: Sequence[int]
) -> Iterator[av.VideoFrame]:
    """Jump to the keyframe before each group of wanted frames, and decode forwards from there."""
    assert index.stamps is not None
    stamps = index.stamps[list(numbers)]
    wanted = set(stamps.tolist())
    keyframes = np.searchsorted(index.keyframes[:, 0], stamps, side="right") - 1

    def frames_of(packets: Iterator[av.Packet]) -> Iterator[av.VideoFrame]:
        for packet in packets:
            if index.codec == "h264":  # a frame that nobody wants and no other frame needs is skipped
                stream.cctx.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
            yield from (frame for frame in decode(packet) if frame.pts is not None)

    frames = frames_of(container.demux(stream))
    before = ahead = None
    for keyframe, group in groupby(zip(keyframes, stamps, numbers, strict=True), key=lambda row: row[0]):
        reached = index.stamps[0] if ahead is None else ahead.pts
        if keyframe > 0 and (index.keyframes[keyframe, 0] - reached) * index.time_base > 0.25:
            frames, before, ahead = frames_of(_packets_from(container, stream, index, keyframe)), None, None
        for _, stamp, number in group:
            while (ahead is None or ahead.pts < stamp) and (following := next(frames, None)) is not None:
                before, ahead = ahead, following
            frame = ahead if before is None or (ahead is not None and ahead.pts <= stamp) else before
            gap = np.inf if frame is None else abs(stamp - frame.pts) * index.time_base
            yield _standing_in(frame, index, number, gap)


def _packets_from(
    container: InputContainer, stream: av.VideoStream, index: Index, keyframe: int
) -> Iterator[av.Packet]:
    """Packets from that keyframe on. MPEG streams land after the target, so back off until one does not."""
    presented, decoded = index.keyframes[keyframe].tolist()
    for target in (presented, decoded, *(decoded - round(back / index.time_base) for back in (1, 8, 1e6))):
        container.seek(max(target, int(index.keyframes[0, 1]) - 1), stream=stream)
        packets = container.demux(stream)
        for packet in packets:
            if packet.is_keyframe and packet.pts is not None and packet.pts >= presented:
                if packet.pts == presented:
                    return chain([packet], packets)
                break
    raise VideoError(f"{index.path}: cannot seek in it; its index may be damaged")


def _standing_in(frame: av.VideoFrame | None, index: Index, number: int, gap: float) -> av.VideoFrame:
    if frame is None or gap > MAX_GAP:
        raise VideoError(f"{index.path}: damaged: no picture at {index.times[number]:.2f} s")
    return frame
