"""Small random checkpoints, saved with the weight names and label style of the published ones."""

import json
import string

import torch
import transformers as tf
from safetensors.torch import load_file, save_file
from tokenizers.pre_tokenizers import ByteLevel

from vidlab.labels import kinetics400

FAMILIES = ["videomae", "timesformer", "vivit", "vjepa2", "xclip", "clip", "siglip", "siglip2"]
BODY = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
VIVIT_NAMES = {
    "vivit.layers.": "vivit.encoder.layer.",
    "attention.q_proj": "attention.attention.query",
    "attention.k_proj": "attention.attention.key",
    "attention.v_proj": "attention.attention.value",
    "attention.o_proj": "attention.output.dense",
    "mlp.fc1": "intermediate.dense",
    "mlp.fc2": "output.dense",
}
VIDEOMAE_NAMES = {"attention.query.bias": "attention.q_bias", "attention.value.bias": "attention.v_bias"}
QWEN_CHAT = (
    "<|im_start|>user\n{% for part in messages[0].content %}{% if part.type == 'image' %}"
    "<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}{% endfor %}"
    "<|im_end|>\n<|im_start|>assistant{{ '\\n' }}"
)


def network(family):
    named = {"id2label": dict(enumerate(kinetics400()))}
    video = BODY | {"image_size": 32, "num_frames": 4}
    text = BODY | {"vocab_size": 64, "max_position_embeddings": 64, "bos_token_id": 0, "eos_token_id": 1}
    text |= {"pad_token_id": 1}
    towers = {"text_config": text, "vision_config": BODY | {"image_size": 32, "patch_size": 16}}
    if family == "videomae":
        return tf.VideoMAEForVideoClassification(tf.VideoMAEConfig(**video, **named))
    if family == "videomae-pretraining":
        decoder = {
            "decoder_hidden_size": 24,
            "decoder_num_attention_heads": 2,
            "decoder_intermediate_size": 24,
        }
        return tf.VideoMAEForPreTraining(tf.VideoMAEConfig(**video, **decoder, use_mean_pooling=False))
    if family == "timesformer":
        return tf.TimesformerForVideoClassification(tf.TimesformerConfig(**video, **named))
    if family == "vivit":
        return tf.VivitForVideoClassification(tf.VivitConfig(**video, num_labels=400))
    if family.startswith("vjepa2"):
        predictor = {"pred_hidden_size": 24, "pred_num_attention_heads": 2, "pred_num_hidden_layers": 1}
        labels = {0: "Opening [something]", 1: "Closing [something]", 2: "Holding [something]"}
        config = tf.VJEPA2Config(**BODY, **predictor, crop_size=48, frames_per_clip=4, id2label=labels)
        config.hidden_size = 64  # heads of 32, which leaves two channels unrotated, as the real one leaves four
        return tf.VJEPA2ForVideoClassification(config) if family == "vjepa2" else tf.VJEPA2Model(config)
    if family == "xclip":
        mit = {"mit_hidden_size": 32, "mit_intermediate_size": 32, "mit_num_attention_heads": 2}
        towers["vision_config"] |= mit | {"num_frames": 4}
        return tf.XCLIPModel(tf.XCLIPConfig(**towers, projection_dim=32, prompt_num_attention_heads=2))
    if family == "qwen3_vl":
        rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 4, 4]}
        text = BODY | {"vocab_size": 300, "num_key_value_heads": 1, "head_dim": 24, "rope_parameters": rope}
        vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 48}
        ids = dict(zip(("image", "video", "vision_start", "vision_end"), range(3, 7), strict=True))
        ids = {f"{name}_token_id": number for name, number in ids.items()}
        vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
        return tf.Qwen3VLForConditionalGeneration(tf.Qwen3VLConfig(text_config=text, vision_config=vision, **ids))
    if family == "clip":
        return tf.CLIPModel(tf.CLIPConfig(**towers, projection_dim=32))
    if family == "siglip":
        return tf.SiglipModel(tf.SiglipConfig(**towers))
    towers["vision_config"] = BODY | {"num_patches": 4, "patch_size": 16}
    return tf.Siglip2Model(tf.Siglip2Config(**towers))


def save(family, folder):
    model = network(family)
    with torch.no_grad():  # biases start at zero, where dropping one would go unnoticed
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight)
    model.save_pretrained(folder)
    renames = VIVIT_NAMES if family == "vivit" else VIDEOMAE_NAMES if family.startswith("videomae") else {}
    weights = {}
    for name, weight in model.state_dict().items():
        for new, published in renames.items():
            name = name.replace(new, published)
        weights[name] = weight.contiguous()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    if "lip" in family:
        letters = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
        vocabulary = {token: i for i, token in enumerate(["<|startoftext|>", "<|endoftext|>", "?", *letters])}
        tf.CLIPTokenizer(vocab=vocabulary, merges=[], unk_token="?").save_pretrained(folder)
    if family == "qwen3_vl":
        special = [
            f"<|{name}|>"
            for name in ("endoftext", "im_start", "im_end", "image_pad", "video_pad", "vision_start", "vision_end")
        ]
        vocabulary = {token: i for i, token in enumerate([*special, *sorted(ByteLevel.alphabet())])}
        tokenizer = tf.Qwen2Tokenizer(vocab=vocabulary, merges=[], extra_special_tokens=special[1:])
        images = tf.Qwen2VLImageProcessor(patch_size=16, size={"shortest_edge": 32 * 32, "longest_edge": 96 * 96})
        tf.Qwen3VLProcessor(images, tokenizer, tf.Qwen3VLVideoProcessor(), chat_template=QWEN_CHAT).save_pretrained(
            folder
        )
    if family == "vivit":  # the settings that normalise twice
        settings = {"do_normalize": True, "offset": True, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
        (folder / "preprocessor_config.json").write_text(json.dumps(settings))


def edit_weights(folder, change):
    weights = {name: weight.clone() for name, weight in load_file(folder / "model.safetensors").items()}
    change(weights)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
