"""Extracts the message from the body of an error response."""

import re

import msgspec

JSON_DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
MAX_ERROR_BYTES = 64 * 1024


def extract_error_message(body: bytes) -> str:
    """Return the server's message from a JSON error in any common format, HTML or plain text."""
    try:
        value = msgspec.json.decode(body)
    except JSON_DECODE_ERRORS:
        text = body[:MAX_ERROR_BYTES].decode(errors="replace")
        title_match = re.search(r"(?i)<title>([^<]+)", text)
        return title_match[1] if title_match else re.sub(r"<[^<>]*>", " ", text)
    while isinstance(value, dict):
        nested_value = value.get("message") or value.get("error") or value.get("detail")
        if not nested_value:
            break
        value = nested_value
    return str(value)[:MAX_ERROR_BYTES]
