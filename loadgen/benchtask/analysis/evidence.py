"""Checks that a step applied the requested load and work. A pass requires both."""

from benchtask.analysis.correctness import check_correctness_evidence
from benchtask.analysis.offered_load import (
    ClientDelay,
    compute_achieved_speedup,
    compute_measured_send_ns,
    detect_start_skew,
)
from benchtask.analysis.slo import SloCheck
from benchtask.metrics.histogram import to_fraction
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.load import get_total_load, get_total_request_count
from benchtask.planning.plan import Plan, Step, WorkloadPoint
from benchtask.results.findings import Finding, NoVerdictCode
from benchtask.spec.latency import LatencyMetric, format_metric
from benchtask.spec.load import Stage

MAX_MISSING_WORK_FRACTION = 0.05
MAX_DELAYED_REQUEST_FRACTION = 0.01
MIN_PASS_LOAD_FRACTION = 0.9
MAX_BACKOFF_FRACTION = 0.02
MAX_UNOBSERVED_FRACTION = 0.05
CLIENT_HINT = (
    "Give it more CPU cores and processes (workers), or spread the load over more "
    "instances (parallelInstances)"
)
_DECODE_METRICS = frozenset({LatencyMetric.TPOT, LatencyMetric.ITL})


def find_evidence_gap(
    plan: Plan, step: Step, metrics: StepMetrics, client_delay: ClientDelay
) -> Finding | None:
    """Return the first reason for which the step cannot pass, or None."""
    return (
        _check_client(metrics, client_delay)
        or _check_load(plan, step.stage, metrics)
        or _check_speedup(step.stage, metrics)
        or _check_trace_pass(plan, step.stage, metrics)
        or _check_lengths(metrics)
        or _check_prefix_cache(plan, metrics)
        or _check_media_cache(plan, step)
        or check_limited_metrics(plan, metrics)
    )


def predict_evidence_gap(plan: Plan, point: WorkloadPoint, stage: Stage) -> str | None:
    """Return the message of a no-verdict reason that follows from the plan alone, or None."""
    decode_limits = sorted(plan.slo.latency_limits.keys() & _DECODE_METRICS)
    if decode_limits and point.output_tokens == 1:
        return f"the SLO limits {format_metric(decode_limits[0])}, which a one-token response lacks"
    reason = _check_planned_concurrency(plan, stage)
    return reason.message if reason else None


def find_undecided_limit(
    checks: list[SloCheck], metrics: StepMetrics, client_delay: ClientDelay
) -> Finding | None:
    """Return the reason for no verdict if a check is undecided. No check is a violation."""
    check = next((check for check in checks if check.is_possibly_violated), None)
    if check is None:
        return None
    metric = check.violation.metric
    if metric and metrics.uncertain_counts.get(metric):
        cause = (
            f"read responses late, so {metrics.uncertain_counts[metric]} {format_metric(metric)} "
            "samples could be on either side of the limit"
        )
    else:
        cause = (
            f"paused and delayed {client_delay.affected_count} requests, "
            "which could be why a limit was exceeded"
        )
    return describe_timing_error(cause)


def describe_timing_error(cause: str) -> Finding:
    """Return the reason for no verdict. `cause` describes what the load generator did."""
    return Finding(NoVerdictCode.TIMING_ERROR, f"the load generator {cause}. {CLIENT_HINT}")


def is_load_refused(plan: Plan, stage: Stage, metrics: StepMetrics) -> bool:
    """Return whether back-off after failures kept a closed loop under its concurrency."""
    sending_ns = compute_measured_send_ns(stage, metrics)
    max_backoff_ns = MAX_BACKOFF_FRACTION * get_total_load(plan, stage) * sending_ns
    return metrics.backoff_ns > max(max_backoff_ns, 0)


def _check_client(metrics: StepMetrics, client_delay: ClientDelay) -> Finding | None:
    if metrics.interrupted_count:
        return Finding(
            NoVerdictCode.INTERRUPTED,
            "the step was interrupted, so its figures cover only the requests that had ended",
        )
    if client_delay.saturation:
        return Finding(
            NoVerdictCode.CLIENT_SATURATED,
            f"the load generator was the bottleneck: {client_delay.saturation}. {CLIENT_HINT}",
        )
    if skew_seconds := detect_start_skew(metrics):
        return Finding(
            NoVerdictCode.START_SKEW,
            f"the instances started {skew_seconds:.0f} s apart, so their loads did not add up",
        )
    return None


def _check_planned_concurrency(plan: Plan, stage: Stage) -> Finding | None:
    if not stage.concurrency:
        return None
    concurrency = get_total_load(plan, stage)
    request_count = get_total_request_count(plan, stage)
    if request_count is not None and request_count < concurrency:
        return Finding(
            NoVerdictCode.TOO_FEW_REQUESTS,
            f"{request_count} requests cannot reach concurrency {concurrency:g}. "
            "Send more requests, or lower the concurrency",
        )
    user_count = (plan.session_count or 0) * plan.instance_count
    if plan.sessions_limit_concurrency and user_count < concurrency:
        return Finding(
            NoVerdictCode.TOO_FEW_USERS,
            f"{user_count} users cannot reach concurrency {concurrency:g}. "
            "Add users, or lower the concurrency",
        )
    return None


def _check_load(plan: Plan, stage: Stage, metrics: StepMetrics) -> Finding | None:
    if reason := _check_planned_concurrency(plan, stage):
        return reason
    if not metrics.sent_count:
        return Finding(NoVerdictCode.NO_REQUESTS, "no request was sent after the ramp")
    if metrics.disconnected_count and not metrics.ended_count:
        return Finding(
            NoVerdictCode.NO_REQUESTS,
            "every request was selected to disconnect, so none was measured. Send more requests",
        )
    concurrency = int(get_total_load(plan, stage)) if stage.concurrency else 0
    peak_concurrency = concurrency - metrics.unfilled_slot_count
    if not metrics.think_ns:  # A session occupies its slot during think time too.
        peak_concurrency = min(peak_concurrency, metrics.sent_count + metrics.ramp_request_count)
    if peak_concurrency < concurrency:
        return Finding(
            NoVerdictCode.CONCURRENCY_NOT_REACHED,
            f"concurrency {concurrency} was not reached: the workload had requests for only "
            f"{peak_concurrency} slots. Add users or rows, or lower the concurrency",
        )
    if metrics.delayed_request_count > MAX_DELAYED_REQUEST_FRACTION * metrics.sent_count:
        return Finding(
            NoVerdictCode.REQUESTS_DELAYED,
            f"{metrics.delayed_request_count} requests had to wait for a user's previous turn, "
            "so the load was lower than requested. Add users",
        )
    if is_load_refused(plan, stage, metrics):
        return Finding(
            NoVerdictCode.CONCURRENCY_NOT_HELD,
            f"concurrency {concurrency} was not held: slots spent {metrics.backoff_ns / 1e9:.1f} s "
            "in back-off after failed requests",
        )
    return None


def _check_speedup(stage: Stage, metrics: StepMetrics) -> Finding | None:
    achieved_speedup = compute_achieved_speedup(stage, metrics)
    if achieved_speedup is None or achieved_speedup >= (1 - MAX_MISSING_WORK_FRACTION) * stage.load:
        return None
    return Finding(
        NoVerdictCode.SPEEDUP_NOT_REACHED,
        f"speedup {stage.load:g} was not reached: turns waited for earlier responses, so the "
        f"trace ran at {achieved_speedup:.3g}. Select a longer window, or use a concurrency stage",
    )


def _check_trace_pass(plan: Plan, stage: Stage, metrics: StepMetrics) -> Finding | None:
    """Check one pass over a trace's sessions, the longest of which can outlast all the others."""
    is_one_pass = not (stage.speedup or stage.requests or stage.duration_seconds)
    sending_ns = compute_measured_send_ns(stage, metrics)
    if not (is_one_pass and metrics.replay and metrics.sessions and sending_ns > 0):
        return None
    occupied_ns = metrics.in_flight_sum_ns + metrics.think_ns + metrics.lost_slot_ns
    mean_load = (metrics.sent_count * 1e9 if stage.rate else occupied_ns) / sending_ns
    load = get_total_load(plan, stage)
    if mean_load >= MIN_PASS_LOAD_FRACTION * load:
        return None
    return Finding(
        NoVerdictCode.TOO_FEW_USERS,
        f"one pass had sessions for a mean {stage.load_type} of only {mean_load:.3g}, not "
        f"{load:g}. Set durationSeconds or requests, so that the trace repeats",
    )


def _check_lengths(metrics: StepMetrics) -> Finding | None:
    if metrics.missing_output_tokens > MAX_MISSING_WORK_FRACTION * metrics.forced_output_tokens:
        percent = 100 * metrics.missing_output_tokens / metrics.forced_output_tokens
        return Finding(
            NoVerdictCode.SHORT_RESPONSES,
            f"responses were {percent:.0f}% shorter than their forced length. If the server "
            "ignores ignore_eos or min_tokens, set target.ignoreEos: false to accept natural "
            "lengths",
        )
    if metrics.missing_input_tokens > MAX_MISSING_WORK_FRACTION * metrics.expected_input_tokens:
        percent = 100 * metrics.missing_input_tokens / metrics.expected_input_tokens
        return Finding(
            NoVerdictCode.TRUNCATED_PROMPTS,
            f"prompts were truncated: the server counted {percent:.0f}% fewer tokens than "
            "requested. Raise its context limit, or shorten the prompts",
        )
    return None


def _check_media_cache(plan: Plan, step: Step) -> Finding | None:
    if not plan.repeats_media or plan.targets[step.target_index].honors_media_uuid:
        return None
    return Finding(
        NoVerdictCode.CACHED_ROWS,
        "the workload's media is sent unchanged, so the server's processor and encoder caches may "
        "have served it. Use vLLM's chat API, or a dataset of local images, or set "
        "dataset.cacheSalt: false if the caches are off or empty, or hits are intended",
    )


def _check_prefix_cache(plan: Plan, metrics: StepMetrics) -> Finding | None:
    # A dataset's rows may share prefixes, and its salt or marker isolates them from earlier sends.
    if plan.shares_prefixes or plan.row_count is not None:
        return None
    if metrics.cached_content_tokens <= MAX_MISSING_WORK_FRACTION * metrics.input_tokens:
        return None
    percent = 100 * metrics.cached_tokens / metrics.input_tokens
    return Finding(
        NoVerdictCode.UNEXPECTED_CACHE_HITS,
        f"the prefix cache served {percent:.0f}% of prompts that should be new. "
        "Remove spec.seed, or clear the server's cache",
    )


def check_limited_metrics(plan: Plan, metrics: StepMetrics) -> Finding | None:
    for metric, limit in plan.slo.latency_limits.items():
        # A response that was read late does not show whether it was buffered.
        late_count = metrics.late_read_count if metric in _DECODE_METRICS else 0
        sample_count = metrics.get_histogram(metric).count
        if not sample_count:
            if late_count > metrics.succeeded_count - late_count:
                return describe_timing_error(
                    f"read {late_count} responses too late to measure their {format_metric(metric)}"
                )
            return Finding(
                NoVerdictCode.METRIC_MISSING,
                f"the SLO limits {format_metric(metric)}, and no response had one",
            )
        observed_count = sample_count + metrics.count_infinite_samples(metric)
        if metric in _DECODE_METRICS:
            observed_count = metrics.tpot.count + metrics.single_token_count
        response_count = metrics.succeeded_count - late_count
        unobserved_count = response_count - observed_count
        allowed_fraction = 1 - to_fraction(limit.percentile) / 100
        violation_fraction = metrics.over_limit_counts.get(metric, 0) / sample_count
        unobserved_fraction = unobserved_count / response_count
        if unobserved_fraction > max(
            MAX_UNOBSERVED_FRACTION, allowed_fraction - violation_fraction
        ):
            return Finding(
                NoVerdictCode.BUFFERED_RESPONSES,
                f"the SLO limits {format_metric(metric)}, and {unobserved_count} of "
                f"{response_count} responses had none because they arrived all at once, although "
                "the load generator read them on time. Turn off buffering in any gateway, or "
                "limit e2e",
            )
    return check_correctness_evidence(plan.slo, metrics)
