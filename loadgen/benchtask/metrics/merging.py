"""The base of the metrics that merge field by field."""

import functools
import operator
from collections.abc import Callable
from typing import Any, Self, cast

from benchtask.spec.model import Model


def add_by_key(left: dict[str, Any], right: dict[str, Any]) -> dict[str, Any]:
    sums = {key: left[key] + right[key] for key in left.keys() & right.keys()}
    return dict(sorted((left | right | sums).items()))


class MergeableModel(Model):
    """Fields merge by addition, unless their annotation names another function."""

    def __add__(self, other: Self) -> Self:
        merged_fields: dict[str, Any] = {}
        for name, field in type(self).model_fields.items():
            merge: Callable[[Any, Any], Any] = field.metadata[0] if field.metadata else operator.add
            operands = (getattr(self, name), getattr(other, name))
            values = [value for value in operands if value is not None]
            merged_fields[name] = functools.reduce(merge, values) if values else None
        return cast("Self", self.model_construct(**merged_fields))
