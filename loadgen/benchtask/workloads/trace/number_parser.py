"""Parses numbers whose decimal and thousands separators are determined by their column."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field

from benchtask.sources.containers.base import FileError

_UNGROUPED_NUMBER = re.compile(r"[-+]?(?=[.,]?\d)\d*+(?P<decimal>[.,])?\d*+([eE][-+]?\d+)?")
_GROUPED_NUMBER = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<group>[.,' \u00a0\u2019\u202f])\d{3}((?P=group)\d{3})*"
    r"((?!(?P=group))(?P<decimal>[.,])\d+)?"
)
_DECIMAL_BY_GROUP_SEPARATOR = {",": ".", ".": ","}


@dataclass(slots=True)
class _ColumnNotation:
    decimal_separators: set[str] = field(default_factory=set)
    """Those that the column's unambiguous values show."""
    has_plain_integer: bool = False
    ambiguous_texts: dict[str, str] = field(default_factory=dict)
    """For each separator, a value such as 1,234, in which it may separate thousands or decimals."""
    has_assumed_point: bool = False

    @property
    def has_decimal_comma(self) -> bool:
        return self.decimal_separators == {","}


class NumberParser:
    """Assumes a decimal point in each column, until one of its values shows a decimal comma."""

    def __init__(self) -> None:
        self._notations: defaultdict[str, _ColumnNotation] = defaultdict(_ColumnNotation)

    @property
    def has_wrong_assumption(self) -> bool:
        """Whether a value was misread. A second pass with this parser reads it correctly."""
        notations = self._notations.values()
        return any(item.has_assumed_point and item.has_decimal_comma for item in notations)

    def parse_number(self, column: str, value: object) -> float | None:
        """Return None if `value` is not a finite number."""
        try:
            if type(value) is int or type(value) is float:
                number = float(value)
            else:
                number = float(self._normalize_text(self._notations[column], str(value).strip()))
        except OverflowError:
            return None
        return number if math.isfinite(number) else None

    def check_ambiguity(self) -> None:
        """Raise FileError if a column's values do not determine its decimal separator."""
        for column, notation in self._notations.items():
            if len(notation.decimal_separators) == 1:
                continue
            # Grouped integers would include some below 1,000, so a column of only such values as
            # 1.234 has three decimals.
            has_other_forms = notation.has_plain_integer or notation.decimal_separators
            for separator, text in notation.ambiguous_texts.items():
                if separator == "," or has_other_forms:
                    raise FileError(
                        f"found {text} in {column}, and the other values do not show whether "
                        f"`{separator}` separates thousands or decimals. Remove thousands "
                        f"separators, or write one value with other decimals, as in 0{separator}0"
                    )

    @staticmethod
    def _normalize_text(notation: _ColumnNotation, text: str) -> str:
        """Return `text` in Python's notation, or "nan", and add what it shows to `notation`."""
        if text.isdecimal():
            notation.has_plain_integer = True
            return text
        ungrouped = _UNGROUPED_NUMBER.fullmatch(text)
        grouped = _GROUPED_NUMBER.fullmatch(text)
        if ungrouped and grouped:
            separator = grouped["group"]
            notation.ambiguous_texts.setdefault(separator, text)
            notation.has_assumed_point |= not notation.has_decimal_comma
            is_decimal = separator == ("," if notation.has_decimal_comma else ".")
            return text.replace(separator, "." if is_decimal else "")
        if grouped:
            decimal = grouped["decimal"] or _DECIMAL_BY_GROUP_SEPARATOR.get(grouped["group"])
            text = text.replace(grouped["group"], "")
        elif ungrouped:
            decimal = ungrouped["decimal"]
        else:
            return "nan"
        if decimal:
            notation.decimal_separators.add(decimal)
        return text.replace(",", ".")
