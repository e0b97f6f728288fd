"""Warnings about the conditions that limit how far a step's result can be trusted."""

import math
from collections.abc import Iterator

from benchtask.analysis.correctness import describe_incorrect_responses
from benchtask.analysis.timing_error import StatisticError
from benchtask.metrics.histogram import GROWTH_FACTOR, to_fraction
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan
from benchtask.results.findings import Finding, WarningCode
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import format_metric

HIGHEST_REPORTED_PERCENTILE = 99
MAX_LENGTH_ERROR_FRACTION = 0.01
MAX_TOKENS_PER_CHUNK = 1.05
MAX_TIMING_ERROR_MS = 5
MAX_TIMING_ERROR_FRACTION = 0.05
MAX_CONNECT_MS = 500
MIN_SYNCHRONIZED_CONCURRENCY = 4
MIN_SYNCHRONIZED_WAVE_COUNT = 2
MIN_SYNCHRONIZED_FRACTION = 0.6  # Independent completions give about 0.22.


def find_step_warnings(
    plan: Plan,
    result: StepResult,
    metrics: StepMetrics,
    evidence_gap: Finding | None,
    statistic_errors: list[StatisticError],
) -> Iterator[Finding]:
    if evidence_gap:
        reason = evidence_gap.message
        yield Finding(evidence_gap.code, f"{reason[0].upper()}{reason[1:]}.")
    if result.overloaded:
        yield Finding(
            WarningCode.OVERLOADED,
            "The server was overloaded: its backlog grew, so a longer step would be slower still.",
        )
    if backoff_seconds := result.load.backoff_seconds:
        yield Finding(
            WarningCode.BACKOFF,
            f"Slots spent {backoff_seconds:.1f} s in total in back-off after failed requests.",
        )
    yield from _check_load_shape(result, metrics)
    if group_size := metrics.bucket_group_size:
        error_percent = 100 * (GROWTH_FACTOR ** (group_size / 2 + 1) - 1)
        yield Finding(
            WarningCode.COARSE_PERCENTILES,
            f"Histogram buckets were merged to fit in a ConfigMap, so percentiles are within "
            f"{error_percent:.1f}%. The counts against SLO limits are exact.",
        )
    if metrics.succeeded_count:
        yield from _check_sample_size(plan, result, metrics)
        yield from _check_lengths(result, metrics)
        yield from _check_timing_error(statistic_errors)
        yield from _check_timing(result, metrics)


def _check_load_shape(result: StepResult, metrics: StepMetrics) -> Iterator[Finding]:
    if queue := result.load.queue_ms:
        yield Finding(
            WarningCode.CLIENT_QUEUE,
            f"{queue.count} requests waited up to {queue.max:.0f} ms under maxConcurrency before "
            "they were sent. TTFT and E2E include the wait.",
        )
    if metrics.late_disconnect_count:
        yield Finding(
            WarningCode.LATE_DISCONNECT,
            f"{metrics.late_disconnect_count} of the {metrics.disconnected_count} disconnecting "
            "clients had their whole response first. Lower disconnect.afterSeconds.",
        )


def _check_sample_size(plan: Plan, result: StepResult, metrics: StepMetrics) -> Iterator[Finding]:
    slo_percentiles = [
        limit.percentile for limit in plan.slo.latency_limits.values() if limit.percentile < 100
    ]
    percentile = max([HIGHEST_REPORTED_PERCENTILE, *slo_percentiles])
    min_count = math.ceil(100 / (100 - to_fraction(percentile)))
    if metrics.succeeded_count < min_count:
        yield Finding(
            WarningCode.TOO_FEW_SAMPLES,
            f"Too few samples for p{percentile:g}: under {min_count} requests, it is the maximum.",
        )
    if result.steady is None and not result.stage.speedup:
        yield Finding(
            WarningCode.NO_STEADY_STATE,
            "Too short for a steady state: the throughput includes the start and the drain.",
        )


def _check_lengths(result: StepResult, metrics: StepMetrics) -> Iterator[Finding]:
    if metrics.estimated_usage_count:
        yield Finding(
            WarningCode.TOKENS_ESTIMATED,
            "The server sent no usage for some responses, so token counts are estimates.",
        )
    if result.mean_input_tokens:
        mean_error = metrics.input_token_error_sum / metrics.counted_input_count
        yield from _check_mean_length(
            WarningCode.INPUT_LENGTH, "Prompts", result.mean_input_tokens, mean_error
        )
    if result.mean_output_tokens:
        mean_error = metrics.output_token_error_sum / metrics.succeeded_count
        yield from _check_mean_length(
            WarningCode.OUTPUT_LENGTH, "Responses", result.mean_output_tokens, mean_error
        )
    if metrics.correctness and metrics.correctness.incorrect_count:
        description = describe_incorrect_responses(metrics.correctness)
        yield Finding(WarningCode.INCORRECT_RESPONSES, f"{description}.")
    if metrics.truncated_count:
        yield Finding(
            WarningCode.TRUNCATED_RESPONSES,
            f"{metrics.truncated_count} responses were truncated by a length limit.",
        )
    if metrics.repeated_row_count:
        yield Finding(
            WarningCode.REPEATED_ROWS,
            f"The dataset was exhausted, so {metrics.repeated_row_count} requests repeated a row.",
        )


def _check_mean_length(
    code: WarningCode, subject: str, mean_tokens: float, mean_error: float
) -> Iterator[Finding]:
    if abs(mean_error) > MAX_LENGTH_ERROR_FRACTION * mean_tokens:
        requested_tokens = mean_tokens - mean_error
        yield Finding(
            code,
            f"{subject} had {mean_tokens:.1f} tokens on average, "
            f"not the requested {requested_tokens:.0f}.",
        )


def _check_timing_error(errors: list[StatisticError]) -> Iterator[Finding]:
    large_errors = [
        error
        for error in errors
        if error.percentile
        and error.percentile <= HIGHEST_REPORTED_PERCENTILE
        and error.error_ms > max(MAX_TIMING_ERROR_MS, MAX_TIMING_ERROR_FRACTION * error.value_ms)
    ]
    if large_errors:
        max_error = max(large_errors, key=lambda error: error.error_ms)
        yield Finding(
            WarningCode.CLIENT_PAUSED,
            f"The load generator read some responses late, so {format_metric(max_error.metric)} "
            f"p{max_error.percentile} can be wrong by up to {max_error.error_ms:.0f} ms.",
        )


def _check_timing(result: StepResult, metrics: StepMetrics) -> Iterator[Finding]:
    max_output_tokens = MAX_TOKENS_PER_CHUNK * metrics.chunk_count + metrics.succeeded_count
    if result.itl_ms and metrics.output_tokens > max_output_tokens:
        tokens_per_chunk = metrics.output_tokens / metrics.chunk_count
        yield Finding(
            WarningCode.MULTI_TOKEN_CHUNKS,
            f"Chunks contained {tokens_per_chunk:.1f} tokens on average, so ITL is not per token. "
            "Read TPOT.",
        )
    first_response = result.ttft_ms or result.e2e_ms
    connect = result.connect_ms
    if first_response and connect and connect.p90 > max(MAX_CONNECT_MS, first_response.p90):
        yield Finding(
            WarningCode.SLOW_CONNECT,
            f"Connecting took {connect.p90:.0f} ms at p90, in addition to TTFT.",
        )
    is_synchronized = (
        metrics.synchronized_count > MIN_SYNCHRONIZED_FRACTION * metrics.succeeded_count
    )
    is_concurrent = (result.stage.concurrency or 0) >= MIN_SYNCHRONIZED_CONCURRENCY
    # The first requests always start together, so only a later wave shows that they stay together.
    has_later_wave = metrics.sent_count >= MIN_SYNCHRONIZED_WAVE_COUNT * result.load.offered
    if is_synchronized and is_concurrent and has_later_wave and not result.stage.ramp_seconds:
        yield Finding(
            WarningCode.SYNCHRONIZED_REQUESTS,
            "Requests started and ended in synchronized waves, so each wave queued for prefill "
            "together, which raises TTFT. Set rampSeconds to about one response's time.",
        )
