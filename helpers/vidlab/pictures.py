"""Contact sheets and an inline player."""

import base64
import io
import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from vidlab.clip import Clip, resize
from vidlab.data import is_built_in
from vidlab.errors import legible
from vidlab.lettering import font_for
from vidlab.sampling import segments
from vidlab.span import Span
from vidlab.storage import PathLike, atomic
from vidlab.video import Video, write_video

WIDTH, GAP, TITLE = 880, 2, 22
MOST_FRAMES = 64
LONGEST_PLAY = 30.0
LONGEST_MOMENT, MOST_MOMENTS = 120.0, 10


def _marked(built_in: bool) -> dict[str, Any]:
    """Output metadata. `make notebooks` keeps only pictures that it marks as built in."""
    return {"vidlab": {"built_in": built_in}}


@dataclass(frozen=True, repr=False)
class Picture:
    """A PIL `image` that shows itself in a notebook."""

    image: Image.Image
    built_in: bool = False

    def save(self, path: PathLike) -> None:
        with atomic(path) as scratch:
            self.image.save(scratch)

    def jpeg(self) -> str:
        buffer = io.BytesIO()
        self.image.save(buffer, "JPEG", quality=82)
        return base64.b64encode(buffer.getvalue()).decode()

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        return {"image/jpeg": self.jpeg()}, _marked(self.built_in)

    def __repr__(self) -> str:
        return f"Picture({self.image.width}x{self.image.height})"


def contact_sheet(clips: Clip | Mapping[str, Clip], columns: int = 8) -> Picture:
    """Frames in rows, each stamped with its time. Several clips are stacked, each under its title."""
    titled = {"": clips} if isinstance(clips, Clip) else clips
    if not titled:
        raise ValueError("there are no clips to show")
    columns = min(columns, max(3, *map(len, titled.values())))
    blocks = [_block(str(title), clip, columns) for title, clip in titled.items()]
    sheet = Image.new("RGB", (max(block.width for block in blocks), sum(block.height for block in blocks)), "white")
    top = 0
    for block in blocks:
        sheet.paste(block, (0, top))
        top += block.height
    return Picture(sheet, all(is_built_in(clip.source) for clip in titled.values()))


def _block(title: str, clip: Clip, columns: int) -> Image.Image:
    if len(clip) > MOST_FRAMES:
        title = f"{title} ({MOST_FRAMES} of {len(clip)} frames)".strip()
        clip = clip[np.linspace(0, len(clip) - 1, MOST_FRAMES).round().astype(int)]
    height, width = clip.pixels.shape[-2:]
    scale = min((WIDTH // columns - GAP) / width, 240 / height)
    height, width = max(1, round(height * scale)), max(1, round(width * scale))
    top = TITLE if title else 0
    block = Image.new("RGB", (WIDTH, top + math.ceil(len(clip) / columns) * (height + GAP)), "white")
    pen = ImageDraw.Draw(block)
    title, font = legible(" ".join(title.split())), font_for("0", 11)
    pen.text((1, 4), title, "black", font_for(title, 14))
    for number, (frame, time) in enumerate(zip(resize(clip.pixels, (height, width)), clip.times, strict=True)):
        x, y = number % columns * (width + GAP), top + number // columns * (height + GAP)
        block.paste(Image.fromarray(frame.permute(1, 2, 0).numpy()), (x, y))
        stamp = f"{time:.2f} s"
        pen.rectangle((x, y + height - 13, x + font.getlength(stamp) + 4, y + height - 1), "black")
        pen.text((x + 2, y + height - 14), stamp, "white", font)
    return block


def playable(video: Video, start: float, end: float, short_side: int = 288) -> str:
    """A stretch of video as a small H.264 data address, which works whatever the codec or the kernel's host."""
    fps = min(max(video.fps, 1), 24)
    frames = video.stream(np.arange(start, end, 1 / fps), short_side=short_side)
    with tempfile.TemporaryDirectory() as folder:
        write_video(file := Path(folder, "preview.mp4"), (frame.pixels[0] for frame in frames), fps, quality=28)
        return "data:video/mp4;base64," + base64.b64encode(file.read_bytes()).decode()


@dataclass(frozen=True, repr=False)
class Player:
    """Plays up to half a minute of a video. Where HTML is not shown, a contact sheet stands in."""

    video: Video
    start: float = 0.0
    end: float | None = None

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        wanted = min(self.end or math.inf, self.video.duration)
        end = min(wanted, self.start + LONGEST_PLAY)
        sheet = contact_sheet(self.video.frames_at(self.start + segments(end - self.start, 4), short_side=240))
        html = f'<video controls loop muted src="{playable(self.video, self.start, end)}"></video>'
        if end < wanted:
            html += f"<p>{self.start:.0f} s to {end:.0f} s of {self.video.duration:.0f} s.</p>"
        return {"text/html": html, "image/jpeg": sheet.jpeg()}, _marked(sheet.built_in)

    def __repr__(self) -> str:
        return f"Player({self.video!r})"


@dataclass(frozen=True)
class Moments:
    """A thumbnail for each span, which plays from its start. Where HTML is not shown, contact sheets stand in."""

    spans: Sequence[Span]

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        videos = {name: Video(name) for name in {span.video for span in self.spans[:MOST_MOMENTS]}}
        cards, rows = [], {}
        for rank, span in enumerate(self.spans[:MOST_MOMENTS], start=1):
            video = videos[span.video]
            title = f"{rank}. {span.label}: {span.start:.1f} to {span.end:.1f} s, score {span.score:.2f}"
            title += " (weak)" * bool(span.weak) + legible(f", in {video.path.name}") * (len(videos) > 1)
            rows[title] = video.frames_at(span.start + segments(span.duration, 8), short_side=180)
            key = video.frames_at([span.start if span.key_time is None else span.key_time], short_side=180)
            poster = Picture(Image.fromarray(key.pixels[0].permute(1, 2, 0).numpy())).jpeg()
            film = playable(
                video, span.start, min(video.duration, span.start + min(max(span.duration, 1), LONGEST_MOMENT)), 180
            )
            cut = f" The first {LONGEST_MOMENT:.0f} s play." * (span.duration > LONGEST_MOMENT)
            cards.append(
                f'<figure style="display:inline-block;width:270px;margin:4px;vertical-align:top"><video controls muted '
                f'preload="auto" width="270" poster="data:image/jpeg;base64,{poster}" src="{film}"></video>'
                f'<figcaption class="tex2jax_ignore mathjax_ignore">{escape(title)}{cut}</figcaption></figure>'
            )
        if len(self.spans) > MOST_MOMENTS:
            cards.append(f"<p>The first {MOST_MOMENTS} of {len(self.spans)}.</p>")
        sheet = contact_sheet(rows)
        return {"text/html": "".join(cards), "image/jpeg": sheet.jpeg()}, _marked(sheet.built_in)
