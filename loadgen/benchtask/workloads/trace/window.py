"""Selects the requests from `startSeconds` to `endSeconds` of a trace."""

import math

from benchtask.spec.trace import Trace

TIME_DECIMALS = 6
"""Times are rounded to microseconds, which is the precision of Unix time in a float."""
_TIME_RESOLUTION_SECONDS = 10**-TIME_DECIMALS


class TimeWindow:
    """The times from `startSeconds` to `endSeconds` after the trace's earliest timestamp.

    Unless `origin_seconds` is given, the first row is assumed to be the earliest. If a later row
    disproves that, `has_wrong_origin` is set, and the trace must be read again.
    """

    def __init__(self, settings: Trace, origin_seconds: float | None = None) -> None:
        self._start_seconds = settings.start_seconds or 0.0
        self._end_seconds = settings.end_seconds or math.inf
        self._origin_seconds = origin_seconds
        self.is_bounded = bool(settings.start_seconds or settings.end_seconds)
        self.has_wrong_origin = False
        self.row_count = 0
        """The number of timestamps, including those outside the window."""
        self.min_seconds = math.inf
        self.max_seconds = -math.inf

    def add_timestamp(self, seconds: float) -> None:
        self.row_count += 1
        # This runs for every row, and comparisons are faster than `min` and `max`.
        if seconds < self.min_seconds:
            self.min_seconds = seconds
        if seconds > self.max_seconds:
            self.max_seconds = seconds
        if self._origin_seconds is None:
            self._origin_seconds = seconds
        elif seconds < self._origin_seconds and self.is_bounded:
            self.has_wrong_origin = True

    def __contains__(self, seconds: float) -> bool:
        if not self.is_bounded or self._origin_seconds is None:
            return True
        offset_seconds = seconds - self._origin_seconds
        # Rounding is slow, and cannot move a time that is further out into the window.
        is_near_window = (
            self._start_seconds - _TIME_RESOLUTION_SECONDS
            <= offset_seconds
            <= self._end_seconds + _TIME_RESOLUTION_SECONDS
        )
        if self.has_wrong_origin or not is_near_window:
            return False
        return self._start_seconds <= round(offset_seconds, TIME_DECIMALS) < self._end_seconds
