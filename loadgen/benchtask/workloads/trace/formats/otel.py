"""Reads OpenTelemetry GenAI spans, either flattened or as OTLP JSON."""

from collections.abc import Iterator
from typing import Any, override

from benchtask.workloads.dataset.literals import parse_nested_value
from benchtask.workloads.tokenizer import estimate_token_count
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.dependencies import compute_think_seconds, link_by_end_time
from benchtask.workloads.trace.formats.base import Deviation, SessionTurn, TraceReader
from benchtask.workloads.trace.formats.otel_messages import (
    convert_messages,
    convert_tools,
    count_output_characters,
)
from benchtask.workloads.trace.rows import TraceRequest

SPAN_LIST_COLUMNS = ("spans", "resourceSpans")
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content")


class OtelReader(TraceReader):
    """The model calls of one conversation, or else of one OpenTelemetry trace, are a session."""

    @override
    @classmethod
    def matches_row(cls, cells: TraceCells) -> bool:
        return any(map(cells.has_column, SPAN_LIST_COLUMNS)) or (
            cells.has_column("span_id")
            and (
                cells.has_column("attributes")
                or any(name.startswith("genai.") for name in cells.names)
            )
        )

    @override
    def parse_row(self, cells: TraceCells) -> Iterator[SessionTurn]:
        for span in _iter_spans(cells):
            attributes = _parse_attributes(span)
            if not _is_model_call(span, attributes):
                continue
            start_seconds = self._parse_time(span, "start_time")
            self.window.add_timestamp(start_seconds)
            if start_seconds not in self.window:
                continue
            request = self._parse_request(attributes)
            if request is None:
                self.deviation_counts[Deviation.NO_INPUT] += 1
                continue
            request.start_seconds = start_seconds
            request.duration_seconds = max(self._parse_time(span, "end_time") - start_seconds, 0.0)
            session_key = (
                attributes.get_text("gen_ai.conversation.id")
                or span.get_text("trace_id")
                or cells.get_text("trace_id")
                or f"line-{cells.line_number}"
            )
            yield SessionTurn(request=request, session_key=session_key)

    @override
    def link_turns(self, turns: list[SessionTurn]) -> list[TraceRequest]:
        requests = sorted(
            (turn.request for turn in turns), key=lambda request: request.start_seconds
        )
        link_by_end_time(requests)
        for request in requests:
            request.think_seconds = compute_think_seconds(request, requests)
        return requests

    def _parse_time(self, span: TraceCells, column: str) -> float:
        nanoseconds = span.get_value(f"{column}_unix_nano")
        if nanoseconds is not None:
            return self.time_parser.parse_timestamp(span.line_number, column, nanoseconds, "ns")
        return self.time_parser.parse_timestamp(span.line_number, column, span.get_value(column))

    def _parse_request(self, attributes: TraceCells) -> TraceRequest | None:
        """Return None if the span has neither messages nor a length."""
        messages, has_media = convert_messages(attributes)
        input_tokens = _get_usage(attributes, "input_tokens", "prompt_tokens")
        if not (messages or input_tokens):
            return None
        if has_media:
            self.deviation_counts[Deviation.MEDIA_OMITTED] += 1
        output_tokens = _get_usage(attributes, "output_tokens", "completion_tokens")
        if output_tokens is None and (character_count := count_output_characters(attributes)):
            self.deviation_counts[Deviation.ESTIMATED_OUTPUT] += 1
            output_tokens = estimate_token_count(character_count)
        tools = convert_tools(attributes) if messages else []
        return TraceRequest(
            line_number=attributes.line_number,
            prompt=messages or None,
            input_tokens=input_tokens or None,
            output_tokens=self.get_positive_output(output_tokens),
            # The next prompt has the recorded response, so a new tool call would have no use.
            extra_body={"tools": tools, "tool_choice": "none"} if tools else None,
        )


def _iter_spans(cells: TraceCells) -> Iterator[TraceCells]:
    """Yield the spans under `cells`, or `cells` itself if it has no list of them."""
    for column in ("resourceSpans", "scopeSpans", "spans"):
        if cells.has_column(column):
            for item in cells.get_list(column):
                yield from _iter_spans(TraceCells(cells.line_number, item, column))
            return
    yield cells


def _parse_attributes(span: TraceCells) -> TraceCells:
    """A span that is exported as a table's row has its attributes as columns."""
    if not span.has_column("attributes"):
        return span
    attributes = parse_nested_value(span.get_value("attributes")) or {}
    if isinstance(attributes, list):
        attributes = _decode_any_value({"kvlistValue": {"values": attributes}})
    return TraceCells(span.line_number, attributes, "attributes")


def _decode_any_value(value: object) -> Any:
    """Convert OTLP's AnyValue to plain JSON. A 64-bit integer stays text, as OTLP writes it."""
    match value:
        case {"arrayValue": {"values": list(items)}}:
            return [_decode_any_value(item) for item in items]
        case {"kvlistValue": {"values": list(pairs)}}:
            return {
                str(pair.get("key")): _decode_any_value(pair.get("value"))
                for pair in pairs
                if isinstance(pair, dict)
            }
        case dict():
            return next(iter(value.values()), None)
    return value


def _is_model_call(span: TraceCells, attributes: TraceCells) -> bool:
    # An agent's span repeats the messages and the usage of the model calls within it.
    if operation := attributes.get_text("gen_ai.operation.name"):
        return operation in _MODEL_OPERATIONS
    span_name = span.get_text("name") or ""
    return span_name.startswith("chat ") or bool(attributes.get_value("gen_ai.input.messages"))


def _get_usage(attributes: TraceCells, name: str, deprecated_name: str) -> int | None:
    token_count = attributes.get_token_count(f"gen_ai.usage.{name}")
    if token_count is None:
        return attributes.get_token_count(f"gen_ai.usage.{deprecated_name}")
    return token_count
