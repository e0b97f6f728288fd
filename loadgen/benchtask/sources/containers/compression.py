"""Opens gzip and zstd files as byte streams, with a limit on their decompressed size."""

import gzip
import io
import zlib
from collections.abc import Buffer, Callable, Iterator
from compression import zstd
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from benchtask.sources.containers.base import FileError

COMPRESSION_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd")
ALWAYS_ALLOWED_BYTES = 2 * 2**30
MAX_EXPANSION_RATIO = 100
BLOCK_BYTES = 2**20
_MAGIC_LENGTH = 4
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}


class ExpansionLimit:
    """Counts the decompressed bytes of a file, and raises FileError past the limit."""

    def __init__(self, path: Path) -> None:
        self._max_bytes = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION_RATIO * path.stat().st_size)
        self.byte_count = 0

    def add_bytes(self, byte_count: int) -> None:
        self.byte_count += byte_count
        if self.byte_count > self._max_bytes:
            raise FileError(
                f"found data that expands past the limit of {self._max_bytes:,} bytes (the larger "
                f"of {ALWAYS_ALLOWED_BYTES:,} and {MAX_EXPANSION_RATIO} times the file's size). "
                "If that size is correct, save the rows in an uncompressed text file"
            )


def check_expansion(path: Path) -> None:
    """Reject a file past the expansion limit at decompression speed, before any row is parsed.

    Returns as soon as the ratio so far is within the limit, so a typical file costs one block.
    """
    with path.open("rb") as file:
        if not (stream := _open_decompressor(file)):
            return
        limit = ExpansionLimit(path)
        with stream:
            while _read_block(stream, limit):
                is_past_read_ahead = file.tell() >= BLOCK_BYTES // 2
                if is_past_read_ahead and limit.byte_count <= MAX_EXPANSION_RATIO * file.tell():
                    return


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    """Open `path`, decompressed if its first bytes are those of gzip or zstd.

    Undecodable bytes become lone surrogates, so that the caller can report their line.
    """
    with path.open("rb") as file:
        stream = _open_decompressor(file)
        binary_stream = (
            io.BufferedReader(_Prefetcher(stream, ExpansionLimit(path))) if stream else file
        )
        with (
            binary_stream,
            io.TextIOWrapper(binary_stream, encoding, errors="surrogateescape") as text,
        ):
            yield text


def _open_decompressor(file: IO[bytes]) -> io.BufferedIOBase | None:
    leading_bytes = file.read(_MAGIC_LENGTH)
    file.seek(0)
    for magic, open_stream in _DECOMPRESSORS.items():
        if leading_bytes.startswith(magic):
            return open_stream(file)
    return None


def _read_block(stream: io.BufferedIOBase, limit: ExpansionLimit) -> bytes:
    try:
        block = stream.read(BLOCK_BYTES)
    except EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError:
        raise FileError(
            f"found truncated or corrupt compressed data after {limit.byte_count:,} bytes, "
            "expected a complete gzip or zstd stream"
        ) from None
    limit.add_bytes(len(block))
    return block


class _Prefetcher(io.RawIOBase):
    """Decompresses the next block in a thread while the caller parses the current one."""

    def __init__(self, stream: io.BufferedIOBase, limit: ExpansionLimit) -> None:
        self._stream = stream
        self._limit = limit
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._block = io.BytesIO()
        self._next_block = self._executor.submit(_read_block, stream, limit)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        if byte_count := self._block.readinto(buffer):
            return byte_count
        self._block = io.BytesIO(self._next_block.result())
        self._next_block = self._executor.submit(_read_block, self._stream, self._limit)
        return self._block.readinto(buffer)

    def close(self) -> None:
        self._executor.shutdown()
        self._stream.close()
        super().close()
