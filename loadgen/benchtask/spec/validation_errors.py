"""Formats validation errors with a location and a hint, but no value, which may be a secret."""

import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from benchtask.spec.field_path import Keys, format_keys
from benchtask.spec.key_patterns import is_readable
from benchtask.spec.model import find_model_class

_MAX_REPORTED_ERRORS = 10
_MAX_ANALYZED_ERRORS = 5 * _MAX_REPORTED_ERRORS
_MAX_SEARCH_DEPTH = 6
_MAX_PARENT_DISTANCE = 3
_MIN_ABBREVIATION_LENGTH = 3
_HIGH_SIMILARITY = 0.9
_LOW_SIMILARITY = 0.7
_REDACTED_KEY = "?"
_FIELD_NAME = re.compile(r"[A-Za-z_./<-]{1,30}([0-9]{1,3}[A-Za-z_]{0,20})?")
_EXPECTED_VALUES_BY_ERROR_TYPE = {
    "int_type": "an integer",
    "float_type": "a number",
    "bool_type": "true or false",
    "string_type": "a string",
    "list_type": "a list, with `- ` before each item",
    "dict_type": "a mapping of `key: value` lines",
    "greater_than": "above {gt:.15g}",
    "greater_than_equal": "at least {ge:.15g}",
    "less_than": "below {lt:.15g}",
    "less_than_equal": "at most {le:.15g}",
    "string_too_long": "at most {max_length} characters long",
    "too_long": "at most {max_length} items long",
    "literal_error": "{expected}",
    "enum": "{expected}",
}


class _UnknownField(NamedTuple):
    message: str
    intended_name: str | None
    """The field that the user probably meant."""


def get_fields_by_alias(model: type[BaseModel] | None) -> dict[str, FieldInfo]:
    """Return the model's fields, keyed by their names in a manifest."""
    if model is None:
        return {}
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _redact_key(key: str | int) -> str | int:
    """Redact a key unless it looks like a field name: a typo can turn a credential into a key."""
    if isinstance(key, int) or (_FIELD_NAME.fullmatch(key) and is_readable(key)):
        return key
    return _REDACTED_KEY


def _format_path(keys: Keys) -> str:
    return format_keys(tuple(map(_redact_key, keys))).lstrip(".")


def _list_prefixes(keys: Keys) -> list[Keys]:
    """Return every prefix of `keys`, from the longest to the empty one."""
    return [keys[:length] for length in range(len(keys), -1, -1)]


def _find_line(lines: Mapping[Keys, int], keys: Keys) -> int:
    """Return the line of the value at `keys` or, if it is missing, of its closest ancestor."""
    return next((lines[prefix] for prefix in _list_prefixes(keys) if prefix in lines), 0)


def _format_file_location(filename: str, lines: Mapping[Keys, int], keys: Keys) -> str:
    return f"{filename}, line {_find_line(lines, keys)}" if lines else filename


def format_location(filename: str, lines: Mapping[Keys, int], keys: Keys) -> str:
    """Return a location such as `task.yaml, line 9: spec.stages[0].rate`."""
    file_location = _format_file_location(filename, lines, keys)
    return ": ".join(filter(None, (file_location, _format_path(keys))))


def _format_error_location(
    filename: str,
    lines: Mapping[Keys, int],
    options: Mapping[Keys, str],
    keys: Keys,
    displayed_keys: Keys,
) -> str:
    """Name the option that set the value or, for a mapping, the options that set its fields."""
    prefixes = _list_prefixes(keys)
    if option := next((options[prefix] for prefix in prefixes if prefix in options), None):
        return format_location(option, {}, displayed_keys)
    names = dict.fromkeys(name for path, name in options.items() if keys in _list_prefixes(path))
    origins = [_format_file_location(filename, lines, keys), *names]
    return format_location(", ".join(filter(None, origins)), {}, displayed_keys)


def _get_field(model: type[BaseModel], keys: Keys) -> FieldInfo:
    field = FieldInfo(annotation=model)
    for key in keys:
        if isinstance(key, str):
            fields = get_fields_by_alias(find_model_class(field.annotation))
            # An entry of a free-form mapping, such as a label, has the mapping's description.
            field = fields.get(key, FieldInfo(description=field.description))
    return field


def _list_nested_names(field: FieldInfo) -> list[str]:
    return list(get_fields_by_alias(find_model_class(field.annotation)))


def _iter_field_paths(model: type[BaseModel] | None, keys: Keys = ()) -> Iterator[Keys]:
    if len(keys) >= _MAX_SEARCH_DEPTH:
        return
    for name, field in get_fields_by_alias(model).items():
        yield (*keys, name)
        yield from _iter_field_paths(find_model_class(field.annotation), (*keys, name))


def _find_closest_name(key: str, names: list[str], min_similarity: float) -> str | None:
    normalized_names = {name.lower().replace("_", ""): name for name in names}
    normalized_key = re.sub("[-_]", "", key.lower())
    matches = difflib.get_close_matches(normalized_key, normalized_names, 1, min_similarity)
    return normalized_names[matches[0]] if matches else None


def _find_expected_parent(key: str, actual_parent: Keys, model: type[BaseModel]) -> Keys | None:
    """Return the path of the mapping closest to `actual_parent` that has a field named `key`."""
    parent_names = tuple(name for name in actual_parent if isinstance(name, str))
    actual_ancestors = set(_list_prefixes(parent_names))
    distances = {
        path[:-1]: len(actual_ancestors ^ set(_list_prefixes(path[:-1])))
        for path in _iter_field_paths(model)
        if path[-1] == key
    }
    candidates = [path for path, distance in distances.items() if distance <= _MAX_PARENT_DISTANCE]
    return min(candidates, key=distances.__getitem__, default=None)


def _describe_unknown_field(model: type[BaseModel], keys: Keys, is_in_file: bool) -> _UnknownField:
    key = str(keys[-1])
    parent = keys[:-1]
    names = _list_nested_names(_get_field(model, parent))
    name_before_colon, _, _ = key.partition(":")
    if name_before_colon in names:
        return _UnknownField(f"put a space after `{name_before_colon}:`", name_before_colon)
    if re.fullmatch("[0-9]{3}", key):
        return _UnknownField("write numbers with no commas", None)

    intended_name = _find_closest_name(key.removesuffix("Ms"), names, _HIGH_SIMILARITY)
    intended_name = intended_name or _find_closest_name(key, names, _HIGH_SIMILARITY)
    if not intended_name:
        expected_parent = _find_expected_parent(key, parent, model)
        if expected_parent is not None:
            location = "at the top level"
            if expected_parent:
                location = f"under {_format_path(expected_parent)}"
            hint = ": check its indentation" if is_in_file else ""
            return _UnknownField(f"unknown here. It belongs {location}{hint}", key)
    if not intended_name and len(key) >= _MIN_ABBREVIATION_LENGTH:
        intended_name = next((name for name in names if name.startswith(key)), None)
    intended_name = intended_name or _find_closest_name(key, names, _LOW_SIMILARITY)
    if intended_name:
        return _UnknownField(f"unknown field. Did you mean {intended_name}?", intended_name)
    return _UnknownField(f"unknown field. The fields here are {', '.join(names)}", None)


def _describe_error(error: Mapping[str, Any], field: FieldInfo) -> str:
    error_type = error["type"]
    value = error["input"]
    context = error.get("ctx", {})
    hint = f". {field.description.splitlines()[0]}" if field.description else ""
    if error_type == "value_error":
        return str(context["error"])
    if error_type == "missing":
        return f"is missing{hint}"
    if error_type in ("too_short", "string_too_short") and not value:
        return "is empty: set a value or remove the field"
    if error_type == "string_pattern_mismatch":
        return f"is not valid{hint or '.'} It must match {context['pattern']}"
    if error_type == "model_type":
        names = ", ".join(_list_nested_names(field))
        return f"must be a mapping of `key: value` lines, from: {names}{hint}"
    if error_type not in _EXPECTED_VALUES_BY_ERROR_TYPE:
        return str(error["msg"])
    message = f"must be {_EXPECTED_VALUES_BY_ERROR_TYPE[error_type].format(**context)}"
    if error_type in ("int_type", "float_type", "bool_type") and isinstance(value, str):
        if re.fullmatch(r"[-+0-9.e]+|true|false", value, re.IGNORECASE):
            return f"{message}: remove the quotes"
        return f"{message}, without a prefix or unit{hint}"
    if error_type == "string_type" and isinstance(value, int | float):
        if "pattern=" in repr(field):
            return f"{message}, not a number{hint}"
        return f"{message}: put it in quotes"
    # Such a value is probably a fraction in a field that takes a percentage.
    if error_type.startswith("greater") and 0 < value <= 1:
        return f"{message}{hint}"
    return message


def format_validation_error(
    validation_error: ValidationError,
    model: type[BaseModel],
    filename: str,
    lines: Mapping[Keys, int],
    options: Mapping[Keys, str],
) -> str:
    """Return one line for each error, in file order. `options` are those of `Document`."""
    errors = sorted(validation_error.errors(), key=lambda error: _find_line(lines, error["loc"]))
    errors = errors[:_MAX_ANALYZED_ERRORS]
    unknown_fields = {
        error["loc"]: _describe_unknown_field(model, error["loc"], is_in_file=error["loc"] in lines)
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    intended_names = {field.intended_name for field in unknown_fields.values()}
    messages = []
    for error in errors:
        keys = tuple(key for key in error["loc"] if key != "[key]")
        displayed_keys = keys
        if unknown_field := unknown_fields.get(keys):
            message = unknown_field.message
            # A key without a value may be a credential, as in `apiKey: {a-secret}`.
            if error["input"] is None and not unknown_field.intended_name:
                displayed_keys = (*keys[:-1], _REDACTED_KEY)
        elif error["type"] == "missing" and keys[-1] in intended_names:
            continue
        else:
            message = _describe_error(error, _get_field(model, keys))
        location = _format_error_location(filename, lines, options, keys, displayed_keys)
        messages.append(f"{location}: {message}")
    if len(messages) > _MAX_REPORTED_ERRORS:
        messages = [*messages[:_MAX_REPORTED_ERRORS], "and more"]
    return "\n".join(messages)
