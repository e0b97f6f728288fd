"""Decodes the responses of the completions and chat APIs."""

from collections.abc import Sequence
from typing import override

from msgspec import UNSET, json

from benchtask.apis.generation_decoder import GenerationDecoder, create_event_error
from benchtask.apis.openai.content import extract_output
from benchtask.apis.openai.events import Choice, Delta, Event, Usage
from benchtask.apis.openai.server_report import extract_server_report
from benchtask.apis.response import validate_token_count

_EMPTY_DELTA = Delta()


class CompletionDecoder(GenerationDecoder[Event]):
    """The `ResponseDecoder` that fills in `response` from OpenAI's completion objects."""

    __slots__ = ()

    event_decoder = json.Decoder(Event)

    @override
    def _is_output_event(self, event: Event) -> bool:
        for choice in event.choices or ():
            if any(extract_output(choice, choice.delta or _EMPTY_DELTA)):
                return True
        return False

    @override
    def _get_missing_end(self) -> str | None:
        has_end = self._response.is_stream_complete or self._response.finish_reason
        return None if has_end else "finish_reason and no [DONE]"

    @override
    def _record_events(self, events: Sequence[Event], received_ns: int) -> None:
        # The loop runs once for each token, so the common cases call no other Python function.
        for event in events:
            usage = event.usage
            if usage is not None:
                self._record_usage(event, usage)
                chunk_index = len(self._timestamps_ns)
            if event.error or (event.message and event.choices is None):
                raise create_event_error(event.error or event.message)
            for choice in event.choices or ():
                delta = choice.delta
                text = choice.text if delta is None else delta.content
                if choice.finish_reason is not None or choice.index:
                    self._decode_choice(choice, received_ns)
                elif self._needs_only_timestamps and (
                    text or (delta and (delta.reasoning or delta.reasoning_content))
                ):
                    self._timestamps_ns.append(received_ns)
                elif (
                    self._has_answer
                    and (texts := self._response.text_chunks)
                    and text
                    and type(text) is str
                    and not (delta and delta.tool_calls)
                ):
                    self._timestamps_ns.append(received_ns)
                    texts.append(text)
                elif (
                    self._needs_only_reasoning_timestamps
                    and delta
                    and (delta.reasoning or delta.reasoning_content)
                    and not (text or delta.tool_calls)
                ):
                    self._timestamps_ns.append(received_ns)
                else:
                    self._decode_choice(choice, received_ns)
            if usage is not None and len(self._timestamps_ns) > chunk_index:
                self._record_running_count(chunk_index, usage)

    def _record_usage(self, event: Event, usage: Usage) -> None:
        if event.timings or event.metrics:
            self._response.server_report = extract_server_report(event)
        if event.timings and usage.cached_tokens is None:
            usage.cached_tokens = event.timings.cache_n
        self._response.usage = usage

    def _record_running_count(self, chunk_index: int, usage: Usage) -> None:
        if token_count := validate_token_count(usage.completion_tokens):
            is_final = self._response.finish_reason is not None
            self._evidence.record_running_count(chunk_index, token_count, is_final)

    def _decode_choice(self, choice: Choice, received_ns: int) -> None:
        response = self._response
        evidence = self._evidence
        delta = choice.delta or choice.message or _EMPTY_DELTA
        text, reasoning = extract_output(choice, delta)
        tool_calls = delta.tool_calls
        if not tool_calls and delta.function_call:
            tool_calls = [{"function": delta.function_call}]
        if choice.index:
            response.choice_count = max(response.choice_count, choice.index + 1)
        if choice.stop_reason is not UNSET:
            evidence.is_vllm_format = True
        if choice.finish_reason or choice.message:
            response.finish_reason = choice.finish_reason or response.finish_reason
            evidence.finish_time_ns = received_ns
        if not (text or reasoning or tool_calls or delta.refusal):
            self._decode_empty_choice(choice, delta, received_ns, has_text_field=text is not None)
            return
        self._record_output(
            received_ns,
            text=text or "",
            reasoning=reasoning,
            tool_calls=tool_calls or (),
            has_other_answer=bool(delta.refusal),
            is_first_choice=not choice.index,
        )

    def _decode_empty_choice(
        self, choice: Choice, delta: Delta, received_ns: int, *, has_text_field: bool
    ) -> None:
        evidence = self._evidence
        if choice.finish_reason or choice.message:
            # vLLM's finish reason is on its last token, and llama.cpp's is on an extra chunk.
            may_be_token = choice.stop_reason is not UNSET
            evidence.finish_may_contain_eos = not may_be_token and choice.finish_reason == "stop"
        elif delta.role:
            may_be_token = False
            evidence.role_time_ns = evidence.role_time_ns or received_ns
        else:
            may_be_token = has_text_field or "" in (delta.reasoning, delta.reasoning_content)
        if may_be_token:
            self._record_empty_chunk(received_ns)
