"""Loads a BenchmarkTask from a file or from the API server, with the API server's validation."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from pydantic import BaseModel, Field

from benchtask.errors import InvalidInputError
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.field_path import Keys
from benchtask.spec.model import Model, find_model_class
from benchtask.spec.overrides import Override, apply_overrides
from benchtask.spec.redaction import register_withheld_values
from benchtask.spec.rules import require_at_least_one
from benchtask.spec.task import API_VERSION, KIND, Spec
from benchtask.spec.validation_errors import get_fields_by_alias
from benchtask.spec.yaml_loader import MAX_DOCUMENT_BYTES, Document, load_documents

DEFAULT_NAME = "benchmark"
_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_QUALIFIED_NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_MetadataKey = Annotated[str, Field(pattern=f"^([-a-z0-9.]+/)?{_QUALIFIED_NAME}$")]
_LabelValue = Annotated[str, Field(pattern=f"^({_QUALIFIED_NAME})?$")]
# The API server adds these fields, and a run ignores them.
_SERVER_METADATA = re.compile(
    "uid|generation|resourceVersion|selfLink|managedFields|ownerReferences|finalizers"
    "|(creation|deletion)Timestamp|deletionGracePeriodSeconds"
)
# An escaped surrogate pair, as in an emoji, is the only JSON syntax that the YAML parser rejects.
_JSON_SURROGATE_PAIR = re.compile(rb"(?i)\\\\|(?P<pair>\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})")
_MAX_LISTED_TASKS = 10
_MAX_LISTED_NAME_LENGTH = 63
_RESULT_FILE = re.compile(rb'\s*\{[^{]*"formatVersion"')


class Metadata(Model):
    """The task's name and labels."""

    rules = (require_at_least_one("name", "generateName"),)

    name: (
        Annotated[str, Field(max_length=253, pattern=rf"^{_DNS_LABEL}(\.{_DNS_LABEL})*$")] | None
    ) = None
    """Use lower-case letters, digits and hyphens, such as llama-sweep."""
    generate_name: Annotated[str, Field(max_length=253, pattern="^[a-z0-9][-a-z0-9.]*$")] | None = (
        None
    )
    """A name prefix that `kubectl create` completes."""
    namespace: Annotated[str, Field(max_length=63, pattern=f"^({_DNS_LABEL})?$")] | None = None
    """The namespace, in a cluster."""
    labels: dict[_MetadataKey, _LabelValue] | None = None
    """Use up to 63 letters, digits, hyphens, underscores and dots in a label, such as h100-sxm."""
    annotations: dict[_MetadataKey, str] | None = None
    """Annotations."""


class BenchmarkTask(Model):
    """Measures how much load a language model server sustains within its latency targets."""

    api_version: str
    kind: str
    metadata: Metadata
    """The task's name and labels."""
    spec: Spec
    """The workload, the load, the targets and the limits to evaluate."""


@dataclass(frozen=True)
class Manifest:
    metadata: dict[str, Any]
    spec: Spec
    base_directory: Path
    """The base directory of relative paths."""
    path: Path | None = None
    """The file that contains the task, if there is one."""


def _remove_nulls(value: Any, model: type[BaseModel] | None) -> Any:
    """Remove known fields that are null, except inside extraBody, as the API server does."""
    if isinstance(value, list):
        return [_remove_nulls(item, model) for item in value]
    if not isinstance(value, dict):
        return value
    fields = get_fields_by_alias(model)
    pruned_fields = {}
    for key, item in value.items():
        is_extra_body = key == "extraBody" and item is not None
        is_unknown_field = model is not None and key not in fields
        if is_extra_body or is_unknown_field:
            pruned_fields[key] = item
        elif item is not None:
            pruned_fields[key] = _remove_nulls(
                item, find_model_class(fields[key].annotation) if model else None
            )
    return pruned_fields


def _unwrap_list(document: Document) -> list[Document]:
    """Return the items of a List, which `kubectl get` prints without a name, or else `document`."""
    match document.value:
        case {"kind": "List", "items": list(items)}:
            return [
                Document(document.name, item, _get_nested_lines(document, ("items", index)))
                for index, item in enumerate(items)
            ]
    return [document]


def _get_nested_lines(document: Document, prefix: Keys) -> dict[Keys, int]:
    """Return the line numbers of the values under `prefix`, keyed by their relative paths."""
    depth = len(prefix)
    return {keys[depth:]: line for keys, line in document.lines.items() if keys[:depth] == prefix}


def _describe_task(task: Document) -> str:
    match task.value:
        case {"metadata": {"name": str(name)}}:
            return f"{sanitize_message(name, _MAX_LISTED_NAME_LENGTH)} (line {task.lines[()]})"
    return f"an unnamed task (line {task.lines[()]})"


def _select_task(documents: list[Document], filename: str) -> Document:
    objects = [item for document in documents for item in _unwrap_list(document)]
    mappings = [item for item in objects if isinstance(item.value, dict)]
    tasks = [mapping for mapping in mappings if mapping.value.get("kind") == KIND]
    if len(tasks) > 1:
        descriptions = ", ".join(map(_describe_task, tasks[:_MAX_LISTED_TASKS]))
        raise InvalidInputError(
            f"{filename} contains {len(tasks)} tasks: {descriptions}. Use one file for each task"
        )
    if tasks:
        return tasks[0]
    for mapping in mappings:
        if mapping.value.get("apiVersion") == API_VERSION:
            raise mapping.make_error(("kind",), f"must be {KIND}")
        if {"load", "data"} <= mapping.value.keys():
            raise InvalidInputError(
                f"{filename} looks like an inference-perf file. "
                "Reference it in a task, under spec.workload.inferencePerf.path"
            )
    raise InvalidInputError(
        f"{filename} contains no task. Expected `apiVersion: {API_VERSION}` and `kind: {KIND}`. "
        "`benchtask init URL` generates a task"
    )


def _decode_surrogate_pair(match: re.Match[bytes]) -> bytes:
    """Return a surrogate pair as UTF-8, and an escaped backslash unchanged."""
    if not match["pair"]:
        return match[0]
    character: str = json.loads(b'"%s"' % match["pair"])
    return character.encode()


def load_manifest(path: Path, overrides: Iterable[Override] = ()) -> Manifest:
    """Load the single BenchmarkTask in a file, which may also contain objects of other kinds."""
    try:
        with path.open("rb") as file:
            manifest = read_manifest(file, str(path), overrides)
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from None
    return replace(manifest, base_directory=path.absolute().parent, path=path)


def read_manifest(file: BinaryIO, filename: str, overrides: Iterable[Override]) -> Manifest:
    data = file.read(MAX_DOCUMENT_BYTES + 1)
    if _RESULT_FILE.match(data):
        raise InvalidInputError(
            f"{filename} is a result, not a task. Specify a manifest, or use `benchtask report`"
        )
    if data.lstrip().startswith(b"{"):
        data = _JSON_SURROGATE_PAIR.sub(_decode_surrogate_pair, data)
    return build_manifest(_select_task(load_documents(data, filename), filename), overrides)


def create_task_document(task: dict[str, Any]) -> Document:
    """Complete a spec, or a manifest that may lack its apiVersion, kind and metadata."""
    defaults = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": DEFAULT_NAME}}
    return Document("", defaults | (task if "spec" in task else {"spec": task}))


def build_manifest(document: Document, overrides: Iterable[Override]) -> Manifest:
    """Validate a task after `overrides`. Its paths are relative to the working directory.

    As a side effect, this process redacts the task's withheld values in later messages.
    """
    apply_overrides(document, overrides)
    for key, expected_value in (("apiVersion", API_VERSION), ("kind", KIND)):
        if document.value.get(key) != expected_value:
            raise document.make_error((key,), f"must be {expected_value}")
    document.value.pop("status", None)
    if isinstance(raw_metadata := document.value.get("metadata"), dict):
        document.value["metadata"] = {
            key: value for key, value in raw_metadata.items() if not _SERVER_METADATA.fullmatch(key)
        }
    document.value = _remove_nulls(document.value, BenchmarkTask)
    task = document.validate(BenchmarkTask, by_name=False)
    register_withheld_values(task.spec)
    metadata = task.metadata.to_dict()
    metadata.setdefault("name", (task.metadata.generate_name or "").rstrip("-."))
    return Manifest(metadata, task.spec, Path())


class _SpecWrapper(Model):
    spec: Spec


def parse_spec(raw_spec: dict[str, Any]) -> Spec:
    """Validate a spec in the form that the API server stores."""
    document = Document("", _remove_nulls({"spec": raw_spec}, _SpecWrapper))
    return document.validate(_SpecWrapper, by_name=False).spec
