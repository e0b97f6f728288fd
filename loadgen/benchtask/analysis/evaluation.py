"""Evaluates a step's merged metrics to produce its result."""

from benchtask.analysis.assessment import StepAssessment, assess_step
from benchtask.analysis.bottleneck import add_diagnosis
from benchtask.analysis.offered_load import ClientDelay
from benchtask.analysis.outages import summarize_slo_over_time
from benchtask.analysis.step_warnings import find_step_warnings
from benchtask.analysis.summaries import (
    compute_mean_throughput,
    round_ratio,
    round_value,
    summarize_latency,
)
from benchtask.analysis.timing_error import MAX_PERCENTILE, StatisticError, compute_statistic_errors
from benchtask.metrics.error_cause import ErrorCause
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.load import get_total_load
from benchtask.planning.plan import Plan, Step
from benchtask.results.step_result import (
    ClientHealth,
    ErrorCount,
    GoodputSummary,
    LatencySummary,
    LoadSummary,
    RecordedSummary,
    RequestCounts,
    SessionSummary,
    SloMissDetail,
    StepResult,
    TimestampSource,
)
from benchtask.spec.latency import USER_SPEED_KEY, LatencyMetric, convert_user_speed
from benchtask.spec.load import Stage
from benchtask.spec.slo import Slo

MAX_ERROR_CAUSES = 4  # Further causes are merged into one entry to bound the size of a status.
MAX_OTHER_CAUSES_LENGTH = 200


def evaluate_step(plan: Plan, step: Step, metrics: StepMetrics) -> StepResult:
    """Return the result of `step`, with its statistics, SLO verdict, warnings and diagnosis."""
    result = build_step_result(plan, step, metrics, assess_step(plan, step, metrics))
    slo_over_time = summarize_slo_over_time(plan, step.stage, [(plan.slo, metrics)])
    return add_diagnosis(plan, result.replace(slo_over_time=slo_over_time), metrics)


def build_step_result(
    plan: Plan, step: Step, metrics: StepMetrics, assessment: StepAssessment
) -> StepResult:
    """Return the result of `step` without the server's metrics."""
    point = plan.points[step.point_index]
    duration_seconds = assessment.duration_seconds
    statistic_errors = compute_statistic_errors(metrics)
    violations = assessment.violations
    evidence_gap = assessment.evidence_gap
    no_verdict_reason = None if violations else evidence_gap
    has_verdict = metrics.leak_count or (plan.has_slo and not no_verdict_reason)
    violation_details = [
        SloMissDetail(code=violation.code, metric=violation.metric) for violation in violations
    ]
    result = StepResult(
        step=step.number,
        repetition=step.repetition,
        target=plan.targets[step.target_index].name,
        workload=point.label,
        workload_key=point.key,
        input_tokens=point.input_tokens,
        output_tokens=point.output_tokens,
        stage=step.stage,
        probe=True if plan.search else None,
        partial=True if metrics.interrupted_count else None,
        instances=plan.instance_count,
        requests=RequestCounts(
            sent=metrics.sent_count,
            succeeded=metrics.succeeded_count,
            failed=metrics.failed_count,
            disconnected=metrics.disconnected_count if step.stage.disconnect else None,
        ),
        errors=_summarize_errors(metrics),
        ttft_ms=summarize_latency(metrics.ttft),
        time_to_answer_ms=summarize_latency(metrics.time_to_answer),
        tpot_ms=summarize_latency(metrics.tpot),
        itl_ms=summarize_latency(metrics.itl),
        e2e_ms=summarize_latency(metrics.e2e),
        connect_ms=summarize_latency(metrics.connect),
        slo_percentiles=_measure_slo_percentiles(plan.slo, metrics),
        duration_seconds=round_value(duration_seconds) if duration_seconds else None,
        steady=assessment.steady_throughput,
        goodput=_compute_goodput(plan, metrics, duration_seconds)
        if plan.has_slo or plan.goodput
        else None,
        mean_input_tokens=round_ratio(metrics.input_tokens, metrics.counted_input_count),
        mean_output_tokens=round_ratio(metrics.output_tokens, metrics.succeeded_count) or None,
        mean_reasoning_tokens=_compute_mean_reasoning_tokens(metrics),
        no_answer=metrics.unanswered_count if metrics.has_reasoning else None,
        correct_percent=_compute_correct_percent(metrics),
        checked=metrics.correctness.checked_count if metrics.correctness else None,
        leaks=metrics.leak_count or None,
        tokens_estimated=bool(metrics.estimated_usage_count) or None,
        cached_percent=_compute_cached_percent(metrics),
        ideal_cached_percent=round_ratio(
            100 * metrics.ideal_cached_tokens, metrics.ideal_basis_tokens
        ),
        sessions=_summarize_sessions(metrics),
        recorded=_summarize_recorded(step.stage, metrics),
        cut_by_length=metrics.truncated_count if plan.row_count else None,
        repeated_rows=metrics.repeated_row_count if plan.row_count else None,
        load=LoadSummary(
            offered=get_total_load(plan, step.stage),
            achieved=assessment.achieved_load,
            late_ms=summarize_latency(metrics.schedule_delay),
            queue_ms=summarize_latency(metrics.queue_time),
            backoff_seconds=round_value(metrics.backoff_ns / 1e9) or None,
            mean_think_seconds=None
            if step.stage.speedup
            else round_ratio(metrics.think_ns / 1e9, metrics.sent_count) or None,
        ),
        client=_summarize_client(metrics, assessment.client_delay, statistic_errors),
        overloaded=assessment.is_overloaded,
        slo_met=not violations if has_verdict else None,
        slo_misses=[violation.message for violation in violations],
        slo_miss_details=violation_details or None,
        no_verdict=no_verdict_reason.message if no_verdict_reason else None,
        no_verdict_code=no_verdict_reason.code if no_verdict_reason else None,
    )
    if mean_throughput := compute_mean_throughput(metrics, duration_seconds):
        result = result.replace(**dict(mean_throughput))
    warnings = list(find_step_warnings(plan, result, metrics, evidence_gap, statistic_errors))
    return result.replace_warnings(warnings)


def _summarize_client(
    metrics: StepMetrics, client_delay: ClientDelay, statistic_errors: list[StatisticError]
) -> ClientHealth:
    health = ClientHealth(
        saturated=client_delay.saturation is not None,
        cpu_percent=metrics.cpu_percent,
        throttled_percent=metrics.throttled_percent,
        lag_ms=summarize_latency(metrics.event_loop_lag),
    )
    response_count = metrics.succeeded_count
    if not response_count:
        return health
    has_kernel_timestamps = metrics.kernel_timestamp_count == response_count
    itl_sample_percent = round_ratio(
        100 * metrics.count_sampled_requests(LatencyMetric.ITL), response_count
    )
    return health.replace(
        timing_error_ms=_summarize_timing_error(statistic_errors, response_count),
        timestamp_source=(
            TimestampSource.KERNEL if has_kernel_timestamps else TimestampSource.READ
        ).value,
        itl_sample_percent=itl_sample_percent if metrics.batched_count else None,
    )


def _summarize_timing_error(errors: list[StatisticError], response_count: int) -> LatencySummary:
    """Return the largest bound of each statistic. A percentile's also covers the lower ones."""

    def get_max_error(max_percentile: int) -> float:
        errors_ms = (
            error.error_ms
            for error in errors
            if error.percentile and error.percentile <= max_percentile
        )
        return round_value(max(errors_ms, default=0))

    mean_errors_ms = (error.error_ms for error in errors if error.percentile is None)
    mean_ms = round_value(max(mean_errors_ms, default=0))
    return LatencySummary(
        count=response_count,
        mean=mean_ms,
        p50=get_max_error(50),
        p90=get_max_error(90),
        p95=get_max_error(95),
        p99=get_max_error(99),
        max=max(get_max_error(MAX_PERCENTILE), mean_ms),
    )


def _measure_slo_percentiles(slo: Slo, metrics: StepMetrics) -> dict[str, dict[str, float]] | None:
    """Return the measured value at the percentile of each limit, by the limit's JSON key."""
    values = {}
    for metric, limit in slo.latency_limits.items():
        histogram = metrics.get_histogram(metric)
        if histogram.count:
            key, value = str(metric), histogram.get_percentile_ms(limit.percentile)
            if slo.get_speed_limit(metric):
                key, value = USER_SPEED_KEY, convert_user_speed(value)
            values[key] = {f"p{limit.percentile:g}": round_value(value)}
    return values or None


def _compute_mean_reasoning_tokens(metrics: StepMetrics) -> float | None:
    if metrics.uncounted_reasoning_count:
        return None
    return round_ratio(metrics.reasoning_tokens, metrics.succeeded_count) or None


def _compute_correct_percent(metrics: StepMetrics) -> float | None:
    correctness = metrics.correctness
    return (
        round_value(correctness.correct_percent)
        if correctness and correctness.checked_count
        else None
    )


def _compute_cached_percent(metrics: StepMetrics) -> float | None:
    """Some servers report the count only for a hit, so one report makes the others misses."""
    if not metrics.cache_reported_tokens:
        return None
    return round_ratio(100 * metrics.cached_tokens, metrics.input_tokens)


def _summarize_sessions(metrics: StepMetrics) -> SessionSummary | None:
    if not metrics.sessions:
        return None
    durations = metrics.sessions.duration
    return SessionSummary(
        count=metrics.sessions.count,
        completed=durations.count,
        duration_ms=summarize_latency(durations),
    )


def _summarize_recorded(stage: Stage, metrics: StepMetrics) -> RecordedSummary | None:
    replay = metrics.replay
    if not replay:
        return None
    summary = RecordedSummary(
        mean_input_tokens=round_ratio(replay.input_tokens, replay.input_count),
        mean_output_tokens=round_ratio(replay.output_tokens, replay.output_count),
    )
    if not (stage.speedup and replay.send_error.count):
        return summary
    return summary.replace(
        last_send_seconds=round_value(replay.last_planned_ns / 1e9),
        actual_last_send_seconds=round_value(replay.last_sent_ns / 1e9),
        send_error_ms=summarize_latency(replay.send_error),
    )


def _summarize_errors(metrics: StepMetrics) -> list[ErrorCount]:
    sorted_errors = sorted(metrics.errors.items(), key=lambda item: -item[1].count)
    errors = [
        ErrorCount(cause=cause, count=error.count, message=error.message)
        for cause, error in sorted_errors
    ]
    if len(errors) <= MAX_ERROR_CAUSES + 1:
        return errors
    remaining_errors = errors[MAX_ERROR_CAUSES:]
    causes = ", ".join(error.cause for error in remaining_errors)[:MAX_OTHER_CAUSES_LENGTH]
    other_errors = ErrorCount(
        cause=ErrorCause.OTHER, count=sum(error.count for error in remaining_errors), message=causes
    )
    return [*errors[:MAX_ERROR_CAUSES], other_errors]


def _compute_goodput(
    plan: Plan, metrics: StepMetrics, duration_seconds: float | None
) -> GoodputSummary | None:
    """Return None if a limited metric was never observed."""
    goodput = plan.goodput
    limits = plan.slo.latency_limits
    limits_ttft = goodput.ttft_ms if goodput else plan.slo.ttft
    limits_decode = (
        (goodput.tpot_ms or goodput.mean_itl_ms)
        if goodput
        else (LatencyMetric.TPOT in limits or LatencyMetric.ITL in limits)
    )
    lacks_ttft = limits_ttft and not metrics.ttft.count
    lacks_decode = limits_decode and not (metrics.tpot.count or metrics.single_token_count)
    percent = round_ratio(100 * metrics.goodput_count, metrics.ended_count)
    if percent is None or (metrics.succeeded_count and (lacks_ttft or lacks_decode)):
        return None
    return GoodputSummary(
        percent=percent, requests_per_second=round_ratio(metrics.goodput_count, duration_seconds)
    )
