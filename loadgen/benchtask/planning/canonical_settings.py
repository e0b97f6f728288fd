"""A canonical form of settings, in which a default that is written equals one that is omitted."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel

from benchtask.spec.model import Model, find_model_class

KEY_LENGTH = 16
# The effective values of these optional fields when they are unset.
_IMPLIED_DEFAULTS = {
    "stream": True,
    "ignoreEos": True,
    "batchSize": 1,
    "ownPrefixTokens": 0,
    "thinkSeconds": 0,
    "shift": 0,
    "skew": 0,
}


def remove_defaults(value: Any, model: type[BaseModel] | None) -> Any:
    """Return the stored form of a `model` without the fields that have their default value.

    `value` is not validated, because a stored spec may predate the current validation rules.
    """
    if isinstance(value, list):
        return [remove_defaults(item, model) for item in value]
    if model is None or not isinstance(value, dict):
        return value
    fields = {field.alias: field for field in model.model_fields.values()}
    remaining_fields = {}
    for name, item in value.items():
        field = fields.get(name)
        if field is None:
            remaining_fields[name] = item
        elif item != _IMPLIED_DEFAULTS.get(name, field.default):
            remaining_fields[name] = remove_defaults(item, find_model_class(field.annotation))
    return remaining_fields


def compute_workload_key(workload_type: str, settings: Model) -> str:
    """Hash `settings`. Stored baselines match on the result, so the encoding must not change."""
    return hash_canonical_form([workload_type, remove_defaults(settings.to_dict(), type(settings))])


def hash_canonical_form(canonical_form: list[Any]) -> str:
    digest = hashlib.sha256(json.dumps(canonical_form, sort_keys=True).encode())
    return digest.hexdigest()[:KEY_LENGTH]
