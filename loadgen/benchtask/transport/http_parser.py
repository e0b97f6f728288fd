"""Parses the bytes of an HTTP/1.1 response, and passes its payloads to a decoder. It has no I/O."""

import time
from enum import Enum, auto
from http import HTTPStatus

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from benchtask.metrics.error_cause import ErrorCause, format_http_cause
from benchtask.transport.drop_reason import parse_drop_reason
from benchtask.transport.error_body import MAX_ERROR_BYTES, extract_error_message
from benchtask.transport.handler import ResponseError, ResponseOutcome, ResponseSource
from benchtask.transport.response import HttpResponse, ResponseDecoder
from benchtask.transport.response_timing import ResponseTiming
from benchtask.transport.retry_after import parse_retry_after
from benchtask.transport.sse import (
    DATA_PREFIX,
    ERROR_NAME_LINE,
    EVENT_END,
    NAME_PREFIX,
    EventStreamParser,
)

MAX_HEADER_BYTES = 256 * 1024
MAX_PAYLOAD_BYTES = 16 * 2**20
MAX_BODY_BYTES = 512 * 2**20
MIN_ERROR_STATUS = 300
"""Redirects are errors too, because they are not followed."""
_JSON_OR_HTML_PREFIXES = (b"{", b"[", b"<")
_EVENT_ENDINGS = (EVENT_END + b"\r\n", EVENT_END)
"""The last bytes of a read that ends with an event, with and without chunked encoding."""


class _Content(Enum):
    """What the body bytes of one read consist of."""

    ONE_PAYLOAD = auto()
    PAYLOADS = auto()
    """One or more complete events, and nothing after them."""
    OTHER = auto()


_ONE_PAYLOAD = _Content.ONE_PAYLOAD  # A global is faster to load than an enum member.


class ResponseParser:
    """The `ResponseHandler` that fills in `response`, with `decoder` for the API's payloads."""

    __slots__ = (
        "_body_buffer",
        "_body_parts",
        "_decoder",
        "_event_parser",
        "_headers",
        "_http_parser",
        "_is_between_events",
        "_is_connection_reusable",
        "_remaining_bytes",
        "_response",
        "_timing",
        "on_body",
    )

    def __init__(self, response: HttpResponse, decoder: ResponseDecoder) -> None:
        self._response = response
        self._decoder = decoder
        self._timing: ResponseTiming | None = None
        self._body_parts: list[bytes] = []
        self.on_body = self._body_parts.append  # This saves a Python call for each HTTP chunk.
        self._http_parser: HttpResponseParser | None = HttpResponseParser(self)
        """None once the response has ended, which also breaks the reference cycle."""
        self._event_parser = EventStreamParser(response, decoder)
        self._headers: dict[bytes, bytes] = {}
        self._body_buffer = bytearray()
        self._remaining_bytes = MAX_HEADER_BYTES
        """Negative once the response has ended, so that `on_data` needs only one test."""
        self._is_between_events = False
        self._is_connection_reusable = False

    def on_request_start(self, source: ResponseSource) -> None:
        self._timing = ResponseTiming(self._response, source)

    def read_pending_data(self) -> None:
        if self._timing:
            self._timing.source.read_pending_data()

    def on_data(
        self, data: bytes, received_ns: int, is_end_exact: bool = True
    ) -> ResponseOutcome | None:
        response = self._response
        response.last_received_ns = received_ns
        self._remaining_bytes -= len(data)
        try:
            self._http_parser.feed_data(data)  # type: ignore[union-attr]
        except HttpParserError, HttpParserUpgrade:
            self._parse_body()
            self._is_connection_reusable = False
            self._fail_response(ErrorCause.BAD_RESPONSE, "the response is not valid HTTP/1.1")
        content = self._parse_body()
        if timing := self._timing:
            is_end_exact = is_end_exact and data.endswith(_EVENT_ENDINGS)
            if not (is_end_exact and content is _ONE_PAYLOAD) and response.is_streamed is not None:
                timing.record_read_error(
                    is_last_chunk_exact=is_end_exact
                    and content is _Content.PAYLOADS
                    and self._decoder.is_last_payload_output()
                )
            if (
                len(response.chunk_timestamps_ns) >= timing.next_update_chunk_count
                and self._decoder.has_output
                and self._http_parser
            ):
                timing.update_read_mode(MAX_BODY_BYTES - self._remaining_bytes)
        if self._remaining_bytes >= 0:
            return None
        if self._http_parser:
            self._fail_response(ErrorCause.TOO_LARGE, self._format_size_error())
        self._finish_timing()
        return ResponseOutcome(
            is_connection_reusable=self._is_connection_reusable,
            is_success=not response.error_cause,
        )

    def on_close(self, error: ResponseError | None) -> None:
        response = self._response
        if response.is_stream_complete:  # Only the HTTP terminator is missing.
            self._finish_response()
        elif error:
            self._fail_response(error.cause, error.message)
        elif response.status >= MIN_ERROR_STATUS or self._is_delimited_by_close():
            self._finish_response()
        else:
            detail = (
                "before the end of the response"
                if response.last_received_ns
                else "with no response"
            )
            message = f"the server closed the connection {detail}"
            self._fail_response(ErrorCause.DISCONNECTED, message)
        if self._timing and response.is_streamed is not None and not response.is_stream_complete:
            # The timestamp of the last read may be that of the FIN.
            self._timing.record_read_error(is_last_chunk_exact=False)
        self._finish_timing()

    # httptools calls `on_body` and the next three methods. It parses all the bytes that it was
    # given, so it can call them after the response has ended.

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        if not self._http_parser:
            return
        status = self._http_parser.get_status_code()
        if status < HTTPStatus.OK:
            return
        self._response.status = status
        self._remaining_bytes = MAX_BODY_BYTES
        if status >= MIN_ERROR_STATUS:
            self._response.retry_after_seconds = parse_retry_after(self._headers, time.time())
            self._response.drop_reason = parse_drop_reason(self._headers)
        encoding = self._headers.get(b"content-encoding", b"").strip().lower()
        if encoding not in (b"", b"identity"):
            self._fail_response(
                format_http_cause(status)
                if status >= MIN_ERROR_STATUS
                else ErrorCause.BAD_RESPONSE,
                f"the response has Content-Encoding: {encoding.decode(errors='replace')}, "
                "and only identity is supported",
            )

    def on_message_complete(self) -> None:
        self._parse_body()
        if self._http_parser and self._response.status:
            self._is_connection_reusable = self._http_parser.should_keep_alive()
            self._finish_response()

    def _parse_body(self) -> _Content:
        """Parse the parts of the body that httptools has collected."""
        body = b"".join(self._body_parts)
        self._body_parts.clear()
        try:
            # Almost every read is one complete event, which bypasses the event stream parser.
            if self._is_between_events:
                line, _, remainder = body.partition(b"\n")
                if remainder != b"\n" and line.startswith(NAME_PREFIX) and line != ERROR_NAME_LINE:
                    line, _, remainder = remainder.partition(b"\n")
                payload = line.removeprefix(DATA_PREFIX)
                if (
                    remainder == b"\n"
                    and payload != line
                    and self._decoder.decode_payload(payload, self._response.last_received_ns)
                ):
                    return _ONE_PAYLOAD
            if body and self._http_parser and self._buffer_chunk(body):
                return _Content.PAYLOADS
        except ResponseError as error:
            self._fail_response(error.cause, error.message)
        return _Content.OTHER

    def _finish_timing(self) -> None:
        if self._timing:
            self._timing.finish_response()
            self._timing = None

    def _is_delimited_by_close(self) -> bool:
        has_length = b"content-length" in self._headers or b"transfer-encoding" in self._headers
        return bool(self._response.status) and not has_length

    def _format_size_error(self) -> str:
        if self._response.status:
            return f"the response body exceeds the limit of {MAX_BODY_BYTES} bytes"
        return f"the response headers exceed the limit of {MAX_HEADER_BYTES} bytes"

    def _buffer_chunk(self, chunk: bytes) -> bool:
        """Return True only if `chunk` ends with an event whose payload was decoded."""
        response = self._response
        ends_with_payload = False
        is_error = response.status >= MIN_ERROR_STATUS
        if response.is_streamed is None:
            chunk = chunk.lstrip()
            if not chunk:
                return False
            # The first byte determines the format, because gateways send a wrong Content-Type.
            response.is_streamed = not (is_error or chunk.startswith(_JSON_OR_HTML_PREFIXES))
        if response.is_streamed:
            ends_with_payload = self._event_parser.parse_chunk(chunk)
            self._is_between_events = self._event_parser.is_between_events()
            buffered_bytes = self._event_parser.count_buffered_bytes()
        else:
            self._body_buffer += chunk
            buffered_bytes = len(self._body_buffer)
        if is_error and buffered_bytes > MAX_ERROR_BYTES:
            self._finish_response()
        elif buffered_bytes > MAX_PAYLOAD_BYTES:
            subject = "an event" if response.is_streamed else "the non-streaming response body"
            message = f"{subject} exceeds the limit of {MAX_PAYLOAD_BYTES} bytes"
            raise ResponseError(ErrorCause.TOO_LARGE, message)
        return ends_with_payload

    def _finish_response(self) -> None:
        status = self._response.status
        if status >= MIN_ERROR_STATUS:
            self._fail_response(format_http_cause(status), self._format_http_error())
            return
        try:
            if self._response.is_streamed:
                self._event_parser.finish_stream()
            elif self._body_buffer:
                self._decode_body()
            self._decoder.finish_response()
        except ResponseError as error:
            self._fail_response(error.cause, error.message)
        self._stop_parsing()

    def _format_http_error(self) -> str:
        location = self._headers.get(b"location", b"").decode(errors="replace")
        if location:
            return f"a redirect to {location}, which is not followed"
        message = extract_error_message(bytes(self._body_buffer)).strip() or "no message"
        reason = self._response.drop_reason
        return f"dropped by llm-d ({reason}): {message}" if reason else message

    def _decode_body(self) -> None:
        if self._decoder.decode_payload(self._body_buffer, self._response.last_received_ns):
            return
        message = "the response body is not valid JSON for the API"
        if self._body_buffer.startswith(b"<"):
            page_text = extract_error_message(bytes(self._body_buffer))
            message = f"the response body is an HTML page: {page_text}"
        raise ResponseError(ErrorCause.BAD_RESPONSE, message)

    def _fail_response(self, cause: str, message: str) -> None:
        """End the response with an error, unless it has already ended."""
        if self._http_parser:
            self._response.record_error(cause, message)
            self._stop_parsing()

    def _stop_parsing(self) -> None:
        self._http_parser = None
        self._remaining_bytes = -1
        self._is_between_events = False
