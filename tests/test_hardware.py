"""GPUs, the Hub and Ray going wrong, on mocks."""

import warnings
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub.errors import RevisionNotFoundError
from huggingface_hub.utils import httpx

import vidlab
from footage import Brightness, fades
from vidlab import cluster, doctor, hub, sampling
from vidlab.errors import ModelError, Unavailable, VidlabError
from vidlab.models import hardware, loading, tuning


def out_of_memory(*_, **__):
    raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.fixture
def gpu(monkeypatch):
    def plug_in(capability):
        vidlab.progress.say_once.cache_clear()
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"])

    return plug_in


@pytest.mark.parametrize("capability", [(6, 0), (6, 1), (7, 0)])
def test_a_gpu_with_no_kernels_gives_way_to_the_cpu(gpu, capsys, capability):
    gpu(capability)
    assert (hardware.pick_device().type, hardware.pick_device().type) == ("cpu", "cpu")
    (line,) = capsys.readouterr().err.splitlines()
    assert "no kernels" in line and "CUDA 12.6" in line
    assert not next(check for check in list(doctor.checks()) if check["check"] == "gpu")["ok"]
    with pytest.raises(ModelError, match="no kernels"):
        hardware.pick_device("cuda")


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (13, 0)])
def test_a_gpu_with_kernels_is_used(gpu, capability):
    gpu(capability)
    assert hardware.pick_device().type == "cuda"


def test_a_driver_that_is_too_old_is_named(gpu, monkeypatch, capsys):
    gpu((8, 0))
    complaint = "CUDA initialization: The NVIDIA driver on your system is too old (found version 12040)."
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn(complaint, stacklevel=1) or False)
    assert hardware.pick_device().type == "cpu"
    assert "update the driver" in capsys.readouterr().err


def test_running_out_of_memory_outside_a_forward_pass(small, monkeypatch):
    model, whole, calls = Brightness(), sampling.whole, []
    expected = vidlab.classify(vidlab.demo_clip(), model)[0].probabilities
    monkeypatch.setattr(
        sampling, "whole", lambda *given: whole(*given) if calls else calls.append(1) or out_of_memory()
    )
    assert vidlab.classify(vidlab.demo_clip(), model)[0].probabilities.tolist() == expected.tolist()
    reader = small("qwen3_vl")
    reader.network.register_forward_hook(out_of_memory)
    with pytest.raises(ModelError, match="read fewer frames"):
        vidlab.ask(vidlab.demo_clip(), "what", model=reader, policy="uniform", frames=1)
    monkeypatch.setattr(tuning, "freeze", out_of_memory)
    with pytest.raises(ModelError, match="does not fit"):
        small()


def test_an_overflow_is_never_an_answer(small):
    reader = small("qwen3_vl")
    reader.network.lm_head.register_forward_hook(lambda _, __, logits: logits * torch.inf)
    for options in ("a,b", None):
        with pytest.raises(ModelError, match="overflowed"):
            vidlab.ask(vidlab.demo_clip(), "what", options, reader, policy="uniform", frames=1)
    with pytest.raises(ModelError, match="overflowed"):
        vidlab.caption(vidlab.demo_clip(), reader)


def test_the_device_reaches_the_second_model(small, checkpoint, tmp_path, monkeypatch):
    reader, video, second = small("qwen3_vl"), small(), checkpoint("clip")
    monkeypatch.setenv("VIDLAB_DEVICE", "absent")  # which any model that picks its own device would trip on
    assert vidlab.ask(vidlab.demo_clip(), "what", model=reader, frames=2, index=second).cost["index_frames"] == 8
    assert vidlab.caption(vidlab.demo_clip(), reader, unique=True, prompts=["a"], index=second)[0].caption
    assert vidlab.ablate(fades(tmp_path, 1), video, single_frame=second)["single-frame"].clips == 2


def test_a_failed_transfer_and_a_wrong_revision(monkeypatch):
    def fail(*_, revision, **__):
        if revision == "nope":
            raise RevisionNotFoundError(
                "404", response=httpx.Response(404, request=httpx.Request("GET", "http://127.0.0.1"))
            )
        raise RuntimeError("Data processing error: CAS service error")

    monkeypatch.setattr(hub, "snapshot_download", fail)
    with pytest.raises(Unavailable, match="the download failed"):
        vidlab.load_model("someone/model")
    with pytest.raises(Unavailable, match="has no revision 'nope'"):
        vidlab.load_model("someone/model", revision="nope")


def test_a_backbone_that_fails_does_not_make_a_classifier_damaged(tmp_path, small, monkeypatch):
    fitted = vidlab.fit(fades(tmp_path / "data", 2), tmp_path / "out", small())
    monkeypatch.setattr(loading, "_build", out_of_memory)
    with pytest.raises(ModelError, match="does not fit"):
        vidlab.load_model(fitted)


def test_ray_says_what_is_so(capsys):
    model, have = SimpleNamespace(parameters=250e6, device=torch.device("cpu")), {"CPU": 8, "memory": 10e9}
    assert cluster.actors(have, have, model, "auto") == (3, {"memory": 3e9})
    assert "no GPU now, so this runs on CPUs" in capsys.readouterr().err
    assert cluster.actors(have | {"GPU": 2}, have, model, "auto") == (0, {"memory": 3e9, "num_gpus": 1})
    assert "GPUs are taken; waiting" in capsys.readouterr().err
    with pytest.raises(VidlabError, match="on a node"), cluster.connected("ray://127.0.0.1:9"):
        pass
