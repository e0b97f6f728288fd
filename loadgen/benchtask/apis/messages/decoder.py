"""Decodes the events and the bodies of the Messages API."""

from collections.abc import Sequence
from typing import Any, override

from msgspec import Struct, json, structs

from benchtask.apis.generation_decoder import GenerationDecoder, create_event_error
from benchtask.apis.tool_calls import create_tool_call_fragment

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
}
"""The chat API's name for each `stop_reason`."""


class _OutputDetails(Struct, gc=False):
    thinking_tokens: int | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    """The prompt tokens that were neither read from the cache nor written to it."""
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None
    output_tokens_details: _OutputDetails | None = None

    def get_input_tokens(self) -> int | None:
        counts = (self.input_tokens, self.cache_read_input_tokens, self.cache_creation_input_tokens)
        return sum(filter(None, counts))

    def get_output_tokens(self) -> int | None:
        return self.output_tokens

    def get_reasoning_tokens(self) -> int:
        details = self.output_tokens_details
        return (details and details.thinking_tokens) or 0

    def get_cached_tokens(self) -> int | None:
        return self.cache_read_input_tokens


class _Block(Struct, gc=False):
    """A content block, or the delta of a block or of the message."""

    type: str | None = None
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    stop_reason: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None


class _Event(Struct, gc=False):
    """An event, or a message, which is a non-streaming body and a field of `message_start`."""

    type: str | None = None
    index: int = 0
    delta: _Block | None = None
    content_block: _Block | None = None
    message: _Event | str | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None
    error: Any = None


class MessagesDecoder(GenerationDecoder[_Event]):
    __slots__ = ()

    event_decoder = json.Decoder(_Event)

    @override
    def finish_response(self) -> None:
        super().finish_response()
        if self._response.finish_reason == "tool_calls":
            for call in self._response.tool_calls:  # An empty input has no delta.
                call["function"]["arguments"] = call["function"]["arguments"] or "{}"

    @override
    def _is_output_event(self, event: _Event) -> bool:
        delta = event.delta
        return bool(delta and (delta.text or delta.thinking or delta.partial_json))

    @override
    def _record_events(self, events: Sequence[_Event], received_ns: int) -> None:
        for event in events:
            delta = event.delta
            if delta and delta.text:
                if self._needs_only_timestamps:
                    self._timestamps_ns.append(received_ns)
                else:
                    self._record_text(delta.text, received_ns)
            elif delta and event.type == "content_block_delta":
                self._record_delta(delta, event.index, received_ns)
            else:
                self._record_other_event(event, received_ns)

    def _record_delta(self, delta: _Block, index: int, received_ns: int) -> None:
        if delta.thinking:
            self._record_reasoning(delta.thinking, received_ns)
        elif delta.partial_json:
            fragment = create_tool_call_fragment(index, arguments=delta.partial_json)
            self._record_output(received_ns, tool_calls=[fragment])
        elif "" in (delta.text, delta.thinking):
            self._record_empty_chunk(received_ns)

    def _record_other_event(self, event: _Event, received_ns: int) -> None:
        if event.error or event.type == "error":
            raise create_event_error(event.error or event.message)
        match event:
            case _Event(type="message_start", message=_Event(usage=_Usage() as usage)):
                # Its output count is a placeholder.
                self._response.usage = structs.replace(usage, output_tokens=None)
            case _Event(content_block=_Block(type="tool_use") as block):
                self._tool_call_fragments.append(_convert_call(block, event.index))
            case _Event(type="message_delta", delta=_Block(stop_reason=stop_reason)):
                self._record_end(event.usage, stop_reason, received_ns)
            case _Event(type="message_stop"):
                self._response.is_stream_complete = True
            case _Event(content=list(blocks)):
                self._record_blocks(blocks, received_ns)
                self._record_end(event.usage, event.stop_reason, received_ns)

    def _record_blocks(self, blocks: list[_Block], received_ns: int) -> None:
        self._record_complete_output(
            received_ns,
            text="".join(block.text or "" for block in blocks),
            reasoning="".join(block.thinking or "" for block in blocks),
            tool_calls=[
                _convert_call(block, index)
                for index, block in enumerate(blocks)
                if block.type == "tool_use"
            ],
        )

    def _record_end(self, usage: _Usage | None, stop_reason: str | None, received_ns: int) -> None:
        start_usage = self._response.usage
        if usage and isinstance(start_usage, _Usage):
            usage = _merge_usage(start_usage, usage)
        self._response.usage = usage or start_usage
        if stop_reason:
            self._record_finish(_FINISH_REASONS.get(stop_reason, stop_reason), received_ns)


def _merge_usage(start_usage: _Usage, final_usage: _Usage) -> _Usage:
    """Return `final_usage`, with the counts that it omits taken from `start_usage`."""
    counts = {
        name: count for name, count in structs.asdict(final_usage).items() if count is not None
    }
    if not final_usage.get_input_tokens():
        counts = {name: count for name, count in counts.items() if count}
    return structs.replace(start_usage, **counts)


def _convert_call(block: _Block, index: int) -> dict[str, Any]:
    # The input of a streamed block is an empty placeholder for the deltas.
    return create_tool_call_fragment(
        index, call_id=block.id, name=block.name, arguments=block.input or None
    )
