"""What only the notebooks need. Nothing else in the package imports this."""

import os

from vidlab.errors import Unavailable
from vidlab.models import Model, hardware, load_model
from vidlab.progress import say


def size(*, cpu: int, gpu: int, test: int) -> int:
    """How large an experiment should be on this machine. `make test` sets VIDLAB_QUICK to get the smallest."""
    if os.environ.get("VIDLAB_QUICK"):
        return test
    return cpu if hardware.pick_device().type == "cpu" else gpu


def load_if_available(name: str) -> Model | None:
    """The model, or None and one line if its download cannot be had. Any other error is raised."""
    try:
        return load_model(name)
    except Unavailable as error:
        say(f"{error}; going on without it.")
        return None
