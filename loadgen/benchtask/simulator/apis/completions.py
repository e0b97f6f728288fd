"""The handler of the completions API."""

from typing import Any, override

from benchtask.simulator.apis.base import ApiRequest, ResponseBuilder
from benchtask.simulator.apis.openai import (
    OpenAiRequest,
    OpenAiResponseBuilder,
    PositiveInt,
    Prompt,
    decode_request,
)
from benchtask.simulator.generation import Generation
from benchtask.simulator.text import Tokenize

DEFAULT_MAX_TOKENS = 16


class CompletionsHandler:
    route = "/v1/completions"

    def parse_request(self, body: bytes) -> ApiRequest:
        return decode_request(body, _CompletionRequest)


class _CompletionRequest(OpenAiRequest):
    prompt: str | list[int] = ""
    max_tokens: PositiveInt | None = None

    @override
    def get_max_tokens(self) -> int:
        # As in vLLM, the default also applies to an explicit null.
        return self.max_tokens or DEFAULT_MAX_TOKENS

    @override
    def tokenize_prompt(self, tokenize: Tokenize) -> Prompt:
        if isinstance(self.prompt, list):
            return Prompt(seed_text=" ".join(map(str, self.prompt)), tokens=self.prompt)
        tokens = tokenize(self.prompt, add_special_tokens=True) if self.prompt else []
        return Prompt(seed_text=self.prompt, tokens=tokens)

    def create_response_builder(
        self, generation: Generation, model: str, request_id: str
    ) -> ResponseBuilder:
        return _CompletionResponseBuilder(
            self,
            generation,
            model=model,
            response_id=f"cmpl-{request_id}",
            object_type="text_completion",
        )


class _CompletionResponseBuilder(OpenAiResponseBuilder):
    @override
    def _build_output(self) -> dict[str, Any]:
        token_indexes = range(len(self._generation.output_words))
        return {"text": "".join(map(self._get_token_text, token_indexes))}

    @override
    def _build_delta(self, token_index: int) -> dict[str, Any]:
        return {"text": self._get_token_text(token_index)}

    def _get_token_text(self, token_index: int) -> str:
        """This API has no reasoning field, so tags enclose the reasoning."""
        text = f" {self._generation.output_words[token_index]}"
        reasoning_count = self._generation.reasoning_token_count
        if reasoning_count and token_index == 0:
            return f"<think>{text}"
        if reasoning_count and token_index == reasoning_count:
            return f"</think>{text}"
        return text
