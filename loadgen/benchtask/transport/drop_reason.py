"""Reads the header in which llm-d says why it dropped a request."""

import re
from collections.abc import Mapping

_HEADER = b"x-llm-d-request-dropped-reason"
_REASON_PATTERN = re.compile(rb"[a-z][a-z-]{0,39}")


def parse_drop_reason(headers: Mapping[bytes, bytes]) -> str | None:
    """Return a reason such as rejected-saturated. The keys of `headers` are in lower case."""
    reason = headers.get(_HEADER, b"").strip()
    return reason.decode() if _REASON_PATTERN.fullmatch(reason) else None
