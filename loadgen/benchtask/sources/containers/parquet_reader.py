"""Streams the rows of a Parquet file in small batches."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy from arro3.io import read_parquet

from benchtask.sources.containers.base import NumberedRows, RowError
from benchtask.sources.containers.compression import ExpansionLimit
from benchtask.sources.containers.parquet_metadata import read_expanded_size

BATCH_ROWS = 64


def read_parquet_rows(path: Path) -> NumberedRows:
    ExpansionLimit(path).add_bytes(read_expanded_size(path) or 0)
    # Older writers do not declare the size of repeated dictionary values, so count them too.
    limit = ExpansionLimit(path)
    row_number = 0
    for names, columns, byte_count in _read_batches(path):
        limit.add_bytes(byte_count)
        if len(set(names)) < len(names):
            raise RowError(1, "found two columns with the same name. Rename or remove one")
        for values in zip(*columns, strict=True):
            row_number += 1
            yield row_number, dict(zip(names, values, strict=True))


def _read_batches(path: Path) -> Iterator[tuple[list[str], list[Any], int]]:
    """Yield the column names, column values and decoded size of each batch."""
    row_count = 0
    try:
        for batch in read_parquet(path, batch_size=BATCH_ROWS):
            columns = [_drop_null_fields(column.to_pylist()) for column in batch.columns]
            yield batch.column_names, columns, batch.nbytes
            row_count += batch.num_rows
    except GeneratorExit, KeyboardInterrupt, SystemExit:
        raise
    except BaseException:  # arro3 raises plain Exception, and a Rust panic is a BaseException.
        raise RowError(
            row_count + 1,
            "found truncated, corrupt or unsupported data, expected a complete Parquet file",
        ) from None


def _drop_null_fields(value: Any) -> Any:
    """A Parquet struct has every field of its column, with null where the source had none."""
    if isinstance(value, dict):
        return {key: _drop_null_fields(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_drop_null_fields(item) for item in value]
    return value
