"""Formats numbers and sanitizes untrusted text for display."""

import re
from collections.abc import Iterable, Sequence

# Control characters, line separators, bidirectional overrides, and characters that are invalid in
# UTF-8 or XML.
_UNSAFE_CHARACTERS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+",
)
_MIN_THREE_DIGIT_VALUE = 99.95  # The smallest value that rounds to 100 with one decimal.
_MAX_DECIMALS = 6
_MAX_INCOMPLETE_PERCENT = 99.99
_TWO_DECIMAL_PERCENT_THRESHOLD = 99.9


def sanitize_text(text: str) -> str:
    """Return `text` as one line, without the control characters that a terminal would execute."""
    return _UNSAFE_CHARACTERS.sub(" ", text)


def format_number(value: float | None) -> str:
    """Format `value` with at least three significant digits and no exponent, or None as a dash."""
    if value is None:
        return "-"
    if isinstance(value, int) or abs(value) >= _MIN_THREE_DIGIT_VALUE or value == 0:
        return f"{value:,.0f}"
    decimals = 1
    while decimals < _MAX_DECIMALS and abs(value) < _MIN_THREE_DIGIT_VALUE / 10**decimals:
        decimals += 1
    return f"{value:.{decimals}f}"


def format_cost(value: float) -> str:
    """Format a cost with two decimals or, below 1, with three significant digits."""
    return f"{value:,.2f}" if value >= 1 else format_number(value)


def format_percent(value: float | None) -> str:
    """Format a percentage. It is never rounded up to 100, which would hide a failed request."""
    if value is not None and _TWO_DECIMAL_PERCENT_THRESHOLD < value < 100:
        return f"{min(value, _MAX_INCOMPLETE_PERCENT):.2f}"
    return format_number(value)


def format_step_ranges(step_numbers: Iterable[int]) -> str:
    """Format step numbers as ranges, such as "Steps 1-3, 7"."""
    numbers = set(step_numbers)
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    ranges = [
        str(start) if start == end else f"{start}-{end}"
        for start, end in zip(starts, ends, strict=True)
    ]
    noun = "Steps" if len(numbers) > 1 else "Step"
    return f"{noun} {', '.join(ranges)}"


def join_phrases(phrases: Sequence[str]) -> str:
    """Join `phrases` as in "a, b and c"."""
    return " and ".join(filter(None, (", ".join(phrases[:-1]), *phrases[-1:])))
