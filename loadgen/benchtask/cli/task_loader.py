"""Loads the task that a command line gives: a file, standard input, or a URL with options."""

import dataclasses
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from benchtask.cli.spec_builder import build_spec_overrides, format_option, list_given_spec_options
from benchtask.cli.task_options import TaskOptions
from benchtask.errors import InvalidInputError
from benchtask.spec.field_path import Keys
from benchtask.spec.manifest import (
    Manifest,
    build_manifest,
    create_task_document,
    load_manifest,
    read_manifest,
)
from benchtask.spec.overrides import Override, parse_assignment
from benchtask.spec.redaction import is_ordinary_text, redact_labels, redact_spec
from benchtask.spec.task import API_VERSION, KIND
from benchtask.spec.validation_errors import format_location
from benchtask.spec.yaml_loader import dump_document

_URL = re.compile("[A-Za-z][A-Za-z0-9]*://")
_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


def load_task(options: TaskOptions) -> Manifest:
    """Return the validated task. With --print-task, print it and exit instead."""
    manifest = _load_manifest(options)
    if options.print_task:
        print(format_manifest(manifest), end="")
        raise typer.Exit
    return manifest


def _load_manifest(options: TaskOptions) -> Manifest:
    location = options.location
    overrides = list(_parse_overrides(options))
    if _URL.match(location):
        overrides = [*build_spec_overrides(location, options), *overrides]
        if options.preset:
            overrides.insert(0, Override(("metadata", "name"), str(options.preset), "--preset"))
        return build_manifest(create_task_document({}), overrides)
    if not (location == "-" or location.endswith(_MANIFEST_SUFFIXES) or Path(location).exists()):
        # The argument is not repeated, because a URL without a scheme can have a password.
        raise InvalidInputError(
            "The argument is neither an existing file nor a URL. "
            "A server's URL must start with http:// or https://"
        )
    if given_attributes := list_given_spec_options(options):
        raise InvalidInputError(
            f"{format_option(given_attributes[0])} requires a URL instead of a manifest. "
            "To change a field of a manifest, use --set PATH=VALUE"
        )
    if location == "-":
        manifest = read_manifest(sys.stdin.buffer, "standard input", overrides)
        # Standard input may be redirected from a file, which no output may replace.
        stdin_path = Path("/dev/stdin")
        return dataclasses.replace(manifest, path=stdin_path if stdin_path.is_file() else None)
    return load_manifest(Path(location), overrides)


def _parse_overrides(options: TaskOptions) -> Iterator[Override]:
    yield from map(parse_assignment, options.assignments or ())
    if options.name is not None:
        yield Override(("metadata", "name"), options.name, "--name")
    for label in options.labels or ():
        key, separator, value = label.partition("=")
        if not separator:
            raise InvalidInputError("--label: expected KEY=VALUE, such as gpu=h100")
        yield Override(("metadata", "labels", key), value, "--label")


def format_manifest(manifest: Manifest) -> str:
    """Return the task as YAML, without default values.

    Raises InvalidInputError if a value may be a credential. Redacting it would change the task.
    """
    spec = manifest.spec.model_dump(mode="json", exclude_unset=True)
    metadata = {key: value for key, value in manifest.metadata.items() if key != "annotations"}
    labels = metadata.get("labels")
    for keys, value in [
        *_find_changed_values(labels, redact_labels(labels), ("metadata", "labels")),
        *_find_changed_values(spec, redact_spec(spec), ("spec",)),
    ]:
        if not _is_printable(keys, value):
            raise InvalidInputError(
                f"{format_location('--print-task', {}, keys)}: may contain a credential, so the "
                "task is not printed. Give a key by the name of its environment variable "
                "(--api-key-env), or add this field to the printed manifest"
            )
    return dump_document(
        {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}
    )


def _is_printable(keys: Keys, value: Any) -> bool:
    """Return whether a value that a result file omits can be printed in a manifest."""
    if "extraBody" in keys:
        return isinstance(value, str) and is_ordinary_text(value, tuple(map(str, keys)))
    return keys[-1] == "inline"  # A result omits the content of a file because of its size.


def _find_changed_values(value: Any, other_value: Any, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    if isinstance(value, dict) and value.keys() == other_value.keys():
        for key, item in value.items():
            yield from _find_changed_values(item, other_value[key], (*keys, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _find_changed_values(item, other_value[index], (*keys, index))
    elif value != other_value:
        yield keys, value
