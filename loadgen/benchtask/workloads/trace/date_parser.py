"""Parses dates whose order of day, month and year is determined by the trace's other dates."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from typing import Literal

from benchtask.sources.containers.base import FileError

type _DateOrder = Literal["day first", "month first", "year first"]
type _DatesByOrder = dict[_DateOrder, date]

_CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d\d?)(?P<rest>:\d\d(:\d\d([.,]\d+)?)?)(?![\d:])\s*((?P<period>[AP])\.?M\.?)?"
    r"\s*(?P<utc>Z|UTC|GMT)?(?P<offset>[-+]\d\d(:?\d\d)?)?"
)
_DATE_FIELD = re.compile(r"\d+(?:\.\d+)*|[^\W\d]+")
_NAME_LENGTH = 3
_IGNORED_WORDS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN", "AT", "T")
_HOURS_PER_PERIOD = 12
# Each separator becomes a space, except for dots, with which no locale puts the month first.
_COMMON_FORMATS = (
    *("%Y %m %d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y"),
)
_FORMATS_BY_ORDER: dict[_DateOrder, tuple[str, ...]] = {
    "day first": (*_COMMON_FORMATS, "%d %m %Y", "%d %m %y"),
    "month first": (*_COMMON_FORMATS, "%m %d %Y", "%m %d %y"),
    "year first": (*_COMMON_FORMATS, "%y %m %d"),
}


class DateOrderError(Exception):
    """A date is valid, but not in an order that the earlier dates allow."""


class DateParser:
    """Assumes the first order that fits every date so far."""

    def __init__(self) -> None:
        self.has_wrong_assumption = False
        """Whether a date was misread. A second pass with this parser reads it correctly."""
        self._orders = list(_FORMATS_BY_ORDER)
        self._dates_by_text: dict[str, _DatesByOrder] = {}
        self._has_iso_date = False

    def parse_datetime(self, text: str) -> datetime | None:
        """Return None if `text`, which is in upper case, is not a date. Raises DateOrderError."""
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return self._parse_regional_datetime(text)
        self._has_iso_date = True
        return moment

    def check_ambiguity(self) -> None:
        """Raise FileError if the dates fit several orders, which give different intervals."""
        assumed_order, *other_orders = self._orders
        for order in other_orders:
            texts_by_shift = {
                (dates[order] - dates[assumed_order]).days: text
                for text, dates in self._dates_by_text.items()
            }
            shifts = {*texts_by_shift, 0} if self._has_iso_date else texts_by_shift
            if len(shifts) > 1:
                example = next(text for shift, text in texts_by_shift.items() if shift)
                raise FileError(
                    f"found dates such as {example.replace(' ', '/')} that may be {assumed_order} "
                    f"or {order}, which gives different intervals. Save dates as 2024-05-31"
                )

    def _parse_regional_datetime(self, text: str) -> datetime | None:
        clock = _CLOCK.search(text)
        try:
            time_of_day = _parse_clock(clock) if clock else time()
        except ValueError:
            return None
        day = self._parse_date(text.replace(clock[0], " ", 1) if clock else text)
        return datetime.combine(day, time_of_day) if day else None

    def _parse_date(self, text: str) -> date | None:
        fields = [
            field[:_NAME_LENGTH] if field.isalpha() else field
            for field in _DATE_FIELD.findall(text)
        ]
        text = " ".join(field for field in fields if field not in _IGNORED_WORDS)
        if text not in self._dates_by_text:
            if not (dates := _parse_in_each_order(text)):
                return None
            self._narrow_orders(dates)
            self._dates_by_text[text] = dates
        return self._dates_by_text[text][self._orders[0]]

    def _narrow_orders(self, new_dates: _DatesByOrder) -> None:
        orders = [order for order in self._orders if order in new_dates]
        if not orders:
            raise DateOrderError(
                f"a date that is {' or '.join(new_dates)} "
                f"after dates that are {' or '.join(self._orders)}"
            )
        if orders[0] != self._orders[0] and self._dates_by_text:
            self.has_wrong_assumption = True
        self._orders = orders


def _parse_clock(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["period"] and hour <= _HOURS_PER_PERIOD:
        hour = hour % _HOURS_PER_PERIOD + (_HOURS_PER_PERIOD if clock["period"] == "P" else 0)
    zone = clock["offset"] or ("Z" if clock["utc"] else "")
    return time.fromisoformat(f"{hour:02}{clock['rest']}{zone}")


def _parse_in_each_order(text: str) -> _DatesByOrder:
    dates: _DatesByOrder = {}
    for order, date_formats in _FORMATS_BY_ORDER.items():
        for date_format in date_formats:
            with suppress(ValueError):
                dates[order] = date.strptime(text, date_format)
    return dates
