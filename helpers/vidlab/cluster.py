"""The archive job on Ray Data: tasks decode and actors infer, through the same code as on one machine."""

import logging
import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from vidlab.classification import as_scores
from vidlab.data import Example
from vidlab.errors import VidlabError, needs_extra
from vidlab.inference import pipeline
from vidlab.models import Model, hardware, load_model
from vidlab.progress import say
from vidlab.sampling import Views
from vidlab.scores import Scores
from vidlab.storage import without_secrets

LOCAL = "local"
WORKING_BYTES = 2e9
CLIPS_A_BLOCK = 8
INSIDE = (
    "Either none is running, or this machine is not one of its nodes: run this on a node, or with `ray job submit`."
)


@contextmanager
def private_ray(loopback: bool = True) -> Iterator[Any]:
    """The ray module, set so that a cluster started in this block talks to nothing but itself."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # else it logs, as an error, that actors may restart
    if loopback:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which, on any system, means loopback only
    with needs_extra("ray"):
        import ray
        import ray.data
    # Even with the dashboard and usage statistics off, this process asks cloud providers which cloud it is on.
    with patch("ray._private.node.Node.start_api_server"):
        yield ray


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Ray, started on loopback or joined at an address. A Ray that the caller started is used, and left running."""
    if "://" in address:
        raise VidlabError(
            f"{without_secrets(address)}: Ray Data does not work through a client. Run this on a node, with auto."
        )
    with private_ray(loopback=address == LOCAL) as ray:
        ours = not ray.is_initialized()
        local = {"include_dashboard": False, "num_cpus": hardware.cores()} if address == LOCAL else {}
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, ignore_reinit_error=True, **local)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise VidlabError(f"{address}: cannot join a Ray cluster there. {INSIDE}") from error
    try:
        yield ray
    finally:
        if ours:
            ray.shutdown()


class Scorer:
    """An actor, which loads the model once."""

    def __init__(self, source: str, options: dict[str, Any], labels: tuple[str, ...]) -> None:
        self.model, self.labels = load_model(source, **options), labels

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, list[bytes]]:
        samples = pipeline.infer(
            map(pickle.loads, batch["sample"]), pipeline.scoring(self.model, self.labels), self.model
        )
        return {"sample": list(map(pickle.dumps, samples))}


def actors(have: dict[str, float], free: dict[str, float], model: Model, address: str) -> tuple[int, dict[str, float]]:
    """How many actors to start, and what each needs. Anything that will slow or hold up the job is said."""
    # The weights in float32 while they load, and room to work. Asking for more than there is would wait for ever.
    needs = {"memory": min(WORKING_BYTES + 4.0 * model.parameters, have.get("memory", 0))}
    if have.get("GPU") and (model.device.type != "cpu" or address != LOCAL):
        if free.get("GPU", 0) < 1:
            say(f"All {have['GPU']:.0f} of the cluster's GPUs are taken; waiting for one.")
        return int(free.get("GPU", 0)), needs | {"num_gpus": 1}
    if address != LOCAL:
        say("The cluster has no GPU now, so this runs on CPUs. If its GPU workers scale from zero, start one first.")
    return min(int(have.get("CPU", 1)), int(have.get("memory", 0) / (needs["memory"] or 1))), needs


def classify_on_ray(
    examples: Sequence[Example], model: Model, labels: tuple[str, ...], views: Views, sampling: str, address: str
) -> Iterator[Scores]:
    """Scores in the order that they finish. Every node needs vidlab, and the same paths to the files."""
    if not examples:
        return
    feed = pipeline.Feed(model.checkpoint, torch.device("cpu"), model.fast)
    source = model.checkpoint.source
    options = {
        "fast": model.fast,
        "precision": model.precision,
        "revision": None if os.path.isabs(source) else model.revision,
    }

    def decode(row: dict[str, Any]) -> dict[str, bytes]:
        sample = pipeline.decode(pickle.loads(row["example"]), feed, views, sampling)
        sample.centre = None
        return {"sample": pickle.dumps(sample)}

    with connected(address) as ray:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        if address == LOCAL:  # another machine uses its best device
            options["device"] = model.device.type
        most, needs = actors(ray.cluster_resources(), ray.available_resources(), model, address)
        blocks = -(-len(examples) // CLIPS_A_BLOCK)
        # Rows of paths, not `read_videos`, which would send every full-size frame through the cluster.
        rows = ray.data.from_items([{"example": pickle.dumps(each)} for each in examples], override_num_blocks=blocks)
        scored = rows.map(decode, num_cpus=0.5).map_batches(
            Scorer,
            fn_constructor_args=(source, options, model.with_alternatives(labels)),
            batch_size=CLIPS_A_BLOCK,
            compute=ray.data.ActorPoolStrategy(size=max(1, min(most, blocks))),
            num_cpus=0.5,  # half a core each, so that the actors can never starve decoding
            **needs,
        )
        for row in scored.iter_rows():  # consumed once: a second pass would run everything again
            yield as_scores(pickle.loads(row["sample"]), labels)
