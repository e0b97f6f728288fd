"""Decides whether an answer contains an expected word, number or multiple-choice letter."""

import re
from collections.abc import Sequence

_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
# A hyphen after a word or a number is not a minus sign.
_NUMBER_BEFORE = re.compile(r"(?<=\d)|(?<=\d\.)|(?<=(?<!\w)[-\u2212])")
_NUMBER_AFTER = re.compile(r"\d|\.0*[1-9]")
# The first alternative consumes the article and the pronoun, so that the second skips them.
_SINGLE_LETTER = re.compile(
    r"""
    (?: \b[aI] | (?:^|[.!?:]\s) [ *]{0,4} A ) \ (?!is\b|because\b) (?=[a-z0-9])
    | (?<![A-Za-z0-9]) (?<![A-Za-z]['\u2019.-]) (?P<letter>[A-Za-z]) (?![A-Za-z0-9])
      (?!['\u2019.-][A-Za-z])
    """,
    re.VERBOSE | re.MULTILINE,
)


def contains_expected_text(answer: str, expected_texts: Sequence[str]) -> bool:
    """Find any of `expected_texts`, ignoring case, thousands separators and whitespace length."""
    normalized_answer = _normalize_text(answer)
    return any(
        _contains_whole_text(normalized_answer, expected)
        and (not _is_single_letter(expected) or _contains_choice(answer, expected))
        for expected in map(_normalize_text, expected_texts)
    )


def _is_single_letter(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text.isalpha()


def _contains_choice(answer: str, letter: str) -> bool:
    return letter in map(str.lower, _SINGLE_LETTER.findall(answer))


def _normalize_text(text: str) -> str:
    return _THOUSANDS_SEPARATOR.sub("", " ".join(text.casefold().split()))


def _contains_whole_text(answer: str, expected: str) -> bool:
    """Part of a longer word or number is no match: "no" is not in "know", nor 42 in 42.5."""
    start = answer.find(expected)
    while start >= 0:
        end = start + len(expected)
        extends_number = (expected[0].isdigit() and _NUMBER_BEFORE.match(answer, start)) or (
            expected[-1].isdigit() and _NUMBER_AFTER.match(answer, end)
        )
        if not (extends_number or _splits_word(answer, start) or _splits_word(answer, end)):
            return True
        start = answer.find(expected, start + 1)
    return False


def _splits_word(text: str, index: int) -> bool:
    """`text` is in lower case. A script with no case, such as Chinese, may have no spaces."""
    return 0 < index < len(text) and text[index - 1].islower() and text[index].islower()
