"""vidlab's own settings, from the environment or the nearest .env."""

import os

from dotenv import dotenv_values, find_dotenv

_from_file: dict[str, str] = {}


def refresh() -> None:
    """Read .env again. The environment wins over it, and a path in it is relative to the file."""
    for name, value in _from_file.items():
        if os.environ.get(name) == value:
            del os.environ[name]
    _from_file.clear()
    file = find_dotenv(usecwd=True)
    for name, written in dotenv_values(file).items() if file else ():
        if written and name not in os.environ and (name == "HF_TOKEN" or name.startswith("VIDLAB_")):
            beside = os.path.join(os.path.dirname(file), os.path.expanduser(written))
            is_path = name == "VIDLAB_CACHE" or (name == "VIDLAB_DATA" and os.path.exists(beside))
            os.environ[name] = _from_file[name] = beside if is_path else written
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def own_data() -> str | None:
    """VIDLAB_DATA as it stands now, so that an edit to .env needs no restart."""
    refresh()
    return os.environ.get("VIDLAB_DATA") or None
