"""The probes that read a model's answer: the canary's, and the one for unmarked reasoning."""

from benchtask.apis.adapters import ADAPTERS
from benchtask.apis.answer import REASONING_PROBE_PROMPT, has_only_closing_tag
from benchtask.apis.options import ApiOptions
from benchtask.apis.response_checks import check_answer, check_for_leak
from benchtask.errors import Reason, RunError
from benchtask.metrics.correctness import IncorrectReason
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.workload import Canary
from benchtask.worker.preflight.prober import Prober, format_response
from benchtask.workloads.canary import build_canary_request
from benchtask.workloads.request_source import RequestInput
from benchtask.workloads.resolve import ResolvedClass
from benchtask.workloads.text_generator import TextGenerator

CANARY_DEPTHS = (0, 0.25, 0.5, 0.75, 1)
MAX_REASONING_TOKENS = 1024
_TEMPLATE_FIELDS = ("chat_template_kwargs", "reasoning_effort")


async def detect_open_reasoning(prober: Prober, options: ApiOptions, task: ResolvedClass) -> bool:
    """Return whether the chat template opens a `<think>` block that the server does not parse.

    Raises RunError if an SLO limits the time to answer, and the probe is inconclusive.
    """
    if not (options.api.generates_tokens and ADAPTERS[options.api].applies_chat_template):
        return False
    row_fields = next((request.extra_body for request in task.largest_requests), None) or {}
    max_tokens = MAX_REASONING_TOKENS
    if options.context_limit:
        max_tokens = min(max_tokens, options.context_limit // 2)
    request = RequestInput(
        request_index=0,
        prompt=REASONING_PROBE_PROMPT,
        max_output_tokens=max_tokens,
        extra_body={name: row_fields[name] for name in _TEMPLATE_FIELDS if name in row_fields},
    )
    response = (await prober.send_request(options, request, keep_text=True)).response
    if response.reasoning_tokens != 0:
        return False
    if has_only_closing_tag("".join(response.text_chunks or ())):
        return True
    if task.limits_time_to_answer and (response.error_cause or response.finish_reason == "length"):
        problem = f"did not end within {max_tokens} tokens"
        if response.error_cause:
            problem = f"failed with {format_response(response)}"
        raise RunError(
            Reason.ANSWER_PROBE_FAILED,
            f"slo.timeToAnswer needs the end of the reasoning, and a short question {problem}. "
            "Enable the server's reasoning parser, or limit slo.ttft",
        )
    return False


async def check_canary(
    prober: Prober, options: ApiOptions, settings: Canary, text_generator: TextGenerator
) -> None:
    """Raise RunError unless the model returns the code from every depth, one request at a time."""
    for depth in CANARY_DEPTHS:
        request = build_canary_request(
            settings, text_generator, request_index=0, key=f"{prober.probe_id}-{depth}", depth=depth
        )
        context = await prober.send_request(options, request, keep_text=True)
        if context.response.error_cause:
            problem = f"the server returned {format_response(context.response)}"
        elif mismatch := check_for_leak(context) or check_answer(context):
            problem = f"{mismatch.reason}: {mismatch.message}"
            if mismatch.reason is IncorrectReason.TRUNCATED:
                problem += ". If the model reasons first, raise canary.maxOutputTokens"
            elif mismatch.reason is not IncorrectReason.LEAK:
                problem += ". Lower canary.inputTokens, or set a corpus of natural text"
        else:
            continue
        raise RunError(
            Reason.ANSWER_PROBE_FAILED,
            f"With no load, {sanitize_message(options.model)} failed a canary of "
            f"{settings.input_tokens} tokens at depth {depth:.0%}: {problem}",
        )
