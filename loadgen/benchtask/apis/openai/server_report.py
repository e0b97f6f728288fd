"""Reads the timings that vLLM and llama.cpp add to the last event of a response."""

from typing import Any

from benchtask.apis.openai.events import Event
from benchtask.metrics.server_reports import ReportedValue

_MAX_PLAUSIBLE_VALUE = 10**8
_MICROSECONDS_PER_MILLISECOND = 1000


def extract_server_report(event: Event) -> dict[str, int]:
    """Return the values by ReportedValue. Types are checked, since any server may use a key."""
    if timings := event.timings:
        durations_ms = {
            ReportedValue.PREFILL_US: timings.prompt_ms,
            ReportedValue.DECODE_US: timings.predicted_ms,
        }
        draft_count, accepted_count = timings.draft_n, timings.draft_n_accepted
    else:
        metrics = _to_mapping(event.metrics)
        durations_ms = {
            ReportedValue.QUEUE_US: metrics.get("queue_time_ms"),
            # vLLM measures this from the end of the queue, not from the request's arrival.
            ReportedValue.PREFILL_US: metrics.get("time_to_first_token_ms"),
            ReportedValue.DECODE_US: metrics.get("generation_time_ms"),
        }
        speculation = _to_mapping(metrics.get("speculative_decoding"))
        draft_count = speculation.get("num_draft_tokens")
        accepted_count = speculation.get("num_accepted_draft_tokens")
    report = {
        key.value: round(duration_ms * _MICROSECONDS_PER_MILLISECOND)
        for key, duration_ms in durations_ms.items()
        if _is_plausible(duration_ms)
    }
    if _is_plausible(draft_count) and _is_plausible(accepted_count):
        report[ReportedValue.DRAFT_TOKENS.value] = round(draft_count)
        report[ReportedValue.ACCEPTED_TOKENS.value] = round(accepted_count)
    return report


def _to_mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _is_plausible(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < _MAX_PLAUSIBLE_VALUE
