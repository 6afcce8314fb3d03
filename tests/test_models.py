"""Every family against transformers' own forward pass."""

import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers as tf
from safetensors.torch import load_file

import tiny
import vidlab
from vidlab import hub
from vidlab.errors import LabelMismatch, ModelError, Unavailable
from vidlab.labels import kinetics400
from vidlab.models import attention, checkpoints, cost, hardware
from vidlab.sampling import segments

LABELS = ["archery", "high jump", "playing a very long guitar"]


def random_views(model, count=3):
    shape = count, model.checkpoint.frames, 3, model.checkpoint.crop, model.checkpoint.crop
    return torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(1))


@torch.no_grad()
def stock_logits(folder, record, pixels):
    """transformers alone, on normalised pixels."""
    if not record.open_vocabulary:
        return tf.AutoModelForVideoClassification.from_pretrained(folder)(pixels).logits
    network, siglip = tf.AutoModel.from_pretrained(folder), "siglip" in record.family
    padding = {"padding": "max_length", "max_length": 64} if siglip else {"padding": True}
    prompts = [record.prompt.format(label) for label in LABELS]
    text = dict(tf.AutoTokenizer.from_pretrained(folder)(prompts, return_tensors="pt", **padding))
    text = {"input_ids": text["input_ids"]} if siglip else text
    if record.family == "xclip":
        return network(pixel_values=pixels, **text).logits_per_video
    images = {"pixel_values": pixels[:, 0]}
    if record.family == "siglip2":
        patcher = tf.Siglip2ImageProcessor(do_rescale=False, do_normalize=False, max_num_patches=4)
        images = patcher(list(pixels[:, 0]), return_tensors="pt")
    return network(**images, **text).logits_per_image


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_logits_equal_transformers(checkpoint, small, family):
    model = small(family)
    record, views = model.checkpoint, random_views(model)
    labels = LABELS if record.open_vocabulary else None
    pixels = (views / 255 - torch.tensor(record.mean).view(3, 1, 1)) / torch.tensor(record.std).view(3, 1, 1)
    expected = stock_logits(checkpoint(family), record, pixels)
    assert expected.std(dim=0).mean() > 1e-3, "the views must matter, or agreeing would prove nothing"
    assert torch.allclose(model.logits(views, labels), expected, atol=1e-4)
    one_by_one = torch.cat([model.logits(view[None], labels) for view in views])
    assert torch.allclose(one_by_one, expected, atol=1e-4)
    assert model.features(views).shape[0] == 3
    half = vidlab.load_model(checkpoint(family), device="cpu", precision="bfloat16")
    assert (half.logits(views, labels) - expected).abs().max() < 0.05 * expected.abs().max()


@pytest.mark.weights
@pytest.mark.parametrize("name", ["xclip", "vjepa2", "siglip2"])
def test_published_weights_equal_transformers_with_its_own_processor(real, name):
    model, folder = real(name, device="cpu", precision="float32"), checkpoints.fetch(name)
    record, video = model.checkpoint, vidlab.Video(vidlab.demo_clip())
    clip = video.frames_at(segments(video.duration, record.frames))
    ours = model.logits(model.prepare(clip, crops=1), LABELS if record.open_vocabulary else None)
    vidlab.free_memory(model)
    if name == "vjepa2":
        pixels = tf.AutoVideoProcessor.from_pretrained(folder)(clip.pixels, return_tensors="pt").pixel_values_videos
    else:
        processor = tf.AutoImageProcessor.from_pretrained(folder)
        pixels = processor(list(clip.pixels), return_tensors="pt").pixel_values.reshape(1, len(clip), 3, 224, 224)
    assert (ours - stock_logits(folder, record, pixels)).abs().max() < 1e-3


@pytest.mark.weights
def test_vjepa2_names_camera_moves_among_its_174(real):
    result = vidlab.evaluate(vidlab.labelled_clips("builtin").sample(6), real("vjepa2"))
    assert (len(result.labels), result.clips, result.top1.value) == (174, 6, 1)


@pytest.mark.parametrize("limit", [1 << 22, 500])
def test_attention_in_pieces_equals_attention(monkeypatch, limit):
    monkeypatch.setattr(attention, "SCORES_AT_ONCE", limit)
    query, key, value = torch.randn(3, 2, 3, 50, 8, generator=torch.Generator().manual_seed(0)).bfloat16()
    expected = torch.nn.functional.scaled_dot_product_attention(query.float(), key.float(), value.float())
    result = attention.attention(torch.nn.Identity(), query, key, value, None, is_causal=False)[0]
    assert torch.allclose(result.float(), expected.transpose(1, 2), atol=0.04)


@pytest.mark.parametrize("mask", [None, torch.ones(1, 1, 9, 9, dtype=torch.bool).tril()])
def test_causal_attention_with_shared_keys(mask):
    query, key, value = torch.randn(3, 2, 4, 9, 8, generator=torch.Generator().manual_seed(0)).bfloat16()
    inputs = query, key[:, :2], value[:, :2]
    expected = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True, enable_gqa=True)
    result = attention.attention(torch.nn.Identity(), *inputs, mask, is_causal=True)[0]
    assert torch.allclose(result, expected.transpose(1, 2), atol=0.04)


def test_videomae_keeps_its_attention_biases(checkpoint, small):
    saved = load_file(checkpoint("videomae") / "model.safetensors")
    loaded = small("videomae").network.videomae.encoder.layer[0].attention.attention
    assert torch.equal(loaded.query.bias, saved["videomae.encoder.layer.0.attention.attention.q_bias"])


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda weights: weights.pop("videomae.encoder.layer.0.attention.attention.v_bias"), "missing"),
        (lambda weights: weights.update(spare=torch.zeros(1)), "unused"),
        (lambda weights: weights.update({"classifier.bias": torch.zeros(7)}), "misshapen"),
    ],
)
def test_any_wrong_weight_is_an_error(checkpoint, tmp_path, change, fault):
    tiny.edit_weights(shutil.copytree(checkpoint("videomae"), tmp_path / "m"), change)
    with pytest.raises(ModelError, match=f"{fault} weights"):
        vidlab.load_model(tmp_path / "m")


def test_pickled_weights_load_but_never_run_code(checkpoint, small, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    folder = shutil.copytree(checkpoint("timesformer"), tmp_path / "m", ignore=lambda *_: ["model.safetensors"])
    torch.save(load_file(checkpoint("timesformer") / "model.safetensors"), folder / "pytorch_model.bin")
    model = vidlab.load_model(folder, device="cpu", precision="float32")
    assert torch.equal(model.logits(random_views(model)), small("timesformer").logits(random_views(model)))
    torch.save({"weight": Touch()}, folder / "pytorch_model.bin")
    with pytest.raises(ModelError, match="cannot be loaded"):
        vidlab.load_model(folder)
    assert not (tmp_path / "ran").exists()


def test_vivit_has_real_names_and_the_range_it_was_trained_on(small):
    model = small("vivit")
    assert model.labels[116] == "eating spaghetti"
    black_and_white = torch.tensor([0, 255], dtype=torch.uint8).expand(1, 1, 3, 1, 2)
    assert model.normalise(black_and_white).unique().tolist() == pytest.approx([-1, 1])


def test_a_fixed_head_is_scored_whole_and_spelled_as_given(small):
    model = small("vjepa2")
    assert model.vocabulary(["closing_something"]) == (
        "Opening [something]",
        "closing_something",
        "Holding [something]",
    )
    with pytest.raises(LabelMismatch, match="archery"):
        model.vocabulary(["archery"])
    assert small("xclip").vocabulary() == kinetics400()


@pytest.mark.parametrize("family", ["vjepa2-bare", "videomae-pretraining"])
def test_a_backbone_without_a_head_gives_features_and_no_scores(small, family):
    model = small(family)
    assert model.features(random_views(model)).shape == (3, model.network.config.hidden_size)
    assert getattr(model.network, "predictor", None) is None
    with pytest.raises(ModelError, match="no trained head"):
        model.logits(random_views(model))


def test_another_resolution_is_refused(small):
    with pytest.raises(ModelError, match="48, 48"):
        small("vjepa2").logits(torch.zeros(1, 4, 3, 64, 64, dtype=torch.uint8))


def test_gradients_are_off_in_worker_threads(small):
    model, enabled = small("xclip"), []
    model.network.vision_model.register_forward_hook(lambda *_: enabled.append(torch.is_grad_enabled()))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.logits, random_views(model, 1), LABELS).result()
    assert enabled == [False]


def test_each_label_is_encoded_once(small):
    model, encoded = small("xclip"), []
    model.network.text_model.register_forward_hook(lambda _, __, output: encoded.append(len(output[0])))
    for labels in (LABELS, LABELS, [*LABELS, "bowling"]):
        model.logits(random_views(model), labels)
    assert encoded == [3, 1]


def test_the_batch_halves_when_memory_runs_out(small):
    model = small("videomae")
    views = random_views(model, 8)
    expected, room = model.logits(views), 2

    def crowded(_, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.network.register_forward_pre_hook(crowded)
    assert torch.allclose(model.logits(views), expected, atol=1e-5)
    assert model.batch_size == 2
    room = 0
    with pytest.raises(ModelError, match="even one view"):
        model.logits(views)


def test_free_memory_unloads_a_model_that_is_still_referred_to(small):
    model = small("vjepa2")
    network = weakref.ref(model.network)
    vidlab.free_memory(model)
    assert network() is None
    assert vidlab.memory_report().loc["RAM", "used_gb"] > 0
    with pytest.raises(ModelError, match="unloaded"):
        model.logits(random_views(model))


def test_precision_follows_the_hardware(monkeypatch):
    for features, expected in (({"avx2": True}, torch.float32), ({"avx512_bf16": True}, torch.bfloat16)):
        monkeypatch.setattr(torch.cpu, "get_capabilities", features.copy)
        assert hardware.pick_precision(torch.device("cpu")) == expected
    for generation, expected in ((6, torch.float32), (7, torch.float16), (9, torch.bfloat16)):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _, major=generation: (major, 0))
        assert hardware.pick_precision(torch.device("cuda")) == expected
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    for cuda, expected in ((False, "mps"), (True, "cuda")):
        monkeypatch.setattr(torch.cuda, "is_available", lambda present=cuda: present)
        assert hardware.pick_device().type == expected


def test_gpu_batches_follow_free_memory_and_the_cap(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (80 * 10**9, 80 * 10**9))
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 10**9)
    assert hardware.batch_size(torch.device("cuda"), 4_000_000) == 32
    monkeypatch.setenv("VIDLAB_GPU_GB", "4")
    assert hardware.batch_size(torch.device("cuda"), 4_000_000) == 5


def test_a_catalog_name_loads_from_the_hub_and_states_a_non_commercial_licence(checkpoint, monkeypatch, capsys):
    asked = []
    monkeypatch.setattr(hub, "download", lambda repo, *_, **__: asked.append(repo) or checkpoint("videomae"))
    assert "non-commercial" in repr(vidlab.load_model("VideoMAE"))
    assert set(asked) == {"MCG-NJU/videomae-base-finetuned-kinetics"}
    assert "non-commercial" in capsys.readouterr().err
    assert vidlab.load_model("someone/their-videomae").checkpoint.frames == 4


def test_only_a_failed_download_counts_as_unavailable(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(Unavailable, match="google/vivit"):
        vidlab.load_model("vivit")
    with pytest.raises(ModelError, match="one of xclip"):
        vidlab.load_model("xclpi")
    with pytest.raises(ModelError, match=r"config\.json"):
        vidlab.load_model(tmp_path)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_gflops_equal_a_count_by_hand(checkpoint, precision):
    model = vidlab.load_model(checkpoint("videomae"), device="cpu", precision=precision)
    tokens, width, inner = 8, 48, 64
    layer = tokens * (4 * width * width + 2 * width * inner + 2 * tokens * width)
    assert cost.gflops(model, model.labels) * 1e9 == pytest.approx(tokens * 1536 * width + 2 * layer + width * 400)
