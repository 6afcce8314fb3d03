"""The `vidlab` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from vidlab.cli.parser import build_parser
from vidlab.errors import VidlabError


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit with 0 if there is a result, 1 if there is none, 2 for wrong usage and 130 if interrupted."""
    # Many Kinetics files start with a dash, and would be taken for options.
    words = [
        os.path.join(".", word) if word.startswith("-") and os.path.isfile(word) else word
        for word in (sys.argv[1:] if arguments is None else arguments)
    ]
    options = build_parser().parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label that the terminal cannot show must not end the run
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch and transformers makes a million lasting objects. Searching them for garbage, while they are
    # made and again at exit, would take a third of a short command's time.
    gc.set_threshold(700, 10, 1000)
    atexit.register(gc.freeze)
    from vidlab.cli import commands

    try:
        return getattr(commands, options.command)(options) or 0
    except VidlabError as error:
        print(f"vidlab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:  # such as a full disk under standard output
        print(f"vidlab: {error.filename or 'output'}: {error.strerror or error}", file=sys.stderr)
        return 1
