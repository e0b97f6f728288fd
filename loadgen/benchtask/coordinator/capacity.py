"""Computes the capacity of a series from the steps of a search or from fixed stages."""

import math
from collections import defaultdict

from benchtask.analysis.sizing import compute_sizing, count_accelerators
from benchtask.coordinator.trials import (
    Trial,
    build_trials,
    create_trial,
    find_bracket,
    is_server_limit,
)
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.load import format_load, get_total_load
from benchtask.planning.plan import Plan
from benchtask.results.status import NO_VERDICT_FACTORS, Capacity, LimitingFactor
from benchtask.results.throughput import select_primary_rate
from benchtask.spec.load import LoadType

_LIMIT_DESCRIPTIONS: dict[LimitingFactor | None, str] = {
    LimitingFactor.BACKLOG: "the backlog grew",
    LimitingFactor.FAILURES: "requests failed",
}


def compute_capacity(plan: Plan, steps: list[CompletedStep]) -> Capacity | None:
    """Return the capacity that the `steps` of one target and workload point show, if any."""
    if not steps or any(completed_step.result.partial for completed_step in steps):
        return None
    if plan.search:
        trials = build_trials(plan, steps)
        capacity = _build_capacity(plan, *find_bracket(plan, plan.search, trials))
        return _append_outage_notes(capacity, trials)
    if not plan.has_slo:
        return None
    # Loads of different types are not comparable, so select the capacity by its throughput.
    steps_by_load_type: dict[LoadType, list[CompletedStep]] = defaultdict(list)
    for completed_step in steps:
        stage = completed_step.step.stage
        # A changing rate holds no load for any length of time, so it sets neither bound.
        if not stage.has_changing_rate:
            steps_by_load_type[stage.load_type].append(completed_step)
    capacities = [
        _compute_stage_capacity(plan, group) for _, group in sorted(steps_by_load_type.items())
    ]
    return max(capacities, key=_rank_capacity, default=None)


def _rank_capacity(capacity: Capacity) -> tuple[bool, float]:
    """Prefer a capacity that can be sized for the demand, and then the highest throughput."""
    is_sized = bool(capacity.sizing and capacity.sizing.replicas)
    return is_sized, select_primary_rate(capacity).value


def _compute_stage_capacity(plan: Plan, steps: list[CompletedStep]) -> Capacity:
    """Return the highest load that passed and that is below every load that missed."""
    trials_by_stage_index = defaultdict(list)
    for completed_step in steps:
        trial = create_trial(plan, completed_step)
        trials_by_stage_index[completed_step.step.stage_index].append(trial)
    # A stage passes only if every repetition does, so its worst repetition represents it.
    trials = [min(repeats, key=_rank_trial) for repeats in trials_by_stage_index.values()]
    trials.sort(key=lambda trial: trial.load)
    missed_loads = [trial.load for trial in trials if is_server_limit(trial.limiting_factor)]
    min_missed_load = min(missed_loads, default=math.inf)
    passed_trials = [
        trial for trial in trials if not trial.limiting_factor and trial.load < min_missed_load
    ]
    lower_bound = passed_trials[-1] if passed_trials else None
    passed_load = lower_bound.load if lower_bound else 0
    upper_bounds = (trial for trial in trials if trial.limiting_factor and trial.load > passed_load)
    return _build_capacity(plan, lower_bound, next(upper_bounds, None))


def _rank_trial(trial: Trial) -> tuple[bool, bool, float]:
    """Order misses first, then trials with no verdict, then passes by increasing throughput."""
    return not is_server_limit(trial.limiting_factor), not trial.limiting_factor, trial.throughput


def _append_outage_notes(capacity: Capacity, trials: list[Trial]) -> Capacity:
    notes = [
        f" The miss in step {trial.outage_step_number} was an outage: its repeats passed."
        for trial in trials
        if trial.outage_step_number
    ]
    return capacity.replace(message=capacity.message + "".join(notes))


def _format_trial_load(plan: Plan, trial: Trial) -> str:
    stage = trial.representative_step.step.stage
    counts_users = trial.representative_step.result.counts_users
    return format_load(stage, get_total_load(plan, stage), counts_users=counts_users)


def _format_message(plan: Plan, lower_bound: Trial | None, upper_bound: Trial | None) -> str:
    if upper_bound is None:
        assert lower_bound is not None
        stage = lower_bound.representative_step.step.stage
        load = get_total_load(plan, stage)
        outcome = "passed" if plan.has_slo or stage.is_open_loop else "showed no plateau"
        counts_users = lower_bound.representative_step.result.counts_users
        load_name = "number of users" if counts_users else stage.load_type
        return f"The highest {load_name} tried, {load:g}, {outcome}: the capacity may be higher."
    upper_load = _format_trial_load(plan, upper_bound)
    if upper_bound.limiting_factor == LimitingFactor.THROUGHPUT:
        suffix = "" if lower_bound else ", the lowest load tried"
        return f"Throughput stops growing at {upper_load}{suffix}."
    result = upper_bound.representative_step.result
    explanation = result.no_verdict or "; ".join(result.slo_misses)
    reason = _LIMIT_DESCRIPTIONS.get(upper_bound.limiting_factor) or explanation
    if result.classes and explanation:  # It names the class.
        reason = explanation
    lacks_verdict = upper_bound.limiting_factor in NO_VERDICT_FACTORS
    if lower_bound is None:
        outcome = "has no verdict" if lacks_verdict else "failed"
        return f"Even the lowest load, {upper_load}, {outcome}: {reason}."
    qualifier = "at least " if lacks_verdict else ""
    lower_load = _format_trial_load(plan, lower_bound)
    return f"It holds {qualifier}{lower_load}. At {upper_load}, {reason}."


def _build_capacity(plan: Plan, lower_bound: Trial | None, upper_bound: Trial | None) -> Capacity:
    limiting_factor = upper_bound.limiting_factor if upper_bound else None
    capacity_trial = upper_bound if limiting_factor == LimitingFactor.THROUGHPUT else lower_bound
    nearest_trial = capacity_trial or upper_bound
    assert nearest_trial is not None
    step = nearest_trial.representative_step.step
    result = nearest_trial.representative_step.result
    capacity = Capacity(
        target=result.target,
        workload=result.workload,
        workload_key=result.workload_key,
        input_tokens=result.input_tokens,
        output_tokens=result.output_tokens,
        limited_by=limiting_factor or LimitingFactor.RANGE,
        message=_format_message(plan, lower_bound, upper_bound),
    )
    throughput = result.effective_throughput
    if capacity_trial is None or throughput is None:
        return capacity
    load = get_total_load(plan, step.stage)
    if step.stage.arrivals == "poisson" and not plan.search and result.load.achieved:
        load = min(load, result.load.achieved)  # By chance, fewer requests may have arrived.
    deployment = plan.targets[step.target_index].deployment
    accelerator_throughput = None
    accelerator_count = count_accelerators(deployment, result, plan.sizing)
    if accelerator_count and throughput.output_tokens_per_second:
        accelerator_throughput = round(throughput.output_tokens_per_second / accelerator_count, 3)
    capacity = capacity.replace(
        concurrency=int(load) if step.stage.concurrency else None,
        rate=load if step.stage.rate else None,
        speedup=step.stage.speedup,
        step=step.number,
        requests_per_second=throughput.requests_per_second,
        output_tokens_per_second=throughput.output_tokens_per_second,
        output_tokens_per_second_per_accelerator=accelerator_throughput,
        input_tokens_per_second=throughput.input_tokens_per_second,
        inputs_per_second=throughput.inputs_per_second,
        ttft_ms=result.ttft_ms,
        tpot_ms=result.tpot_ms,
        e2e_ms=result.e2e_ms,
    )
    return capacity.replace(
        sizing=compute_sizing(plan, capacity, nearest_trial.representative_step)
    )
