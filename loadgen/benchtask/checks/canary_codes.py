"""Canary codes. Each has a checksum, so any process recognizes one without a shared table."""

import hashlib
import re

_PREFIX = "KX"
_PART_BYTES = 4  # A miscopied code has a valid checksum with a probability of 2**-32.
_PART_PATTERN = f"([0-9A-F]{{{2 * _PART_BYTES}}})"
_CODE_PATTERN = re.compile(_PREFIX + _PART_PATTERN + _PART_PATTERN)


def create_code(key: str) -> str:
    """Return the code for `key`, which must be unique to the request."""
    payload = _hash_text(key)
    return _PREFIX + payload + _hash_text(payload)


def find_codes(text: str) -> list[str]:
    """Return the codes in `text` that have a valid checksum, in upper case."""
    return [
        match[0]
        for match in _CODE_PATTERN.finditer(text.upper())
        if match[2] == _hash_text(match[1])
    ]


def _hash_text(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=_PART_BYTES).hexdigest().upper()
