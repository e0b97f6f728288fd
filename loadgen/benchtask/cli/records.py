"""The `benchtask records` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from benchtask.errors import InvalidInputError
lazy from benchtask.storage.output_paths import check_output_paths
lazy from benchtask.storage.record_downloads import fetch_record_shards
lazy from benchtask.storage.records import SHARD_FILE_PATTERN, find_record_shards, merge_records
lazy from benchtask.storage.s3 import S3_SCHEME


def merge_record_shards(
    source: Annotated[
        str,
        Argument(
            metavar="PARTS",
            help="A directory of instance-N.jsonl, one unsorted file, or a run's s3:// URL.",
        ),
    ],
    output_path: Annotated[Path, Option("--output", "-o", help="The merged JSON Lines file.")],
) -> None:
    """Sort the records of a killed run, or merge record shards from a volume or a bucket."""
    check_output_paths([output_path], [])  # merge_records may sort a records file in place.
    if source.startswith(S3_SCHEME):
        with fetch_record_shards(source) as directory:
            _merge_local_shards(directory, output_path)
    else:
        _merge_local_shards(Path(source), output_path)


def _merge_local_shards(source: Path, output_path: Path) -> None:
    if not find_record_shards(source):
        raise InvalidInputError(
            f"{source} is not a file, and contains no {SHARD_FILE_PATTERN}. "
            "Pass the file of --records, or one run's directory (TASK/RUN) from a volume"
        )
    echo(f"Wrote {merge_records(source, output_path)} records to {output_path}", err=True)
