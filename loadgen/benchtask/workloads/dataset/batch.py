"""Parses a request of OpenAI's batch API."""

from typing import Any

from benchtask.sources.containers.base import RowError
from benchtask.spec.target import ApiType
from benchtask.workloads.dataset.messages import validate_messages
from benchtask.workloads.dataset.parameters import MAX_TOKEN_FIELDS, parse_token_count
from benchtask.workloads.dataset.rows import DatasetRow, build_type_error, is_blank

_NON_PARAMETER_FIELDS = ("model", "stream", "stream_options", "prompt", "messages")


def parse_batch_request(line_number: int, url: object, body: dict[str, Any]) -> DatasetRow:
    default_path = "/chat/completions" if "messages" in body else "/completions"
    path = str(url or default_path).rstrip("/ ")
    extra_body = parse_body_parameters(line_number, body)
    if path.endswith("/chat/completions"):
        messages = body.get("messages")
        if not (isinstance(messages, list) and messages):
            raise build_type_error(line_number, "body.messages", "a list of messages", messages)
        row = DatasetRow(
            line_number, validate_messages(line_number, "body.messages", messages), api=ApiType.CHAT
        )
    elif path.endswith("/completions"):
        row = DatasetRow(
            line_number, _parse_prompt(line_number, body.get("prompt")), api=ApiType.COMPLETIONS
        )
    else:
        expected = "/v1/chat/completions or /v1/completions"
        raise RowError(line_number, f"expected {expected} in url, found another API")
    row.extra_body = extra_body or None
    if not is_blank(model := body.get("model")):
        row.model = str(model)
    return row


def parse_body_parameters(line_number: int, body: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a request body other than its prompt, model and streaming options."""
    parameters = {
        name: value
        for name, value in body.items()
        if name not in _NON_PARAMETER_FIELDS and value is not None
    }
    if parameters.get("n", 1) != 1:
        raise RowError(
            line_number, "found n other than 1. Remove it: a request is timed as one response"
        )
    for name in parameters.keys() & MAX_TOKEN_FIELDS:
        parameters[name] = parse_token_count(line_number, f"body.{name}", parameters[name])
    return parameters


def _parse_prompt(line_number: int, prompt: object) -> str | list[Any]:
    match prompt:
        case str(text) | [str(text)] if not is_blank(text):
            return text
        case [_, *_] if all(type(token) is int for token in prompt):
            return list(prompt)
    raise build_type_error(line_number, "body.prompt", "one text or one list of token ids", prompt)
