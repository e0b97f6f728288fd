"""Extracts text and reasoning from a choice, in every format that servers use."""

from benchtask.apis.openai.events import Choice, Delta

_REASONING_PART_TYPES = ("thinking", "reasoning")
_TEXT_KEYS = ("text", "thinking", "summary")
_MAX_PART_DEPTH = 4


def extract_output(choice: Choice, delta: Delta) -> tuple[str | None, str]:
    """Return a chunk's answer text and reasoning text. The first is None if it has no such field.

    Gateways repeat the reasoning in several fields, so only one of them is read.
    """
    text = choice.text if delta.content is None else delta.content
    reasoning = (
        delta.reasoning
        or delta.reasoning_content
        or delta.reasoning_text
        or delta.thinking
        or delta.reasoning_details
        or delta.thinking_blocks
        or choice.reasoning_content
        or choice.reasoning
        or ""
    )
    if isinstance(text, list):
        reasoning = reasoning or [part for part in text if _is_reasoning_part(part)]
        text = _join_text([part for part in text if not _is_reasoning_part(part)])
    return text, reasoning if isinstance(reasoning, str) else _join_text(reasoning)


def _is_reasoning_part(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") in _REASONING_PART_TYPES


def _join_text(value: object, depth: int = 0) -> str:
    if isinstance(value, str):
        return value
    if depth < _MAX_PART_DEPTH and isinstance(value, list):
        return "".join(_join_text(item, depth + 1) for item in value)
    if depth < _MAX_PART_DEPTH and isinstance(value, dict):
        return "".join(_join_text(value.get(key), depth + 1) for key in _TEXT_KEYS)
    return ""
