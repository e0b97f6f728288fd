"""Assembles tool calls in OpenAI's format, which every API's decoder converts to."""

from typing import Any

from msgspec import json


def create_tool_call_fragment(
    index: int, *, call_id: str | None = None, name: str | None = None, arguments: object = None
) -> dict[str, Any]:
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


def assemble_tool_calls(fragments: list[Any]) -> list[dict[str, Any]]:
    """Join tool call deltas into complete calls in OpenAI's format.

    A fragment continues the latest call with its `index`, unless it has another `id`.
    """
    calls: list[dict[str, Any]] = []
    latest_calls: dict[str, dict[str, Any]] = {}
    for fragment in fragments:
        if not isinstance(fragment, dict) or not isinstance(fragment.get("function"), dict):
            continue
        index = str(fragment.get("index"))
        call_id = fragment.get("id")
        call = latest_calls.get(index)
        if call is None or (call_id and call.get("id", call_id) != call_id):
            call = {"type": "function", "function": {"name": "", "arguments": ""}}
            latest_calls[index] = call
            calls.append(call)
        if call_id:
            call["id"] = call_id
        name = fragment["function"].get("name")
        arguments = fragment["function"].get("arguments")
        if isinstance(name, str) and name != call["function"]["name"]:
            call["function"]["name"] += name
        if arguments is not None:
            text = arguments if isinstance(arguments, str) else json.encode(arguments).decode()
            call["function"]["arguments"] += text
    return calls
