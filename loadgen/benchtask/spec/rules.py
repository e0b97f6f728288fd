"""Cross-field validation rules that Python and the API server both enforce."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel


@dataclass(frozen=True)
class ValidationRule:
    """A cross-field validation, as a CEL expression for the API server and a Python predicate.

    The two must be equivalent. The cluster tests compare them.
    """

    message: str
    cel: str
    predicate: Callable[[Any], bool]


def _count_set_fields(model: BaseModel, names: tuple[str, ...]) -> int:
    fields = type(model).model_fields.items()
    return sum(getattr(model, name) is not None for name, field in fields if field.alias in names)


def _build_count_expression(names: tuple[str, ...]) -> str:
    return " + ".join(f"(has(self.{name}) ? 1 : 0)" for name in names)


def require_exactly_one(*names: str) -> ValidationRule:
    return ValidationRule(
        f"set exactly one of {', '.join(names)}",
        f"{_build_count_expression(names)} == 1",
        lambda model: _count_set_fields(model, names) == 1,
    )


def require_at_most_one(*names: str) -> ValidationRule:
    return ValidationRule(
        f"set at most one of {', '.join(names)}",
        f"{_build_count_expression(names)} <= 1",
        lambda model: _count_set_fields(model, names) <= 1,
    )


def require_at_least_one(*names: str) -> ValidationRule:
    return ValidationRule(
        f"set at least one of {', '.join(names)}",
        f"{_build_count_expression(names)} >= 1",
        lambda model: _count_set_fields(model, names) >= 1,
    )


MIN_NOT_ABOVE_MAX = ValidationRule(
    "min must not be above max",
    "!has(self.min) || !has(self.max) || self.min <= self.max",
    lambda bounds: bounds.min is None or bounds.max is None or bounds.min <= bounds.max,
)
