"""Uploads a task's local files. Each name includes a content hash, so no copy is stale."""

import base64
import hashlib
import json
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchtask.errors import InvalidInputError
from benchtask.sources.containers.directory import list_directory
from benchtask.sources.fetcher import SourceFetcher, hash_path
from benchtask.spec.manifest import parse_spec
from benchtask.spec.source import KeyRef, PvcFile, Source
from benchtask.spec.target import Tls
from benchtask.spec.task import Spec, find_models
from benchtask.workloads.resolve import translate_inference_perf
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.plugin.kubectl import Kubectl
from benchtask_operator.protocol import names
from benchtask_operator.protocol.names import Component
from benchtask_operator.resources import job

MAX_CONFIG_MAP_FILE_BYTES = 1_000_000
UPLOAD_DIRECTORY = "benchtask-files"
_PRIVATE_KEY_HEADER = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----")
_MAX_KEY_LENGTH = 100
_PATH_HASH_LENGTH = 32
_NAME_HASH_LENGTH = 16


@dataclass(frozen=True, kw_only=True)
class FileUpload:
    file: Path
    sha256: str
    source: Source
    """The location from which the pods read the file."""


def plan_uploads(
    spec: Spec, base_directory: Path, task_name: str, claim_name: str | None
) -> tuple[Spec, list[FileUpload]]:
    """Return `spec` with each local path replaced by a cluster source, and the files to upload."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        fetcher = SourceFetcher(base_directory, Path(temporary_directory))
        spec = _expand_inference_perf(spec, fetcher)
        _reject_private_keys(spec, fetcher)
        spec_data = spec.to_dict()
        uploads: list[FileUpload] = []
        for field_path, source in find_models(Source, spec):
            if not source.path:
                continue
            path = fetcher.fetch(source, field_path, spec.get_source_kind(source))
            if path.is_dir():
                remote_source, directory_uploads = _plan_directory_upload(
                    path, field_path, claim_name
                )
                uploads += directory_uploads
            else:
                uploads.append(_plan_file_upload(path, field_path, task_name, claim_name))
                remote_source = uploads[-1].source
            *parent_keys, key = field_path.keys
            parent: Any = spec_data
            for parent_key in parent_keys:
                parent = parent[parent_key]
            parent[key] = remote_source.to_dict()
    return parse_spec(spec_data), uploads


def _reject_private_keys(spec: Spec, fetcher: SourceFetcher) -> None:
    """Raise an error if a CA bundle contains a key, as a combined client PEM file does."""
    for field_path, tls in find_models(Tls, spec):
        if not tls.ca or not (tls.ca.path or tls.ca.inline):
            continue
        if _PRIVATE_KEY_HEADER.search(fetcher.fetch(tls.ca, f"{field_path}.ca").read_bytes()):
            raise InvalidInputError(
                f"{field_path}.ca contains a private key, which would be stored outside a "
                "Secret. Use a file that contains only certificates"
            )


def _expand_inference_perf(spec: Spec, fetcher: SourceFetcher) -> Spec:
    """Return the translated spec if an inference-perf file refers to other local files.

    The translation also rejects a file that contains an API key, before the file is uploaded.
    """
    source = spec.workload.inference_perf
    if not source or not (source.path or source.inline):
        return spec
    translated_spec, notices = translate_inference_perf(
        spec, fetcher.fetch(source, "spec.workload.inferencePerf"), fetcher
    )
    declared_sources = [declared_source for _, declared_source in find_models(Source, spec)]
    local_sources = [
        local_source
        for _, local_source in find_models(Source, translated_spec)
        if local_source.path
    ]
    if all(local_source in declared_sources for local_source in local_sources):
        return spec
    for notice in notices:
        print(notice, file=sys.stderr)
    return translated_spec


def _sanitize_name(path: Path) -> str:
    """Return a valid ConfigMap key. It keeps the suffixes, which select a dataset's format."""
    return (
        re.sub(r"[^-.\w]", "_", path.name, flags=re.ASCII)[-_MAX_KEY_LENGTH:].lstrip(".") or "file"
    )


def _plan_directory_upload(
    directory: Path, field_path: str, claim_name: str | None
) -> tuple[Source, list[FileUpload]]:
    """Return the source of a dataset directory's copy on `claim_name`, and its data files."""
    if not claim_name:
        raise InvalidInputError(
            f"{field_path}: {directory} is a directory, and a ConfigMap source is one file. "
            "Name a PersistentVolumeClaim for it with --pvc"
        )
    data_files, other_files = list_directory(directory)
    if not data_files:
        raise InvalidInputError(f"{field_path}: found no data file in the directory {directory}")
    if other_files:
        print(
            f"{field_path}: files of other types are not uploaded: {len(other_files)}",
            file=sys.stderr,
        )
    hashes = {file.relative_to(directory).as_posix(): hash_path(file).hex() for file in data_files}
    directory_hash = hashlib.sha256(json.dumps(hashes).encode()).hexdigest()
    root = f"{UPLOAD_DIRECTORY}/{directory_hash[:_PATH_HASH_LENGTH]}/{_sanitize_name(directory)}"
    uploads = [
        FileUpload(
            file=directory / relative_path,
            sha256=sha256,
            source=Source(pvc=PvcFile(claim_name=claim_name, path=f"{root}/{relative_path}")),
        )
        for relative_path, sha256 in hashes.items()
    ]
    return Source(pvc=PvcFile(claim_name=claim_name, path=root)), uploads


def _plan_file_upload(
    file: Path, field_path: str, task_name: str, claim_name: str | None
) -> FileUpload:
    sha256 = hash_path(file).hex()
    key = _sanitize_name(file)
    if (size_bytes := file.stat().st_size) <= MAX_CONFIG_MAP_FILE_BYTES:
        # The hash includes the task's name, so that two tasks never own the same ConfigMap.
        identity = f"{task_name}/{key}/{sha256}"
        name_hash = hashlib.sha256(identity.encode()).hexdigest()[:_NAME_HASH_LENGTH]
        prefix = names.get_name_prefix({"metadata": {"name": task_name}})
        source = Source(config_map=KeyRef(name=f"{prefix}-file-{name_hash}", key=key))
    elif claim_name:
        source = Source(
            pvc=PvcFile(
                claim_name=claim_name, path=f"{UPLOAD_DIRECTORY}/{sha256[:_PATH_HASH_LENGTH]}/{key}"
            )
        )
    else:
        raise InvalidInputError(
            f"{field_path}: {file.name} has {size_bytes:,} bytes, and the ConfigMap limit is "
            f"{MAX_CONFIG_MAP_FILE_BYTES:,}. Name a PersistentVolumeClaim for it with --pvc"
        )
    return FileUpload(file=file, sha256=sha256, source=source)


def apply_config_maps(kubectl: Kubectl, task: KubernetesObject, uploads: list[FileUpload]) -> None:
    """Apply the ConfigMaps of `uploads`, and delete those of earlier runs.

    `task` must exist, because it owns them. The operator waits briefly for a missing ConfigMap.
    """
    current_names = set()
    for upload in uploads:
        if ref := upload.source.config_map:
            data = {ref.key: base64.b64encode(upload.file.read_bytes()).decode()}
            content = {"apiVersion": "v1", "binaryData": data, "immutable": True}
            config_map = job.build_config_map(task, "", Component.FILE, ref.name, {}) | content
            # Client-side apply stores a copy in an annotation, which would exceed the size limit.
            kubectl.run_command("apply", "--server-side", "--filename=-", stdin=config_map)
            current_names.add(f"configmap/{ref.name}")
    selector = f"--selector={names.build_selector(task, Component.FILE)}"
    existing_names = (
        kubectl.run_command("get", "configmaps", selector, "--output=name").decode().split()
    )
    if stale_names := set(existing_names) - current_names:
        kubectl.run_command("delete", *sorted(stale_names), "--ignore-not-found")
