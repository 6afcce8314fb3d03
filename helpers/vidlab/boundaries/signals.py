"""What changes from one moment to the next: how the camera moves, how much else does, and what the picture holds."""

import cv2
import numpy as np
import torch

from vidlab.clip import resize

RATE = 24  # samples a second, as in the training form
HEIGHT, WIDTH = 72, 128
BINS = 4
# The columns of one sample. Speeds are in picture heights a second.
CAMERA = slice(0, 3)  # across, down and zoom
ACTIVITY = 3  # the speed of whatever moves besides the camera
SURPRISE = 4  # how unlike the previous frame this one is, once motion is allowed for
BRIGHTNESS = 5
COLOURS = slice(6, 6 + 2 * BINS**3)  # histograms of the top and bottom halves, as square roots


class Signals:
    """Turns each frame into a row of numbers, from that frame and the one before it alone."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(0)
        self._flow.setVariationalRefinementIterations(0)
        self._previous: tuple[np.ndarray, float] | None = None
        self._grid = np.dstack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))).astype(np.float32)
        self._outwards = (self._grid - self._grid.mean(axis=(0, 1)))[4:-4:4, 4:-4:4].reshape(-1, 2) / HEIGHT

    def measure(self, pixels: torch.Tensor, time: float) -> np.ndarray:
        """The row for a uint8 (3, height, width) frame."""
        rgb = resize(pixels[None], (HEIGHT, WIDTH))[0].permute(1, 2, 0).contiguous().numpy()
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        row = np.zeros(COLOURS.stop, np.float32)
        halves = [cv2.calcHist([half], [0, 1, 2], None, [BINS] * 3, [0, 256] * 3) for half in np.split(rgb, 2)]
        row[BRIGHTNESS], row[COLOURS] = grey.mean() / 255, np.sqrt(np.ravel(halves) / grey.size)
        if self._previous is not None and time > self._previous[1]:
            before, elapsed = self._previous[0], time - self._previous[1]
            flow = self._flow.calc(grey, before, None)
            predicted = cv2.remap(before, self._grid + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            row[SURPRISE] = cv2.absdiff(predicted, grey).mean() / (8 + max(grey.std(), before.std()))
            row[: ACTIVITY + 1] = self._motion(flow, grey) / (HEIGHT * elapsed)
        self._previous = grey, time
        return row

    def _motion(self, flow: np.ndarray, grey: np.ndarray) -> np.ndarray:
        """The camera's share is what most of the textured picture agrees on, and activity is the rest."""
        texture = cv2.blur(cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S)), (8, 8))[4:-4:4, 4:-4:4].ravel()
        textured = texture >= np.quantile(texture, 0.3)
        vectors, outwards = flow[4:-4:4, 4:-4:4].reshape(-1, 2)[textured], self._outwards[textured]
        shift = np.median(vectors, axis=0)
        zoom = np.median(((vectors - shift) * outwards).sum(axis=1) / (outwards**2).sum(axis=1))
        rest = np.linalg.norm(vectors - shift - zoom * outwards, axis=1)
        return np.array([*shift, zoom / 2, np.quantile(rest, 0.95)])
