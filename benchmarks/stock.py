"""The usual tutorial loop, with nothing of vidlab's in the timed part."""

from collections.abc import Callable
from pathlib import Path

import torch
import transformers as tf

from vidlab import Video
from vidlab.labels import kinetics400
from vidlab.video import torchcodec

tf.logging.set_verbosity_error()
tf.logging.disable_progress_bar()


def decode(path: Path, frames: int, decoded: int = 32) -> torch.Tensor:
    """Decode some frames spread over the clip, and keep `frames` of them."""
    if torchcodec.works():
        from torchcodec.decoders import VideoDecoder

        decoder = VideoDecoder(path)
        pixels = decoder.get_frames_at(torch.linspace(0, len(decoder) - 1, decoded).long().tolist()).data
    else:  # torchcodec needs FFmpeg. vidlab's own decoder is faster, so this only flatters the baseline.
        video = Video(path)
        pixels = video.frames_at(torch.linspace(0, video.duration, decoded)).pixels
    return pixels[torch.linspace(0, decoded - 1, frames).long()]


def tutorial(folder: Path, frames: int, device: torch.device) -> Callable[[Path], torch.Tensor]:
    """Per clip: 32 frames, the processor, one pass. Float32 on a CPU, and half precision on a GPU."""
    dtype = torch.float32 if device.type == "cpu" else torch.float16
    xclip = tf.AutoConfig.from_pretrained(folder).model_type == "xclip"
    network = (tf.AutoModel if xclip else tf.AutoModelForVideoClassification).from_pretrained(folder, dtype=dtype)
    network.to(device)
    for_video = network.config.model_type == "vjepa2"
    processor = (tf.AutoVideoProcessor if for_video else tf.AutoImageProcessor).from_pretrained(folder)
    tokenizer = tf.AutoTokenizer.from_pretrained(folder) if xclip else None

    @torch.no_grad()
    def classify(path: Path) -> torch.Tensor:
        pixels = decode(path, frames)
        inputs = processor(pixels if for_video else list(pixels), return_tensors="pt").to(device, dtype)
        if tokenizer is None:
            return network(**inputs).logits[0].cpu()
        text = tokenizer(list(kinetics400()), padding=True, return_tensors="pt").to(device)
        return network(**inputs, **text).logits_per_video[0].cpu()

    return classify
