"""The causes of failed requests, as stored in `errors[].cause` and in records."""

from enum import StrEnum

_HTTP_PREFIX = "HTTP"
REJECTION_STATUSES = frozenset({429, 502, 503, 504, 529})
"""The statuses with which a server or a gateway rejects load."""
INVALID_REQUEST_STATUSES = frozenset({400, 413, 422})
"""The statuses with which a server rejects a request for its content or size."""


class ErrorCause(StrEnum):
    """Every cause except an HTTP status, whose cause comes from `format_http_cause`.

    Fields that store a cause have the type `str`, so that they accept both kinds.
    """

    ABORTED = "Aborted"
    BAD_RESPONSE = "BadReply"
    CLIENT_RESOURCES = "ClientResources"
    CONNECT_FAILED = "ConnectFailed"
    DISCONNECTED = "Disconnected"
    DRAIN_LIMIT = "DrainLimit"
    DROPPED = "Dropped"
    ERROR_EVENT = "ErrorEvent"
    NO_TOKENS = "NoTokens"
    OTHER = "Other"
    STALLED = "Stalled"
    TIMEOUT = "Timeout"
    TOO_LARGE = "TooLarge"


def format_http_cause(status_code: int) -> str:
    """Return the cause of a request that failed with `status_code`, such as HTTP503."""
    return f"{_HTTP_PREFIX}{status_code}"


def parse_http_cause(cause: str) -> int | None:
    """Return the HTTP status code of `cause`, or None for any other cause."""
    digits = cause.removeprefix(_HTTP_PREFIX)
    return int(digits) if cause.startswith(_HTTP_PREFIX) and digits.isdecimal() else None
