"""Downloads from the Hugging Face Hub, with one error for "cannot be had"."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import get_cached_repo_tree, snapshot_download
from huggingface_hub.errors import (
    CachedRepoTreeNotFoundError,
    HfHubHTTPError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)
from huggingface_hub.utils import httpx

from vidlab.errors import Unavailable
from vidlab.progress import Bar


def download(repo: str, patterns: list[str], *, kind: str = "model", revision: str | None = None) -> Path:
    """The folder that holds the matching files. A complete earlier download is used without asking the Hub."""

    def snapshot(offline: bool) -> Path:
        options: dict[str, Any] = {"allow_patterns": patterns, "local_files_only": offline, "tqdm_class": Bar}
        return Path(snapshot_download(repo, repo_type=kind, revision=revision, **options))

    with suppress(CachedRepoTreeNotFoundError, LocalEntryNotFoundError):
        get_cached_repo_tree(repo, repo_type=kind, revision=revision)  # without it, "complete" is a guess
        return snapshot(offline=True)
    try:
        return snapshot(offline=False)
    except RepositoryNotFoundError as error:
        raise Unavailable(f"{repo}: not on the Hub, or it needs an HF_TOKEN with access") from error
    except RevisionNotFoundError as error:
        raise Unavailable(f"{repo}: has no revision {revision!r}") from error
    except (HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled, httpx.TransportError) as error:
        raise Unavailable(f"{repo}: the Hub refused the download or cannot be reached") from error
    except (OSError, RuntimeError) as error:  # a full disk, or anything at all in a Xet transfer
        # Its own words may quote a signed address.
        cause = getattr(error, "strerror", None) or "try again, or set HF_HUB_DISABLE_XET=1"
        raise Unavailable(f"{repo}: the download failed: {cause}") from error
