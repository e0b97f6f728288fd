"""The adapter for OpenAI's chat completions API."""

from typing import Any, ClassVar

from benchtask.apis.openai.adapter import OpenAiAdapter
from benchtask.spec.target import ApiType
from benchtask.workloads.request_source import RequestInput


class ChatAdapter(OpenAiAdapter):
    route: ClassVar[str] = "/chat/completions"
    alternative_api: ClassVar[ApiType | None] = ApiType.COMPLETIONS

    def build_body(self, request: RequestInput) -> dict[str, Any]:
        body = self._build_common_fields(request)
        if isinstance(request.prompt, str):
            body["messages"] = [{"role": "user", "content": request.prompt}]
        else:
            body["messages"] = request.prompt
        return body
