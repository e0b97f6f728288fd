"""Random-access storage of validated rows on disk, so that memory use is constant."""

import os
import struct
import tempfile
import weakref
from pathlib import Path

import msgspec

_OFFSET = struct.Struct("<Q")
_OFFSET_PAIR = struct.Struct("<QQ")
_encode_row = msgspec.json.Encoder().encode


class RowStore[RowT]:
    """Call `add_row` for every row, and then `flush` before the first read.

    The files are unlinked, so they are removed even if the process is killed.
    """

    def __init__(self, directory: Path, row_type: type[RowT]) -> None:
        self._decode_row = msgspec.json.Decoder(row_type).decode
        self._rows_file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
        self._offsets_file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
        weakref.finalize(self, self._rows_file.close)
        weakref.finalize(self, self._offsets_file.close)
        self._row_count = 0
        self._end_offset = 0
        self._offsets_file.write(_OFFSET.pack(0))

    def add_row(self, row: RowT) -> None:
        """Raises UnicodeEncodeError if the row contains bytes that could not be decoded."""
        self._end_offset += self._rows_file.write(_encode_row(row))
        self._row_count += 1
        self._offsets_file.write(_OFFSET.pack(self._end_offset))

    def flush(self) -> None:
        self._rows_file.flush()
        self._offsets_file.flush()

    def __len__(self) -> int:
        return self._row_count

    def __getitem__(self, index: int) -> RowT:
        offsets = os.pread(self._offsets_file.fileno(), _OFFSET_PAIR.size, index * _OFFSET.size)
        start, end = _OFFSET_PAIR.unpack(offsets)
        return self._decode_row(os.pread(self._rows_file.fileno(), end - start, start))
