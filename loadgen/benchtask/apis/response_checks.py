"""Applies a request's checks to its decoded response."""

from benchtask.apis.answer import remove_reasoning
from benchtask.apis.request_context import RequestContext
from benchtask.checks.answers import Mismatch, check_constraint, check_containment, find_leak
from benchtask.metrics.correctness import IncorrectReason


def check_for_leak(context: RequestContext) -> Mismatch | None:
    """Search all output, including reasoning and that of a failed request, for a foreign code."""
    response = context.response
    output = "\n".join(
        (
            "".join(response.reasoning_chunks),
            "".join(response.text_chunks or ()),
            *_list_arguments(context),
        )
    )
    return find_leak(output, context.request.prompt, context.request.expected_texts or ())


def check_answer(context: RequestContext) -> Mismatch | None:
    """Return why the successful response of `context` is incorrect, or None if it is correct."""
    response = context.response
    answer = "".join(response.text_chunks or ())
    if response.reasoning_tokens != 0 and not response.reasoning_chunks:
        answer = remove_reasoning(answer) if response.answer_ns else ""
    mismatch = None
    if context.constraint:
        mismatch = check_constraint(context.constraint, answer, response.tool_calls)
    if not mismatch and (expected_texts := context.request.expected_texts):
        mismatch = check_containment("\n".join((answer, *_list_arguments(context))), expected_texts)
    if mismatch and response.finish_reason == "length" and not response.forced_token_count:
        message = f"it reached its output token limit, and {mismatch.message}"
        return Mismatch(IncorrectReason.TRUNCATED, message)
    return mismatch


def _list_arguments(context: RequestContext) -> list[str]:
    return [call["function"]["arguments"] for call in context.response.tool_calls]
