"""The decoding steps that all APIs that generate tokens share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from msgspec import json

from benchtask.apis.answer import AnswerDetector
from benchtask.apis.response import Response, validate_token_count
from benchtask.apis.token_times import StreamEvidence, reconcile_chunks
from benchtask.apis.tool_calls import assemble_tool_calls
from benchtask.metrics.error_cause import ErrorCause
from benchtask.transport.error_body import JSON_DECODE_ERRORS, extract_error_message
from benchtask.transport.handler import ResponseError

_ABORT_FINISH_REASONS = ("abort", "error", "cancelled", "failed")


class GenerationDecoder[EventT](ABC):
    """A `ResponseDecoder` whose subclass reads the events of one API.

    Once `_needs_only_timestamps` is true, a subclass records a token without a call, by appending
    its time to `_timestamps_ns`. `_needs_only_reasoning_timestamps` allows that for reasoning.
    """

    __slots__ = (
        "_answer_detector",
        "_evidence",
        "_has_answer",
        "_last_event",
        "_needs_only_reasoning_timestamps",
        "_needs_only_timestamps",
        "_reasoning_chunk_count",
        "_response",
        "_timestamps_ns",
        "_tool_call_fragments",
        "has_output",
    )

    # Gateways also send this marker on the APIs that do not define it.
    end_marker = b"[DONE]"
    event_decoder: ClassVar[json.Decoder[Any]]

    def __init__(self, response: Response) -> None:
        self._response = response
        self._timestamps_ns = response.chunk_timestamps_ns
        self._evidence = StreamEvidence()
        self._answer_detector = AnswerDetector(response.starts_in_reasoning)
        self._tool_call_fragments: list[Any] = []
        self.has_output = False
        self._has_answer = False
        self._needs_only_timestamps = False
        self._needs_only_reasoning_timestamps = False
        self._reasoning_chunk_count = 0
        """The number of chunks before the answer."""
        self._last_event: EventT | None = None

    @abstractmethod
    def _record_events(self, events: Sequence[EventT], received_ns: int) -> None:
        """Record the events of one read. This runs for every token."""

    @abstractmethod
    def _is_output_event(self, event: EventT) -> bool:
        """Return True only if `event` is certainly a token."""

    def _get_missing_end(self) -> str | None:
        """Return the name of the event that must end the stream, if it has not arrived."""
        return None if self._response.finish_reason else "terminal event"

    def is_last_payload_output(self) -> bool:
        return self._last_event is not None and self._is_output_event(self._last_event)

    def decode_payload(self, payload: bytes | bytearray, received_ns: int) -> bool:
        try:
            event = self.event_decoder.decode(payload)
        except JSON_DECODE_ERRORS:
            return False
        self._record_events((event,), received_ns)
        self._last_event = event
        return True

    def decode_payloads(self, payloads: list[bytes], received_ns: int) -> bool:
        try:
            events = self.event_decoder.decode_lines(b"\n".join(payloads))
        except JSON_DECODE_ERRORS:
            return False
        if len(events) != len(payloads):
            return False
        self._record_events(events, received_ns)
        self._last_event = events[-1]
        return True

    def finish_response(self) -> None:
        response = self._response
        chunk_count = len(self._timestamps_ns)
        reported_reasoning_tokens = response.usage.get_reasoning_tokens() if response.usage else 0
        self._reconcile_token_times(reported_reasoning_tokens)
        if self._tool_call_fragments:
            response.tool_calls = assemble_tool_calls(self._tool_call_fragments)
        if response.finish_reason in _ABORT_FINISH_REASONS:
            message = f"the server ended the response with finish_reason {response.finish_reason}"
            raise ResponseError(ErrorCause.ABORTED, message)
        if response.is_streamed and (missing_end := self._get_missing_end()):
            raise ResponseError(ErrorCause.DISCONNECTED, f"the stream ended with no {missing_end}")
        if not response.chunk_timestamps_ns:
            raise ResponseError(ErrorCause.NO_TOKENS, "the response ended without any output")
        if validate_token_count(reported_reasoning_tokens):
            response.reasoning_tokens = reported_reasoning_tokens
        elif self._answer_detector.has_reasoning:
            response.reasoning_tokens = self._estimate_reasoning_tokens(chunk_count)
        else:
            response.answer_ns = response.chunk_timestamps_ns[0]

    def _estimate_reasoning_tokens(self, chunk_count: int) -> int | None:
        """Divide the output tokens in proportion to the chunks before and after the answer."""
        output_tokens = self._response.output_tokens or chunk_count
        if not self._has_answer:
            return output_tokens
        if not self._reasoning_chunk_count:
            return None
        return round(output_tokens * self._reasoning_chunk_count / chunk_count)

    def _record_output(
        self,
        received_ns: int,
        *,
        text: str = "",
        reasoning: str = "",
        tool_calls: Sequence[Any] = (),
        has_other_answer: bool = False,
        is_first_choice: bool = True,
    ) -> None:
        """Record one chunk of output.

        `tool_calls` are fragments in OpenAI's format. `has_other_answer` is for output that is not
        kept, such as a refusal.
        """
        response = self._response
        evidence = self._evidence
        if is_first_choice and response.text_chunks is not None:
            if text:
                response.text_chunks.append(text)
            if reasoning:
                response.reasoning_chunks.append(reasoning)
            self._tool_call_fragments += tool_calls
        if not self.has_output:
            self.has_output = True
            evidence.starts_with_tool_call = bool(tool_calls)
            evidence.first_output_word_count = len(f"{reasoning} {text}".split())
        if reasoning:
            evidence.has_reasoning_chunks = True
            self._needs_only_reasoning_timestamps = response.text_chunks is None
        if not self._has_answer:
            detector = self._answer_detector
            detector.has_reasoning |= bool(reasoning)
            if (text and detector.is_answer(text)) or tool_calls or has_other_answer:
                self._start_answer(received_ns)
            if detector.has_reasoning or len(self._timestamps_ns) > 1:
                # A batched read would give the start of the answer no arrival time of its own.
                response.batch_selector = None
        self._timestamps_ns.append(received_ns)

    def _record_text(self, text: str, received_ns: int) -> None:
        if self._has_answer and self._response.text_chunks is not None:
            self._timestamps_ns.append(received_ns)
            self._response.text_chunks.append(text)
        else:
            self._record_output(received_ns, text=text)

    def _record_reasoning(self, reasoning: str, received_ns: int) -> None:
        if self._needs_only_reasoning_timestamps:
            self._timestamps_ns.append(received_ns)
        else:
            self._record_output(received_ns, reasoning=reasoning)

    def _record_complete_output(self, received_ns: int, **output: Any) -> None:
        """Record output that was sent in no delta, in the arguments of `_record_output`."""
        if any(output.values()):
            self._tool_call_fragments.clear()  # `output` repeats the calls that were announced.
            self._record_output(received_ns, **output)

    def _record_finish(self, finish_reason: str, received_ns: int) -> None:
        self._response.finish_reason = finish_reason
        self._evidence.finish_time_ns = received_ns
        self._evidence.finish_may_contain_eos = finish_reason == "stop"

    def _start_answer(self, received_ns: int) -> None:
        self._has_answer = True
        self._needs_only_timestamps = self._response.text_chunks is None
        self._reasoning_chunk_count = len(self._timestamps_ns)
        self._response.answer_ns = received_ns

    def _record_empty_chunk(self, received_ns: int) -> None:
        """Record a chunk that may be a token: part of a character, EOS or another special token."""
        self._evidence.empty_indexes.append(len(self._timestamps_ns))
        self._timestamps_ns.append(received_ns)

    def _reconcile_token_times(self, reasoning_count: int) -> None:
        response = self._response
        if self._evidence.finish_time_ns is None:
            self._evidence.finish_time_ns = response.last_received_ns
        token_times = reconcile_chunks(
            self._timestamps_ns,
            self._evidence,
            reported_count=response.output_tokens,
            reasoning_count=reasoning_count,
        )
        response.chunk_timestamps_ns = token_times.timestamps_ns
        response.reconciled_token_count = token_times.token_count
        response.early_token_count = token_times.early_token_count


def create_event_error(error: object) -> ResponseError:
    """Return the exception for `error`, the error field of a response with a 2xx status."""
    return ResponseError(ErrorCause.ERROR_EVENT, extract_error_message(json.encode(error)))
