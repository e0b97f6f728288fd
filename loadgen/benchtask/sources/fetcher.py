"""Resolves a source to a local file or directory, and downloads it if necessary."""

import hashlib
import os
import tempfile
import time
from dataclasses import KW_ONLY, dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import httpx

from benchtask.errors import InvalidInputError
from benchtask.sources.containers.directory import TOKENIZER_FILE, list_directory
from benchtask.sources.git import fetch_from_git
from benchtask.sources.hub import fetch_from_hub
from benchtask.sources.s3 import fetch_from_s3
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.source import Source, SourceKind

_MAX_FILENAME_LENGTH = 100
_CONTENT_SAMPLE_BYTES = 64


@dataclass(frozen=True)
class SourceFetcher:
    """Fetches sources, with limits on the size and the duration of each download."""

    base_directory: Path | None
    """The base of relative paths, which is the manifest's directory. It is None in a cluster."""
    download_directory: Path
    """The directory for downloads. The caller removes it."""
    _: KW_ONLY
    max_bytes: int = 4 * 2**30
    """The maximum size of one download."""
    download_timeout_seconds: float = 900
    """The maximum duration of one download."""
    read_timeout_seconds: float = 30
    """The maximum time without data from a server."""

    def fetch(self, source: Source, field_path: str, kind: SourceKind = SourceKind.FILE) -> Path:
        """Return the path of a readable file or, for a dataset, possibly of a directory.

        `field_path` appears only in error messages. The spec that contains `source` must have
        been validated for this environment.
        """
        try:
            path = self._resolve_source(source, field_path, kind)
            if kind is SourceKind.TOKENIZER and path.is_dir():
                path /= TOKENIZER_FILE
            if kind is SourceKind.DATASET and path.is_dir():
                data_files, _ = list_directory(path)
            else:
                data_files = [path]
            for data_file in data_files:
                _check_content(data_file, field_path)
        except FileNotFoundError as error:
            message = f"{field_path}: {Path(error.filename).absolute()} does not exist"
            if kind is SourceKind.TOKENIZER and source.path:
                message += (
                    ". For a model on Hugging Face, use `hub: {model: OWNER/MODEL}` "
                    "or --tokenizer hf://OWNER/MODEL"
                )
            raise InvalidInputError(message) from None
        except OSError as error:
            raise InvalidInputError(f"{field_path}: {sanitize_message(str(error))}") from None
        return path

    def create_temporary_directory(self) -> Path:
        self.download_directory.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.download_directory))

    def check_size(self, byte_count: int, field_path: str) -> None:
        if byte_count > self.max_bytes:
            raise InvalidInputError(
                f"{field_path}: the download exceeds the limit of {self.max_bytes:,} bytes. "
                "Use path or pvc"
            )

    def make_timeout_error(self, field_path: str) -> InvalidInputError:
        return InvalidInputError(
            f"{field_path}: the download timed out after {self.download_timeout_seconds:g} s. "
            "Use path or pvc"
        )

    def _resolve_source(self, source: Source, field_path: str, kind: SourceKind) -> Path:
        if source.path:
            assert self.base_directory
            # Path.expanduser raises for an unknown user.
            return self.base_directory / os.path.expanduser(source.path)  # noqa: PTH111
        if source.mount_path:
            return Path(source.mount_path)
        if source.url:
            return self._download_url(source.url, f"{field_path}.url")
        if source.hub:
            return fetch_from_hub(source.hub, f"{field_path}.hub", self)
        if source.s3:
            return fetch_from_s3(source.s3, f"{field_path}.s3", self, kind)
        if source.git:
            return fetch_from_git(source.git, f"{field_path}.git", self, kind)
        path = self.create_temporary_directory() / "inline"
        path.write_bytes((source.inline or "").encode(errors="surrogatepass"))
        return path

    def _download_url(self, url: str, field_path: str) -> Path:
        deadline = time.monotonic() + self.download_timeout_seconds
        try:
            filename = PurePosixPath(urlsplit(url).path).name.lstrip(".")[-_MAX_FILENAME_LENGTH:]
            path = self.create_temporary_directory() / (filename or "download")
            # Redirects are safe: the only credential is the URL's query, which is not forwarded.
            request = httpx.stream(
                "GET", url, follow_redirects=True, timeout=self.read_timeout_seconds
            )
            with request as response, path.open("wb") as output:
                if not response.is_success:
                    raise InvalidInputError(
                        f"{field_path}: the server returned HTTP {response.status_code} for "
                        f"{sanitize_message(url)}. "
                        "Check the URL. A private file needs a signed URL, git or a pvc"
                    )
                self.check_size(int(response.headers.get("content-length", 0)), field_path)
                for chunk in response.iter_bytes():
                    output.write(chunk)
                    self.check_size(output.tell(), field_path)
                    if time.monotonic() > deadline:
                        raise self.make_timeout_error(field_path)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            reason = sanitize_message(str(error) or type(error).__name__)
            raise InvalidInputError(
                f"{field_path}: cannot download {sanitize_message(url)}: {reason}. "
                "Check the URL and the network, or use path or pvc"
            ) from None
        return path


def hash_path(path: Path) -> bytes:
    """Return the SHA-256 digest of a file, or of the data files in a directory."""
    if path.is_dir():
        data_files, _ = list_directory(path)
        return hashlib.sha256(b"".join(map(hash_path, data_files))).digest()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _check_content(path: Path, field_path: str) -> None:
    """Reject a directory, a Git LFS pointer or an HTML page, which are common input errors."""
    if path.exists() and not path.is_file():
        raise InvalidInputError(f"{field_path}: {path} is not a regular file. Specify a file")
    with path.open("rb") as stream:
        sample = stream.read(_CONTENT_SAMPLE_BYTES).lstrip().lower()
    if sample.startswith(b"version https://git-lfs."):
        raise InvalidInputError(
            f"{field_path}: {path.name} is a Git LFS pointer, not the file itself. "
            "Use its download URL as url, or a path or pvc after `git lfs pull`"
        )
    if sample.startswith((b"<!doctype html", b"<html")):
        raise InvalidInputError(f"{field_path}: {path.name} is a web page. Use the raw file's URL")
