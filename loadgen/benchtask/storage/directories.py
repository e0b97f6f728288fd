"""One interface to a local directory and to a prefix in a bucket."""

import functools
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchtask.errors import StorageError
from benchtask.storage.files import replace_file
from benchtask.storage.s3 import S3_SCHEME, S3Directory, parse_s3_url

_COPY_CHUNK_BYTES = 2**20

type Directory = LocalDirectory | S3Directory


def open_directory(location: str) -> Directory:
    """Open a path or an s3:// URL from the command line."""
    if location.startswith(S3_SCHEME):
        return S3Directory(parse_s3_url(location))
    return LocalDirectory(Path(location))


class LocalDirectory:
    """The files under a path, with the methods of `S3Directory`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.location = str(root)

    def list_names(self, directory: str = "") -> list[str]:
        with self._translate_errors("list", directory):
            os.scandir(self._root).close()  # rglob ignores a missing or unreadable root.
            paths = (self._root / directory).rglob("*")
            return [path.relative_to(self._root).as_posix() for path in paths if path.is_file()]

    def read_bytes(self, name: str) -> bytes:
        with self._translate_errors("read", name):
            return (self._root / name).read_bytes()

    def create_file(self, name: str, content: bytes) -> None:
        with self._translate_errors("write", name):
            if not (self._root / name).exists():
                self._write_chunks(name, [content])

    def upload_file(self, name: str, path: Path) -> None:
        with self._translate_errors("write", name), path.open("rb") as file:
            self._write_chunks(name, iter(functools.partial(file.read, _COPY_CHUNK_BYTES), b""))

    def delete_file(self, name: str) -> None:
        """Delete a file, and its directory if that is then empty."""
        path = self._root / name
        with self._translate_errors("delete", name):
            path.unlink()
        with suppress(OSError):
            path.parent.rmdir()

    def _write_chunks(self, name: str, chunks: Iterable[bytes]) -> None:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, chunks)

    @contextmanager
    def _translate_errors(self, operation: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"Can't {operation} {self._root / name}: {error.strerror}") from None
