"""Builds findings from stored messages and codes.

Release 0.1 stored no codes, so this module derives them from that release's text, which is final.
No other module may read a message.
"""

from collections.abc import Mapping, Sequence

from benchtask.results.findings import (
    UNCLASSIFIED_CODE,
    DiagnosisCode,
    Finding,
    NoVerdictCode,
    SloViolationCode,
    WarningCode,
)
from benchtask.spec.latency import LatencyMetric

_LEGACY_VIOLATION_CODES = {
    "requests succeeded": SloViolationCode.SUCCESS_RATE,
    "over the limit of": SloViolationCode.LATENCY,
    "failed requests count against": SloViolationCode.FAILED_REQUESTS,
}
_LEGACY_WARNING_CODES = {
    "load generator was the bottleneck": NoVerdictCode.CLIENT_SATURATED,
    "instances started": NoVerdictCode.START_SKEW,
    "wait for a user's previous turn": NoVerdictCode.REQUESTS_DELAYED,
    "was not reached": NoVerdictCode.CONCURRENCY_NOT_REACHED,
    "The server was overloaded": WarningCode.OVERLOADED,
    "Too few samples": WarningCode.TOO_FEW_SAMPLES,
    "Too short for a steady state": WarningCode.NO_STEADY_STATE,
    "The server sent no usage": WarningCode.TOKENS_ESTIMATED,
    "Prompts had": WarningCode.INPUT_LENGTH,
    "Replies had": WarningCode.OUTPUT_LENGTH,
    "cut by a length limit": WarningCode.TRUNCATED_RESPONSES,
    "The dataset ran out": WarningCode.REPEATED_ROWS,
    "came from the prefix cache": NoVerdictCode.UNEXPECTED_CACHE_HITS,
    "Chunks held": WarningCode.MULTI_TOKEN_CHUNKS,
    "The load generator paused": WarningCode.CLIENT_PAUSED,
    "Connecting took": WarningCode.SLOW_CONNECT,
    "The server did more work": WarningCode.OTHER_TRAFFIC,
    "figures are partial": WarningCode.PARTIAL_SERVER_METRICS,
    "were uneven": WarningCode.REPLICA_IMBALANCE,
}
_LEGACY_DIAGNOSIS_CODES = {
    "is the KV cache: it filled": DiagnosisCode.PREEMPTION,
    "is the KV cache": DiagnosisCode.KV_CACHE_FULL,
    "is time outside the server": DiagnosisCode.OUTSIDE_SERVER,
    "is the load generator": DiagnosisCode.CLIENT,
    "is the server's front end": DiagnosisCode.FRONT_END,
    "is queueing": DiagnosisCode.QUEUEING,
    "is prefill": DiagnosisCode.PREFILL,
    "is decode": DiagnosisCode.DECODE,
}


def _find_legacy_code(message: str, codes_by_phrase: Mapping[str, str]) -> str:
    codes = (code for phrase, code in codes_by_phrase.items() if phrase in message)
    return next(codes, UNCLASSIFIED_CODE)


def load_legacy_violation(message: str) -> Finding:
    """Return the finding for an entry of `sloMisses` that has no `sloMissDetails`."""
    metrics = (metric for metric in LatencyMetric if message.startswith(metric.upper()))
    code = _find_legacy_code(message, _LEGACY_VIOLATION_CODES)
    return Finding(code, message, metric=next(metrics, None))


def load_step_warnings(messages: Sequence[str], codes: Sequence[str] | None) -> list[Finding]:
    """Pair a step's warning `messages` with `codes`, or derive the codes if they are absent."""
    if codes is None or len(codes) != len(messages):
        codes = [_find_legacy_code(message, _LEGACY_WARNING_CODES) for message in messages]
    return list(map(Finding, codes, messages, strict=True))


def load_run_warnings(messages: Sequence[str], codes: Sequence[str] | None) -> list[Finding]:
    """Pair a run's warning `messages` with `codes`, or leave them unclassified."""
    if codes is None or len(codes) != len(messages):
        codes = [UNCLASSIFIED_CODE] * len(messages)
    return list(map(Finding, codes, messages, strict=True))


def load_diagnosis(message: str, code: str | None) -> Finding:
    return Finding(code or _find_legacy_code(message, _LEGACY_DIAGNOSIS_CODES), message)
