"""Changes the values of a manifest before it is validated, for --set and the other options."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from benchtask.errors import InvalidInputError
from benchtask.spec.field_path import Keys
from benchtask.spec.validation_errors import format_location
from benchtask.spec.yaml_loader import Document, load_documents

_NAME = r"[^.\[\]\s]+"
_INDEX = r"\[([0-9]{1,9})\]"
_PATH = re.compile(rf"{_NAME}(\.{_NAME}|{_INDEX})*")
_KEY = re.compile(rf"{_INDEX}|({_NAME})")


@dataclass(frozen=True)
class Override:
    keys: Keys
    value: Any
    """The JSON value. None removes the field."""
    option: str
    """The option that an error about this value names, such as --concurrency."""


def parse_path(path: str, option: str) -> Keys:
    """Parse a path such as spec.stages[0].rate."""
    if not _PATH.fullmatch(path):
        raise InvalidInputError(f"{option}: expected a path such as spec.stages[0].concurrency")
    return tuple(name or int(index) for index, name in _KEY.findall(path))


def parse_assignment(assignment: str) -> Override:
    """Parse the PATH=VALUE of --set. The value is YAML, and has the type that it has in a file."""
    path, separator, text = assignment.partition("=")
    if not separator:
        raise InvalidInputError("--set: expected PATH=VALUE, such as spec.stages[0].concurrency=8")
    keys = parse_path(path, "--set")
    location = format_location("--set", {}, keys)
    # An unset shell variable or a YAML comment must not remove a limit.
    if not text.strip() or text.lstrip().startswith("#"):
        raise InvalidInputError(f"{location}: the value is empty. To remove the field, use null")
    # As a list item, null and a comment are documents too, and `---` separates none.
    item = "- " + text.replace("\n", "\n  ")
    document, *_ = load_documents(item.encode(errors="surrogateescape"), location)
    return Override(keys, document.value[0], "--set")


def apply_overrides(document: Document, overrides: Iterable[Override]) -> None:
    """Set each value in order, and create its missing parents."""
    for override in overrides:
        document.value = _set_value(document.value, override, depth=0)
        depth = len(override.keys)
        document.options = {
            keys: option
            for keys, option in document.options.items()
            if keys[:depth] != override.keys
        } | {override.keys: override.option}


def _set_value(parent: Any, override: Override, depth: int) -> Any:
    """Return `parent`, which is the value at the first `depth` keys, with the override applied."""
    if depth == len(override.keys):
        return override.value
    key = override.keys[depth]
    location = format_location(override.option, {}, override.keys[:depth])
    if isinstance(key, str):
        if not isinstance(parent, dict | None):
            hint = ". Select an item of the list, as in [0]" if isinstance(parent, list) else ""
            raise InvalidInputError(f"{location}: is not a mapping{hint}")
        mapping = parent or {}
        return mapping | {key: _set_value(mapping.get(key), override, depth + 1)}
    if not isinstance(parent, list | None):
        raise InvalidInputError(f"{location}: is not a list")
    items = parent or []
    if key > len(items):
        raise InvalidInputError(
            f"{location}: index {key} is out of range. The next free index is {len(items)}"
        )
    item = _set_value(items[key] if key < len(items) else None, override, depth + 1)
    return [*items[:key], *([] if item is None else [item]), *items[key + 1 :]]
