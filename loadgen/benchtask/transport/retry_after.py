"""Parses the response headers with which a server requests a delay before the next request."""

import math
from datetime import UTC
from email.utils import parsedate_to_datetime


def parse_retry_after(headers: dict[bytes, bytes], wall_time: float) -> float | None:
    """Return the requested delay in seconds, or None. Header names must be in lower case.

    An HTTP date is relative to the response's `Date`, if any, which cancels clock skew.
    """
    milliseconds = _parse_number(headers.get(b"retry-after-ms", b""))
    if milliseconds is not None:
        return milliseconds / 1000
    value = headers.get(b"retry-after")
    if value is None:
        return None
    retry_time = _parse_date(value)
    if retry_time is None:
        return _parse_number(value)
    response_time = _parse_date(headers.get(b"date", b"")) or wall_time
    return max(retry_time - response_time, 0)


def _parse_number(value: bytes) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None


def _parse_date(value: bytes) -> float | None:
    try:
        date = parsedate_to_datetime(value.decode("latin-1"))
    except ValueError, OverflowError:
        return None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
