import os

import pytest
import torch
from hypothesis import settings

import tiny
import vidlab
from vidlab.errors import Unavailable
from vidlab.video import torchcodec

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test reads the settings, or writes to the cache, of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("VIDLAB_") and name != "VIDLAB_BROWSER"]:
            patch.delenv(name)
        patch.setenv("VIDLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=["torchcodec", "pyav"])
def decoder(request):
    if request.param == "torchcodec" and not torchcodec.works():
        pytest.skip("torchcodec needs FFmpeg's libraries, which are not installed")
    return request.param


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """The folder of a small random checkpoint of a family."""
    root = tmp_path_factory.mktemp("checkpoints")

    def folder(family):
        if not (root / family).exists():
            torch.manual_seed(0)
            tiny.save(family, root / family)
        return root / family

    return folder


@pytest.fixture(scope="session")
def small(checkpoint):
    """A small random model of a family, in float32."""
    return lambda family="xclip", **how: vidlab.load_model(checkpoint(family), device="cpu", precision="float32", **how)


@pytest.fixture(scope="session")
def real():
    """A model with its published weights. Only a download that cannot be had skips a test."""

    def load(name, **options):
        try:
            return vidlab.load_model(name, **options)
        except Unavailable as error:
            pytest.skip(str(error))

    return load
