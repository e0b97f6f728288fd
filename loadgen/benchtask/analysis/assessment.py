"""Decides a step's violations, evidence, achieved load and steady throughput."""

from dataclasses import dataclass

from benchtask.analysis.backlog import BacklogTrend, assess_backlog
from benchtask.analysis.correctness import find_leak_violation
from benchtask.analysis.evidence import (
    describe_timing_error,
    find_evidence_gap,
    find_undecided_limit,
)
from benchtask.analysis.offered_load import (
    ClientDelay,
    assess_client_delay,
    compute_achieved_speedup,
    compute_measured_send_ns,
    detect_start_skew,
)
from benchtask.analysis.rate_evidence import UNCERTAIN_BACKLOG, check_sustained_rate
from benchtask.analysis.slo import build_slo_checks, discount_client_delay
from benchtask.analysis.summaries import (
    compute_duration_seconds,
    estimate_input_tokens,
    round_ratio,
    round_value,
)
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan, Step
from benchtask.results.findings import Finding, SloViolationCode
from benchtask.results.step_result import Throughput
from benchtask.spec.load import Stage

BACKLOG_VIOLATION = Finding(
    SloViolationCode.BACKLOG, "the backlog grew, so a longer step would exceed any limit"
)
UNDECIDED_BACKLOG = describe_timing_error("was delayed, which could be why the backlog grew")


@dataclass(frozen=True, kw_only=True)
class StepAssessment:
    """The parts of a result that depend on the type of load. A mix combines its classes' parts."""

    duration_seconds: float | None
    """The divisor of the mean rates."""
    client_delay: ClientDelay
    is_overloaded: bool | None
    violations: list[Finding]
    evidence_gap: Finding | None
    achieved_load: float | None
    steady_throughput: Throughput | None


def assess_step(plan: Plan, step: Step, metrics: StepMetrics) -> StepAssessment:
    duration_seconds = compute_duration_seconds(step.stage, metrics)
    client_delay = assess_client_delay(plan, step.stage, metrics)
    is_overloaded, overload_gap = assess_overload(plan, step.stage, metrics, client_delay)
    violations, undecided_reason = check_slo(plan, metrics, client_delay, is_overloaded)
    undecided_reason = undecided_reason or (None if violations else overload_gap)
    evidence_gap = find_evidence_gap(plan, step, metrics, client_delay) or undecided_reason
    achieved_load = _compute_achieved_load(plan, step, metrics)
    steady_throughput = None
    if duration_seconds and not step.stage.speedup:  # Recorded arrivals have no steady state.
        steady_throughput = _compute_steady_throughput(
            step.stage, metrics, achieved_load, is_overloaded
        )
    return StepAssessment(
        duration_seconds=duration_seconds,
        client_delay=client_delay,
        is_overloaded=is_overloaded,
        violations=violations,
        evidence_gap=evidence_gap,
        achieved_load=achieved_load,
        steady_throughput=steady_throughput,
    )


def assess_overload(
    plan: Plan, stage: Stage, metrics: StepMetrics, client_delay: ClientDelay
) -> tuple[bool | None, Finding | None]:
    """Return whether an open loop overloaded the server or, if that is unknown, the reason."""
    if not stage.is_open_loop:
        return None, None
    match assess_backlog(plan, stage, metrics, client_delay):
        case BacklogTrend.GROWING:
            return True, None
        case BacklogTrend.UNCERTAIN:
            return None, UNCERTAIN_BACKLOG
        case BacklogTrend.UNKNOWN:
            return None, UNDECIDED_BACKLOG
        case BacklogTrend.STABLE:
            gap = check_sustained_rate(plan, stage, metrics)
            return (None if gap else False), gap


def check_slo(
    plan: Plan, metrics: StepMetrics, client_delay: ClientDelay, is_overloaded: bool | None
) -> tuple[list[Finding], Finding | None]:
    """Return the certain violations or, if there are only possible ones, why they are uncertain.

    A violation counts even if the achieved load or the token counts were lower than requested.
    A leak is a violation even without an SLO.
    """
    leak = find_leak_violation(metrics)
    violations = [leak] if leak else []
    if not plan.slo or metrics.interrupted_count:
        return violations, None
    checks = [
        discount_client_delay(check, plan.slo, metrics, client_delay)
        for check in build_slo_checks(plan.slo, metrics)
    ]
    violations += [check.violation for check in checks if check.is_violated]
    if is_overloaded:
        violations.append(BACKLOG_VIOLATION)
    if violations:
        return violations, None
    return [], find_undecided_limit(checks, metrics, client_delay)


def _compute_achieved_load(plan: Plan, step: Step, metrics: StepMetrics) -> float | None:
    sending_ns = compute_measured_send_ns(step.stage, metrics)
    if sending_ns <= 0 or detect_start_skew(metrics):
        return None
    if step.stage.speedup:
        speedup = compute_achieved_speedup(step.stage, metrics)
        return round_value(speedup) if speedup else None
    if step.stage.concurrency:
        return round_ratio(metrics.in_flight_sum_ns, sending_ns)
    # Only a request that was written to a connection has a schedule delay.
    return round_ratio(metrics.schedule_delay.count * 1e9, sending_ns)


def _compute_steady_throughput(
    stage: Stage, metrics: StepMetrics, achieved_load: float | None, is_overloaded: bool | None
) -> Throughput | None:
    """Return the sum of the instances' steady rates, limited to what the whole step supports."""
    summed_rate = metrics.steady_milli_requests_per_s / 1000
    sending_ms = compute_measured_send_ns(stage, metrics) / 1e6
    if metrics.no_steady_state_count or not summed_rate or sending_ms < 1:
        return None
    # An instance that stopped early left its share of the server capacity to the others.
    rate = min(summed_rate, metrics.steady_weighted_ms / 1000 / int(sending_ms))
    if stage.rate and achieved_load:
        rate = min(rate, achieved_load)
    if is_overloaded and metrics.last_token_ns:
        # The server was busy from start to end, so its mean rate is its limit.
        rate = min(rate, sum(metrics.timeline.succeeded_by_send_time) * 1e9 / metrics.last_token_ns)
    token_rate = metrics.steady_milli_tokens_per_s / 1000 * rate / summed_rate
    input_token_rate = round_ratio(rate * estimate_input_tokens(metrics), metrics.succeeded_count)
    return Throughput(
        requests_per_second=round_value(rate),
        output_tokens_per_second=round_value(token_rate) or None,
        input_tokens_per_second=input_token_rate or None,
        inputs_per_second=round_ratio(rate * metrics.input_count, metrics.succeeded_count) or None,
    )
