"""Converts a trace's timestamps and durations to seconds."""

import re
from datetime import datetime
from typing import Literal

from benchtask.sources.containers.base import FileError, RowError
from benchtask.spec.trace import MAX_TRACE_SECONDS, TimeUnit
from benchtask.workloads.dataset.rows import build_type_error, describe_type
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.date_parser import DateOrderError, DateParser
from benchtask.workloads.trace.number_parser import NumberParser
from benchtask.workloads.trace.window import TimeWindow

_SECONDS_PER_UNIT: dict[TimeUnit, float] = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_NAIVE_EPOCH = datetime(1970, 1, 1)
_UNIT_HINT = "Set trace.timeUnit to s, ms, us or ns"
_MIN_UNIX_SECONDS = 1e9
_MAX_UNIX_SECONDS = 1e10
_MAX_PLAUSIBLE_RATE = 1000
_PRINTABLE_TIME = re.compile(r"[-+0-9.,:/ TZAPM]{1,40}( [A-Z]{3,4})?")

type _TimeKind = Literal["a number", "a date with a time zone", "a date without a time zone"]


class TimeParser:
    """Parses the times of one trace, in every pass. Its timestamps must all be of one kind."""

    def __init__(self, unit: TimeUnit | None, default_unit: TimeUnit | None) -> None:
        """`unit` is the task's setting. `default_unit` is the convention of the format."""
        self._unit = unit
        self._default_unit = default_unit
        self._kind: _TimeKind | None = None
        self._has_assumed_fraction = False
        self._date_parser = DateParser()
        self._number_parser = NumberParser()

    @property
    def has_wrong_assumption(self) -> bool:
        """Whether a later value disproved a date order or a separator that an earlier one used."""
        return self._date_parser.has_wrong_assumption or self._number_parser.has_wrong_assumption

    def parse_timestamp(
        self, line_number: int, column: str, value: object, column_unit: TimeUnit | None = None
    ) -> float:
        """`column_unit` is the unit that the column's name states."""
        # Only a date has a colon, and this test is much faster than the number pattern.
        is_date = isinstance(value, str) and ":" in value
        number = None if is_date else self._number_parser.parse_number(column, value)
        if number is None:
            moment = self._parse_datetime(line_number, column, value)
            if moment.tzinfo:
                self._check_kind(line_number, column, "a date with a time zone")
                return moment.timestamp()
            self._check_kind(line_number, column, "a date without a time zone")
            return (moment - _NAIVE_EPOCH).total_seconds()
        unit = self._unit or column_unit or self._assume_unit(line_number, column, number)
        self._check_kind(line_number, column, "a number")
        return number * _SECONDS_PER_UNIT[unit]

    def parse_duration(self, cells: TraceCells, column: str, unit: TimeUnit = "s") -> float | None:
        """Return None for a blank cell, and 0 for a negative value, which results from rounding."""
        value = cells.get_value(column)
        if value is None:
            return None
        number = self._number_parser.parse_number(column, value)
        if number is None or number * _SECONDS_PER_UNIT[unit] > MAX_TRACE_SECONDS:
            raise build_type_error(cells.line_number, column, "a duration under 10 years", value)
        return max(number * _SECONDS_PER_UNIT[unit], 0.0)

    def check_ambiguity(self) -> None:
        """Raise FileError if the whole trace does not determine how a time is read."""
        self._date_parser.check_ambiguity()
        self._number_parser.check_ambiguity()

    def check_rate(self, window: TimeWindow) -> None:
        """Refuse fractional timestamps that are too dense for an assumed unit below a second."""
        duration_seconds = window.max_seconds - window.min_seconds
        if self._has_assumed_fraction and duration_seconds * _MAX_PLAUSIBLE_RATE < window.row_count:
            raise FileError(
                f"found fractional timestamps that give over {_MAX_PLAUSIBLE_RATE:,} requests/s in "
                f"the format's unit, {self._default_unit}, so they may be seconds. {_UNIT_HINT}"
            )

    def _parse_datetime(self, line_number: int, column: str, value: object) -> datetime:
        text = str(value).strip().upper()
        try:
            moment = self._date_parser.parse_datetime(text)
        except DateOrderError as error:
            raise RowError(line_number, f"found {error} in {column}") from None
        if moment:
            return moment
        actual = text if _PRINTABLE_TIME.fullmatch(text) else describe_type(value)
        raise RowError(
            line_number,
            "expected a finite number or a date such as 2024-05-31 18:15:46.68+02:00 "
            f"in {column}, found {actual}",
        )

    def _assume_unit(self, line_number: int, column: str, number: float) -> TimeUnit:
        unit = self._default_unit
        if unit and not self._kind and number >= _MIN_UNIX_SECONDS:
            is_unix_time = _MIN_UNIX_SECONDS <= number * _SECONDS_PER_UNIT[unit] < _MAX_UNIX_SECONDS
            unit = unit if is_unix_time else None
        if unit is None:
            raise RowError(
                line_number,
                f"found a number of unknown unit in {column}. {_UNIT_HINT}, "
                "or format a spreadsheet's day numbers as dates",
            )
        self._has_assumed_fraction |= unit != "s" and not number.is_integer()
        return unit

    def _check_kind(self, line_number: int, column: str, kind: _TimeKind) -> None:
        self._kind = self._kind or kind
        if kind != self._kind:
            raise RowError(
                line_number, f"found {kind} in {column}, expected {self._kind} as in earlier rows"
            )
