"""The capacity search for one target and workload point: exponential growth, then bisection."""

import math

from benchtask.analysis.correctness import compute_required_check_count
from benchtask.analysis.offered_load import compute_measured_send_ns
from benchtask.analysis.rate_evidence import SUFFICIENT_RESPONSE_TIMES
from benchtask.analysis.slo import build_slo_checks
from benchtask.coordinator.trials import (
    Trial,
    build_trials,
    filter_steps_by_load,
    find_bracket,
    get_cycle_seconds,
    is_too_short,
)
from benchtask.metrics.error_cause import ErrorCause
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.load import get_total_request_count
from benchtask.planning.mix import get_fixed_replay_seconds
from benchtask.planning.plan import Plan
from benchtask.results.findings import NoVerdictCode
from benchtask.spec.limits import MAX_MIX_SIZE, MAX_SEARCH_STEPS, MAX_SECONDS, MIX_STEP_SIZE
from benchtask.spec.load import Search, Stage

# The range from 1 to 256 takes five loads, and five more narrow a factor of 4 down to 5%.
LOAD_GROWTH_FACTOR = 4
CYCLES_PER_STEP = 3
MIN_ARRIVAL_COUNT = 5
DURATION_TO_RAMP_RATIO = 5
REQUEST_COUNT_SAFETY_FACTOR = 2
CHECK_COUNT_SAFETY_FACTOR = 1.25
MAX_CHECK_SECONDS = 900
MAX_EXTENSION_COUNT = 3  # A longer step can still lack checks, or hide an overload.
EXTENSION_FACTOR = 2
# The last extension then has the length that is always sufficient.
MIN_EXTENDED_CYCLES = SUFFICIENT_RESPONSE_TIMES / EXTENSION_FACTOR ** (MAX_EXTENSION_COUNT - 1)
REPLAY_MARGIN_SECONDS = 0.1  # A request that is due at the end of a stage is not sent.


def get_next_search_stage(plan: Plan, search: Search, steps: list[CompletedStep]) -> Stage | None:
    """Return the stage that follows the series' `steps`, or None if the search is complete."""
    trials = build_trials(plan, steps)
    load = _get_next_load(plan, search, trials)
    if load is None or len(steps) >= get_max_search_steps(plan):
        return None
    passed_trials = [trial for trial in trials if not trial.limiting_factor and trial.load <= load]
    sizing_step = passed_trials[-1].representative_step if passed_trials else None
    short_steps = _list_short_rate_steps(steps)
    if steps_at_load := filter_steps_by_load(steps, load):
        last_step = steps_at_load[-1]
        can_size_step = last_step.step.stage_index == 0 or last_step is sizing_step
        needs_longer_step = any(last_step is short_step for short_step in short_steps) or (
            len(steps_at_load) == 1 and is_too_short(last_step) and can_size_step
        )
        lacks_checks = last_step.result.no_verdict_code == NoVerdictCode.TOO_FEW_CHECKS
        if not (needs_longer_step or (lacks_checks and len(steps_at_load) <= MAX_EXTENSION_COUNT)):
            return last_step.step.stage
        sizing_step = last_step
    if sizing_step is None:
        return _build_stage(plan, search, load, cycle_seconds=0.0, evidence_seconds=0.0)
    evidence_seconds = max(
        [_estimate_check_seconds(plan, sizing_step), *map(_get_extended_seconds, short_steps)]
    )
    return _build_stage(plan, search, load, get_cycle_seconds(sizing_step), evidence_seconds)


def _list_short_rate_steps(steps: list[CompletedStep]) -> list[CompletedStep]:
    """Return the steps that lengthen all later ones, because they could hide an overload."""
    return [
        completed_step
        for completed_step in steps
        if completed_step.result.no_verdict_code == NoVerdictCode.STEP_TOO_SHORT
    ][:MAX_EXTENSION_COUNT]


def _get_extended_seconds(short_step: CompletedStep) -> float:
    return max(
        EXTENSION_FACTOR * (short_step.step.stage.duration_seconds or 0),
        MIN_EXTENDED_CYCLES * get_cycle_seconds(short_step),
    )


def _estimate_check_seconds(plan: Plan, completed_step: CompletedStep) -> float:
    """Return the duration in which the step's load has enough checks for `minCorrectPercent`."""
    metrics = completed_step.metrics
    limits = [(plan.slo, metrics)] + [
        (class_plan.plan.slo, metrics.get_class_metrics(class_plan.name))
        for class_plan in plan.classes or ()
    ]
    count_ratios = [
        compute_required_check_count(slo.min_correct_percent, correctness)
        / correctness.checked_count
        for slo, limited_metrics in limits
        if slo.min_correct_percent
        and (correctness := limited_metrics.correctness)
        and correctness.checked_count
    ]
    duration_seconds = completed_step.step.stage.duration_seconds or 0
    seconds = CHECK_COUNT_SAFETY_FACTOR * max(count_ratios, default=0) * duration_seconds
    return min(seconds, MAX_CHECK_SECONDS)


def get_max_search_steps(plan: Plan) -> int:
    """Return the most steps of one search, so that all results fit in a status."""
    if not plan.classes:
        return MAX_SEARCH_STEPS
    step_size = plan.class_count + MIX_STEP_SIZE
    return min(MAX_SEARCH_STEPS, MAX_MIX_SIZE // (step_size * len(plan.targets)))


def _build_stage(
    plan: Plan, search: Search, load: float, cycle_seconds: float, evidence_seconds: float
) -> Stage:
    if search.speedup:
        # The ramp is in recorded time, so that every speedup measures the same requests.
        ramp_seconds = min(search.ramp_seconds / load, MAX_SECONDS) if search.ramp_seconds else None
        return Stage(speedup=load, ramp_seconds=ramp_seconds)
    replay_seconds = get_fixed_replay_seconds(plan)
    min_duration_seconds = min(search.duration_seconds, replay_seconds or math.inf)
    ramp_seconds = search.ramp_seconds
    if ramp_seconds is None:
        ramp_seconds = min_duration_seconds / DURATION_TO_RAMP_RATIO
        if cycle_seconds:
            # A whole number of cycles distributes the slots' start times evenly over one cycle.
            ramp_seconds = math.ceil(ramp_seconds / cycle_seconds) * cycle_seconds
        ramp_seconds = min(round(ramp_seconds, 2), MAX_SECONDS)
    if replay_seconds:  # Every load is tested beside the whole trace, and so beside its peaks.
        remaining_seconds = max(replay_seconds - ramp_seconds, 0)
        min_duration_seconds = round(remaining_seconds + REPLAY_MARGIN_SECONDS, 2)
    min_arrival_seconds = MIN_ARRIVAL_COUNT / load if search.rate else 0
    duration_seconds = max(
        min_duration_seconds,
        round(CYCLES_PER_STEP * cycle_seconds, 1),
        round(min_arrival_seconds, 1),
        round(evidence_seconds, 1),
    )
    return Stage(
        concurrency=int(load) if search.concurrency else None,
        rate=float(load) if search.rate else None,
        arrivals=(search.arrivals or "scattered") if search.rate else None,
        burstiness=search.burstiness,
        duration_seconds=min(duration_seconds, MAX_SECONDS),
        ramp_seconds=ramp_seconds,
    )


def _get_next_load(plan: Plan, search: Search, trials: list[Trial]) -> float | None:
    load_range = search.load_range
    if not trials:
        return load_range.min
    for trial in trials:
        if not trial.is_conclusive:
            return trial.load
    lower_bound, upper_bound = find_bracket(plan, search, trials)
    if lower_bound and upper_bound:
        load = _bisect_loads(search, lower_bound.load, upper_bound.load)
    elif lower_bound and lower_bound.load < load_range.max:
        load = min(lower_bound.load * LOAD_GROWTH_FACTOR, load_range.max)
    elif lower_bound and not plan.has_slo and search.concurrency and len(trials) > 1:
        # Without an SLO, the plateau may begin anywhere between the last two loads.
        load = _bisect_loads(search, trials[-2].load, trials[-1].load)
    else:
        load = None
    if load is not None or upper_bound is None:
        return load
    if not upper_bound.is_confirmed:
        return upper_bound.load  # The miss that decides the capacity must occur twice.
    # The bisection ends next to the server's service rate, where a step can pass by chance.
    needs_second_pass = search.rate and upper_bound.may_be_overloaded
    if needs_second_pass and lower_bound and not lower_bound.is_confirmed:
        return lower_bound.load
    return None


def _bisect_loads(search: Search, lower_load: float, upper_load: float) -> float | None:
    """Return the geometric mean of the loads, or None if they are within the tolerance."""
    if upper_load <= lower_load * (1 + search.tolerance_percent / 100):
        return None
    midpoint = math.sqrt(lower_load * upper_load)
    midpoint = round(midpoint) if search.concurrency else float(f"{midpoint:.4g}")
    return midpoint if lower_load < midpoint < upper_load else None


def should_continue_search(
    earlier_steps: list[CompletedStep], completed_step: CompletedStep
) -> bool:
    """Return False if `completed_step` shows an unavailable server, and not an excessive load."""
    if _has_successful_request(completed_step):
        return True
    if not earlier_steps:
        return False
    errors = completed_step.result.errors
    if not errors or errors[0].cause == ErrorCause.CLIENT_RESOURCES:
        return True
    if _has_successful_request(earlier_steps[-1]):
        return True  # Repeating the step detects a transient outage.
    # An excessive load can make every request time out. The next, lower load distinguishes that.
    max_earlier_load = max(earlier_step.step.stage.load for earlier_step in earlier_steps)
    is_timeout = errors[0].cause in (ErrorCause.TIMEOUT, ErrorCause.DRAIN_LIMIT)
    return completed_step.step.stage.load >= max_earlier_load and is_timeout


def _has_successful_request(completed_step: CompletedStep) -> bool:
    """Return whether any request succeeded, including those of the ramp."""
    return any(completed_step.metrics.timeline.succeeded_by_send_time)


def is_slo_unreachable(plan: Plan, stage: Stage, metrics: StepMetrics) -> bool:
    """Return whether a running step already has more violations than it can be allowed."""
    if metrics.leak_count:
        return True
    max_request_count = get_total_request_count(plan, stage)
    if max_request_count is None:
        elapsed_seconds = compute_measured_send_ns(stage, metrics) / 1e9
        # A fixed class beside a trace has no duration, so nothing bounds its count.
        if elapsed_seconds <= 0 or not stage.duration_seconds:
            return False
        # The final count is unknown, so extrapolate it from the rate so far, with a margin.
        duration_ratio = max(stage.duration_seconds / elapsed_seconds, 1)
        max_request_count = math.ceil(
            REQUEST_COUNT_SAFETY_FACTOR * metrics.sent_count * duration_ratio
        )
    return any(
        check.violation_count > check.allowed_fraction * max_request_count
        and not check.is_within_noise
        for check in build_slo_checks(plan.slo, metrics)
    )
