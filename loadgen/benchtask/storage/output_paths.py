"""Checks that a command's outputs replace none of its inputs, and none of each other."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchtask.errors import InvalidInputError
from benchtask.storage.files import STANDARD_OUTPUT, check_path_writable


def is_same_file(first_path: Path, second_path: Path) -> bool:
    """Return whether both paths name one file, directly or through symbolic or hard links."""
    try:
        return first_path.samefile(second_path)
    except OSError:
        return first_path.resolve() == second_path.resolve()
    except ValueError:  # A path with a NUL character names no file.
        return False


def has_content(path: Path) -> bool:
    """Return whether `path` is a regular file that is not empty."""
    return path != STANDARD_OUTPUT and path.is_file() and path.stat().st_size > 0


def check_output_paths(output_paths: Sequence[Path], input_paths: Iterable[Path]) -> None:
    """Raise InvalidInputError unless each output is writable, distinct, and not an input.

    A directory in `input_paths` includes everything under it.
    """
    if output_paths.count(STANDARD_OUTPUT) > 1:
        raise InvalidInputError(
            "The path - is given twice. Only one output can use standard output"
        )
    file_paths = [path for path in output_paths if path != STANDARD_OUTPUT]
    for input_path in input_paths:
        for path in file_paths:
            if _overlaps_input(path, input_path):
                raise InvalidInputError(
                    f"Can't write {path}: it would change the input {input_path}. Name another file"
                )
    for index, path in enumerate(file_paths):
        if any(is_same_file(path, earlier_path) for earlier_path in file_paths[:index]):
            raise InvalidInputError(f"{path} is given twice. Each output requires a separate file")
    for path in file_paths:
        check_path_writable(path)


def check_output_directory(directory: Path) -> None:
    """Create `directory`, and raise InvalidInputError unless files can be written in it."""
    if directory == STANDARD_OUTPUT:
        raise InvalidInputError("The path - is standard output, but a directory is required")
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInputError(f"Can't create directory {directory}: {error.strerror}") from None
    if not os.access(directory, os.W_OK):
        raise InvalidInputError(f"Can't write in {directory}: permission denied")


def _overlaps_input(output_path: Path, input_path: Path) -> bool:
    if not input_path.is_dir():
        return is_same_file(output_path, input_path)
    if output_path.resolve().is_relative_to(input_path.resolve()):
        return True
    # An entry of the directory can be a link to a file or a directory outside it.
    return output_path.exists() and any(
        is_same_file(output_path, entry)
        or (entry.is_symlink() and output_path.resolve().is_relative_to(entry.resolve()))
        for entry in input_path.rglob("*")
    )
