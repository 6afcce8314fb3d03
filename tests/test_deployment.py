"""The fast path, ONNX, shards and Ray."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vidlab
from footage import fade, fades, write
from vidlab.archive import classify_to_file
from vidlab.data import shards
from vidlab.errors import DataError
from vidlab.inference import pipeline
from vidlab.models import fast
from vidlab.sampling import sample_times


@pytest.mark.skipif(not fast.has_int8(), reason="this CPU has no VNNI")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_int8_stays_close_even_beside_a_huge_token(dtype):
    torch.manual_seed(0)
    layer, tokens = torch.nn.Linear(96, 40).requires_grad_(False), torch.randn(2, 7, 96)
    tokens[0, 0] *= -1000
    tokens[1, 1] = 0
    quantised = fast.Int8Linear(layer, dtype)
    for inputs in (tokens, tokens.flip(0)):
        errors = (quantised(inputs.to(dtype)) - layer(inputs)).norm(dim=-1) / layer(inputs).norm(dim=-1)
        assert errors.max() < 0.02


@given(st.integers(0, 1000))
def test_merging_keeps_the_weighted_sum(seed):
    torch.manual_seed(seed)
    tokens, sizes = torch.randn(2, 8, 3), torch.randint(1, 4, (2, 8)).float()
    sources, targets = 2 * torch.rand(2, 4).argsort()[:, :3], 2 * torch.randint(4, (2, 3)) + 1
    merged, totals, places, stand_in = fast.merge(tokens, sizes, sources, targets)
    assert torch.allclose((merged * totals[..., None]).sum(1), (tokens * sizes[..., None]).sum(1), atol=1e-5)
    assert torch.equal(places.gather(1, stand_in.gather(1, sources)), targets)


@pytest.mark.parametrize("family", ["xclip", "vjepa2", "videomae", "timesformer", "vivit", "siglip", "qwen3_vl"])
def test_with_nothing_merged_the_fast_path_stays_near(checkpoint, small, family, monkeypatch):
    monkeypatch.setattr(fast, "SCHEDULE", {0: 0})
    monkeypatch.setattr(fast, "STATIC_SHARE", 0)
    exact, quick = small(family), vidlab.load_model(checkpoint(family), fast=True, device="cpu", precision="float32")
    labels = ["a", "bb", "ccc"] if exact.checkpoint.open_vocabulary else None
    video = vidlab.Video(vidlab.demo_clip())
    views = exact.prepare(video.frames_at(sample_times(video.duration, exact.checkpoint)[0]), crops=3)
    expected, actual = exact.logits(views, labels), quick.logits(views, labels)
    assert (actual - expected).abs().max() < 0.15 * expected.abs().max()
    assert torch.allclose(torch.cat([quick.logits(view[None], labels) for view in views]), actual, atol=0.03)
    assert quick.identity != exact.identity


def test_merging_identical_patches_changes_nothing(small):
    model, widths = small("xclip"), []
    vision = model.network.vision_model
    vision.embeddings.position_embedding.weight.zero_()
    views = torch.arange(0, 240, 10).byte().view(2, 4, 3, 1, 1).expand(-1, -1, -1, 32, 32)
    expected = model.logits(views, ["a", "b"])
    fast.merge_alike(vision.encoder.layers, {0: 0.5, 0.5: 0.5})
    vision.encoder.layers[1].mlp.register_forward_hook(lambda _, __, output: widths.append(output.shape[1]))
    assert torch.allclose(model.logits(views, ["a", "b"]), expected, atol=1e-4)
    assert widths == [2]


@pytest.mark.weights
def test_the_fast_path_with_real_weights(real):
    assert vidlab.evaluate(vidlab.labelled_clips("builtin").sample(4), real("vjepa2", fast=True)).top1.value == 1
    quick, exact = (vidlab.classify(vidlab.demo_clip(), real("xclip", fast=each))[0] for each in (True, False))
    assert quick.label == exact.label


def test_each_core_its_own_clip_gives_the_same_scores_and_leaves_torch_as_it_was(small, tmp_path, monkeypatch):
    model, threads = small(), torch.get_num_threads()
    torch.set_num_threads(2)
    model.batch_size = 2
    monkeypatch.setattr(pipeline.hardware, "cores", lambda: 2)
    together = vidlab.classify(fades(tmp_path), model, ["a", "b"])
    alone = [vidlab.classify(each.video, model, ["a", "b"])[0] for each in together]
    assert np.allclose([each.probabilities for each in together], [each.probabilities for each in alone], atol=1e-5)
    assert set(pipeline.prefetch(lambda _: torch.get_num_threads(), range(9))) == {1}
    with ThreadPoolExecutor(1) as later:
        assert (torch.get_num_threads(), later.submit(torch.get_num_threads).result()) == (2, 2)
    torch.set_num_threads(threads)


@pytest.mark.parametrize("family", ["xclip", "vjepa2", "timesformer", "vivit", "clip", "siglip", "saved"])
def test_an_export_agrees_with_torch_on_frames_of_another_shape(checkpoint, tmp_path, family):
    import onnxruntime

    if family == "saved":
        folder = vidlab.fit(
            fades(tmp_path / "data", 3), tmp_path / "fitted", checkpoint("videomae"), method="attentive", epochs=1
        )
    else:
        folder = checkpoint(family)
    model = vidlab.load_model(folder, device="cpu", precision="float32")
    labels = ["a", "b"] if model.checkpoint.open_vocabulary else None
    assert vidlab.export_onnx(folder, tmp_path / "a.onnx", labels) < 0.01
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    upright = vidlab.Video(vidlab.demo_clip()).frames_at(range(model.checkpoint.frames)).pixels[..., 100:301]
    (actual,) = session.run(None, {"frames": upright.permute(0, 2, 3, 1).numpy()})
    expected = model.scores(vidlab.Clip(upright, range(len(upright))), labels)
    assert np.log(actual) == pytest.approx(np.log(expected.probabilities), abs=0.03)
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == list(expected.labels)
    assert os.fsencode(sys.prefix) not in (tmp_path / "a.onnx").read_bytes()


def test_shards_stand_in_for_their_videos(small, tmp_path, monkeypatch):
    import webdataset

    monkeypatch.setattr(shards, "SHARD_BYTES", 150_000)
    data, model = fades(tmp_path / "data", 4), small()
    (data / "darker/broken.mp4").touch()
    expected = vidlab.evaluate(data, model).to_pandas().dropna(subset="score")
    assert vidlab.extract(data, tmp_path / "shards", model) == 8
    shutil.rmtree(data)
    files = sorted(map(str, (tmp_path / "shards").iterdir()))
    outside = list(webdataset.WebDataset(files, shardshuffle=False).decode())
    assert (len(files) > 1, len(outside), outside[0]["json"]["label"], outside[0]["npy"].shape) == (
        True,
        8,
        "brighter",
        (12, 32, 48, 3),
    )
    assert vidlab.evaluate(tmp_path / "shards", model).to_pandas()["score"].tolist() == pytest.approx(
        expected["score"].tolist()
    )
    assert "8 clips in 2 classes, from 8 recordings" in repr(vidlab.labelled_clips(tmp_path / "shards"))
    assert len(vidlab.fit(tmp_path / "shards", tmp_path / "fitted", model, method="lora", epochs=1).history) == 2
    assert vidlab.evaluate(tmp_path / "shards", small(fast=True)).clips == 8
    with pytest.raises(DataError, match="another model or sampling"):
        vidlab.evaluate(tmp_path / "shards", model, sampling="uniform")


CLUSTER = """
import os, sys, psutil, vidlab
from vidlab.archive import storing_each
from vidlab.cluster import private_ray

with private_ray():
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 10**8, "memory": 4 * 10**9, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
try:
    videos, output, model = sys.argv[1:]
    for number, _ in enumerate(storing_each(videos, output, model, ["a", "b"], ray=cluster.address)):
        if number == 0:
            ours = psutil.Process().children(recursive=True)
            actors = [each for each in ours if each.status() != "zombie" and "Scorer" in " ".join(each.cmdline())]
            print(cluster.address.partition(":")[0], len(actors))
            actors[0].kill()
finally:
    cluster.shutdown()
"""


@pytest.mark.cluster
def test_two_ray_nodes_give_the_local_scores_though_a_worker_is_killed(checkpoint, tmp_path):
    videos = tmp_path / "videos"
    for number in range(8):
        fade(videos / f"0-{number}.mp4", 30 * number, 0)
    write(videos / "long.mp4", 900)
    for number in range(120):
        os.link(videos / "long.mp4", videos / f"1-{number}.mp4")
    (videos / "broken.mp4").write_text("no")
    command = [sys.executable, "-c", CLUSTER, videos, tmp_path / "ray.parquet", checkpoint("xclip")]
    assert b"127.0.0.1 2" in subprocess.check_output(command, timeout=600)
    list(classify_to_file(videos, tmp_path / "local.parquet", checkpoint("xclip"), ["a", "b"]))
    local, on_ray = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("local", "ray"))
    assert (len(local), local["error"].notna().sum()) == (130, 1)
    pd.testing.assert_frame_equal(local, on_ray, atol=0.01)


def test_only_the_fast_path_reads_keyframes(tmp_path, small):
    path = write(tmp_path / "a.mp4", 240, bf="0", sc_threshold="0")
    exact, quick = (vidlab.classify(path, small("xclip", fast=each), "a,b")[0].times[0] for each in (False, True))
    keyframes = vidlab.Video(path).keyframe_times
    assert (np.isin(quick, keyframes).all(), np.isin(exact, keyframes).all()) == (True, False)
