"""The eight ways in which a stored frame may have to be turned or mirrored."""

from typing import NamedTuple, Self

import av
import numpy as np
import torch


class Orientation(NamedTuple):
    """First swap the axes, if at all; then mirror."""

    swap: bool = False
    across: bool = False
    down: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Self:
        """From the display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(False, a < 0, d < 0) if abs(a) >= abs(b) else cls(True, c < 0, b < 0)

    @property
    def mirrored(self) -> bool:
        return sum(self) % 2 == 1

    def upright(self, pixels: torch.Tensor) -> torch.Tensor:
        """Stored (height, width, 3) pixels as a player shows them, shaped (3, height, width)."""
        pixels = pixels.transpose(0, 1) if self.swap else pixels
        axes = [axis for axis, flipped in enumerate((self.down, self.across)) if flipped]
        return (pixels.flip(axes) if axes else pixels).permute(2, 0, 1)
