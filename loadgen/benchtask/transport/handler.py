"""The interface between a connection and the code that reads a response from it."""

from dataclasses import dataclass
from typing import Protocol


class ResponseError(Exception):
    """A request failed. `cause` is the error cause that results report."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message


@dataclass(slots=True, kw_only=True)
class ResponseOutcome:
    """The properties of a completed response that determine the reuse of its connection."""

    is_connection_reusable: bool
    is_success: bool


class ResponseSource(Protocol):
    """The connection from which a handler receives a response."""

    @property
    def has_kernel_timestamps(self) -> bool:
        """Whether every read of this response had a kernel timestamp."""

    @property
    def send_error_ns(self) -> int:
        """How much the client may have delayed the end of the request's write."""

    def measure_read_error(self) -> int:
        """Return how long before its timestamp a byte of the last read may have arrived."""

    def set_read_mode(self, *, is_urgent: bool, low_water_bytes: int = 1) -> None:
        """Set whether data is read ahead of other work, and how much may accumulate first."""

    def read_pending_data(self) -> None:
        """Pass any data that has arrived to the handler now."""


class ResponseHandler(Protocol):
    """Receives one response. It ends when `on_data` returns an outcome, or with `on_close`."""

    def on_request_start(self, source: ResponseSource) -> None:
        """Handle the start of a write. A request that the server did not read starts again."""

    def on_data(
        self, data: bytes, received_ns: int, is_end_exact: bool = True
    ) -> ResponseOutcome | None:
        """Handle bytes that had arrived by `received_ns`. Return None if more must follow.

        `is_end_exact` is whether `received_ns` is the arrival time of the last byte of `data`.
        """

    def on_close(self, error: ResponseError | None) -> None:
        """Handle a close by the server if `error` is None, or else a failure on the client."""

    def read_pending_data(self) -> None:
        """Handle any data that has arrived and is still unread."""
