"""Finds the first token of a response that is not reasoning."""

REASONING_PROBE_PROMPT = "What is 1 + 1? Reply with only the number."
_OPENING_TAG = "<think>"
_CLOSING_TAG = "</think>"


def has_only_closing_tag(text: str) -> bool:
    """Return whether `text` ends a block of reasoning that it did not start."""
    reasoning, closing_tag, _ = text.partition(_CLOSING_TAG)
    return bool(closing_tag) and _OPENING_TAG not in reasoning


def remove_reasoning(text: str) -> str:
    """Return the part of `text` after its closing tag, or all of it if it has none."""
    return text.split(_CLOSING_TAG, 1)[-1]


class AnswerDetector:
    """Reads a response's output until its answer starts.

    Reasoning arrives in a field of its own or, from a server with no reasoning parser, as text
    that starts with `<think>`. Whitespace does not start an answer.
    """

    __slots__ = ("_is_inside_tags", "_pending_text", "has_reasoning")

    def __init__(self, starts_in_reasoning: bool = False) -> None:
        """`starts_in_reasoning` is true if the prompt ends with the opening tag."""
        self.has_reasoning = starts_in_reasoning
        self._is_inside_tags = starts_in_reasoning
        self._pending_text = ""
        """The end of the text so far, which may be the start of a tag."""

    def is_answer(self, text: str) -> bool:
        """Return whether `text`, the next part of the text output, contains part of the answer."""
        text = self._pending_text + text
        if not self._is_inside_tags:
            text = text.lstrip()
            if _OPENING_TAG.startswith(text) and text != _OPENING_TAG:
                self._pending_text = text
                return False
            if not text.startswith(_OPENING_TAG):
                return True
            self.has_reasoning = True
        _, closing_tag, remainder = text.partition(_CLOSING_TAG)
        self._is_inside_tags = not closing_tag
        self._pending_text = "" if closing_tag else text[-len(_CLOSING_TAG) :]
        return bool(remainder.strip())
