"""Damage that FFmpeg passes over without a word: it drops the packets and carries on, or stops early.

A gap in time proves nothing, since a screen recording holds a frame for as long as nothing moves. So the evidence is
taken from the bytes. Where a file just stops, it is cut off and not damaged.
"""

import mmap
import re
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

ZEROS = bytes(48)
NOT_ZERO = re.compile(rb"[^\0]")
IN_SYNC = re.compile(rb"G(?:.{187}G.{187}|.{191}G.{191}|.{203}G.{203})(?=G)", re.DOTALL)
START_CODES = ("h264", "hevc", "mpeg4", "mpeg1video", "mpeg2video")  # only a start code may follow many zeros
ARITHMETIC = ("vp8", "vp9", "av1", "libdav1d")  # a flat picture gives zeros, but less than a sector of them
SEGMENT, CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
# Matroska's elements at the top, in a segment and in a cluster.
ELEMENTS = set(
    map(
        bytes.fromhex,
        "1a45dfa3 114d9b74 1549a966 1654ae6b 1c53bb6b 1941a469 1043a770 1254c367 ec bf e7 5854 a7 ab a3 a0 af".split(),  # noqa: SIM905
    )
)


def zeroed(packet: av.Packet, codec: str) -> bool:
    """Whether a packet holds a run of zeros that its codec cannot have written."""
    if codec in ARITHMETIC:
        return bytes(512) in bytes(packet)
    if codec not in START_CODES or (at := (data := bytes(packet)).find(ZEROS)) < 0:
        return False
    after = NOT_ZERO.search(data, at)
    return at == 0 if after is None else after[0] != b"\1"


def holes(path: Path, stream: av.VideoStream, keys: np.ndarray, last: int, gaps: list[tuple[int, int]]) -> list[int]:
    """The offsets at which packets were lost.

    Given are those of the keyframes, of the last packet read, and on either side of each gap in time.
    """
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        match stream.container.format.name.partition(",")[0]:
            case "matroska":
                return list(_matroska(data))
            case "mov":
                found = list(_fragments(data))  # at any of which FFmpeg may have given up
                return found + [len(data)] * bool(found and data.find(b"moof", last) >= 0)
            case "mpegts":
                return list(_transport(data, stream.id, keys))
            case "mpeg" | "flv" | "dhav":  # the others pad with zeros
                return [start + 1 for start, end in gaps if data.find(ZEROS, start, end) >= 0]
    return []


def _transport(data: mmap.mmap, stream: int, keys: np.ndarray) -> Iterator[int]:
    """Follow the sync bytes and the stream's counter. That also skips at a keyframe, where recordings were joined."""
    at, previous = 0, np.empty(0, int)
    while found := IN_SYNC.search(data, at):
        if at and found.start() > at:
            yield at
        at, stride = found.start(), len(found[0]) // 2
        block = np.frombuffer(data[at : at + (stride << 14)], np.uint8)
        cells = block[: len(block) // stride * stride].reshape(-1, stride)[:, :4].astype(int)
        cells = cells[: np.argmin(np.r_[cells[:, 0] == 0x47, False])]
        ours = np.flatnonzero(((cells[:, 1] & 31) * 256 + cells[:, 2] == stream) & (cells[:, 3] & 16 > 0))
        counter = np.r_[previous, cells[ours, 3] & 15]
        skips = at + stride * ours[1 - len(previous) :][np.diff(counter) % 16 > 1]
        yield from (skip for skip in skips.tolist() if not np.isin([skip, skip - 4], keys).any())
        at, previous = at + stride * len(cells), counter[-1:]


def _matroska(data: mmap.mmap) -> Iterator[int]:
    """Step from each element to the next, and where that fails, to the next cluster."""
    at, end, indexed = 0, len(data), False
    while 0 <= at < end - 12:
        width = 9 - data[at].bit_length()
        name, digits = data[at : at + width], 9 - data[at + width].bit_length()
        body = at + width + digits
        size = int.from_bytes(data[at + width : body]) & ((1 << 7 * digits) - 1)
        is_block = name == b"\xa3"
        if name in (SEGMENT, CLUSTER):
            at, indexed = body, False
        elif name in ELEMENTS and digits < 9 and body + size <= end and not (is_block and size and not data[body]):
            at, indexed = body + size, name == b"\x1c\x53\xbb\x6b"
        else:
            following = data.find(CLUSTER, at + 1)
            cut_off = (name in ELEMENTS and body + size > end) or not NOT_ZERO.search(data, at)
            if following >= 0 or not (cut_off or indexed):  # anything may trail the index
                yield at
            at = following


def _fragments(data: mmap.mmap) -> Iterator[int]:
    """Step through the boxes of a fragmented MP4 file. An ordinary one lists every packet, so none goes missing."""
    at, fragmented = 0, False
    while 0 <= at < len(data) - 16:
        size, name = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8]
        size = int.from_bytes(data[at + 8 : at + 16]) if size == 1 else size
        fragmented |= name == b"moof"
        if size >= 8 and name.isalnum() and not (name == b"moof" and data.find(ZEROS[:28], at, at + size) >= 0):
            at += size
        elif not fragmented or name == b"mdat" or not NOT_ZERO.search(data, at):
            return
        else:
            yield at
            at = data.find(b"moof", at + 8) - 4
