"""Labelled clips: built in, downloaded, or your own."""

from vidlab.data.examples import Example, Sources, as_example, gather
from vidlab.data.generated import demo_clip, is_built_in
from vidlab.data.labelled import LabelledClips
from vidlab.data.sources import Data, labelled_clips

__all__ = [
    "Data",
    "Example",
    "LabelledClips",
    "Sources",
    "as_example",
    "demo_clip",
    "gather",
    "is_built_in",
    "labelled_clips",
]
