"""Writes one JSON line for each measured request, in the order of completion."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from benchtask.apis.request_context import RequestContext
from benchtask.checks.answers import Mismatch
from benchtask.collectors.latency import (
    compute_e2e_ns,
    compute_tpot_ns,
    compute_ttft_ns,
    count_scaled_decode_tokens,
)
from benchtask.errors import Reason, RunError
from benchtask.spec.credentials import redact_registered_secrets, sanitize_message


class RecordWriter:
    """Buffers records and appends them to a file, which it creates at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._buffer = bytearray()
        self._append_to_file(b"")

    def write_record(
        self,
        context: RequestContext,
        output_tokens: int,
        step_number: int,
        target_name: str,
        step_start_ns: int,
        *,
        class_name: str | None = None,
        mismatch: Mismatch | None = None,
    ) -> None:
        """Buffer the record of a completed request. Its start time is relative to the step's."""
        request = context.request
        response = context.response
        started_ns = context.latency_start_ns or context.scheduled_ns
        error = None
        if response.error_cause and not context.is_disconnected:
            error = {
                "cause": response.error_cause,
                "message": sanitize_message(response.error_message),
            }
        record = {
            "step": step_number,
            "target": target_name,
            "class": class_name,
            "position": request.request_index,
            "id": request.id or str(request.request_index + 1),
            "requestId": context.request_id,
            "sessionId": request.session_id,
            "startTime": _format_wall_clock(started_ns),
            "startMs": _to_milliseconds(started_ns - step_start_ns),
            "connectMs": _to_milliseconds(context.connect_duration_ns)
            if context.connect_duration_ns
            else None,
            "queueMs": _to_milliseconds(context.queue_duration_ns) or None,
            **_build_latency_fields(context, output_tokens),
            "inputTokens": response.input_tokens,
            "outputTokens": output_tokens or None,
            "reasoningTokens": response.reasoning_tokens or None,
            "inputs": response.input_count or None,
            "noAnswer": True if response.reasoning_tokens and not response.answer_ns else None,
            "cachedTokens": response.cached_tokens,
            "tokensEstimated": True if output_tokens and not response.output_tokens else None,
            "text": redact_registered_secrets("".join(response.text_chunks or ())),
            "reasoning": redact_registered_secrets("".join(response.reasoning_chunks)) or None,
            "toolCalls": _redact_nested_secrets(response.tool_calls) or None,
            "finishReason": _redact_nested_secrets(response.finish_reason),
            "correct": mismatch is None if context.is_answer_checked else None,
            "mismatch": mismatch
            and {"reason": mismatch.reason, "message": sanitize_message(mismatch.message)},
            "error": error,
            "disconnected": context.is_disconnected or None,
            "columns": request.columns,
        }
        known_fields = {key: value for key, value in record.items() if value is not None}
        self._buffer += msgspec.json.encode(known_fields)
        self._buffer += b"\n"

    def flush(self) -> None:
        """Append complete lines in one write, so that workers on one machine can share the file."""
        lines = self._buffer
        if lines:
            self._buffer = bytearray()
            self._append_to_file(lines)

    def _append_to_file(self, data: bytes | bytearray) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(data)
        except OSError as error:
            message = f"Can't write {self._path}: {error.strerror}"
            raise RunError(Reason.RECORDS_NOT_WRITTEN, message) from None


def _build_latency_fields(context: RequestContext, output_tokens: int) -> dict[str, float]:
    response = context.response
    if response.error_cause or context.is_disconnected or not response.chunk_timestamps_ns:
        return {}
    first_token_ns = response.chunk_timestamps_ns[0]
    last_token_ns = response.chunk_timestamps_ns[-1]
    start_ns = context.latency_start_ns
    fields = {}
    if response.is_streamed:
        fields["ttftMs"] = _to_milliseconds(compute_ttft_ns(start_ns, first_token_ns))
        if response.answer_ns:
            answer_ns = compute_ttft_ns(start_ns, response.answer_ns)
            fields["timeToAnswerMs"] = _to_milliseconds(answer_ns)
    if divisor := count_scaled_decode_tokens(response, output_tokens):
        tpot_ns = compute_tpot_ns(last_token_ns - first_token_ns, divisor)
        fields["tpotMs"] = _to_milliseconds(tpot_ns)
    fields["e2eMs"] = _to_milliseconds(compute_e2e_ns(start_ns, last_token_ns))
    token_error_ns = max(response.first_token_error_ns, response.last_token_error_ns)
    if error_ms := _to_milliseconds(token_error_ns + response.send_error_ns):
        fields["timingErrorMs"] = error_ms
    return fields


def _to_milliseconds(nanoseconds: int) -> float:
    return round(nanoseconds / 1e6, 3)


def _format_wall_clock(monotonic_ns: int) -> str:
    """Convert a time on the monotonic clock to RFC 3339 in UTC."""
    seconds = (time.time_ns() - time.monotonic_ns() + monotonic_ns) / 1e9
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _redact_nested_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redact_nested_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact_nested_secrets(item) for item in value]
    return redact_registered_secrets(value) if isinstance(value, str) else value
