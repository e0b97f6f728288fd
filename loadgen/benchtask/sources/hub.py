"""Downloads one file from Hugging Face."""

import logging
import os
import time
from pathlib import Path
from typing import Any

lazy import huggingface_hub  # The import is slow, and few tasks need it.
lazy from huggingface_hub.utils.tqdm import tqdm

from benchtask.errors import InvalidInputError
from benchtask.sources.containers.directory import TOKENIZER_FILE
from benchtask.spec.credentials import read_credential, sanitize_message
from benchtask.spec.source import HubModel
lazy from benchtask.sources.fetcher import SourceFetcher


def fetch_from_hub(hub: HubModel, field_path: str, fetcher: SourceFetcher) -> Path:
    """Return the path of the downloaded file. A local run uses the user's cache."""
    # Xet writes to the home directory, which a pod may lack, and does not speed up a small file.
    os.environ.setdefault("HF_HUB_DISABLE_XET", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # The library's warnings contain signed URLs. Importing it resets the level of its logger, so
    # the level must be set through its API.
    huggingface_hub.logging.set_verbosity(logging.ERROR)

    token = read_credential(hub.token, f"{field_path}.token") if hub.token else None
    repository_type = "dataset" if hub.dataset else "model"
    repository = hub.dataset or hub.model or ""
    filename = (hub.path or TOKENIZER_FILE).lstrip("/")
    error_prefix = (
        f"{field_path}: cannot download {sanitize_message(f'{filename} of {repository}')}"
    )
    try:
        downloaded_path = huggingface_hub.hf_hub_download(
            repository,
            filename,
            repo_type=repository_type,
            revision=hub.revision,
            token=token,
            cache_dir=None if fetcher.base_directory else fetcher.create_temporary_directory(),
            tqdm_class=_create_limit_checker(fetcher, field_path),
        )
    except InvalidInputError:
        raise
    except OverflowError:
        raise InvalidInputError(
            f"{error_prefix}: HF_HUB_ETAG_TIMEOUT or HF_HUB_DOWNLOAD_TIMEOUT exceeds the "
            "maximum timeout of a socket. Unset it, or set it to a number of seconds such as 60"
        ) from None
    except Exception as error:  # The library's and its HTTP client's errors share no base class.
        raise InvalidInputError(
            f"{error_prefix}: {sanitize_message(str(error))} Check the names and the revision. "
            f"A gated {repository_type} needs a token. Without internet access, use path or pvc"
        ) from None
    return Path(downloaded_path)


def _create_limit_checker(fetcher: SourceFetcher, field_path: str) -> type[Any]:
    """Return a progress bar class that enforces the limits: the library has no other callback."""
    deadline = time.monotonic() + fetcher.download_timeout_seconds

    class LimitChecker(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)  # type: ignore[no-untyped-call]
            self._byte_count = 0
            fetcher.check_size(self.total or 0, field_path)

        def update(self, n: float | None = 1) -> None:
            self._byte_count += int(n or 0)
            fetcher.check_size(self._byte_count, field_path)
            if time.monotonic() > deadline:
                raise fetcher.make_timeout_error(field_path)

    return LimitChecker
