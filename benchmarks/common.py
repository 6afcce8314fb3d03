"""What the benchmarks share: their data, their clock, and how they report a target."""

import operator
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import av

import vidlab
from vidlab.data import LabelledClips
from vidlab.labels import key
from vidlab.models import Model, hardware

T = TypeVar("T")
SETS = Path(os.environ.get("VIDLAB_SETS") or Path(__file__).parents[1] / "datasets")
TESTS = {">=": operator.ge, "<=": operator.le, "<": operator.lt, ">": operator.gt}


def optional(name: str) -> Path | None:
    """A folder or file of real data, as datasets/README.md lays them out."""
    if not (SETS / name).exists():
        print(f"not measured: needs {name} in datasets/ or VIDLAB_SETS")
        return None
    return SETS / name


def kinetics() -> LabelledClips:
    """Real Kinetics clips if they are at hand; otherwise the data that the notebooks would use."""
    return vidlab.labelled_clips(SETS / "kinetics" if (SETS / "kinetics").exists() else None)


def timed(work: Callable[[], T]) -> tuple[float, T]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def heading(model: Model, data: LabelledClips) -> None:
    print(f"{model.name}, {model.precision} on {hardware.describe(model.device)}; {data.name}, {len(data)} clips")


def target(what: str, value: float, test: str, goal: float) -> None:
    print(f"{'met   ' if TESTS[test](value, goal) else 'MISSED'} {what}: {value:.3g} (target {test} {goal:.3g})")


def real_clips() -> LabelledClips:
    """Held-out Kinetics clips, with UCF101's if they are at hand."""
    data = kinetics().held_out()
    if not (SETS / "ucf101").exists():
        return data
    spelling = {key(name): name for name in data.classes}
    more = [
        replace(each, label=spelling.get(key(each.label), each.label))
        for each in vidlab.labelled_clips(SETS / "ucf101")
    ]
    return LabelledClips([*data, *more], f"{data.name} and ucf101")


def repeated(source: Path, times: int, target: Path) -> Path:
    """A long video made of one file's packets, again and again."""
    with av.open(str(target), "w") as output:
        stream = None
        for turn in range(times):
            with av.open(str(source)) as file:
                original = file.streams.video[0]
                stream = stream or output.add_stream_from_template(original)
                for packet in file.demux(original):
                    if packet.size:
                        packet.pts, packet.dts = (
                            stamp + turn * original.duration for stamp in (packet.pts, packet.dts)
                        )
                        packet.stream = stream
                        output.mux(packet)
    return target
