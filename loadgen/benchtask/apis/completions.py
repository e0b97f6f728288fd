"""The adapter for OpenAI's completions API."""

from typing import Any, ClassVar

from benchtask.apis.openai.adapter import OpenAiAdapter
from benchtask.apis.token_budget import choose_max_tokens
from benchtask.workloads.request_source import RequestInput


class CompletionsAdapter(OpenAiAdapter):
    route: ClassVar[str] = "/completions"
    is_selected_by_url: ClassVar[bool] = False
    applies_chat_template: ClassVar[bool] = False
    requires_max_tokens: ClassVar[bool] = True

    def build_body(self, request: RequestInput) -> dict[str, Any]:
        body = self._build_common_fields(request)
        if not request.output_tokens and not body.get("max_tokens"):
            # vLLM generates 16 tokens if max_tokens is absent or null.
            body["max_tokens"] = body.get("max_completion_tokens") or choose_max_tokens(
                request.prompt, self._options.context_limit, self._options.tokens_per_byte
            )
        body["prompt"] = request.prompt
        return body
