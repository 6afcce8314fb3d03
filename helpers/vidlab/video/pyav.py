"""Decoding with PyAV, whose wheel carries its own FFmpeg.

The reference is a plain decode from the start. A jump is trusted only if the decoder itself confirms the keyframe, and
a frame only if nothing since the last true keyframe was damaged.
"""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain, dropwhile, islice
from typing import NamedTuple

import av
import numpy as np
import torch
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from vidlab.errors import VideoError
from vidlab.video.containers import decode, explained, opened
from vidlab.video.index import LONG, REORDER, Index

MAX_GAP = 0.5  # seconds for which a packet that holds no picture leaves the one before on screen
WORTH_A_JUMP = 8  # frames
# Decoders of long files, left where they stopped: opening one takes time in proportion to the file's length.
_idle: deque["Decoder"] = deque()
MOST_IDLE = 4


class Picture(NamedTuple):
    number: int
    frame: av.VideoFrame
    sound: bool
    after_trouble: bool  # frames that are missing just before it may be lost, not merely repeated


def read(index: Index, numbers: Sequence[int], threads: int) -> Iterator[torch.Tensor]:
    """The frames with these ascending numbers: upright RGB (3, height, width), bytes or HDR floats."""
    converter = VideoReformatter()
    for frame in _frames(index, numbers, threads):
        with explained(index.path):
            rgb = converter.reformat(frame, format="rgb48le" if index.hdr else "rgb24", threads=1).to_ndarray()
        yield index.orientation.upright(torch.from_numpy(rgb.astype(np.float32) / 65535 if index.hdr else rgb))


def jumps_are_sound(index: Index, numbers: Sequence[int]) -> bool:
    """Whether the keyframe before each of these frames really is one."""
    keys = np.unique(np.searchsorted(index.frames[index.keys], numbers, side="right") - 1)
    with closing(Decoder(index, 1)) as decoder, explained(index.path):
        return all(decoder.jump(key, keyframe_only=True) for key in keys[keys > 0].tolist())


def _frames(index: Index, numbers: Sequence[int], threads: int) -> Iterator[av.VideoFrame]:
    decoder = _borrow(index, threads)
    try:
        decoder.want(numbers)
        for place, number in enumerate(numbers):
            with explained(index.path):
                frame = decoder.frame(number)
            if frame is None and threads != 1:  # threads report an error late, and so blame sound frames too
                yield from _frames(index, numbers[place:], 1)
                break
            if frame is None:
                raise VideoError(f"{index.path}: damaged: no sound picture at {index.times[number]:.2f} s")
            yield frame
    except GeneratorExit:
        pass
    except BaseException:
        decoder.close()
        raise
    _put_back(decoder)


def _borrow(index: Index, threads: int) -> "Decoder":
    for decoder in list(_idle):
        if decoder.index is index and decoder.made_for == (os.getpid(), threads):
            with suppress(ValueError):  # another thread was quicker
                _idle.remove(decoder)
                return decoder
    return Decoder(index, threads)


def _put_back(decoder: "Decoder") -> None:
    if len(decoder.index.times) < LONG:
        return decoder.close()
    _idle.append(decoder)
    close_idle(MOST_IDLE)


def close_idle(keep: int = 0) -> None:
    """Let go of the long files that were kept open."""
    with suppress(IndexError):
        while len(_idle) > keep:
            _idle.popleft().close()


class Decoder:
    """An open file, and a place in it."""

    _pictures: Iterator[Picture]
    _before: Picture | None
    _ahead: Picture | None

    def __init__(self, index: Index, threads: int) -> None:
        self.index, self.made_for, self._files = index, (os.getpid(), threads), ExitStack()
        self._key_frames = np.maximum.accumulate(index.frames[index.keys])
        self._false_keys: set[int] = set()
        self._lead = 0
        self._wanted: set[int] | None = None
        self._rewind()

    def close(self) -> None:
        self._pictures = iter(())  # which refers back to this, and would keep its frames until the collector ran
        self._files.close()

    def want(self, numbers: Sequence[int]) -> None:
        """Allow frames to be skipped if they are not among these, and no other frame needs them."""
        index = self.index
        if index.codec == "h264" and not (index.counted or index.interlaced):
            self._wanted = set(numbers)

    def frame(self, number: int) -> av.VideoFrame | None:
        """The frame with this number; None if it is damaged."""
        key = int(np.searchsorted(self._key_frames, number, side="right")) - 1 - self._lead
        reached = -1 if self._ahead is None else self._ahead.number
        passed = number < (self._before.number if self._before else reached) or number in self._skipped
        far = key > 0 and self._key_frames[key] - reached > WORTH_A_JUMP
        if passed or far:
            self._start_before(key, number, -1 if passed else reached)
        while (self._ahead is None or self._ahead.number < number) and (following := next(self._pictures, None)):
            self._before, self._ahead = self._ahead, following
        found = self._ahead if self._ahead is None or self._ahead.number <= number else self._before
        if found is None or not found.sound:
            return None
        if found.number < number:
            stale = self.index.times[number] - self.index.times[found.number] > MAX_GAP
            if stale or (self._ahead or found).after_trouble:
                return None
        return found.frame

    def _start_before(self, key: int, number: int, reached: int) -> None:
        """Go to the latest keyframe that leads to this frame, unless the frame `reached` is nearer."""
        step, moved = 1, reached < 0
        while key > 0 and (moved or self._key_frames[key] > reached):
            if key not in self._false_keys:
                moved = True
                if not self.jump(key):
                    self._false_keys.add(key)
                elif self._ahead and self._ahead.number <= number:
                    return
                else:  # these are recovery points, which lead only to frames two further on
                    self._lead = 2
            key, step = key - step, 2 * step
        if moved:
            self._rewind()

    def jump(self, key: int, keyframe_only: bool = False) -> bool:
        """Start at this keyframe. False if what the decoder gives from there cannot be trusted."""
        start = int(self.index.keys[key])
        if (packets := self._packets_from(key)) is None:
            return False
        self._begin(packets, start)
        opening = list(islice(self._pictures, 1))
        if self.index.counted:  # frames that are stored after it and shown before it would upset the count
            while len(opening) <= REORDER and opening and opening[-1].frame.pts != start + 1:
                if not (more := list(islice(self._pictures, 1))):
                    break
                opening += more
            if not opening or opening[0].frame.pts != start or opening[-1].frame.pts != start + 1:
                return False
        else:
            while opening and opening[0].number < self.index.frames[start]:  # they need the frames before it
                opening = list(islice(self._pictures, 1))
        if not opening:
            return False
        self._ahead, self._pictures = opening[0], chain(opening[1:], self._pictures)
        first = self._ahead.frame
        if first.pict_type == PictureType.I:
            return first.key_frame and (first.pts == start or not keyframe_only)
        if self.index.codec != "h264" or keyframe_only or key + 2 >= len(self._key_frames):
            return False
        # A recovery point: the picture is refreshed a strip at a time. The decoder may release frames too soon, so
        # wait for two whole sweeps.
        self._ahead = next((each for each in self._pictures if each.number >= self._key_frames[key + 2]), None)
        return first.pts != start and self._ahead is not None

    def _rewind(self) -> None:
        self._files.close()
        self._container = self._files.enter_context(opened(self.index.path))
        stream = self._container.streams[self.index.stream]
        assert isinstance(stream, av.VideoStream)
        stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", self.made_for[1]
        self._stream = stream
        self._begin(self._container.demux(stream), 0)

    def _begin(self, packets: Iterator[av.Packet], start: int) -> None:
        self._pictures, self._before, self._ahead = self._decoded(packets, start), None, None
        self._skipped: deque[int] = deque(maxlen=8 * REORDER)

    def _packets_from(self, key: int) -> Iterator[av.Packet] | None:
        """Packets from that keyframe on. It is known by its place in the file, since clocks repeat and seeks miss."""
        index = self.index
        by_bytes = index.container in ("mpegts", "mpeg", "h264", "hevc", "mpegvideo", "m4v", "mjpeg", "jpeg_pipe")
        for place in index.key_places[[key, max(0, key - 1), max(0, key - 4)]]:
            target = place["pos"] if by_bytes else place["dts" if index.container == "avi" else "pts"]
            with suppress(av.FFmpegError, ValueError):
                self._container.seek(int(target), stream=self._stream, unsupported_byte_offset=by_bytes)
                if packets := self._reach(key):
                    return packets
        self._rewind()  # reading every packet up to it is still far quicker than decoding them
        return self._reach(key)

    def _reach(self, key: int) -> Iterator[av.Packet] | None:
        """Read on to that keyframe. After a seek a demuxer may drop or split packets, so the first are checked."""
        goal, sizes = self.index.key_places[key]["pos"], self.index.sizes[self.index.keys[key] :][:REORDER]
        packets = dropwhile(lambda each: each.pos is None or each.pos < goal, self._container.demux(self._stream))
        opening = list(islice(packets, len(sizes)))
        arrived = [packet.size for packet in opening] == sizes.tolist() and opening[0].pos == goal
        return chain(opening, packets) if arrived else None

    def _decoded(self, packets: Iterator[av.Packet], start: int) -> Iterator[Picture]:
        """Pictures in the order shown. Each is held until the frames that it may rest on have been judged."""
        index, context = self.index, self._stream.cctx
        last, count = len(index.frames) - 1, max(0, int(index.frames[start]))
        held: deque[tuple[int, av.VideoFrame]] = deque()
        awaited: set[int] = set()
        spoiled: set[int] = set()  # bad packets since the last true keyframe
        number, begun, skip = start - 1, False, False
        for packet in packets:
            if packet.size:
                packet.pts = number = number + 1  # a decoder only passes it on, so it names each frame's packet
                if number > last:  # the file has grown since it was opened
                    continue
                skip = self._wanted is not None and index.frames[number] not in self._wanted and number != start
                context.skip_frame = "NONREF" if skip else "DEFAULT"
                if skip:
                    self._skipped.append(int(index.frames[number]))
                if number in index.damaged:
                    spoiled.add(number)
                if index.frames[number] >= 0:
                    awaited.add(number)
            frames = decode(packet)
            # Errors before the first picture, or in a last packet that was cut short, harm nothing else.
            if frames is None and (begun or start) and (number < last or self.made_for[1] != 1):
                spoiled.add(number)
            for frame in frames or ():
                if frame.pts is None:
                    continue
                begun, shown = True, index.frames[frame.pts]
                if frame.is_corrupt or frame.decode_error_flags:
                    if frame.pts == last:
                        continue
                    spoiled.add(frame.pts)
                # Whatever is shown earlier and has not come out never will.
                awaited = {
                    each for each in awaited if each != frame.pts and (index.counted or index.frames[each] > shown)
                }
                held.append((frame.pts, frame))
            while held and (not packet.size or len(held) > REORDER or min(awaited, default=last) >= held[0][0]):
                source, frame = held.popleft()
                awaited, trouble = {each for each in awaited if each > source}, bool(spoiled)
                if frame.key_frame and frame.pict_type == PictureType.I and not index.counted:
                    spoiled = {each for each in spoiled if each >= source}
                shown, count = count if index.counted else int(index.frames[source]), count + 1
                if 0 <= shown < len(index.times):
                    yield Picture(shown, frame, min(spoiled, default=last + 1) > source, trouble)
