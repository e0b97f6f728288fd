"""The handler of the Responses API."""

from typing import Any, override

import msgspec

from benchtask.simulator.apis.base import ApiRequest, ResponseBuilder
from benchtask.simulator.apis.chat import ChatMessage, tokenize_messages
from benchtask.simulator.apis.named_events import BlockResponseBuilder, encode_named_event
from benchtask.simulator.apis.openai import OpenAiRequest, PositiveInt, Prompt, decode_request
from benchtask.simulator.generation import FinishReason, Generation
from benchtask.simulator.text import Tokenize


class ResponsesHandler:
    route = "/v1/responses"

    def parse_request(self, body: bytes) -> ApiRequest:
        return decode_request(body, _ResponsesRequest)


class _InputItem(ChatMessage):
    role: str = "tool"  # Function calls and their outputs have no role.


class _ResponsesRequest(OpenAiRequest):
    input: str | list[_InputItem] = msgspec.field(default_factory=list)
    max_output_tokens: PositiveInt | None = None

    @override
    def get_max_tokens(self) -> int | None:
        return self.max_output_tokens

    @override
    def tokenize_prompt(self, tokenize: Tokenize) -> Prompt:
        if isinstance(self.input, str):
            return tokenize_messages([ChatMessage(role="user", content=self.input)], tokenize)
        return tokenize_messages(self.input, tokenize)

    def create_response_builder(
        self, generation: Generation, model: str, request_id: str
    ) -> ResponseBuilder:
        return _ResponsesBuilder(generation, model=model, response_id=f"resp_{request_id}")


class _ResponsesBuilder(BlockResponseBuilder):
    def build_body(self) -> dict[str, Any]:
        generation = self._generation
        is_complete = generation.finish_reason is FinishReason.STOP
        return {
            "id": self._response_id,
            "object": "response",
            "model": self._model,
            "status": "completed" if is_complete else "incomplete",
            "incomplete_details": None if is_complete else {"reason": "max_output_tokens"},
            "output": [self._build_item(is_reasoning) for is_reasoning in self._list_blocks()],
            "usage": {
                "input_tokens": len(generation.prompt_tokens),
                "input_tokens_details": {"cached_tokens": generation.cached_token_count},
                "output_tokens": len(generation.output_words),
                "output_tokens_details": {"reasoning_tokens": generation.reasoning_token_count},
                "total_tokens": len(generation.prompt_tokens) + len(generation.output_words),
            },
        }

    def _build_item(self, is_reasoning: bool) -> dict[str, Any]:
        text = self._generation.get_text(is_reasoning=is_reasoning)
        if is_reasoning:
            return {"type": "reasoning", "content": [{"type": "reasoning_text", "text": text}]}
        if name := self._generation.tool_name:
            return {"type": "function_call", "call_id": "call_0", "name": name, "arguments": text}
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "role": "assistant", "content": content}

    @override
    def _encode_start(self) -> bytes:
        response = {"id": self._response_id, "status": "in_progress", "output": []}
        return encode_named_event("response.created", response=response)

    @override
    def _encode_block_start(self, index: int, is_reasoning: bool) -> bytes:
        item = self._build_item(is_reasoning)
        if "arguments" in item:
            item["arguments"] = ""
        else:
            item["content"] = []
        return encode_named_event("response.output_item.added", output_index=index, item=item)

    @override
    def _encode_delta(self, index: int, is_reasoning: bool, text: str) -> bytes:
        name = "response.reasoning_text.delta" if is_reasoning else "response.output_text.delta"
        if self._generation.tool_name and not is_reasoning:
            name = "response.function_call_arguments.delta"
        return encode_named_event(name, output_index=index, content_index=0, delta=text)

    @override
    def _encode_block_end(self, index: int, is_reasoning: bool) -> bytes:
        item = self._build_item(is_reasoning)
        return encode_named_event("response.output_item.done", output_index=index, item=item)

    @override
    def _encode_end(self) -> bytes:
        body = self.build_body()
        return encode_named_event(f"response.{body['status']}", response=body)
