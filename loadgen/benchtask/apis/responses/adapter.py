"""Builds the requests of the Responses API from prompts and parameters in the chat format."""

from collections.abc import Iterator
from typing import Any, ClassVar, override

from benchtask.apis.json_adapter import JsonAdapter, rename_parameters
from benchtask.apis.response import Response
from benchtask.apis.responses.decoder import ResponsesDecoder
from benchtask.apis.token_budget import is_token_ids
from benchtask.workloads.request_source import Message, RequestInput

_LENGTH_FIELD = "max_output_tokens"
_PARAMETER_NAMES = {"max_tokens": _LENGTH_FIELD, "max_completion_tokens": _LENGTH_FIELD}


class ResponsesAdapter(JsonAdapter):
    route: ClassVar[str] = "/responses"

    def build_body(self, request: RequestInput) -> dict[str, Any]:
        body = self._build_common_fields(request)
        if request.output_tokens:
            self._set_output_length(body, _LENGTH_FIELD, request.output_tokens)
        prompt: Any = request.prompt
        if not (isinstance(prompt, str) or is_token_ids(prompt)):
            prompt = [item for message in prompt for item in _convert_message(message)]
        body["input"] = prompt
        return body

    def create_decoder(self, response: Response, _body: dict[str, Any]) -> ResponsesDecoder:
        return ResponsesDecoder(response)

    @override
    def _get_default_fields(self) -> dict[str, Any]:
        # By default the server would keep every response of the benchmark.
        return super()._get_default_fields() | {"store": False}

    @override
    def _convert_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        fields = rename_parameters(parameters, _PARAMETER_NAMES)
        if tools := fields.get("tools"):
            fields["tools"] = [_flatten_object(tool) for tool in tools]
        if isinstance(fields.get("tool_choice"), dict):
            fields["tool_choice"] = _flatten_object(fields["tool_choice"])
        if response_format := fields.pop("response_format", None):
            fields["text"] = {"format": _flatten_object(response_format)}
        if effort := fields.pop("reasoning_effort", None):
            fields["reasoning"] = {"effort": effort}
        return fields


def _flatten_object(value: dict[str, Any]) -> dict[str, Any]:
    """Convert the chat API's `{type: T, T: {...}}` to `{type: T, ...}`."""
    nested_fields = value.get(str(value.get("type")))
    return {"type": value["type"], **nested_fields} if isinstance(nested_fields, dict) else value


def _convert_message(message: Message) -> Iterator[dict[str, Any]]:
    """Yield the input items of a chat message. Tool calls and results are separate items."""
    role = message["role"]
    content = message.get("content")
    if isinstance(content, list) and role == "assistant":
        # vLLM accepts an assistant's parts only with the id and the status of a stored response.
        content = "".join(part.get("text", "") for part in content)
    elif isinstance(content, list):
        content = [_convert_part(part) for part in content]
    if role == "tool":
        call_id = message.get("tool_call_id")
        yield {"type": "function_call_output", "call_id": call_id, "output": content}
        return
    tool_calls = message.get("tool_calls") or ()
    if content or not tool_calls:
        yield {"role": role, "content": content}
    for call in tool_calls:
        yield {"type": "function_call", "call_id": call.get("id"), **call.get("function", {})}


def _convert_part(part: object) -> object:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url, **options}}:
            return {"type": "input_image", "image_url": url, "detail": "auto"} | options
    return part
