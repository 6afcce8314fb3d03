"""Where vidlab keeps files, and how it writes them without ever leaving half of one."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from vidlab.errors import DataError, VidlabError

PathLike = str | os.PathLike[str]
ASSETS = Path(__file__).parent / "assets"
MAX_TEXT_BYTES = 512 << 20


def cache_folder(name: str) -> Path:
    """A folder of things that can be made again. VIDLAB_CACHE moves all of them."""
    return Path(os.environ.get("VIDLAB_CACHE") or user_cache_path("vidlab")).expanduser().absolute() / name


@contextmanager
def atomic(target: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `target` only if the block succeeds."""
    target = Path(target).expanduser()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".vidlab-") as folder:
            scratch = Path(folder) / target.name
            yield scratch
            scratch.replace(target)
    except OSError as error:
        raise VidlabError(f"{target}: cannot be written: {error.strerror or error}") from error


def read_text(path: Path) -> str:
    """The text of a file that a person saved: UTF-8, with or without a byte-order mark."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise DataError(f"{path}: larger than the limit of {MAX_TEXT_BYTES >> 20} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')") from error


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
