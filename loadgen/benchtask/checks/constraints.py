"""Finds the JSON schema or the tool call that a request body requires, in any API's format."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
lazy import jsonschema_rs

from benchtask.errors import InvalidInputError
from benchtask.spec.credentials import sanitize_message

MAX_CACHED_VALIDATORS = 1024
_OBJECT_SCHEMA = {"type": "object"}
_CONSTRAINT_FIELDS = frozenset(
    {
        "guided_json",
        "json_schema",
        "output_config",
        "response_format",
        "structured_outputs",
        "text",
        "tool_choice",
    }
)


class SchemaError(InvalidInputError):
    """A request's schema is invalid, so no response can be checked against it."""


@dataclass(frozen=True, kw_only=True)
class OutputConstraint:
    schema: Any
    """The schema of the text, as an object or as JSON. None if only a tool call is required."""
    tool_schemas: dict[str, Any]
    """The schema of the arguments of each tool that the response may call."""
    requires_tool_call: bool


def find_constraint(body: Mapping[str, Any]) -> OutputConstraint | None:
    """Return what `body` requires of the output, or None if it allows free text."""
    if _CONSTRAINT_FIELDS.isdisjoint(body):
        return None
    schema = _find_schema(body)
    tools = body.get("tools")
    functions = list(map(_parse_function, tools)) if isinstance(tools, list) else []
    tool_schemas = dict(filter(None, functions))
    requires_tool_call = False
    match body.get("tool_choice"):
        case {"function": {"name": str(name)}} | {"type": "function" | "tool", "name": str(name)}:
            tool_schemas = {name: tool_schemas[name]} if name in tool_schemas else {}
            requires_tool_call = bool(tool_schemas)
        case (
            "required"
            | {"type": "any"}
            | {"mode": "required"}
            | {"allowed_tools": {"mode": "required"}}
        ):
            # A call of a built-in tool, such as a web search, is not among a response's tool calls.
            requires_tool_call = bool(functions) and all(functions)
    if schema is None and not requires_tool_call:
        return None
    return OutputConstraint(
        schema=schema, tool_schemas=tool_schemas, requires_tool_call=requires_tool_call
    )


def _find_schema(body: Mapping[str, Any]) -> Any:
    match body:
        case (
            {"response_format": dict(output_format)}
            | {"text": {"format": dict(output_format)}}
            | {"output_config": {"format": dict(output_format)}}
        ) if output_format.get("type") in ("json_schema", "json_object"):
            match output_format:
                case {"json_schema": {"schema": schema}} | {"schema": schema} if schema is not None:
                    return schema
            return _OBJECT_SCHEMA
        case {"structured_outputs": {"json_object": True}}:
            return _OBJECT_SCHEMA
        case {"structured_outputs": {"json": schema}}:
            return schema
    return body.get("guided_json") or body.get("json_schema")


def _parse_function(tool: Any) -> tuple[str, Any] | None:
    """Return the name and the argument schema of `tool`, or None if it is not a function."""
    match tool:
        case {"name": str(name), "input_schema": schema}:
            return name, schema
        case {"function": {"name": str(name), **fields}}:
            return name, fields.get("parameters") or _OBJECT_SCHEMA
        case {"type": "function", "name": str(name)}:
            return name, tool.get("parameters") or _OBJECT_SCHEMA
    return None


def validate_constraint(body: Mapping[str, Any]) -> bool:
    """Return whether `body` has a constraint. Raise SchemaError for an invalid schema."""
    constraint = find_constraint(body)
    if constraint is None:
        return False
    schemas = {f"tool {name}": schema for name, schema in constraint.tool_schemas.items()}
    if constraint.schema is not None:
        schemas["the response"] = constraint.schema
    for subject, schema in schemas.items():
        try:
            compile_schema(schema)
        except SchemaError as error:
            message = f"the JSON schema of {subject} is invalid: {error}"
            raise SchemaError(sanitize_message(message)) from None
    return True


def compile_schema(schema: object) -> jsonschema_rs.Validator:
    """Return a validator. A `$ref` to a URL or a file is a SchemaError, and is never fetched."""
    return _compile_json(
        schema.encode() if isinstance(schema, str) else msgspec.json.encode(schema)
    )


@lru_cache(maxsize=MAX_CACHED_VALIDATORS)
def _compile_json(schema_json: bytes) -> jsonschema_rs.Validator:
    try:
        # Servers do not enforce every `format`, so it is only an annotation.
        return jsonschema_rs.validator_for(
            msgspec.json.decode(schema_json), validate_formats=False, offline=True
        )
    except (ValueError, msgspec.DecodeError, jsonschema_rs.ReferencingError) as error:
        raise SchemaError(str(error).partition("\n")[0]) from None
