"""Classifies text by its characters as a readable name or as a possible generated key."""

import re

# Random base62 or hexadecimal text changes character class about every second character.
MIN_MEAN_WORD_LENGTH = 3.0
MIN_LONG_NAME_WORD_LENGTH = 4.0  # The mean, for a name of more than MAX_SHORT_NAME_WORDS words.
MAX_SHORT_NAME_WORDS = 3
MAX_ABBREVIATION_LENGTH = 7  # Such as "8x22B" or "w4a16".
MAX_WORD_LENGTH = 14
MAX_NUMBER_LENGTH = 8  # Such as a date.
MAX_EMBEDDED_NUMBER_LENGTH = 4  # Such as the year in "report2026".

_ALPHANUMERIC_RUN = re.compile(r"[A-Za-z0-9]+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_CONSONANT_SEQUENCE = re.compile(r"(?i)[b-df-hj-np-tv-xz]{6}")
_HEXADECIMAL = re.compile(r"(?i)[0-9a-f]+")
_VENDOR_PREFIX = r"(?:sk[-_]|hf_|gsk_|gh[opsu]_|github_pat_|glpat-|nvapi-|xox[abp]-|AIza|AKIA|eyJ)"
_VENDOR_KEY = re.compile(rf"(?<![A-Za-z0-9]){_VENDOR_PREFIX}[-\w.]{{4,}}", re.ASCII)
_TOKEN = re.compile(r"[-\w]{20,}", re.ASCII)
_MIXED_RUN = re.compile(r"[A-Za-z0-9]{16,}")


def is_readable(text: str) -> bool:
    """Return whether `text` consists only of words, short numbers and abbreviations."""
    return not _VENDOR_KEY.search(text) and all(
        map(_is_readable_run, _ALPHANUMERIC_RUN.findall(text))
    )


def _is_readable_run(run: str) -> bool:
    if len(run) <= MAX_ABBREVIATION_LENGTH:
        return True
    if _HEXADECIMAL.fullmatch(run):
        return run.isdecimal() and len(run) <= MAX_NUMBER_LENGTH
    words = _WORD.findall(run)
    is_long_name = len(words) > MAX_SHORT_NAME_WORDS
    min_mean_length = MIN_LONG_NAME_WORD_LENGTH if is_long_name else MIN_MEAN_WORD_LENGTH
    return len(run) / len(words) >= min_mean_length and all(map(_is_readable_word, words))


def _is_readable_word(word: str) -> bool:
    if word.isdecimal():
        return len(word) <= MAX_EMBEDDED_NUMBER_LENGTH
    return len(word) <= MAX_WORD_LENGTH and not _CONSONANT_SEQUENCE.search(word)


def find_generated_keys(text: str) -> list[str]:
    """Return the long tokens in `text` that have the pattern of a generated API key.

    Unlike `is_readable`, this accepts commit hashes, image digests, UUIDs and pod names.
    """
    return [token for token in _TOKEN.findall(text) if _is_generated_key(token)]


def _is_generated_key(token: str) -> bool:
    if vendor_key := _VENDOR_KEY.search(token):
        return not all(map(_is_readable_run, _ALPHANUMERIC_RUN.findall(vendor_key[0])))
    return any(
        run not in (run.lower(), run.upper())
        and len(run) / len(_WORD.findall(run)) < MIN_MEAN_WORD_LENGTH
        for run in _MIXED_RUN.findall(token)
    )


def is_variable_name(text: str) -> bool:
    """Return whether `text` is a conventional environment variable name, such as HF_TOKEN."""
    return text.isupper() and is_readable(text)
