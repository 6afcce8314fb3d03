"""None of these: actions that nobody performs must raise nothing, and those that are performed still must.

The rule was set on Kinetics training clips, UCF101 and GMDCSA24. None of that footage is used here.
"""

from dataclasses import replace

import numpy as np

import vidlab
from common import heading, kinetics, optional, target
from vidlab.activity import Window, events

ABSENT = (
    *("a person falling down", "fighting", "a person running", "dancing", "smoking a cigarette"),
    *("climbing a ladder", "doing push-ups", "riding a bicycle", "mopping the floor", "throwing a ball"),
)
# Model-labelled, from a contact sheet.
NOT_THERE = ("a person lying on the floor", "a dog", "a woman playing the violin", "a fire", "a child on a bicycle")
THERE = ("a man wearing a cap", "an empty room", "a man in a white shirt", "a person standing at a table", "a door")


def alone(window: Window, label: int) -> Window:
    """The window as it would be had only this label been given: presence does not depend on the other labels."""
    present = window.present[[label]]
    return replace(window, scores=vidlab.Scores((ABSENT[label],), present), present=present)


xclip, data = vidlab.load_model("xclip"), kinetics().held_out()
heading(xclip, data)
raised = [any(window.label for window in vidlab.watch(example, xclip, [example.label])) for example in data]
target(f"share of {len(data)} clips that raise an event, given only their label", np.mean(raised), ">=", 28 / 31)
if room := optional("long/one-by-one-person-detection.mp4"):
    windows = list(vidlab.watch(room, xclip, ABSENT))
    alarms = [events(vidlab.Gate().apply(alone(each, label) for each in windows)) for label in range(len(ABSENT))]
    print(
        f"highest presence in {len(windows)} windows:",
        dict(zip(ABSENT, np.max([w.present for w in windows], axis=0).round(2).tolist(), strict=True)),
    )
    target(f"events in watch, for {len(ABSENT)} absent actions", sum(map(len, alarms)), "<=", 0)
    siglip = vidlab.load_model("siglip2")
    found = [span for label in ABSENT for span in vidlab.locate(room, [label], siglip)]
    print(*found, sep="\n")
    target("spans in locate, for the same", len(found), "<=", 0)
    weak = {text: all(span.weak for span in vidlab.search(text, room, siglip)) for text in NOT_THERE + THERE}
    print("every match is weak:", weak)
    target("absent things whose matches are all weak", sum(weak[text] for text in NOT_THERE), ">=", len(NOT_THERE))
