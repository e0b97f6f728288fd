"""Downloads an object, or the data files under a prefix, from S3-compatible storage.

The download runs in a new interpreter. obstore's runtime is not fork-safe: if an instance used the
runtime that it inherited from its parent, both processes could crash.
"""

import subprocess
import sys
from pathlib import Path, PurePosixPath

from benchtask.errors import InvalidInputError
from benchtask.sources.containers.directory import TOKENIZER_FILE, has_data_suffix, is_ignored
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.model import Model
from benchtask.spec.source import S3Location, SourceKind
from benchtask.storage.s3 import S3Directory
lazy from benchtask.sources.fetcher import SourceFetcher


class _Download(Model):
    location: S3Location
    is_tokenizer: bool
    output_path: Path
    max_bytes: int


def fetch_from_s3(
    location: S3Location, field_path: str, fetcher: SourceFetcher, kind: SourceKind
) -> Path:
    """Return the downloaded file or directory. A URL that ends with a slash is a directory."""
    output_path = fetcher.create_temporary_directory()
    if not location.url.endswith("/"):
        output_path /= PurePosixPath(location.url).name.lstrip(".") or "download"
    elif kind is SourceKind.FILE:
        raise InvalidInputError(f"{field_path}: {location.url} is a directory. Specify a file")
    download = _Download(
        location=location,
        is_tokenizer=kind is SourceKind.TOKENIZER,
        output_path=output_path,
        max_bytes=fetcher.max_bytes,
    )
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=download.model_dump_json(),
            capture_output=True,
            encoding="utf-8",
            timeout=fetcher.download_timeout_seconds,
        )
    except subprocess.TimeoutExpired:
        raise fetcher.make_timeout_error(field_path) from None
    if process.returncode:
        last_line = process.stderr.strip().rpartition("\n")[2] or "the download was killed"
        raise InvalidInputError(f"{field_path}: {sanitize_message(last_line)}")
    downloaded_paths = [output_path, *output_path.rglob("*")]
    byte_count = sum(path.stat().st_size for path in downloaded_paths if path.is_file())
    fetcher.check_size(byte_count, field_path)
    return output_path


def _list_names(bucket: S3Directory, download: _Download) -> list[str]:
    if not download.location.url.endswith("/"):
        return [""]
    if download.is_tokenizer:
        return [TOKENIZER_FILE]
    # A `..` segment counts as hidden, so no name leaves the download directory.
    paths = map(PurePosixPath, bucket.list_names())
    if names := [str(path) for path in paths if has_data_suffix(path) and not is_ignored(path)]:
        return names
    raise InvalidInputError(f"{download.location.url} contains no data file")


def _download_objects(download: _Download) -> None:
    """Stop as soon as the objects together exceed `download.max_bytes`."""
    bucket = S3Directory(download.location)
    byte_count = 0
    for name in _list_names(bucket, download):
        path = download.output_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as output:
            for chunk in bucket.iter_chunks(name):
                byte_count += output.write(chunk)
                if byte_count > download.max_bytes:
                    return


if __name__ == "__main__":
    try:
        _download_objects(_Download.model_validate_json(sys.stdin.buffer.read()))
    except (InvalidInputError, OSError) as error:
        sys.exit(str(error))
