"""Downloads the record shards of an exported run from a bucket."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from benchtask.errors import InvalidInputError, StorageError
from benchtask.storage.exports import RECORDS_DIRECTORY
from benchtask.storage.files import replace_file
from benchtask.storage.records import SHARD_FILE_PATTERN, get_shard_filename
from benchtask.storage.s3 import S3_SCHEME, S3Directory, parse_s3_url

_RECORDS_SUFFIX = ".jsonl"


def is_records_url(location: str) -> bool:
    """Return whether `location` is an s3:// URL of a records file or a run's records directory."""
    path = PurePosixPath(location)
    has_records_name = path.suffix == _RECORDS_SUFFIX or path.name == RECORDS_DIRECTORY
    return location.startswith(S3_SCHEME) and has_records_name


def download_record_shards(url: str, output_directory: Path) -> None:
    """Download a records file, or the shards in a run's directory or in its records directory."""
    if not is_records_url(url):
        url = f"{url.rstrip('/')}/{RECORDS_DIRECTORY}"
    bucket = S3Directory(parse_s3_url(url))
    if url.endswith(_RECORDS_SUFFIX):
        filenames = {"": get_shard_filename(0)}
    else:
        # `*` matches no slash, so no name leaves `output_directory`.
        names = bucket.list_names()
        filenames = {
            name: name for name in names if PurePosixPath(name).full_match(SHARD_FILE_PATTERN)
        }
    try:
        for name, filename in filenames.items():
            replace_file(output_directory / filename, bucket.iter_chunks(name))
    except OSError as error:
        raise StorageError(f"Can't download {url} to {output_directory}: {error}") from None


@contextmanager
def fetch_record_shards(url: str) -> Iterator[Path]:
    """Yield a temporary directory with the shards at `url`. Raises if there are none."""
    with tempfile.TemporaryDirectory(prefix="benchtask-") as directory:
        download_record_shards(url, Path(directory))
        if not any(Path(directory).iterdir()):
            raise InvalidInputError(
                f"{url} contains no {SHARD_FILE_PATTERN}. Pass the directory of one run that was "
                "exported with spec.export.records"
            )
        yield Path(directory)
