"""Built-in clips labelled by what they show, for lessons whose models see single frames."""

from dataclasses import replace

from vidlab.data import Example, LabelledClips, demo_clip
from vidlab.data.generated import motion_clips

SUBJECTS = {"astronaut": "an astronaut", "cat": "a cat", "coffee": "a cup of coffee", "rocket": "a rocket"}


def scenes() -> LabelledClips:
    """A zoom out from each photograph, and the demo clip."""
    zooms = [replace(each, label=SUBJECTS[each.group]) for each in motion_clips(moves=["out"])]
    return LabelledClips([*zooms, Example(demo_clip(), "people in a park", "park")], "built-in scenes")
