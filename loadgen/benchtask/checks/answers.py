"""Checks a response's output against what its request expects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from benchtask.checks.canary_codes import find_codes
from benchtask.checks.constraints import OutputConstraint, compile_schema
from benchtask.checks.expected_text import contains_expected_text
from benchtask.metrics.correctness import IncorrectReason


@dataclass(frozen=True)
class Mismatch:
    reason: IncorrectReason
    message: str
    """It may quote the response, so only records contain it."""


def find_leak(output: str, prompt: object, own_codes: Sequence[str]) -> Mismatch | None:
    """Return a mismatch if `output` has a canary code that `prompt` does not have."""
    for code in find_codes(output):
        if code not in own_codes and code not in find_codes(str(prompt)):
            return Mismatch(IncorrectReason.LEAK, f"it contains {code}, another request's code")
    return None


def check_containment(answer: str, expected_texts: Sequence[str]) -> Mismatch | None:
    if contains_expected_text(answer, expected_texts):
        return None
    return Mismatch(IncorrectReason.MISSING_EXPECTED, f"expected {' or '.join(expected_texts)}")


def check_constraint(
    constraint: OutputConstraint, answer: str, tool_calls: Sequence[dict[str, Any]]
) -> Mismatch | None:
    """`tool_calls` are in OpenAI's format. Raises SchemaError if a schema is invalid."""
    if tool_calls and constraint.tool_schemas:
        mismatches = (_check_tool_call(constraint, call["function"]) for call in tool_calls)
        return next(filter(None, mismatches), None)
    if constraint.requires_tool_call:
        return Mismatch(IncorrectReason.MISSING_TOOL_CALL, "the response calls no tool")
    return _check_json(answer, constraint.schema, "the answer")


def _check_tool_call(constraint: OutputConstraint, function: dict[str, str]) -> Mismatch | None:
    name = function["name"]
    if name not in constraint.tool_schemas:
        message = f"it calls {name}, expected {' or '.join(constraint.tool_schemas)}"
        return Mismatch(IncorrectReason.WRONG_TOOL, message)
    arguments = function["arguments"] or "{}"
    return _check_json(arguments, constraint.tool_schemas[name], f"the arguments of {name}")


def _check_json(text: str, schema: object, subject: str) -> Mismatch | None:
    validator = compile_schema(schema)
    try:
        error = next(validator.iter_errors(msgspec.json.decode(text)), None)
    except (ValueError, msgspec.DecodeError, RecursionError) as decode_error:
        return Mismatch(IncorrectReason.INVALID_JSON, f"{subject}: {decode_error}")
    if error is None:
        return None
    path = "/".join(map(str, error.instance_path))
    return Mismatch(IncorrectReason.SCHEMA_VIOLATION, f"{subject}, at /{path}: {error.message}")
