"""A font for people's own words, in any script."""

from functools import lru_cache

from PIL import ImageFont

from vidlab.storage import ASSETS


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has little beyond ASCII. Unifont has every script, and is drawn for multiples of 16 pixels."""
    return _font(size, True) if text.isascii() else _font(max(16, round(size / 16) * 16), False)


@lru_cache
def _font(size: int, plain: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size) if plain else ImageFont.truetype(ASSETS / "unifont.woff2", size)
