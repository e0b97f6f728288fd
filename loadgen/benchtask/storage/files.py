"""Writes output files atomically, or to a stream such as standard output."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from benchtask.errors import InvalidInputError, Reason, RunError

STANDARD_OUTPUT = Path("-")


def is_stream(path: Path) -> bool:
    """Return whether `path` is standard output, or exists and is not a regular file."""
    return path == STANDARD_OUTPUT or (path.exists() and not path.is_file())


def check_path_writable(path: Path) -> None:
    """Create the parent directory, and raise InvalidInputError if `path` is not writable."""
    if path == STANDARD_OUTPUT:
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInputError(f"Can't write {path}: {error.strerror}") from None
    if path.is_dir():
        raise InvalidInputError(f"Can't write {path}: it is a directory")
    # A regular file is replaced by a rename, which requires write access to its directory.
    if not os.access(path if is_stream(path) else path.parent, os.W_OK):
        raise InvalidInputError(f"Can't write {path}: permission denied")


def write_atomically(path: Path, text: str) -> None:
    try:
        replace_file(path, [text.encode()])
    except OSError as error:
        raise RunError(Reason.OUTPUT_NOT_WRITTEN, f"Can't write {path}: {error.strerror}") from None


def replace_file(path: Path, chunks: Iterable[bytes]) -> None:
    """Write `chunks` to `path`. A regular file is replaced atomically, so it is never partial."""
    if path == STANDARD_OUTPUT:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
        return
    if is_stream(path):  # A device such as /dev/stdout must not be replaced.
        with path.open("wb") as file:
            file.writelines(chunks)
        return
    path = path.resolve()
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with temporary_path.open("wb") as file:
            file.writelines(chunks)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
