"""Opening a file with FFmpeg, by its content alone, and finding its video."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from vidlab.errors import VideoError
from vidlab.storage import ADDRESS

MAX_PIXELS = 8192 * 8192
HEADERS_ONLY = {"codec_whitelist": "none", "probesize": "32"}  # or FFmpeg decodes a frame just to describe it


def file_state(path: Path) -> tuple[int, ...]:
    """Something that changes when the file does. Anything but a plain file is an error: a pipe would block."""
    try:
        facts = path.stat()
    except (FileNotFoundError, NotADirectoryError) as error:
        if address := ADDRESS.search(str(path)):
            advice = "is an address, and this takes files; download it first, or use watch for a stream"
            raise VideoError(f"{address[1]}//{address[2]}: {advice}") from None
        raise VideoError(f"{path}: no such file") from error
    except OSError as error:
        raise VideoError(f"{path}: {error.strerror}") from error
    if not stat.S_ISREG(facts.st_mode):
        raise VideoError(f"{path}: is a {'folder' if stat.S_ISDIR(facts.st_mode) else 'pipe or device'}, not a video")
    if not facts.st_size:
        raise VideoError(f"{path}: the file is empty")
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn FFmpeg's errors into ours."""
    try:
        yield
    except (av.InvalidDataError, av.ArgumentError, av.EOFError) as error:
        raise VideoError(f"{path}: not a video, or truncated or damaged") from error
    except (av.FFmpegError, OSError) as error:
        raise VideoError(f"{path}: cannot be decoded: {error.strerror}") from error


@contextmanager
def opened(path: Path, **options: str) -> Iterator[InputContainer]:
    """The file's container. FFmpeg gets its bytes, but not its name, and may open nothing that it refers to."""
    file_state(path)
    with (
        explained(path),
        open(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb", buffering=0) as nameless,
        av.open(nameless, "r", container_options=options | {"protocol_whitelist": "none"}) as container,
    ):
        yield container


def video_stream(container: InputContainer, path: Path) -> av.VideoStream:
    """The stream that a player would show."""
    if container.format.name in ("tty", "bin", "xbin", "adf", "idf"):  # FFmpeg would draw the text as a picture
        raise VideoError(f"{path}: not a video, but text")
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.disposition & Disposition.attached_pic:
        raise VideoError(
            f"{path}: has no video stream" + (", only audio" if container.streams.audio else "; truncated?")
        )
    if stream.cctx is None:
        raise VideoError(f"{path}: its video codec is not one that FFmpeg can decode")
    if (width := stream.cctx.width) * (height := stream.cctx.height) > MAX_PIXELS:
        raise VideoError(f"{path}: {width}x{height} is past the limit of 8192x8192 pixels")
    return stream


def decode(packet: av.Packet) -> list[av.VideoFrame] | None:
    """The frames that a packet completes; None if the decoder rejects it."""
    try:
        return [frame for frame in packet.decode() if isinstance(frame, av.VideoFrame)]
    except av.FFmpegError:
        return None
