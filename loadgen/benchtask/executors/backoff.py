"""Computes the delay of a closed-loop slot after a failed request."""

import random

from benchtask.apis.response import Response
from benchtask.metrics.error_cause import INVALID_REQUEST_STATUSES, REJECTION_STATUSES, ErrorCause

INITIAL_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 2.0
MAX_DOUBLINGS = 16
JITTER_FRACTION = 0.25  # Jitter keeps slots that failed together from retrying together.
CONNECTION_FAILURE_CAUSES = frozenset(
    {ErrorCause.CONNECT_FAILED, ErrorCause.DISCONNECTED, ErrorCause.CLIENT_RESOURCES}
)


def compute_backoff_seconds(response: Response, failure_count: int, max_seconds: float) -> float:
    """Return the delay after `response`, the slot's `failure_count`-th consecutive failure.

    A rejection or a connection failure backs off at once. Another server error backs off only when
    it repeats, so that occasional errors do not lower the load. Retry-After is honored up to
    `max_seconds`.
    """
    if response.status in INVALID_REQUEST_STATUSES:  # The next request can be valid.
        return 0.0
    is_rejection = (
        response.status in REJECTION_STATUSES or response.error_cause in CONNECTION_FAILURE_CAUSES
    )
    doublings = failure_count - 1 if is_rejection else failure_count - 2
    seconds = 0.0
    if doublings >= 0:
        seconds = INITIAL_BACKOFF_SECONDS * 2 ** min(doublings, MAX_DOUBLINGS)
        seconds = min(seconds, MAX_BACKOFF_SECONDS) * random.uniform(1 - JITTER_FRACTION, 1)
    return max(seconds, min(response.retry_after_seconds or 0, max_seconds))
