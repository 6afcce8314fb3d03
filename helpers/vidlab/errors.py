"""The errors a user can cause. Each message names the file or label, and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager


def legible(text: object) -> str:
    """Valid text, whatever bytes the file system allows in a name."""
    return str(text).encode(errors="backslashreplace").decode()


class VidlabError(ValueError):
    """Something about the input is wrong. The command line prints these without a traceback."""

    def __str__(self) -> str:
        return legible(super().__str__())


class VideoError(VidlabError):
    """A video or a camera cannot be read."""


class DataError(VidlabError):
    """A labelled set or a list of labels cannot be used."""


class ModelError(VidlabError):
    """A checkpoint cannot be used as it stands."""


class LabelMismatch(DataError):
    """The data has classes that the model cannot name."""


class Unavailable(VidlabError):
    """A download was refused, or the Hub is out of reach."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise VidlabError(f"this needs {error.name}; in a clone of vidlab, run: pip install '.[{extra}]'") from error
