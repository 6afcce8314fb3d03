"""The checkpoints that vidlab knows. Each is a record, not code."""

from dataclasses import dataclass

import pandas as pd

Colour = tuple[float, ...]  # red, green, blue
KINETICS = "Kinetics-400"
LANGUAGE = "image-text-to-text"  # the family of every video-language model
SOMETHING = "Something-Something v2"


@dataclass(frozen=True)
class Checkpoint:
    """How to feed one set of weights, and what its authors report."""

    name: str
    source: str  # a Hub id or a folder
    family: str  # `model_type` in its config.json
    frames: int
    window: float | None  # seconds that one clip spans; None is the whole video
    crop: int = 224
    short_side: int | None = 224  # before one centre crop; None squashes the picture to a square
    short_side_three_crops: int | None = None  # where it differs
    starts_at_zero: bool = False  # a single clip opens the video instead of sitting in its middle
    resample: str = "bilinear"
    mean: Colour = (0.485, 0.456, 0.406)
    std: Colour = (0.229, 0.224, 0.225)
    prompt: str | None = None  # how a label is put to an open-vocabulary model
    trained_on: str = "unknown"
    published_top1: float | None = None
    published_views: str | None = None
    licence: str = "see its model card"
    download_gb: float | None = None
    fitted_views: str | None = None  # how a saved classifier was fed, which is what "auto" means for it

    @property
    def open_vocabulary(self) -> bool:
        return self.prompt is not None

    @property
    def feeding(self) -> dict[str, object]:
        """The fields that decide which pixels the network receives."""
        names = ("frames", "window", "crop", "short_side", "short_side_three_crops", "starts_at_zero", "resample")
        return {name: getattr(self, name) for name in (*names, "mean", "std")}

    @property
    def non_commercial(self) -> bool:
        return "-NC" in self.licence.upper()

    @property
    def terms(self) -> str:
        """The licence, with its main restriction spelled out."""
        return self.licence + (" (non-commercial)" if self.non_commercial else "")


# fmt: off
CATALOG = {record.name: record for record in (
    Checkpoint(
        "xclip", "microsoft/xclip-base-patch32", "xclip", frames=8, window=None, prompt="{}",
        trained_on=KINETICS, published_top1=0.804, published_views="4x3", licence="MIT", download_gb=0.8,
    ),
    Checkpoint(
        "vjepa2", "facebook/vjepa2-vitl-fpc16-256-ssv2", "vjepa2", frames=16, window=16 * 4 / 12,
        crop=256, short_side=292, short_side_three_crops=256,
        trained_on=SOMETHING, published_top1=0.737, published_views="2x3", licence="MIT", download_gb=1.5,
    ),
    Checkpoint(
        "videomae", "MCG-NJU/videomae-base-finetuned-kinetics", "videomae", frames=16, window=16 * 4 / 30,
        trained_on=KINETICS, published_top1=0.815, published_views="5x3", licence="CC-BY-NC-4.0",
        download_gb=0.35,
    ),
    Checkpoint(
        "timesformer", "facebook/timesformer-base-finetuned-k400", "timesformer", frames=8,
        window=8 * 32 / 30, starts_at_zero=True, mean=(0.45, 0.45, 0.45), std=(0.225, 0.225, 0.225),
        trained_on=KINETICS, published_top1=0.779, published_views="1x3", licence="CC-BY-NC-4.0",
        download_gb=0.5,
    ),
    Checkpoint(
        "vivit", "google/vivit-b-16x2-kinetics400", "vivit", frames=32, window=32 * 2 / 30,
        short_side=256, mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5),
        trained_on=KINETICS, published_top1=0.799, published_views="4x3", licence="Apache-2.0",
        download_gb=0.35,
    ),
    Checkpoint(
        "clip", "openai/clip-vit-base-patch32", "clip", frames=1, window=None, resample="bicubic",
        mean=(0.48145466, 0.4578275, 0.40821073), std=(0.26862954, 0.26130258, 0.27577711),
        prompt="a photo of {}.", trained_on="web images", licence="MIT", download_gb=0.6,
    ),
    Checkpoint(
        "siglip2", "google/siglip2-base-patch16-224", "siglip", frames=1, window=None, short_side=None,
        mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5),
        prompt="this is a photo of {}.", trained_on="web images", licence="Apache-2.0", download_gb=1.5,
    ),
    Checkpoint(
        "smolvlm2", "HuggingFaceTB/SmolVLM2-500M-Video-Instruct", LANGUAGE, frames=4, window=None, crop=512,
        short_side=None, prompt="{}", trained_on="web images and video", licence="Apache-2.0", download_gb=2.0,
    ),
)}
# fmt: on


def list_models() -> pd.DataFrame:
    """The catalog as a table. Published scores are on each model's own training set, with its views."""
    return pd.DataFrame(
        {
            "name": record.name,
            "labels": "any" if record.open_vocabulary else "fixed",
            "frames": record.frames,
            "seconds": "all" if record.window is None else f"{record.window:.1f}",
            "trained_on": record.trained_on,
            "published_top1": record.published_top1,
            "published_views": record.published_views,
            "download_gb": record.download_gb,
            "licence": record.terms,
            "hub_id": record.source,
        }
        for record in CATALOG.values()
    )
