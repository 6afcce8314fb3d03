"""Where vidlab keeps files, and how it writes them without ever leaving half of one."""

import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from vidlab.errors import DataError, VidlabError

PathLike = str | os.PathLike[str]
ASSETS = Path(__file__).parent / "assets"
MAX_TEXT_BYTES = 512 << 20
ADDRESS = re.compile(r"(?i)\b((?:https?|rts?ps?|rtmps?|s?ftp|srt|smb|udp|tcp|s3|gs):)[/\\]+(.*)", re.DOTALL)


def cache_folder(name: str) -> Path:
    """A folder of things that can be made again. VIDLAB_CACHE moves all of them."""
    return Path(os.environ.get("VIDLAB_CACHE") or user_cache_path("vidlab")).expanduser().absolute() / name


def without_secrets(address: str) -> str:
    """Only an address's scheme and host. Passwords come before the host, in the query, and even in the path."""
    scheme, _, rest = address.partition("://")
    authority = re.split(r"[/?#;&]", rest)[0]
    host = authority.rpartition("@")[2]
    # An @ further on may end a password that holds a slash, or stand inside one in the path.
    sure = "@" not in rest[len(authority) :] and re.fullmatch(r"([\w.-]+|\[[\w:%]+\])(:\d+)?", host)
    return f"{scheme}://{host if sure else 'hidden'}"


def local(path: PathLike) -> Path:
    """A path that someone gave. If it is an address instead, only the part that is safe to print is kept."""
    text = os.fspath(path)
    if (match := ADDRESS.match(text)) and not os.path.lexists(text):
        text = without_secrets(f"{match[1]}//{match[2]}")
    return Path(os.path.expanduser(text))


def check_output(output: PathLike, inputs: Iterable[PathLike | None] = (), overwrite: bool = False) -> None:
    """The rule for writers: an output never replaces an input, and anything else only on request."""
    if not (target := local(output)).exists() or (target.is_dir() and not any(target.iterdir())):
        return
    for source in filter(None, inputs):
        with suppress(OSError):
            if target.samefile(path := local(source)) or (target.is_dir() and _inside(path, target)):
                raise VidlabError(f"{output}: is an input too, so it is never replaced; choose another name")
    if not overwrite:
        raise VidlabError(f"{output}: already exists; choose another name, or ask to overwrite it (--overwrite)")


def _inside(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


@contextmanager
def atomic(target: PathLike) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that takes the place of `target` only if the block succeeds."""
    place = Path(os.path.realpath(local(target)))
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(place)
        with _scratch_folder(place.with_name(f".vidlab-{secrets.token_hex(6)}")) as folder:
            yield (scratch := folder / place.name)
            if scratch.is_dir() and place.is_dir():
                _swap(scratch, place, folder / f"{folder.name}.old")
            else:
                scratch.replace(place)
    except OSError as error:
        raise VidlabError(f"{target}: cannot be written: {error.strerror or error}") from error


@contextmanager
def _scratch_folder(folder: Path) -> Iterator[Path]:
    """A folder that goes when the block ends. Its lock is held meanwhile, and a kill releases that."""
    (lock := FileLock(f"{folder}.lock", blocking=False)).acquire()
    try:
        folder.mkdir(exist_ok=True)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            os.unlink(lock.lock_file)


def _clear_abandoned(target: Path) -> None:
    """Remove what a killed run left of this target."""
    for folder in target.parent.glob(".vidlab-*"):
        # A folder that is still in use is locked, and that is an OSError too.
        with suppress(OSError):
            if os.listdir(folder) in ([], [target.name]):
                with _scratch_folder(folder):
                    pass


def _swap(new: Path, folder: Path, old: Path) -> None:
    folder.rename(old)
    try:
        new.rename(folder)
    except BaseException:
        old.rename(folder)
        raise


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
