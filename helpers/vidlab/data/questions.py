"""Multiple-choice questions with known answers: generated over reels, your own, or HD-EPIC's."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np

from vidlab.data import reels
from vidlab.data.examples import Example
from vidlab.data.labelled import LabelledClips
from vidlab.data.locator import Locator
from vidlab.data.spreadsheet import PATH, rows, seconds
from vidlab.errors import DataError
from vidlab.labels import key, phrase
from vidlab.span import Span
from vidlab.storage import PathLike, local, read_text
from vidlab.video import find_videos

OPTIONS = 4
NUMBERS, TURNS = ("once", "twice", "three times", "four times"), ("first", "second", "third", "fourth")
HD_EPIC_SIDE = 1408


@dataclass(frozen=True)
class Question:
    """`evidence` is what must be seen to answer, starting with the event that the question names, if it names one.

    A span labelled "soft" has vague ends, and is scored more widely.
    """

    footage: tuple[Example, ...]
    text: str
    options: tuple[str, ...]
    answer: str
    evidence: tuple[Span, ...] = ()
    kind: str = "yours"


def make_questions(
    data: LabelledClips, count: int = 100, *, clips: int = 25, per_reel: int = 28, seed: int = 0
) -> list[Question]:
    """Questions over reels of about `clips` clips each. Options are shuffled, and no answer is likelier than another.

    The kinds are "link" (before or after), "count", "state" (what came last) and "look-alike" (the second of three).
    """
    data = data.readable()
    if len(data.classes) <= OPTIONS:
        raise DataError(f"{data.name}: questions with {OPTIONS} options need {OPTIONS + 1} classes or more")
    generator = np.random.default_rng(seed)
    questions: list[Question] = []
    while len(questions) < count:
        reel = reels.splice(_programme(data, clips, generator), seconds=3, size=(256, 342))
        asked = islice(_ask_about(reel, generator), min(per_reel, count - len(questions)))
        questions += [replace(each, options=tuple(generator.permutation(each.options).tolist())) for each in asked]
    return questions


def _programme(data: LabelledClips, clips: int, generator: np.random.Generator) -> list[Example]:
    """Classes that appear twice, three times and four times, the rest once, and never twice in a row."""
    classes = generator.permutation(data.classes).tolist()[: max(OPTIONS + 1, clips - 6)]
    labels = [*classes, *classes[:1], *classes[1:2] * 2, *classes[2:3] * 3]
    while any(a == b for a, b in pairwise(labels)):
        generator.shuffle(labels)
    stock = {name: cycle(data.subset([name]).sample(4, int(generator.integers(1 << 30)))) for name in classes}
    return [next(stock[label]) for label in labels]


def _ask_about(reel: reels.Reel, generator: np.random.Generator) -> Iterator[Question]:
    spans = [replace(span, label=phrase(span.label or "")) for span in reel.spans]
    shown: dict[str, list[int]] = {}
    for place, span in enumerate(spans):
        shown.setdefault(str(span.label), []).append(place)

    def question(kind: str, text: str, options: Sequence[str], places: Sequence[int]) -> Question:
        return Question((Example(reel.path),), text, tuple(options), options[0], tuple(spans[i] for i in places), kind)

    def beside(kind: str, text: str, place: int, side: int) -> Question:
        truth = str(spans[place + side].label)
        others = [name for name in shown if name not in (truth, spans[place].label)]
        return question(
            kind, text, [truth, *generator.choice(others, OPTIONS - 1, replace=False).tolist()], [place, place + side]
        )

    kinds: dict[str, list[Question]] = {"link": [], "look-alike": [], "count": [], "state": []}
    for name, places in shown.items():
        for turn, place in enumerate(places):
            for side, word in ((-1, "before"), (1, "after")):
                if 0 <= place + side < len(spans):
                    kind, which = ("link", "") if len(places) == 1 else ("look-alike", f"the {TURNS[turn]} time ")
                    kinds[kind].append(beside(kind, f'What is shown right {word} {which}we see "{name}"?', place, side))
    for number, right in enumerate(NUMBERS, start=1):
        name = str(generator.choice([name for name, places in shown.items() if len(places) == number]))
        options = [right, *(other for other in NUMBERS if other != right)]
        kinds["count"].append(question("count", f'How many separate times do we see "{name}"?', options, shown[name]))
        options = sorted(
            generator.choice(list(shown), OPTIONS, replace=False).tolist(), key=lambda name: -shown[name][-1]
        )
        kinds["state"].append(
            question("state", "Which of these do we see last?", options, [shown[name][-1] for name in options])
        )
    queues = [[each[i] for i in generator.permutation(len(each))] for each in kinds.values()]
    for turn in range(max(map(len, queues))):
        yield from (queue[turn] for queue in queues if turn < len(queue))


def read_questions(path: PathLike, videos: PathLike | None = None) -> list[Question]:
    """A CSV of video, question, options, answer and optionally evidence and kind; or one of HD-EPIC's JSON files."""
    path = local(path).absolute()
    root = local(videos) if videos else path.parent
    questions = list(_hd_epic(path, root) if path.suffix.lower() == ".json" else _table(path, root))
    if not questions:
        raise DataError(f"{path}: holds no questions")
    return questions


def _table(path: Path, root: Path) -> Iterator[Question]:
    columns = {"video": PATH, "question": ("question",), "options": ("options", "choices")}
    columns |= {"answer": ("answer",), "evidence": ("evidence",), "kind": ("kind", "type")}
    table = list(rows(path, columns, required=4))
    locate = Locator(root, (row["video"] for _, row in table))
    for where, row in table:
        options = tuple(filter(None, map(str.strip, row["options"].split("|"))))
        right = [option for option in options if key(option) == key(row["answer"])]
        if len(options) < 2 or len(right) != 1 or not row["question"]:
            raise DataError(
                f"{where}: give a question, options with | between them, and exactly one of them as the answer"
            )
        footage = Example(locate(row["video"]))
        evidence = tuple(
            _span(cell.strip(), where, str(footage.path)) for cell in row.get("evidence", "").split("|") if cell.strip()
        )
        yield Question((footage,), row["question"], options, right[0], evidence, row.get("kind", "").lower() or "yours")


def _span(cell: str, where: str, video: str) -> Span:
    times = [seconds(part.strip(), where) for part in re.split("[-–]", cell.removeprefix("~"))]
    if len(times) != 2 or times[0] is None or times[1] is None or times[0] > times[1]:
        raise DataError(f"{where}: write evidence as 12-15, or as ~12-15 if it is soft, not {cell!r}")
    return Span(times[0], times[1], "soft" if cell.startswith("~") else None, video=video)


def _hd_epic(path: Path, root: Path) -> Iterator[Question]:
    files = {file.stem: file for file in find_videos(root, frozenset([path]))}
    try:
        for name, record in json.loads(read_text(path)).items():
            footage, numbers = [], {}
            for label, given in record["inputs"].items():
                start, end = (
                    seconds(given.get(field, given.get("time", "")), f"{path}, {name}")
                    for field in ("start_time", "end_time")
                )
                end = end if end is None else max(end, (start or 0) + 0.05)  # an image is one moment
                footage.append(Example(files.get(given["id"], root / f"{given['id']}.mp4"), start=start, end=end))
                numbers[label] = f"video {len(footage)}"
            text, *options = (_untagged(each, numbers) for each in (record["question"], *record["choices"]))
            yield Question(
                tuple(footage), text, tuple(options), options[record["correct_idx"]], kind=name.rpartition("_")[0]
            )
    except (json.JSONDecodeError, AttributeError, LookupError, TypeError) as error:
        raise DataError(f"{path}: not one of HD-EPIC's question files: {error!r}") from error


def _untagged(text: object, numbers: dict[str, str]) -> str:
    """Times as the frames' captions give them, boxes in thousandths, and inputs by their number."""

    def clock(match: re.Match) -> str:
        return "{:02}:{:02}".format(*divmod(int(seconds(match[1], "a TIME tag") or 0), 60))

    def box(match: re.Match) -> str:
        return str(tuple(int(float(value) / HD_EPIC_SIDE * 1000) for value in match[1].split()))

    plain = ", ".join(map(str, text)) if isinstance(text, list) else str(text)
    plain = re.sub(r"<BBOX\s+([\d.\s]+)>", box, re.sub(r"<TIME\s+([\d:.]+)[^>]*>", clock, plain))
    return re.sub(r"\b(video|image) \d+\b", lambda match: numbers.get(match[0], match[0]), plain)
