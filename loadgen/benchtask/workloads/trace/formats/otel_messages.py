"""Converts the messages and tools of OpenTelemetry's GenAI conventions to OpenAI's."""

from typing import Any

from benchtask.workloads.dataset.literals import parse_nested_value
from benchtask.workloads.dataset.messages import format_value, validate_messages
from benchtask.workloads.request_source import Message
from benchtask.workloads.trace.cells import TraceCells

_INPUT_ATTRIBUTE = "gen_ai.input.messages"
_TEXT_PART_TYPES = ("text", "tool_call", "tool_call_response", "reasoning")


def convert_messages(attributes: TraceCells) -> tuple[list[Message], bool]:
    """Return a span's prompt, and whether it had parts that are omitted as not text."""
    recorded_messages = attributes.get_list(_INPUT_ATTRIBUTE)
    instructions = parse_nested_value(attributes.get_value("gen_ai.system_instructions"))
    if recorded_messages and instructions:
        content_key = "parts" if isinstance(instructions, list) else "content"
        recorded_messages = [{"role": "system", content_key: instructions}, *recorded_messages]
    messages = []
    has_media = False
    for message in recorded_messages:
        if parts := _get_parts(message):
            has_media |= any(part.get("type") not in _TEXT_PART_TYPES for part in parts)
            messages += _convert_parts(message.get("role"), parts)
        else:
            messages.append(message)
    return validate_messages(attributes.line_number, _INPUT_ATTRIBUTE, messages), has_media


def _get_parts(message: object) -> list[dict[str, Any]]:
    """Return no part for a message that is already in OpenAI's form."""
    match message:
        case {"parts": list(parts)}:
            return [part for part in parts if isinstance(part, dict)] or [{"type": "text"}]
    return []


def _convert_parts(role: object, parts: list[dict[str, Any]]) -> list[Message]:
    """Return a message for each tool result, and then one for the text and the tool calls."""
    messages: list[Message] = []
    texts = []
    tool_calls = []
    for part in parts:
        match part.get("type"):
            case "text":
                texts.append(format_value(part.get("content") or ""))
            case "tool_call":
                arguments = format_value(part.get("arguments") or {})
                function = {"name": part.get("name"), "arguments": arguments}
                tool_calls.append({"id": part.get("id"), "type": "function", "function": function})
            case "tool_call_response":
                result = format_value(part.get("response", part.get("result", "")))
                messages.append({"role": "tool", "tool_call_id": part.get("id"), "content": result})
    if texts or tool_calls or not messages:
        message = {"role": role, "content": "\n".join(texts)}
        messages.append(message | {"tool_calls": tool_calls} if tool_calls else message)
    return messages


def convert_tools(attributes: TraceCells) -> list[dict[str, Any]]:
    tools = []
    for definition in attributes.get_list("gen_ai.tool.definitions"):
        match definition:
            case {"function": dict()}:
                tools.append(definition)
            case {"name": str()}:
                function = {key: value for key, value in definition.items() if key != "type"}
                tools.append({"type": "function", "function": function})
    return tools


def count_output_characters(attributes: TraceCells) -> int:
    """Return the length of the recorded response's text, reasoning and tool calls."""
    values = []
    for message in attributes.get_list("gen_ai.output.messages"):
        if isinstance(message, dict):
            for part in (message, *_get_parts(message)):
                values += [part.get(key) for key in ("content", "arguments", "tool_calls")]
    values = values or [attributes.get_value("gen_ai.output.text")]
    return sum(len(format_value(value)) for value in values if value)
