"""HDR as phones record it, mapped to the SDR that models were trained on (ITU-R BT.2100 and BT.2408)."""

import torch

from vidlab.video.index import PQ

WHITE_NITS = 203  # how bright white paper is in HDR
KNEE = 0.75  # light above this share of white is compressed, so that highlights keep some detail
TO_BT709 = torch.tensor([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def to_sdr(signal: torch.Tensor, transfer: int) -> torch.Tensor:
    """BT.2020 RGB in 0..1, shaped (frames, 3, height, width), as BT.709 bytes."""
    signal = signal.clamp(0, 1)
    nits = _pq_nits(signal) if transfer == PQ else _hlg_nits(signal)
    light = torch.einsum("ij,fjhw->fihw", TO_BT709, nits / WHITE_NITS).clamp(min=0)
    peak = light.amax(dim=1, keepdim=True).clamp(min=KNEE)
    light = light * (KNEE + (1 - KNEE) * torch.tanh((peak - KNEE) / (1 - KNEE))) / peak
    return (light.clamp(max=1) ** (1 / 2.4) * 255).round().byte()


def _pq_nits(signal: torch.Tensor) -> torch.Tensor:
    power = signal ** (1 / 78.84375)
    return 10_000 * ((power - 0.8359375).clamp(min=0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_nits(signal: torch.Tensor) -> torch.Tensor:
    bright = (torch.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = torch.where(signal <= 0.5, signal**2 / 3, bright)
    luminance = (scene * torch.tensor([0.2627, 0.6780, 0.0593]).view(3, 1, 1)).sum(dim=1, keepdim=True)
    return 1000 * luminance**0.2 * scene
