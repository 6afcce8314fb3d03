"""Questions about a long video, on a budget of frames."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from vidlab.activity import Gate
from vidlab.clip import Clip
from vidlab.data import Sources, gather
from vidlab.errors import VidlabError
from vidlab.inference.timeline import Timeline, image_model, timeline
from vidlab.models import Model, as_model
from vidlab.models.language import MAX_FRAMES, language_model
from vidlab.models.single_frame import SingleFrame
from vidlab.progress import say
from vidlab.retrieval import SAME_SCENE, moments
from vidlab.sampling import segments
from vidlab.span import Span
from vidlab.storage import PathLike
from vidlab.tables import Table

POLICIES = ("adaptive", "uniform")
# Words that shape a question, but that no frame shows.
SCAFFOLD = re.compile(
    r"\b(what|which|who|when|where|why|how|many|much|often|times?|separate|does|do|did|is|are|was|were|there|the|"
    r"happens?|happened|comes?|came|appears?|shown?|seen?|right|just|immediately|directly|before|after|next|then|"
    r"first|second|third|fourth|last|video|clip|scene|activity|activities|event|of these|in this|we|you|can)\b",
    re.IGNORECASE,
)
ORDINALS = {"first": 0, "second": 1, "third": 2, "fourth": 3, "last": -1}
QUOTED = re.compile(r'["“](.+?)["”]|(?<!\w)\'(.+?)\'(?!\w)')
# The words that can speak of time, where they do not: "next to the car", "the second floor", "chasing after a ball".
_CLAUSE_ENDS = r"\s*(?:[?.,;:!]|$)"
_IN_TIME = (
    r"time|occasion|step|scene|shot|action|activity|event|thing|one|"
    r"appear\w*|seen?|shown?|we|comes?|after|before|in|on"
)
TIMELESS = re.compile(
    rf"\b(?:(?:next|{'|'.join(ORDINALS)})(?!{_CLAUSE_ENDS}|\s+(?:{_IN_TIME})\b)|(?<=\ba )second|next(?= in line)"
    r"|(?:(?:look|chas|nam|run|ran|clean)\w*(?: up)?) after(?= (?:the|a|an|his|her|their|him|them)(?: \w+)?[?.])"
    r"|(?:stand\w*|stood|kneel\w*|bow\w*) before(?= (?:the|a|an) \w+[?.]))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, repr=False, eq=False)
class Answer(Table):
    """What the model said, and the frames that it read, one `Clip` each. `cost` includes the indexing."""

    question: str
    answer: str
    frames: list[Clip]
    probabilities: dict[str, float] = field(default_factory=dict)
    cost: dict[str, float] = field(default_factory=dict)

    @property
    def evidence(self) -> list[float]:
        """The seconds of the frames read."""
        return [float(frame.times[0]) for frame in self.frames]

    def summary(self) -> dict[str, Any]:
        return {"answer": self.answer, "evidence": self.evidence, "options": self.probabilities, "cost": self.cost}

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame([{"question": self.question, "answer": self.answer, "evidence": self.evidence} | self.cost])

    def _shown(self) -> pd.DataFrame:
        return pd.DataFrame(self.probabilities.items(), columns=["option", "probability"])

    def _caption(self) -> str:
        times = ", ".join(f"{each:.1f}" for each in self.evidence)
        cost = f"Read {len(self.frames)} frames" + (f", at {times} s" if times else "")
        if self.cost.get("index_frames"):
            cost += "; the index holds {index_frames}, of which {index_frames_new} were new, in {index_seconds:.1f} s"
        return f"{self.answer}\n{cost.format(**self.cost)}."


def topic(question: str) -> str:
    """What to look for: the quoted words, or else the question without its scaffolding."""
    if quoted := QUOTED.search(question):
        return quoted[1] or quoted[2]
    kept = [range(*match.span()) for match in TIMELESS.finditer(question)]
    named = SCAFFOLD.sub(lambda word: word[0] if any(word.start() in each for each in kept) else " ", question)
    return " ".join(named.strip(" ?.,").split())


def _words(question: str) -> set[str]:
    """Those that may steer the search: nothing in quotes, and no word of time that is used for something else."""
    return set(re.findall(r"[a-z]+", TIMELESS.sub(" ", QUOTED.sub("one", question)).lower()))


def _sides(question: str) -> list[int]:
    """-1 if it asks what comes before, and 1 if it asks what comes after."""
    return [side for side, cues in ((-1, {"before"}), (1, {"after", "next", "then"})) if _words(question) & cues]


def ask(
    video: Sources,
    question: str,
    options: Sequence[str] | str | None = None,
    model: Model | PathLike = "smolvlm2",
    *,
    frames: int = 8,
    policy: str = "adaptive",
    index: Model | PathLike = "siglip2",
) -> Answer:
    """Answer freely, or pick one of `options`, after reading at most `frames` frames. With 0 it answers blind.

    "uniform" spreads the frames evenly. "adaptive" finds what the question names with the search index, and what
    comes before or after it if the question asks. For other questions, any frames left over are spread evenly.
    """
    if policy not in POLICIES or not 0 <= frames <= MAX_FRAMES or not question.strip():
        raise VidlabError(f"ask a question, with 0 to {MAX_FRAMES} frames and a policy of {' or '.join(POLICIES)}")
    choices = [each.strip() for each in options.split(",")] if isinstance(options, str) else list(options or ())
    parts = gather(video)
    opened = [part.open() for part in parts]
    reader = language_model(as_model(model))
    cost = {"index_frames": 0, "index_frames_new": 0, "index_seconds": 0.0}
    wanted: list[tuple[int, float]] = []
    if policy == "adaptive" and 0 < frames < sum(length for _, _, length in opened):  # else no second is missed
        encoder = image_model(as_model(index, reader))
        indexes = [timeline(part, encoder) for part in parts]
        for each in indexes:
            figures = zip(cost, (len(each), each.encoded, each.seconds), strict=True)
            cost = {name: cost[name] + figure for name, figure in figures}
        wanted = _sought(indexes, encoder, question, choices, frames)
    if not (wanted and _sides(question)):  # a frame from elsewhere would look like what comes before or after
        wanted += _spread([(start, length) for _, start, length in opened], frames - len(wanted))
    wanted = _each_seen(wanted, [start + length / 2 for _, start, length in opened], frames)
    if frames > 1 and (unseen := len(parts) - len({part for part, _ in wanted})):
        say(f"{unseen} of the {len(parts)} videos were not looked at: the budget is {frames} frames.")
    began, side = time.perf_counter(), reader.checkpoint.crop
    read: dict[tuple[int, float], Clip] = {}
    for number, (source, _, _) in enumerate(opened):
        if times := sorted(at for part, at in wanted if part == number):
            read |= {(number, clip.times[0]): clip for clip in source.stream(times, short_side=side)}
    names = [f"Video {number + 1} at" if len(parts) > 1 else "At" for number in range(len(parts))]
    captions = [f"\n{names[number]} {int(at) // 60:02}:{int(at) % 60:02}:" for number, at in read]
    reading = reader.read([clip.pixels[0] for clip in read.values()], captions)
    odds = dict(zip(choices, reading.choose(question, choices).tolist(), strict=True)) if choices else {}
    answer = max(odds, key=odds.__getitem__) if odds else reading.say(question)
    cost |= {"frames": len(read), "seconds": time.perf_counter() - began}
    return Answer(question, answer, list(read.values()), odds, cost)


def _each_seen(wanted: list[tuple[int, float]], middles: list[float], budget: int) -> list[tuple[int, float]]:
    """If the budget allows, a part that has no frame gets one, in place of the least useful of the others'."""
    if budget < len(middles):
        return wanted
    firsts = dict(enumerate(middles)) | dict(reversed(wanted))
    return list(dict.fromkeys([*firsts.items(), *wanted]))[:budget]


def _spread(stretches: list[tuple[float, float]], count: int) -> list[tuple[int, float]]:
    """Segment centres over several stretches laid end to end. A stretch that is one moment always gets a frame."""
    stills = [(number, start) for number, (start, length) in enumerate(stretches) if length < 0.1][:count]
    ends = np.cumsum([length for _, length in stretches])
    times = segments(ends[-1], count - len(stills))[0] if count > len(stills) else np.empty(0)
    places = zip(np.searchsorted(ends, times).tolist(), times.tolist(), strict=True)
    return stills + [(part, sum(stretches[part]) - (ends[part] - at)) for part, at in places]


def _sought(
    indexes: list[Timeline], encoder: SingleFrame, question: str, options: list[str], budget: int
) -> list[tuple[int, float]]:
    """The part and the time of up to `budget` frames, the most useful first."""

    def best(text: str) -> list[tuple[int, Span]]:
        found = [
            (part, span)
            for part, index in enumerate(indexes)
            for span in moments(index, encoder, text, 2 * budget, whole_scenes=True)
        ]
        found.sort(key=lambda pair: -pair[1].score)
        return [pair for pair in found if pair[1].score >= found[0][1].score / 2] or found[:1]

    words = _words(question)
    if named := topic(question):
        hits = best(named)
        strong = sorted(
            (hit for hit in hits if hit[1].score >= 0.75 * hits[0][1].score), key=lambda hit: (hit[0], hit[1].start)
        )
        turn = next((place for word, place in ORDINALS.items() if word in words), None)
        if turn is not None and -len(strong) <= turn < len(strong):
            hits.insert(0, strong[turn])
    else:  # the question names nothing, so look for its options, each in turn
        hits = [hit for hit in chain.from_iterable(zip_longest(*map(best, options))) if hit]
    wanted = [(part, index.start) for part, index in enumerate(indexes) if index.duration < 0.1]
    for part, span in hits:
        beside = [_neighbour(indexes[part], span, side) for side in _sides(question)]
        wanted += [(part, at) for at in (span.key_time, *beside) if at is not None]
    return list(dict.fromkeys(wanted))[:budget]


def _neighbour(index: Timeline, span: Span, side: int) -> float | None:
    """A frame of the nearest other scene on that side in which something moves, a second in if it lasts."""
    anchor = index.vectors[np.abs(index.times - (span.key_time or span.start)).argmin()]
    order = np.flatnonzero(index.times > span.end if side > 0 else index.times < span.start)[::side]
    order = order[:120]
    other = index.vectors[order] @ anchor < SAME_SCENE
    good = other & (index.motion[order] >= Gate().motion)
    for candidates in (order[1:][good[:-1] & good[1:]], order[good], order[other], order):
        if len(candidates):
            return float(index.times[candidates[0]])
    return None
