"""Decoding ahead of the model, and batching views across videos."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from vidlab.catalog import Checkpoint
from vidlab.data.examples import Example
from vidlab.data.shards import Extracted
from vidlab.errors import VideoError
from vidlab.models import Model, hardware
from vidlab.progress import say_once
from vidlab.sampling import MOST_WINDOWS, Views, on_keyframes, sample_times, short_side_for

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class Sample:
    """One example on its way through a model. `values` holds its views, then the model's output for them."""

    example: Example
    values: torch.Tensor | None = None
    times: np.ndarray | None = None
    error: str | None = None
    centre: torch.Tensor | None = None  # the middle clip's middle frame, before cropping
    decode_seconds: float = 0.0
    model_seconds: float = 0.0
    ready: bool = False  # `values` already holds the output


class Feed(NamedTuple):
    """All that decoding needs to know of a model, for a worker that has no weights."""

    checkpoint: Checkpoint
    device: torch.device
    fast: bool


def views_for(examples: Iterable[Example], model: Model, views: str | Views) -> Views:
    """What these views mean here: a saved classifier, and shards, keep the feeding that they were made with."""
    return model.views(views, *{example.views for example in examples if isinstance(example, Extracted)})


def decoding_side(model: Model | Feed, crops: int = 1, resized_later: bool = False) -> int:
    """The shorter side to decode at: the model's own, or, if it is resized again, just enough to keep frames small."""
    side = short_side_for(model.checkpoint, crops)
    return 2 * model.checkpoint.crop if resized_later or side is None else side


def decode(
    example: Example, model: Model | Feed, views: Views, sampling: str = "auto", threads: int = 1, tiled: bool = True
) -> Sample:
    """All the views of one example, from one pass through its file. A bad file gives an `error`."""
    began, checkpoint = time.perf_counter(), model.checkpoint
    on_gpu = model.device.type == "cuda"
    short_side = decoding_side(model, views.crops, resized_later=on_gpu)
    try:
        video, start, length = example.open(threads=threads)
        times = start + views.times(length, checkpoint, sampling)
        if model.fast and len(times) == 1 and sampling == "auto" and checkpoint.window is None:
            times = on_keyframes(times[0], video.keyframe_times)[None]
        clip = video.frames_at(times, short_side=short_side, mode=checkpoint.resample)
    except VideoError as error:
        return Sample(example, error=str(error))
    if views.windows(length, checkpoint, sampling) > MOST_WINDOWS:
        say_once(f"Long videos are sampled at {MOST_WINDOWS} evenly spread windows. To read all of one, use locate.")
    try:
        pixels = clip.pixels.pin_memory().to(model.device, non_blocking=True) if on_gpu else clip.pixels
        squares = views.squares(pixels, checkpoint, tiled)
    except RuntimeError as error:
        if not hardware.out_of_memory(error):
            raise
        squares = views.squares(clip.pixels, checkpoint, tiled)  # they go to the GPU a batch at a time instead
    values = squares.unflatten(1, times.shape).flatten(0, 1)
    centre = clip[len(times) // 2 * checkpoint.frames + checkpoint.frames // 2].pixels
    return Sample(example, values, clip.times.reshape(times.shape), None, centre, time.perf_counter() - began)


def prefetch(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 0, workers: int = 0
) -> Iterator[Result]:
    """`map` on a pool of threads, in order, with a bounded number of results waiting."""
    workers = workers or min(hardware.cores(), 12)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers, "vidlab-decode", _keep_to_one_core, (torch.get_num_threads(),)) as pool:
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > max(workers, ahead):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _keep_to_one_core(usual: int) -> None:
    """Stop torch from spreading this worker's arithmetic over cores that other workers are using."""
    torch.get_num_threads()  # a thread takes the process's setting at its first use, so use it first
    torch.set_num_threads(1)
    # That also changed the setting that later threads start from. Another thread can put it back.
    (restore := threading.Thread(target=torch.set_num_threads, args=[usual])).start()
    restore.join()


def samples(
    examples: Iterable[Example], model: Model, views: Views, sampling: str = "auto", tiled: bool = True
) -> Iterator[Sample]:
    """Decode examples in parallel. A lone one gets all the cores to itself."""
    sample_times(1.0, model.checkpoint, views.clips, sampling)  # a bad option fails before any work
    examples = iter(examples)
    first = list(islice(examples, 2))
    threads = 0 if len(first) == 1 else 1
    ahead = model.batch_size // len(views)
    return prefetch(
        lambda example: decode(example, model, views, sampling, threads, tiled), chain(first, examples), ahead
    )


def infer(decoded: Iterable[Sample], step: Callable[[torch.Tensor], torch.Tensor], model: Model) -> Iterator[Sample]:
    """Replace each sample's views with `step`'s output for them, in full batches and in order."""
    waiting: list[Sample] = []
    count = 0
    for sample in decoded:
        waiting.append(sample)
        count += 0 if sample.values is None or sample.ready else len(sample.values)
        if count >= model.batch_size or count == 0 or len(waiting) > 64:
            yield from _flush(waiting, step)
            waiting, count = [], 0
    yield from _flush(waiting, step)


def _flush(waiting: list[Sample], step: Callable[[torch.Tensor], torch.Tensor]) -> list[Sample]:
    good = [(sample, sample.values) for sample in waiting if sample.values is not None and not sample.ready]
    if good:
        began = time.perf_counter()
        batch = [views for _, views in good]
        try:
            joined = batch[0] if len(batch) == 1 else torch.cat(batch)
        except RuntimeError:  # the GPU had no room for this copy, or for some of the views
            joined = torch.cat([views.cpu() for views in batch])
        outputs = step(joined).split(list(map(len, batch)))
        for (sample, _), output in zip(good, outputs, strict=True):
            sample.values, sample.centre = output, None
            sample.model_seconds = (time.perf_counter() - began) / len(good)
    return waiting


def scoring(model: Model, labels: tuple[str, ...]) -> Callable[[torch.Tensor], torch.Tensor]:
    """From views to logits, for labels that `vocabulary` has already checked."""
    return lambda views: model.run(views, lambda inputs: model.score(inputs, labels))


def logits(
    examples: Iterable[Example], model: Model, labels: tuple[str, ...], views: Views, sampling: str = "auto"
) -> Iterator[Sample]:
    """Each example with a row of logits for each of its views. `labels` come from `vocabulary`."""
    examples, step = iter(examples), scoring(model, labels)
    share = max(1, model.batch_size // len(views))
    first = list(islice(examples, enough := 2 * share * hardware.cores()))
    examples = chain(first, examples)
    if model.device.type != "cpu" or not model.reentrant or len(first) < enough:
        return infer(samples(examples, model, views, sampling), step, model)

    # With enough clips, a CPU does best when each core takes its own batch from files to scores.
    def work(batch: list[Example]) -> list[Sample]:
        return _flush([decode(example, model, views, sampling) for example in batch], step)

    if model.network is not None:
        model.warm(labels)
    return chain.from_iterable(prefetch(work, batches(examples, share), 2 * hardware.cores()))


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch
