"""Converts the conversation formats to OpenAI chat messages."""

import json
from collections import deque
from typing import Any

from benchtask.sources.containers.base import RowError
from benchtask.workloads.dataset.literals import parse_nested_value
from benchtask.workloads.dataset.rows import is_blank
from benchtask.workloads.request_source import Message

_SHARE_GPT_ROLES = {
    "system": "system",
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "assistant", "bing", "bard", "model"), "assistant"),
    **dict.fromkeys(("function_call", "tool_call"), "tool_call"),
    **dict.fromkeys(("observation", "tool", "function_response", "tool_response"), "tool"),
}


def is_share_gpt(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict) and "from" in items[0]


def validate_messages(line_number: int, column: str, messages: list[Any]) -> list[Message]:
    """Check OpenAI messages, and convert their roles to lower case."""
    for item_number, message in enumerate(messages, 1):
        if isinstance(message, dict) and isinstance(role := message.get("role"), str):
            message["role"] = role = role.strip().lower()
            # An assistant's tool call has no content.
            if role == "assistant" or isinstance(message.get("content"), str | list):
                continue
        expected = 'an object with a "role" and a "content", both text,'
        raise RowError(
            line_number,
            f"expected {expected} as item {item_number} of {column}, found a different value",
        )
    return messages


def convert_user_turns(line_number: int, column: str, turns: list[Any]) -> list[Message]:
    """Convert MT-Bench's list of strings."""
    for item_number, turn in enumerate(turns, 1):
        if not isinstance(turn, str) or is_blank(turn):
            raise RowError(
                line_number,
                f"expected text as item {item_number} of {column}, found a different value",
            )
    return [{"role": "user", "content": turn} for turn in turns]


def convert_share_gpt(line_number: int, turns: list[Any]) -> list[Message]:
    messages: list[Message] = []
    pending_call_ids: deque[str] = deque()
    for item_number, turn in enumerate(turns, 1):
        match turn:
            case {"from": str(speaker), "value": str(text)}:
                role = _SHARE_GPT_ROLES.get(speaker.strip().lower())
            case _:
                role = None
        if role is None:
            expected = '"from" (human, gpt, system, function_call or observation) and a "value"'
            raise RowError(
                line_number, f"expected {expected} in turn {item_number}, found a different value"
            )
        if role == "tool_call":
            calls = _parse_tool_calls(line_number, item_number, text)
            pending_call_ids = deque(call["id"] for call in calls)
            messages.append({"role": "assistant", "content": "", "tool_calls": calls})
        elif role == "tool":
            for result in _split_tool_results(text, len(pending_call_ids)):
                # Some files keep the call inside the assistant's text, where it has no id.
                call_id = (
                    pending_call_ids.popleft()
                    if pending_call_ids
                    else _format_call_id(item_number, 0)
                )
                messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        else:
            messages.append({"role": role, "content": text})
    return messages


def _format_call_id(turn_number: int, call_index: int) -> str:
    """Mistral's chat templates require nine alphanumeric characters."""
    return f"call{turn_number:03}{call_index:02}"


def _parse_tool_calls(line_number: int, turn_number: int, text: str) -> list[dict[str, Any]]:
    parsed_value = parse_nested_value(text)
    calls = []
    for index, call in enumerate(
        parsed_value if isinstance(parsed_value, list) and parsed_value else [parsed_value]
    ):
        if not (isinstance(call, dict) and isinstance(call.get("name"), str)):
            expected = 'a JSON tool call with a "name" and "arguments"'
            raise RowError(
                line_number, f"expected {expected} in turn {turn_number}, found a different value"
            )
        function = {"name": call["name"], "arguments": format_value(call.get("arguments", {}))}
        calls.append(
            {"id": _format_call_id(turn_number, index), "type": "function", "function": function}
        )
    return calls


def _split_tool_results(text: str, call_count: int) -> list[str]:
    """Parallel calls share one turn, which lists their results."""
    results = parse_nested_value(text) if call_count > 1 else None
    if isinstance(results, list) and len(results) == call_count:
        return [format_value(result) for result in results]
    return [text]


def format_value(value: object) -> str:
    """Return text unchanged, a list, dict or bool as JSON, and any other value as it prints."""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    # pandas stores an integer column with missing values as floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
