"""The simulator's answers to requests that can be checked."""

import json
import math
from typing import Any, NamedTuple

from benchtask.apis.answer import REASONING_PROBE_PROMPT
from benchtask.checks.canary_codes import find_codes
from benchtask.checks.constraints import OutputConstraint, find_constraint, validate_constraint
from benchtask.simulator.text import generate_output_words

MAX_SCHEMA_DEPTH = 16
MAX_EXAMPLE_SIZE = 64


class Answer(NamedTuple):
    words: list[str]
    tool_name: str | None = None
    """If it is set, `words` are the arguments of a call of this tool."""


def create_answer(prompt: str, body: dict[str, Any]) -> Answer:
    """Return the natural answer to a request. Raises SchemaError if its schema is invalid."""
    validate_constraint(body)
    if constraint := find_constraint(body):
        return _satisfy_constraint(constraint)
    if prompt == REASONING_PROBE_PROMPT:
        return Answer(["2"])
    return Answer(find_codes(prompt) or generate_output_words(prompt))


def _satisfy_constraint(constraint: OutputConstraint) -> Answer:
    tool_name, schema = None, constraint.schema
    if constraint.requires_tool_call:
        tool_name, schema = next(iter(constraint.tool_schemas.items()))
    if isinstance(schema, str):
        schema = json.loads(schema)
    return Answer(json.dumps(_build_example(schema, schema, depth=0)).split(" "), tool_name)


def _build_example(schema: Any, root_schema: Any, depth: int) -> Any:
    """Return a small instance of `schema`. It covers structure and bounds, but no `pattern`."""
    if not isinstance(schema, dict) or depth > MAX_SCHEMA_DEPTH:
        return None

    def build_child(child_schema: Any) -> Any:
        return _build_example(child_schema, root_schema, depth + 1)

    match schema:
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"$ref": str(reference)}:
            target = root_schema
            for name in reference.split("/")[1:]:
                target = target.get(name) if isinstance(target, dict) else None
            return build_child(target)
        case {"anyOf": [option, *_]} | {"oneOf": [option, *_]} | {"allOf": [option]}:
            return build_child(option)
    schema_type = schema.get("type", "object")
    match schema_type[0] if isinstance(schema_type, list) else schema_type:
        case "object":
            properties = schema.get("properties", {})
            return {name: build_child(properties.get(name)) for name in schema.get("required", ())}
        case "array":
            items = list(map(build_child, schema.get("prefixItems", ())))
            missing_count = min(schema.get("minItems", 0), MAX_EXAMPLE_SIZE) - len(items)
            return items + [build_child(schema.get("items")) for _ in range(missing_count)]
        case "string":
            min_length = min(schema.get("minLength", 0), MAX_EXAMPLE_SIZE)
            return "word".ljust(min_length, "s")[: schema.get("maxLength")]
        case "integer" | "number":
            return _choose_number(schema)
        case "boolean":
            return True
    return None


def _choose_number(schema: dict[str, Any]) -> float:
    minimum = schema.get("minimum", schema.get("exclusiveMinimum", -math.inf))
    maximum = schema.get("maximum", schema.get("exclusiveMaximum", math.inf))
    if math.isfinite(minimum) and math.isfinite(maximum):
        midpoint: float = (minimum + maximum) / 2
        return midpoint if schema["type"] == "number" else round(midpoint)
    number: float = min(max(0, minimum + 1), maximum - 1)
    return number
