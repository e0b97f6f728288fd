"""Selects the files of a directory that a task reads."""

import re
from pathlib import Path, PurePath

from benchtask.sources.containers.compression import COMPRESSION_SUFFIXES

TOKENIZER_FILE = "tokenizer.json"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
CSV_SUFFIXES = (".csv", ".tsv")
DATA_SUFFIXES = (*JSON_SUFFIXES, *CSV_SUFFIXES, ".txt", ".parquet", ".xlsx")
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX", "_SUCCESS")
_METADATA_STEMS = (
    *("readme", "license", "licence", "notice", "changelog", "citation", "requirements"),
    *("dataset_info", "dataset_infos"),
)


def get_format_suffix(path: PurePath) -> str:
    """Return `.jsonl` for both `a.jsonl` and `a.JSONL.gz`."""
    if path.suffix.lower() in COMPRESSION_SUFFIXES:
        path = path.with_suffix("")
    return path.suffix.lower()


def is_ignored(relative_path: PurePath) -> bool:
    """Return whether the path is hidden, or describes the dataset instead of holding rows."""
    return relative_path.stem.lower() in _METADATA_STEMS or any(
        part.startswith(_HIDDEN_PREFIXES) for part in relative_path.parts
    )


def has_data_suffix(path: PurePath) -> bool:
    return get_format_suffix(path) in DATA_SUFFIXES or path.suffix.lower() in COMPRESSION_SUFFIXES


def list_directory(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the data files and the other files under `directory`, with part-2 before part-10."""
    data_files: list[Path] = []
    other_files: list[Path] = []
    for parent, directory_names, file_names in directory.walk(on_error=_raise_error):
        directory_names[:] = [name for name in directory_names if not is_ignored(PurePath(name))]
        for path in (parent / name for name in file_names if not is_ignored(PurePath(name))):
            is_data = has_data_suffix(path) and (path.is_file() or not path.exists())
            (data_files if is_data else other_files).append(path)
    return sorted(data_files, key=_get_sort_key), sorted(other_files)


def _raise_error(error: OSError) -> None:
    raise error


def _get_sort_key(path: Path) -> tuple[list[str | int], Path]:
    parts = re.split(r"([0-9]+)", path.as_posix())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path
