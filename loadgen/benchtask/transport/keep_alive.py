"""Detects whether a server keeps a connection open after a response.

Some servers announce keep-alive and then close. A request written just before that close is lost,
and cannot be sent again, because the client cannot determine whether the server read it.
"""

from dataclasses import dataclass

CLOSE_WINDOW_NS = 1_000_000_000
"""A close within this time of a response is due to that response, and not to an idle timeout."""
INITIAL_REUSE_DELAY_NS = 100_000_000
CONFIRMATIONS_AFTER_CLOSE = 20


@dataclass(slots=True)
class KeepAlivePolicy:
    """Shared by all connection pools of one target, so that steps use the preflight's result."""

    reuse_delay_ns: int = INITIAL_REUSE_DELAY_NS
    """How long a connection must stay open after a response before it is used again."""
    _required_confirmations: int = 1

    def record_close(self) -> None:
        """Record that the server closed a connection, unannounced, just after a response."""
        self.reuse_delay_ns = CLOSE_WINDOW_NS
        self._required_confirmations = CONFIRMATIONS_AFTER_CLOSE

    def record_kept_open(self) -> None:
        """Record that a connection stayed open for `reuse_delay_ns` after a response."""
        self._required_confirmations -= 1
        if self._required_confirmations <= 0:
            self.reuse_delay_ns = 0
