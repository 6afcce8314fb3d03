"""An annotated recording that is playable at every moment while it is written."""

import io
import math
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import torch
from PIL import Image, ImageDraw

from vidlab.errors import VidlabError
from vidlab.lettering import font_for
from vidlab.span import Span
from vidlab.storage import PathLike, local
from vidlab.video.writer import as_rgb, encode

# A fragment a second, each handed over whole as soon as it is complete.
MUXER = {"movflags": "empty_moov+default_base_moof+skip_trailer", "frag_duration": "1000000", "flush_packets": "1"}
ENCODER = {"crf": "23", "preset": "veryfast", "tune": "zerolatency", "g": "60"}


class Recorder:
    """Writes frames at their own times, as a fragmented MP4 file.

    A window's label comes after its frames, so each frame waits, compressed, for the window that is centred nearest
    to it, but for no more than `patience` seconds. That is all that a kill can lose.
    """

    def __init__(self, path: PathLike, overwrite: bool = False, patience: float = math.inf) -> None:
        self.path, self._overwrite, self._patience = local(path), overwrite, patience
        self._lock, self._unsaved = threading.Lock(), _Pieces()
        self._waiting: deque[tuple[float, bytes]] = deque()
        self._captions: deque[Span] = deque()
        self._origin, self._last, self._open, self._saved = math.nan, -1, False, 0

    def __enter__(self) -> Self:
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("ab" if self._overwrite else "xb", buffering=0)
            _claim(self._file, self.path)
        self._container = av.open(self._unsaved, "w", format="mp4", container_options=MUXER)
        self._stream = self._container.add_stream("libx264", 30, ENCODER)
        self._stream.cctx.time_base = Fraction(1, 1000)
        self._open = True
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            try:
                with self._file:
                    if self._open:
                        self._write(math.inf, ending=True)
                        if self._last >= 0:
                            encode(self._stream, None)
                    self._container.close()
                    if self._open:
                        self._save()
            finally:
                self._open = False
                if self.path.is_file() and not self.path.stat().st_size:
                    self.path.unlink()

    def add(self, pixels: torch.Tensor, seconds: float) -> None:
        Image.fromarray(as_rgb(pixels)).save(kept := io.BytesIO(), "JPEG", quality=95)
        with self._lock:
            if self._open:
                self._waiting.append((seconds, kept.getvalue()))
                self._write(max(seconds - self._patience, _middle(self._captions[-1]) if self._captions else -1))

    def caption(self, span: Span) -> None:
        """Say what a window showed. Its label may be None."""
        with self._lock:
            self._captions.append(span)

    def _write(self, until: float, ending: bool = False) -> None:
        while self._waiting and self._waiting[0][0] <= until:
            seconds, jpeg = self._waiting.popleft()
            frame = av.VideoFrame.from_image(_captioned(Image.open(io.BytesIO(jpeg)), self._text(seconds, ending)))
            self._origin = seconds if self._last < 0 else self._origin
            self._last = max(self._last + 1, round(1000 * (seconds - self._origin)))
            frame.pts, frame.time_base = self._last, Fraction(1, 1000)
            encode(self._stream, frame)
            self._save()

    def _text(self, seconds: float, ending: bool) -> str:
        captions = self._captions
        while len(captions) > 1 and _middle(captions[0]) + _middle(captions[1]) <= 2 * seconds:
            captions.popleft()
        if not captions or not (span := captions[0]).label:
            return ""
        tail = span.duration / 4 if ending else 0  # the last frames may fall short of another window
        return f"{span.label}  {span.score:.0%}" if span.start <= seconds <= span.end + tail else ""

    def _save(self) -> None:
        """Append the finished fragments. If the disk fills, none is left half written."""
        size = len(data := memoryview(b"".join(self._unsaved)))
        self._unsaved.clear()
        with self._explained():
            try:
                if data and not self._saved:  # what it replaces goes only now that there is something to keep
                    self._file.truncate(0)
                while data:
                    data = data[self._file.write(data) :]
                self._saved += size
            except OSError:
                self._open = False
                self._file.truncate(self._saved)
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileExistsError as error:
            raise VidlabError(f"{self.path}: already exists; choose another name, or ask to overwrite it") from error
        except OSError as error:
            raise VidlabError(f"{self.path}: cannot be written: {error.strerror}") from error


class _Pieces(list[bytes]):
    """What the muxer writes to. It cannot seek, so nothing is ever left to be filled in at the end."""

    def write(self, data: bytes) -> None:
        self.append(bytes(data))


def _claim(file: io.FileIO, path: Path) -> None:
    """Lock the file until it is closed or the process dies."""
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(2**31 - 2)  # these locks keep readers out too, so take a byte that is far away
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError) as error:
        file.close()
        raise VidlabError(f"{path}: another run is writing it") from error


def _middle(span: Span) -> float:
    return (span.start + span.end) / 2


def _captioned(picture: Image.Image, text: str) -> Image.Image:
    if text:
        pen, font = ImageDraw.Draw(picture), font_for(text := " ".join(text.split()), max(12, picture.height // 16))
        _, _, right, bottom = pen.textbbox((8, 4), text, font)
        pen.rectangle((0, 0, right + 8, bottom + 6), "black")
        pen.text((8, 4), text, "white", font)
    return picture
