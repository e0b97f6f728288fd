"""Renders the spec's reference page as Markdown."""

import json
from collections.abc import Iterator
from typing import Any

from benchtask.codegen.schema import Schema, build_structural_schema
from benchtask.spec import limits
from benchtask.spec.model import Model, find_model_class
from benchtask.spec.task import API_VERSION, KIND, Spec
from benchtask.spec.validation_errors import get_fields_by_alias
from benchtask.spec.yaml_loader import MAX_DOCUMENT_BYTES

_INTRODUCTION = f"""\
# Spec reference

A task is a manifest with `apiVersion: {API_VERSION}`, `kind: {KIND}`, a
`metadata.name` and the `spec` below. `benchtask init URL` generates one, and
`benchtask plan TASK.yaml` validates it. In a cluster, `kubectl explain bt.spec` shows these fields
and `kubectl explain bt.status` those of the result.

For completion in an editor, run `benchtask schema > task.schema.json` and start the task with
`# yaml-language-server: $schema=task.schema.json`. `benchtask init` does both, but keeps an
existing schema, so regenerate it after an upgrade.

## How a file is read

benchtask reads YAML as kubectl does, and applies the same rules as the API server.

| Input | Meaning |
| --- | --- |
| a field with no value, or `null` | unset, except inside `extraBody` |
| `4.0`, `1e3`, `1_000` | 4, 1000, 1000 |
| `010` | 8, since a leading zero means octal |
| `yes`, `no`, `on`, `off`, `y`, `n` | true or false, so quote them as text or as a key |
| `"4"` for a number, `8` for text | rejected |
| the same key twice | rejected; kubectl keeps the last, so the API server receives one |
| several documents | the one {KIND} among them; several tasks are rejected |
| a `status`, or metadata that the server adds | ignored |

A file may be UTF-8, or UTF-16 with a byte order mark, with any line ending.

## Limits

| Quantity | Maximum |
| --- | --- |
| Targets | {limits.MAX_TARGETS} |
| Workload points | {limits.MAX_POINTS} |
| Stages | {limits.MAX_STAGES} |
| Repetitions | {limits.MAX_REPETITIONS} |
| Steps: targets times points times stages times repetitions | {limits.MAX_STEPS} |
| Searches: targets times points | {limits.MAX_SEARCHES} |
| Steps in one search | {limits.MAX_SEARCH_STEPS} |
| Classes in a mix | {limits.MAX_CLASSES} |
| With a mix, steps times (classes + {limits.MIX_STEP_SIZE}) | {limits.MAX_MIX_SIZE} |
| Instances | {limits.MAX_INSTANCES} |
| Concurrency | {limits.MAX_CONCURRENCY:,} |
| Requests per second | {limits.MAX_RATE:,} |
| Characters in an inline file | {limits.MAX_INLINE_CHARACTERS:,} |
| A manifest's size | {MAX_DOCUMENT_BYTES // 2**20} MiB |
"""


def list_nested_models(model: Any) -> list[type[Model]]:
    """Return `model` and every model nested in it, without duplicates."""
    models = [model]
    for field in model.model_fields.values():
        if nested_model := find_model_class(field.annotation):
            models += list_nested_models(nested_model)
    return list(dict.fromkeys(models))


def _format_allowed_values(node: Schema, model_name: str | None) -> str:
    if "enum" in node:
        return ", ".join(f"`{value}`" for value in node["enum"])
    if node["type"] == "array":
        return (
            f"list of {_format_allowed_values(node['items'], model_name)}, up to {node['maxItems']}"
        )
    if "minimum" in node:
        if "exclusiveMinimum" in node:
            return f"{node['type']}, above {node['minimum']:,}, up to {node['maximum']:,}"
        return f"{node['type']}, {node['minimum']:,} to {node['maximum']:,}"
    return f"[{model_name}](#{model_name.lower()})" if model_name else str(node["type"])


def _render_section(model: type[Model]) -> Iterator[str]:
    schema = build_structural_schema(model)
    yield f"\n## {model.__name__}\n"
    if "description" in schema:
        yield f"{schema['description']}\n"
    yield "| Field | Values | Default | Meaning |\n| --- | --- | --- | --- |"
    for name, field in get_fields_by_alias(model).items():
        node = schema["properties"][name]
        nested_model = find_model_class(field.annotation)
        default = "required" if field.is_required() else ""
        if "default" in node:
            default = f"`{json.dumps(node['default']).removesuffix('.0')}`"
        values = _format_allowed_values(node, nested_model.__name__ if nested_model else None)
        yield f"| `{name}` | {values} | {default} | {node['description']} |"
    if model.rules:
        yield "\nRules:\n"
        yield from (f"- {rule.message}" for rule in model.rules)


def render_reference_page() -> str:
    lines = (line for model in list_nested_models(Spec) for line in _render_section(model))
    return _INTRODUCTION + "".join(f"{line}\n" for line in lines)
