"""Reads the expanded size of a Parquet file from its footer, which arro3 does not expose.

The footer is a `FileMetaData` struct of parquet.thrift, in Thrift's compact protocol.
"""

import os
import struct
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

type _FieldIds = tuple[int, ...]

_TRAILER = struct.Struct("<I4s")  # The footer's length, and the magic bytes.
_COLUMN_METADATA = (4, 1, 3)  # row_groups, columns, meta_data
_UNCOMPRESSED_SIZE = (*_COLUMN_METADATA, 6)
# size_statistics.unencoded_byte_array_data_bytes, which counts each use of a dictionary value.
_UNENCODED_SIZE = (*_COLUMN_METADATA, 16, 1)
_LONG_LIST_MARKER = 15
_MAX_VARINT_BITS = 70


class _Type(IntEnum):
    TRUE = 1
    FALSE = 2
    I8 = 3
    I16 = 4
    I32 = 5
    I64 = 6
    DOUBLE = 7
    BINARY = 8
    LIST = 9
    STRUCT = 12


def read_expanded_size(path: Path) -> int | None:
    """Return the declared size of the decoded data, or None if the footer is malformed."""
    totals: Counter[_FieldIds] = Counter()
    with path.open("rb") as file:
        try:
            trailer_offset = file.seek(-_TRAILER.size, os.SEEK_END)
            footer_length, _ = _TRAILER.unpack(file.read())
            file.seek(trailer_offset - footer_length)
            for field_ids, value in _iter_struct_integers(file, ()):
                if field_ids in (_UNCOMPRESSED_SIZE, _UNENCODED_SIZE):
                    totals[field_ids] += value
        except OSError, ValueError, RecursionError:
            return None
    return max(totals.values(), default=None)


def _iter_struct_integers(file: BinaryIO, parent_ids: _FieldIds) -> Iterator[tuple[_FieldIds, int]]:
    """Yield each integer in a struct, with the ids of the fields that lead to it."""
    field_id = 0
    while header := _read_byte(file):
        id_delta, value_type = divmod(header, 16)
        field_id = field_id + id_delta if id_delta else _read_signed_varint(file)
        if value_type not in (_Type.TRUE, _Type.FALSE):  # The header holds a boolean's value.
            yield from _iter_value_integers(file, value_type, (*parent_ids, field_id))


def _iter_value_integers(
    file: BinaryIO, value_type: int, field_ids: _FieldIds
) -> Iterator[tuple[_FieldIds, int]]:
    match _Type(value_type):
        case _Type.I16 | _Type.I32 | _Type.I64:
            yield field_ids, _read_signed_varint(file)
        case _Type.STRUCT:
            yield from _iter_struct_integers(file, field_ids)
        case _Type.LIST:
            item_count, item_type = divmod(_read_byte(file), 16)
            if item_count == _LONG_LIST_MARKER:
                item_count = _read_varint(file)
            for _ in range(item_count):
                yield from _iter_value_integers(file, item_type, field_ids)
        case _Type.BINARY:
            file.seek(_read_varint(file), os.SEEK_CUR)
        case _Type.DOUBLE:
            for _ in range(struct.calcsize("d")):
                _read_byte(file)
        case _Type.TRUE | _Type.FALSE | _Type.I8:
            _read_byte(file)


def _read_byte(file: BinaryIO) -> int:
    [byte] = file.read(1)  # Raises ValueError at the end of the file.
    return byte


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, _MAX_VARINT_BITS, 7):
        has_more_bytes, bits = divmod(_read_byte(file), 128)
        value |= bits << shift
        if not has_more_bytes:
            return value
    raise ValueError(f"a varint exceeds {_MAX_VARINT_BITS} bits")


def _read_signed_varint(file: BinaryIO) -> int:
    zigzag = _read_varint(file)
    return (zigzag >> 1) ^ -(zigzag & 1)
