"""Decodes the events and the bodies of the Responses API."""

from collections.abc import Sequence
from typing import Any, override

from msgspec import Struct, json

from benchtask.apis.generation_decoder import GenerationDecoder, create_event_error
from benchtask.apis.openai.events import CompletionDetails, PromptDetails
from benchtask.apis.tool_calls import create_tool_call_fragment

_TEXT_DELTA = "response.output_text.delta"
_ARGUMENTS_DELTA = "response.function_call_arguments.delta"
_REASONING_DELTAS = ("response.reasoning_text.delta", "response.reasoning_summary_text.delta")
_OTHER_ANSWER_DELTAS = (
    "response.refusal.delta",
    "response.custom_tool_call_input.delta",
    "response.mcp_call_arguments.delta",
    "response.code_interpreter_call_code.delta",
)
_TOKEN_EVENTS = frozenset(
    {_TEXT_DELTA, _ARGUMENTS_DELTA, *_REASONING_DELTAS, *_OTHER_ANSWER_DELTAS}
)
_TERMINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: PromptDetails | None = None
    output_tokens_details: CompletionDetails | None = None

    def get_input_tokens(self) -> int | None:
        return self.input_tokens

    def get_output_tokens(self) -> int | None:
        return self.output_tokens

    def get_reasoning_tokens(self) -> int:
        details = self.output_tokens_details
        return (details and details.reasoning_tokens) or 0

    def get_cached_tokens(self) -> int | None:
        return self.input_tokens_details.cached_tokens if self.input_tokens_details else None


class _Part(Struct, gc=False):
    text: str | None = None
    refusal: str | None = None


class _Item(Struct, gc=False):
    type: str = ""
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None


class _IncompleteDetails(Struct, gc=False):
    reason: str | None = None


class _Event(Struct, gc=False):
    """An event, or a response object, which is a non-streaming body and a field of some events."""

    type: str | None = None
    delta: Any = None
    output_index: int = 0
    item: _Item | None = None
    response: _Event | None = None
    error: Any = None
    message: Any = None
    status: str | None = None
    incomplete_details: _IncompleteDetails | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None


class ResponsesDecoder(GenerationDecoder[_Event]):
    __slots__ = ()

    event_decoder = json.Decoder(_Event)

    @override
    def _is_output_event(self, event: _Event) -> bool:
        return event.type in _TOKEN_EVENTS and bool(event.delta)

    @override
    def _record_events(self, events: Sequence[_Event], received_ns: int) -> None:
        for event in events:
            if self._needs_only_timestamps and event.delta and event.type == _TEXT_DELTA:
                self._timestamps_ns.append(received_ns)
            elif event.type in _TOKEN_EVENTS and type(event.delta) is str:
                self._record_delta(event, received_ns)
            elif event.error or event.type == "error":
                raise create_event_error(event.error or event.message)
            elif event.type == "response.output_item.added" and event.item:
                self._record_call_start(event.item, event.output_index)
            elif event.type in _TERMINAL_EVENTS and event.response:
                self._record_end(event.response, event.type.removeprefix("response."), received_ns)
            elif event.output is not None:
                self._record_end(event, "completed", received_ns)

    def _record_delta(self, event: _Event, received_ns: int) -> None:
        if not event.delta:
            self._record_empty_chunk(received_ns)
        elif event.type == _TEXT_DELTA:
            self._record_text(event.delta, received_ns)
        elif event.type in _REASONING_DELTAS:
            self._record_reasoning(event.delta, received_ns)
        elif event.type == _ARGUMENTS_DELTA:
            fragment = create_tool_call_fragment(event.output_index, arguments=event.delta)
            self._record_output(received_ns, tool_calls=[fragment])
        else:
            self._record_output(received_ns, has_other_answer=True)

    def _record_call_start(self, item: _Item, index: int) -> None:
        if item.type == "function_call":
            self._tool_call_fragments.append(_convert_call(item, index))

    def _record_end(self, result: _Event, default_status: str, received_ns: int) -> None:
        if result.error:
            raise create_event_error(result.error)
        if not self.has_output:
            self._record_items(result.output or [], received_ns)
        # vLLM sends the status `incomplete` in a `response.completed` event.
        status = result.status or default_status
        reason = result.incomplete_details.reason if result.incomplete_details else None
        if status == "completed":
            status = "stop"
        elif status == "incomplete":
            status = "length" if reason in (None, "max_output_tokens") else str(reason)
        self._response.usage = result.usage
        self._record_finish(status, received_ns)
        self._response.is_stream_complete = bool(self._response.is_streamed)

    def _record_items(self, items: list[_Item], received_ns: int) -> None:
        """Record output that was sent in no delta as one chunk."""
        parts = [(item.type, part) for item in items for part in item.content or item.summary or ()]
        self._record_complete_output(
            received_ns,
            text="".join(part.text or "" for item_type, part in parts if item_type == "message"),
            reasoning="".join(
                part.text or "" for item_type, part in parts if item_type == "reasoning"
            ),
            tool_calls=[
                _convert_call(item, index)
                for index, item in enumerate(items)
                if item.type == "function_call"
            ],
            has_other_answer=any(part.refusal for _, part in parts),
        )


def _convert_call(item: _Item, index: int) -> dict[str, Any]:
    return create_tool_call_fragment(
        index, call_id=item.call_id, name=item.name, arguments=item.arguments
    )
