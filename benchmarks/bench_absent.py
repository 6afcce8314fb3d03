"""None of these: actions that nobody performs must raise nothing, and those that are performed still must.

The rule was set on Kinetics training clips, UCF101 and GMDCSA24. Its levels were moved after a first run of this and
of the search benchmark, so the ARID clips are the independent check.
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
THERE = ("a man wearing a cap", "an empty room", "long blond hair", "a person standing at a table", "a round table")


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
        dict(zip(ABSENT, np.max([w.present for w in windows], axis=0).astype(float).round(2).tolist(), strict=True)),
    )
    target(f"events in watch, for {len(ABSENT)} absent actions", sum(map(len, alarms)), "<=", 0)
    siglip = vidlab.load_model("siglip2")
    found = [span for label in ABSENT for span in vidlab.locate(room, [label], siglip)]
    print(*found, sep="\n")
    target("spans in locate, for the same", len(found), "<=", 0)
    weak = {text: all(span.weak for span in vidlab.search(text, room, siglip)) for text in NOT_THERE + THERE}
    print("every match is weak:", weak)
    target("absent things whose matches are all weak", sum(weak[text] for text in NOT_THERE), ">=", len(NOT_THERE))
if dark := optional("arid/val"):
    clips = vidlab.labelled_clips(dark)
    asked = [label for label in ABSENT if label != "a person running"]  # which is one of its classes
    false = [
        example for example in clips if any(window.label for window in vidlab.watch(example, xclip, asked, step=0.5))
    ]
    target(f"of {len(clips)} ARID clips, those that raise any of {len(asked)} absent actions", len(false), "<=", 0)
if falls := optional("falls/Fall"):  # these helped to set the rule, so if anything this is too kind
    videos, label = vidlab.data.gather(falls), ["a person falling down"]
    watched = sum(any(window.label for window in vidlab.watch(each, xclip, label, step=0.5)) for each in videos)
    located = sum(bool(vidlab.locate(each, label)) for each in videos)
    print(f"of {len(videos)} real falls, watch finds {watched} and locate {located}")
