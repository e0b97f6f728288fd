"""The request fields and the decoder that the completions and chat APIs share."""

from typing import Any, override

from benchtask.apis.json_adapter import JsonAdapter
from benchtask.apis.openai.decoder import CompletionDecoder
from benchtask.apis.response import Response
from benchtask.workloads.request_source import RequestInput


class OpenAiAdapter(JsonAdapter):
    """The base of the completions and chat adapters, which add the route and the prompt."""

    def create_decoder(self, response: Response, _body: dict[str, Any]) -> CompletionDecoder:
        return CompletionDecoder(response)

    @override
    def _get_default_fields(self) -> dict[str, Any]:
        fields = super()._get_default_fields()
        if self._options.stream and self._options.supports_stream_options:
            fields["stream_options"] = {"include_usage": True}
        return fields

    @override
    def _build_common_fields(self, request: RequestInput) -> dict[str, Any]:
        body = super()._build_common_fields(request)
        if request.output_tokens:
            self._set_output_length(body, self._options.length_field, request.output_tokens)
        return body
