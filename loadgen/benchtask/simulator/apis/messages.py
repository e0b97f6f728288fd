"""The handler of Anthropic's Messages API."""

import json
from contextlib import suppress
from typing import Any, override

from benchtask.simulator.apis.base import ApiRequest, ResponseBuilder
from benchtask.simulator.apis.chat import ChatMessage, ContentPart, tokenize_messages
from benchtask.simulator.apis.named_events import BlockResponseBuilder, encode_named_event
from benchtask.simulator.apis.openai import OpenAiRequest, PositiveInt, Prompt, decode_request
from benchtask.simulator.generation import FinishReason, Generation
from benchtask.simulator.text import Tokenize

_STOP_REASONS = {FinishReason.STOP: "end_turn", FinishReason.LENGTH: "max_tokens"}


class MessagesHandler:
    route = "/v1/messages"

    def parse_request(self, body: bytes) -> ApiRequest:
        request = decode_request(body, _MessagesRequest)
        request.ignore_eos = False  # On this route, vLLM reads only min_tokens.
        return request


class _MessagesRequest(OpenAiRequest):
    messages: list[ChatMessage]
    max_tokens: PositiveInt
    system: str | list[ContentPart] | None = None

    @override
    def get_max_tokens(self) -> int:
        return self.max_tokens

    @override
    def tokenize_prompt(self, tokenize: Tokenize) -> Prompt:
        system = [ChatMessage(role="system", content=self.system)] if self.system else []
        return tokenize_messages(system + self.messages, tokenize)

    def create_response_builder(
        self, generation: Generation, model: str, request_id: str
    ) -> ResponseBuilder:
        return _MessagesBuilder(generation, model=model, response_id=f"msg_{request_id}")


class _MessagesBuilder(BlockResponseBuilder):
    def build_body(self) -> dict[str, Any]:
        generation = self._generation
        return {
            "id": self._response_id,
            "type": "message",
            "role": "assistant",
            "model": self._model,
            "content": [
                self._build_block(is_reasoning, generation.get_text(is_reasoning=is_reasoning))
                for is_reasoning in self._list_blocks()
            ],
            "stop_reason": _STOP_REASONS[generation.finish_reason],
            "usage": {
                "input_tokens": len(generation.prompt_tokens) - generation.cached_token_count,
                "cache_read_input_tokens": generation.cached_token_count,
                "output_tokens": len(generation.output_words),
            },
        }

    @override
    def _encode_start(self) -> bytes:
        usage = {"input_tokens": len(self._generation.prompt_tokens), "output_tokens": 0}
        message = self.build_body()
        message.update(content=[], stop_reason=None, usage=usage)
        return encode_named_event("message_start", message=message)

    @override
    def _encode_block_start(self, index: int, is_reasoning: bool) -> bytes:
        block = self._build_block(is_reasoning, "")
        return encode_named_event("content_block_start", index=index, content_block=block)

    @override
    def _encode_delta(self, index: int, is_reasoning: bool, text: str) -> bytes:
        if self._generation.tool_name and not is_reasoning:
            delta = {"type": "input_json_delta", "partial_json": text}
        else:
            delta = self._build_block(is_reasoning, text)
            delta["type"] += "_delta"
        return encode_named_event("content_block_delta", index=index, delta=delta)

    @override
    def _encode_block_end(self, index: int, is_reasoning: bool) -> bytes:
        return encode_named_event("content_block_stop", index=index)

    @override
    def _encode_end(self) -> bytes:
        body = self.build_body()
        delta = {"stop_reason": body["stop_reason"]}
        delta_event = encode_named_event("message_delta", delta=delta, usage=body["usage"])
        return delta_event + encode_named_event("message_stop")

    def _build_block(self, is_reasoning: bool, text: str) -> dict[str, Any]:
        if (name := self._generation.tool_name) and not is_reasoning:
            arguments = {}
            with suppress(ValueError):  # The arguments are absent, truncated or corrupted.
                arguments = json.loads(text)
            return {"type": "tool_use", "id": "call_0", "name": name, "input": arguments}
        block_type = "thinking" if is_reasoning else "text"
        return {"type": block_type, block_type: text}
