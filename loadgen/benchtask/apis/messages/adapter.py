"""Builds the requests of the Messages API from prompts and parameters in the chat format."""

import contextlib
import re
from typing import Any, ClassVar, override

import msgspec

from benchtask.apis.json_adapter import SYSTEM_ROLES, JsonAdapter, rename_parameters
from benchtask.apis.messages.decoder import MessagesDecoder
from benchtask.apis.response import Response
from benchtask.apis.token_budget import choose_max_tokens, is_token_ids
from benchtask.workloads.request_source import Message, RequestInput

API_VERSION = "2023-06-01"
MAX_TEMPLATE_TOKENS = 256
_PARAMETER_NAMES = {"max_completion_tokens": "max_tokens", "stop": "stop_sequences"}
_DATA_URL_PREFIX = re.compile("data:([^;,]+);base64,")


class MessagesAdapter(JsonAdapter):
    route: ClassVar[str] = "/messages"
    requires_max_tokens: ClassVar[bool] = True
    forcing_field: ClassVar[str] = "min_tokens"

    @staticmethod
    @override
    def build_auth_headers(api_key: str) -> dict[str, str]:
        # vLLM reads only the bearer token.
        return JsonAdapter.build_auth_headers(api_key) | {
            "x-api-key": api_key,
            "anthropic-version": API_VERSION,
        }

    def build_body(self, request: RequestInput) -> dict[str, Any]:
        body = self._build_common_fields(request)
        is_forced = body.pop("ignore_eos", self._options.ignore_eos)  # Not a field of this API.
        if request.output_tokens:
            body["max_tokens"] = request.output_tokens
            if is_forced:
                body.setdefault("min_tokens", request.output_tokens)
        elif not body.get("max_tokens"):
            body["max_tokens"] = self._choose_max_tokens([request.prompt, body.get("tools")])
        prompt: Any = request.prompt
        if isinstance(prompt, str) or is_token_ids(prompt):
            body["messages"] = [{"role": "user", "content": prompt}]
            return body
        if system_blocks := [
            block
            for message in prompt
            if message["role"] in SYSTEM_ROLES
            for block in _convert_content(message.get("content"))
        ]:
            body["system"] = system_blocks
        body["messages"] = [
            _convert_message(message) for message in prompt if message["role"] not in SYSTEM_ROLES
        ]
        return body

    def create_decoder(self, response: Response, _body: dict[str, Any]) -> MessagesDecoder:
        return MessagesDecoder(response)

    def _choose_max_tokens(self, inputs: list[Any]) -> int:
        """Return a limit that leaves room in the context for `inputs` and the chat template."""
        context_limit = self._options.context_limit
        if context_limit:
            context_limit -= min(MAX_TEMPLATE_TOKENS, context_limit // 2)
        return choose_max_tokens(inputs, context_limit, self._options.tokens_per_byte)

    @override
    def _convert_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        fields = rename_parameters(parameters, _PARAMETER_NAMES)
        if isinstance(fields.get("stop_sequences"), str):
            fields["stop_sequences"] = [fields["stop_sequences"]]
        if tools := fields.get("tools"):
            fields["tools"] = [_convert_tool(tool) for tool in tools]
        match fields.get("tool_choice"):
            case str(choice):
                fields["tool_choice"] = {"type": "any" if choice == "required" else choice}
            case {"function": {"name": name}}:
                fields["tool_choice"] = {"type": "tool", "name": name}
        output_config = {}
        match fields.pop("response_format", None):
            case {"json_schema": {"schema": schema}}:
                output_config["format"] = {"type": "json_schema", "schema": schema}
            case {"type": "json_object"}:
                output_config["format"] = {"type": "json_schema", "schema": {"type": "object"}}
        if effort := fields.pop("reasoning_effort", None):
            output_config["effort"] = effort
        return fields | {"output_config": output_config} if output_config else fields


def _convert_tool(tool: object) -> object:
    match tool:
        case {"function": dict(function)}:
            schema = {"input_schema": {"type": "object"}}
            return schema | rename_parameters(function, {"parameters": "input_schema"})
    return tool


def _convert_message(message: Message) -> Message:
    content = message.get("content")
    if message["role"] == "tool":
        result = {
            "type": "tool_result",
            "tool_use_id": message.get("tool_call_id"),
            "content": _convert_content(content),
        }
        return {"role": "user", "content": [result]}
    tool_calls = message.get("tool_calls") or ()
    if tool_calls or not isinstance(content, str):
        content = _convert_content(content) + [_convert_call(call) for call in tool_calls]
    return {"role": message["role"], "content": content}


def _convert_content(content: str | list[Any] | None) -> list[object]:
    if content and isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [_convert_part(part) for part in content or ()]


def _convert_part(part: object) -> object:
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            source = {"type": "url", "url": url}
            if prefix := _DATA_URL_PREFIX.match(url):
                source = {"type": "base64", "media_type": prefix[1], "data": url[prefix.end() :]}
            return {"type": "image", "source": source}
    return part


def _convert_call(call: dict[str, Any]) -> dict[str, Any]:
    function = call.get("function", {})
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        with contextlib.suppress(msgspec.DecodeError):  # The server then rejects the request.
            arguments = msgspec.json.decode(arguments)
    return {
        "type": "tool_use",
        "id": call.get("id"),
        "name": function.get("name"),
        "input": arguments,
    }
