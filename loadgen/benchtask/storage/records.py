"""Reads record shards, one for each instance, and merges them into one file in input order."""

import codecs
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec

from benchtask.errors import InvalidInputError, Reason, RunError
from benchtask.storage.files import replace_file
from benchtask.storage.output_paths import has_content, is_same_file

SHARD_FILE_PATTERN = "instance-*.jsonl"
_RECORD_START = b'{"step":'
_NonNegativeInt64 = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class RecordKey(msgspec.Struct):
    step: _NonNegativeInt64
    position: _NonNegativeInt64


def get_shard_filename(instance_index: int) -> str:
    """Return the name of the shard that an instance's first worker writes."""
    return f"instance-{instance_index}.jsonl"


def find_record_shards(source: Path) -> list[Path]:
    """Return `source` if it is a file, or else the shard files in that directory."""
    return [source] if source.is_file() else sorted(source.glob(SHARD_FILE_PATTERN))


def merge_records(source: Path, output_path: Path) -> int:
    """Write the records sorted by step and position, and return their count.

    `source` is a directory of shards, which are kept, or one file, which may be `output_path`.
    """
    shard_paths = find_record_shards(source)
    if source.is_dir() and any(is_same_file(output_path, path) for path in shard_paths):
        raise InvalidInputError(
            f"{output_path} is one of the input shards. Choose another output file"
        )
    try:
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("rb")) for path in shard_paths]
            # SQLite keeps an unnamed database on disk, so memory does not grow with the run.
            database = stack.enter_context(closing(sqlite3.connect("")))
            database.execute("CREATE TABLE lines (step, position, shard, start, size)")
            record_count = database.executemany(
                "INSERT INTO lines VALUES (?,?,?,?,?)", _locate_records(files)
            ).rowcount
            if not record_count and has_content(output_path):
                raise InvalidInputError(
                    f"{source} contains no records, so {output_path} was left unchanged"
                )
            locations = database.execute(
                "SELECT shard, start, size FROM lines ORDER BY step, position"
            )
            lines = (
                os.pread(files[shard_index].fileno(), size, offset) + b"\n"
                for shard_index, offset, size in locations
            )
            replace_file(output_path, lines)
    except (OSError, sqlite3.Error) as error:
        raise RunError(
            Reason.RECORDS_NOT_WRITTEN,
            f"Can't merge the records into {output_path}: {error}. "
            f"They are kept unsorted: try `benchtask records {source} --output FILE`",
        ) from None
    return record_count


def _locate_records(files: Sequence[BinaryIO]) -> Iterator[tuple[int, int, int, int, int]]:
    """Yield the step, position, shard index, byte offset and size of each record."""
    for shard_index, file in enumerate(files):
        for key, offset, size in read_records(file, RecordKey):
            yield key.step, key.position, shard_index, offset, size


def is_records_file(path: Path) -> bool:
    """Return whether `path` is a regular file whose first line is a record."""
    if not path.is_file():  # Reading from a pipe would consume it.
        return False
    try:
        with path.open("rb") as file:
            return next(read_records(file, RecordKey), None) is not None
    except OSError, InvalidInputError:
        return False


def read_records[Record: RecordKey](
    file: BinaryIO, record_type: type[Record]
) -> Iterator[tuple[Record, int, int]]:
    """Yield each record with its byte offset and size. Skips a truncated last record."""
    decoder = msgspec.json.Decoder(record_type, strict=False)  # Other tools write 1 as 1.0.
    # A binary file ends a line only at LF, and `splitlines` also ends one at CR.
    raw_lines = (line for chunk in file for line in chunk.splitlines(keepends=True))
    line_end = 0
    for line_number, raw_line in enumerate(raw_lines, 1):
        line_end += len(raw_line)
        line = raw_line.removeprefix(codecs.BOM_UTF8)
        if not line.strip():
            continue
        try:
            record, start = _decode_line(line, decoder)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            is_malformed = not isinstance(error, msgspec.ValidationError)
            if is_malformed and _starts_like_record(line) and not line.endswith((b"\n", b"\r")):
                return
            raise InvalidInputError(
                f"{file.name}, line {line_number}: expected a record with a step and a position: "
                f"{error}. Check that this is a records file, or remove the line"
            ) from None
        yield record, line_end - len(line) + start, len(line.rstrip()) - start


def _decode_line[Record](line: bytes, decoder: msgspec.json.Decoder[Record]) -> tuple[Record, int]:
    """Return the record that ends `line`, and its offset in the line."""
    try:
        return decoder.decode(line), 0
    except msgspec.DecodeError, UnicodeDecodeError:
        # In a shared file, a worker appends directly after the truncated line of a killed worker.
        if _starts_like_record(line):
            for match in re.finditer(re.escape(_RECORD_START), line):
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    return decoder.decode(line[match.start() :]), match.start()
        raise


def _starts_like_record(line: bytes) -> bool:
    return _RECORD_START.startswith(line.partition(_RECORD_START)[0])
