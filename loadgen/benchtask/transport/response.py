"""The API-independent state of a response, and the interface that decodes its payloads."""

from array import array
from collections.abc import Callable
from typing import Protocol


class HttpResponse:
    __slots__ = (
        "batch_selector",
        "chunk_errors_ns",
        "chunk_timestamps_ns",
        "drop_reason",
        "error_cause",
        "error_message",
        "first_token_error_ns",
        "forced_token_count",
        "has_kernel_timestamps",
        "is_batched",
        "is_stream_complete",
        "is_streamed",
        "itl_weight",
        "last_received_ns",
        "last_token_error_ns",
        "retry_after_seconds",
        "send_error_ns",
        "status",
    )

    def __init__(self) -> None:
        self.status = 0
        """The HTTP status code, or 0 until the headers are complete."""
        self.retry_after_seconds: float | None = None
        self.drop_reason: str | None = None
        """The reason for which llm-d dropped the request, if it did."""
        self.last_received_ns = 0
        """The arrival time of the last read in monotonic nanoseconds, or 0 before the first."""
        self.is_streamed: bool | None = None
        """Whether the body is an event stream. It is None until the body starts."""
        self.is_stream_complete = False
        """Whether the event stream has ended. The end of the HTTP message may still be pending."""
        self.error_cause: str | None = None
        """The error cause, or None if the request has not failed."""
        self.error_message = ""
        self.chunk_timestamps_ns = array("q")
        """The arrival time of each token chunk, reconciled with the usage at the end."""
        self.first_token_error_ns = 0
        """The first token arrived at most this long before its timestamp, and not after it."""
        self.last_token_error_ns = 0
        """The same bound for the last token."""
        self.chunk_errors_ns: dict[int, int] | None = None
        """The same bound by chunk index, where it is not 0. A batched response has none."""
        self.send_error_ns = 0
        """How much later than its send time the client may have finished writing the request."""
        self.has_kernel_timestamps = False
        """Whether the arrival times come from the kernel. Otherwise they are read times."""
        self.is_batched = False
        """Whether chunks were read many at a time. Only the first and last times are measured."""
        self.itl_weight = 1
        """The inverse of the probability that this response was left unbatched."""
        self.forced_token_count = 0
        """The output length if the request forces one, or else 0."""
        self.batch_selector: Callable[[HttpResponse], bool] | None = None
        """Called at most once, to decide whether the rest of the stream is read in batches."""

    def record_error(self, cause: str, message: str) -> None:
        """Record an error, unless an earlier one is recorded."""
        if not self.error_cause:
            self.error_cause = cause
            self.error_message = message


class ResponseDecoder(Protocol):
    """Decodes the body of one response with a 2xx status, and decides whether it succeeded."""

    @property
    def end_marker(self) -> bytes | None:
        """The event data that ends a stream, if the API has such a marker."""

    @property
    def has_output(self) -> bool:
        """Whether a chunk that is certainly a token has been decoded."""

    def is_last_payload_output(self) -> bool:
        """Return True only if the payload that was decoded last is certainly a token."""

    def decode_payload(self, payload: bytes | bytearray, received_ns: int) -> bool:
        """Decode the data of one event, or a non-streaming body.

        Returns False, with no side effect, if `payload` is incomplete or malformed. Raises
        ResponseError if it reports an error.
        """

    def decode_payloads(self, payloads: list[bytes], received_ns: int) -> bool:
        """Decode the data of several events like `decode_payload`: all of them, or none."""

    def finish_response(self) -> None:
        """Handle the end of the body. Raise ResponseError unless the response is a success."""
