"""Counts failed requests by cause, and keeps one redacted message for each cause."""

from collections import Counter

import msgspec

from benchtask.apis.request_context import RequestContext
from benchtask.metrics.error_cause import ErrorCause
from benchtask.metrics.step_metrics import ErrorSummary
from benchtask.spec.credentials import sanitize_message

MAX_TRACKED_CAUSES = 32
PROMPT_MATCH_LENGTH = 24
MIN_REDACTED_PROMPT_LENGTH = 8  # A shorter prompt would match ordinary words of a message.


class FailureAggregator:
    def __init__(self) -> None:
        self.failure_count = 0
        self.last_failure_ns: int | None = None
        self._counts: Counter[str] = Counter()
        self._messages: dict[str, str] = {}

    def add_failure(self, context: RequestContext, cause: str) -> None:
        if cause not in self._counts and len(self._counts) >= MAX_TRACKED_CAUSES:
            cause = ErrorCause.OTHER
        self.failure_count += 1
        self._counts[cause] += 1
        self.last_failure_ns = max(self.last_failure_ns or 0, context.completed_ns)
        if cause not in self._messages:
            self._messages[cause] = redact_prompt(context)

    def build_summaries(self) -> dict[str, ErrorSummary]:
        return {
            cause: ErrorSummary(count=count, message=self._messages[cause])
            for cause, count in sorted(self._counts.items())
        }


def redact_prompt(context: RequestContext) -> str:
    """Return the request's error message, truncated where it starts to quote the prompt."""
    message = sanitize_message(context.response.error_message)
    prompt = context.request.prompt
    prompt_text = prompt if isinstance(prompt, str) else msgspec.json.encode(prompt).decode()
    prompt_text = " ".join(prompt_text.split())
    if len(prompt_text) < MIN_REDACTED_PROMPT_LENGTH:
        return message
    match_length = min(PROMPT_MATCH_LENGTH, len(prompt_text))
    for start in range(len(message) - match_length + 1):
        if message[start : start + match_length] in prompt_text:
            return message[:start] + "[the prompt]"
    return message
