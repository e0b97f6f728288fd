"""Splits a stream of server-sent events (SSE) into payloads."""

import re

from benchtask.metrics.error_cause import ErrorCause
from benchtask.transport.error_body import extract_error_message
from benchtask.transport.handler import ResponseError
from benchtask.transport.response import HttpResponse, ResponseDecoder

DATA_PREFIX = b"data: "
NAME_PREFIX = b"event: "
ERROR_NAME_LINE = NAME_PREFIX + b"error"
EVENT_END = b"\n\n"
_NAMED_EVENT_SEPARATOR = re.compile(rb"\n\nevent: (?!error)[^\n]*+\ndata: ")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class EventStreamParser:
    """Passes each event's data to a decoder. Raises ResponseError for an error or invalid event."""

    __slots__ = (
        "_data_buffer",
        "_decoder",
        "_end_event",
        "_ends_with_cr",
        "_is_error_event",
        "_line_buffer",
        "_response",
    )

    def __init__(self, response: HttpResponse, decoder: ResponseDecoder) -> None:
        self._response = response
        self._decoder = decoder
        self._end_event = (
            DATA_PREFIX + decoder.end_marker + EVENT_END if decoder.end_marker else b""
        )
        self._line_buffer = bytearray()
        self._data_buffer = bytearray()
        self._is_error_event = False
        self._ends_with_cr = False

    def count_buffered_bytes(self) -> int:
        return len(self._line_buffer) + len(self._data_buffer)

    def is_between_events(self) -> bool:
        """Return whether the next byte starts a new event."""
        has_partial_event = self._line_buffer or self._data_buffer or self._is_error_event
        return not (has_partial_event or self._response.is_stream_complete)

    def parse_chunk(self, chunk: bytes) -> bool:
        """Parse the next bytes. Return True only if they end with a payload that was decoded."""
        if chunk.startswith((DATA_PREFIX, NAME_PREFIX)) and self.is_between_events():
            chunk = self._decode_leading_events(chunk)
            if not chunk:
                return True
            if chunk == self._end_event:
                self._response.is_stream_complete = True
                return False
        self._parse_lines(chunk)
        return False

    def _decode_leading_events(self, chunk: bytes) -> bytes:
        """Decode the complete events in bulk if each has one data line. Return the other bytes."""
        end_index = chunk.removesuffix(self._end_event).rfind(EVENT_END)
        if end_index < 0:
            return chunk
        if chunk.startswith(DATA_PREFIX):
            payloads = chunk[len(DATA_PREFIX) : end_index].split(EVENT_END + DATA_PREFIX)
        else:
            unmatched, *payloads = _NAMED_EVENT_SEPARATOR.split(EVENT_END + chunk[:end_index])
            if unmatched:
                return chunk
        if self._decoder.decode_payloads(payloads, self._response.last_received_ns):
            self._ends_with_cr = False
            return chunk[end_index + len(EVENT_END) :]
        return chunk

    def _parse_lines(self, chunk: bytes) -> None:
        chunk = self._normalize_line_endings(chunk)
        self._line_buffer += chunk
        if b"\n" in chunk:
            *lines, self._line_buffer = self._line_buffer.split(b"\n")
            for line in lines:
                self._parse_line(line)

    def finish_stream(self) -> None:
        """Decode a last event that no blank line terminates."""
        if not self._response.is_stream_complete:
            self._parse_line(self._line_buffer)
            self._parse_line(bytearray())

    def _normalize_line_endings(self, chunk: bytes) -> bytes:
        """Convert CRLF and CR to LF. A CRLF may be split between two chunks."""
        remainder = chunk.removeprefix(b"\n") if self._ends_with_cr else chunk
        self._ends_with_cr = chunk.endswith(b"\r")
        return remainder.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _parse_line(self, line: bytearray) -> None:
        if self._response.is_stream_complete:
            return
        field_name, _, value = line.removeprefix(_BYTE_ORDER_MARK).partition(b":")
        if field_name == b"event":
            self._is_error_event = value.strip() == b"error"
        elif field_name == b"data" and value.strip():
            self._parse_data_field(value)
        elif not line:
            if self._data_buffer and not self._decode_data(self._data_buffer):
                message = "an event in the stream is not valid JSON for the API"
                raise ResponseError(ErrorCause.BAD_RESPONSE, message)
            self._data_buffer.clear()
            self._is_error_event = False

    def _parse_data_field(self, value: bytearray) -> None:
        if not self._data_buffer:
            if bytes(value.strip()) == self._decoder.end_marker:
                self._response.is_stream_complete = True
                return
            # A complete first line is decoded at once, because the blank line may arrive later.
            if self._decode_data(value):
                return
        self._data_buffer += value + b"\n"

    def _decode_data(self, data: bytearray) -> bool:
        if self._is_error_event:
            raise ResponseError(ErrorCause.ERROR_EVENT, extract_error_message(bytes(data.strip())))
        return self._decoder.decode_payload(data, self._response.last_received_ns)
