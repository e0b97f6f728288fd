"""Lists the local files that a task reads, so that no output replaces one."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchtask.errors import InvalidInputError
from benchtask.sources.containers.directory import TOKENIZER_FILE
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.manifest import Manifest
from benchtask.spec.source import SecretFile, Source
from benchtask.spec.task import find_models
from benchtask.spec.yaml_loader import MAX_DOCUMENT_BYTES
from benchtask.workloads.inference_perf.data import resolve_relative_source
from benchtask.workloads.inference_perf.read import read_referenced_paths


def find_input_paths(manifest: Manifest, allow_download: bool) -> Iterator[Path]:
    """Yield the task's manifest, and its local files and directories.

    A remote inference-perf file can name a local file by an absolute path. It is inspected only
    if `allow_download` is true.
    """
    if manifest.path:
        yield manifest.path
    for _, source in find_models(Source, manifest.spec):
        if source.path and source is manifest.spec.tokenizer:
            yield from _list_tokenizer_files(manifest.base_directory, source.path)
        elif source.path:
            yield _locate_path(manifest.base_directory, source.path)
    for _, file in find_models(SecretFile, manifest.spec):
        if file.path:
            yield _locate_path(manifest.base_directory, file.path)
    config = manifest.spec.workload.inference_perf
    is_remote = config and (config.url or config.git or config.s3)
    if config and (config.path or config.inline or (allow_download and is_remote)):
        # The run itself reports a file that is missing or malformed.
        with contextlib.suppress(InvalidInputError):
            yield from _find_inference_perf_paths(config, manifest.base_directory)


def _find_inference_perf_paths(config: Source, directory: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="benchtask-") as temporary_directory:
        fetcher = SourceFetcher(directory, Path(temporary_directory))
        with fetcher.fetch(config, "spec.workload.inferencePerf").open("rb") as file:
            data_paths, tokenizer_path = read_referenced_paths(file.read(MAX_DOCUMENT_BYTES + 1))
    for data_path in data_paths:
        if local_path := resolve_relative_source(config, data_path).get("path"):
            yield _locate_path(directory, local_path)
    if tokenizer_path and (
        local_path := resolve_relative_source(config, tokenizer_path).get("path")
    ):
        yield from _list_tokenizer_files(directory, local_path)


def _list_tokenizer_files(manifest_directory: Path, tokenizer_path: str) -> list[Path]:
    path = _locate_path(manifest_directory, tokenizer_path)
    if not path.is_dir():
        return [path]
    if path.samefile(manifest_directory):  # It also contains the results of previous runs.
        return [path / TOKENIZER_FILE]
    return [entry for entry in path.glob("*") if entry.is_file()]


def _locate_path(manifest_directory: Path, path: str) -> Path:
    # Path.expanduser would raise RuntimeError for an unknown user.
    return manifest_directory / os.path.expanduser(path)  # noqa: PTH111
