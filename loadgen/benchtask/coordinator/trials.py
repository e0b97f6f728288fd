"""Evaluates the steps at each load of a series, and finds the loads around its capacity."""

import itertools
from dataclasses import dataclass, replace

from benchtask.analysis.evidence import is_load_refused
from benchtask.analysis.mix import has_unlimited_failures, iter_class_metrics
from benchtask.analysis.slo import SloCheck, build_slo_checks
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.plan import Plan
from benchtask.results.findings import NoVerdictCode, SloViolationCode
from benchtask.results.status import NO_VERDICT_FACTORS, LimitingFactor
from benchtask.results.throughput import select_primary_rate
from benchtask.spec.load import Search, Stage

MAX_REPEAT_COUNT = 2  # If this many repeats pass clearly, the one miss at a load was an outage.
MIN_CYCLE_COUNT = 2
# Close loads have similar throughputs on any server, and also at the limit of the client. So a
# plateau must extend over this fraction of its first load, in addition to the search's tolerance.
MIN_PLATEAU_WIDTH_FRACTION = 0.1
_WRONG_ANSWER_CODES = (SloViolationCode.LEAK, SloViolationCode.CORRECT_RATE)
_FACTORS_BY_NO_VERDICT_CODE: dict[str | None, LimitingFactor] = {
    NoVerdictCode.CLIENT_SATURATED: LimitingFactor.CLIENT,
    NoVerdictCode.TIMING_ERROR: LimitingFactor.CLIENT,
    NoVerdictCode.START_SKEW: LimitingFactor.CLIENT,
    NoVerdictCode.UNCERTAIN_BACKLOG: LimitingFactor.UNCERTAIN_BACKLOG,
    NoVerdictCode.STEP_TOO_SHORT: LimitingFactor.UNCERTAIN_BACKLOG,
}


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The combined outcome of the steps at one load."""

    load: float
    limiting_factor: LimitingFactor | None
    """The reason that the load did not pass, or None if it passed."""
    representative_step: CompletedStep
    is_conclusive: bool = True
    """False if the load must be repeated before the search continues."""
    is_confirmed: bool = True
    """False if the outcome occurred only once, so that chance or an outage could explain it."""
    outage_step_number: int | None = None
    """The number of a step at this load whose miss the repeats showed to be an outage."""

    @property
    def may_be_overloaded(self) -> bool:
        return self.limiting_factor in (LimitingFactor.BACKLOG, LimitingFactor.UNCERTAIN_BACKLOG)

    @property
    def throughput(self) -> float:
        return select_primary_rate(self.representative_step.result.effective_throughput).value


def _get_limiting_factor(plan: Plan, completed_step: CompletedStep) -> LimitingFactor | None:
    """Return the reason that `completed_step` did not pass, or None if it passed."""
    metrics = completed_step.metrics
    result = completed_step.result
    if metrics.leak_count:
        return LimitingFactor.LEAK
    classes = list(iter_class_metrics(plan, completed_step.step, metrics))
    is_refused = not result.client.saturated and any(
        is_load_refused(class_step.plan, class_step.step.stage, class_metrics)
        for class_step, class_metrics in classes
    )
    has_failed_class = result.no_verdict_code == NoVerdictCode.CLASS_FAILED
    if result.no_verdict and not is_refused and not has_failed_class:
        return _FACTORS_BY_NO_VERDICT_CODE.get(result.no_verdict_code, LimitingFactor.NO_VERDICT)
    if any(check.is_violated for check in _list_slo_checks(plan, completed_step)):
        return LimitingFactor.SLO
    has_too_many_failures = any(
        has_unlimited_failures(plan, class_step.plan, class_metrics)
        for class_step, class_metrics in classes
    )
    if (
        has_too_many_failures
        or is_refused
        or metrics.aborted_worker_count
        or not metrics.succeeded_count
    ):
        return LimitingFactor.FAILURES
    return LimitingFactor.BACKLOG if result.overloaded else None


def _list_slo_checks(plan: Plan, completed_step: CompletedStep) -> list[SloCheck]:
    """Return the checks of the task's SLO and of each class's."""
    metrics = completed_step.metrics
    checks = build_slo_checks(plan.slo, metrics)
    for class_plan in plan.classes or ():
        checks += build_slo_checks(class_plan.plan.slo, metrics.get_class_metrics(class_plan.name))
    return checks


def is_server_limit(limiting_factor: LimitingFactor | None) -> bool:
    return limiting_factor not in (None, *NO_VERDICT_FACTORS)


def get_cycle_seconds(completed_step: CompletedStep) -> float:
    """Return the mean time of a response and, in a closed loop, of the think time after it.

    In a mix, it is that of the slowest class.
    """
    return max(
        _get_class_cycle_seconds(
            result.stage, completed_step.metrics.get_class_metrics(result.name)
        )
        for result in completed_step.result.classes or [completed_step.result]
    )


def _get_class_cycle_seconds(stage: Stage, metrics: StepMetrics) -> float:
    response_count = sum(metrics.timeline.succeeded_by_send_time)
    response_ns = sum(metrics.timeline.e2e_sum_ns) / max(response_count, 1)
    think_ns = metrics.think_ns / max(metrics.sent_count, 1) if stage.concurrency else 0
    return (response_ns + think_ns) / 1e9


def is_too_short(completed_step: CompletedStep) -> bool:
    if completed_step.step.stage.speedup:  # The trace determines the duration.
        return False
    duration_seconds = completed_step.step.stage.duration_seconds or 0
    return duration_seconds < MIN_CYCLE_COUNT * get_cycle_seconds(completed_step)


def filter_steps_by_load(steps: list[CompletedStep], load: float) -> list[CompletedStep]:
    return [completed_step for completed_step in steps if completed_step.step.stage.load == load]


def build_trials(plan: Plan, steps: list[CompletedStep]) -> list[Trial]:
    """Return a trial for each load in `steps`, in ascending order of load."""
    loads = sorted({completed_step.step.stage.load for completed_step in steps})
    return [_build_trial(plan, filter_steps_by_load(steps, load)) for load in loads]


def _is_near_limit(plan: Plan, completed_step: CompletedStep) -> bool:
    return any(check.is_within_noise for check in _list_slo_checks(plan, completed_step))


def _has_wrong_answers(completed_step: CompletedStep) -> bool:
    violations = completed_step.result.get_slo_violations()
    return any(violation.code in _WRONG_ANSWER_CODES for violation in violations)


def create_trial(plan: Plan, completed_step: CompletedStep) -> Trial:
    """Return a trial with the load and the outcome of `completed_step`."""
    return Trial(
        load=completed_step.step.stage.load,
        limiting_factor=_get_limiting_factor(plan, completed_step),
        representative_step=completed_step,
    )


def _build_trial(plan: Plan, steps: list[CompletedStep]) -> Trial:
    """Evaluate the `steps` of one load. Any miss fails the load, unless it was an outage."""
    if wrong_step := next(filter(_has_wrong_answers, steps), None):
        # An outage does not cause wrong answers, so no repeat could excuse them.
        return create_trial(plan, wrong_step)
    trials = [create_trial(plan, completed_step) for completed_step in steps]
    last_step = steps[-1]
    # A later step takes its duration from a step that passed. If it fails, its slow responses are
    # the result, and it is not repeated with a longer duration.
    can_extend = last_step.step.stage_index == 0 or not trials[-1].limiting_factor
    if len(steps) == 1 and is_too_short(last_step) and can_extend:
        return replace(trials[-1], is_conclusive=False)
    repeats = [
        trial for trial in trials if trial.representative_step.step.stage == last_step.step.stage
    ]
    if misses := [trial for trial in trials if is_server_limit(trial.limiting_factor)]:
        return _combine_with_misses(plan, repeats, misses)
    return _combine_without_misses(plan, repeats)


def _combine_without_misses(plan: Plan, repeats: list[Trial]) -> Trial:
    passes = [trial for trial in repeats if not trial.limiting_factor]
    is_repeated = len(repeats) > 1
    if not passes:
        return replace(repeats[-1], is_conclusive=is_repeated)
    # Slightly above the capacity, some steps pass by chance, so the passes must be the majority.
    uncertain = [trial for trial in repeats if trial.may_be_overloaded]
    if len(uncertain) >= len(passes):
        return replace(uncertain[-1], is_conclusive=len(repeats) > MAX_REPEAT_COUNT)
    is_conclusive = is_repeated or not _is_near_limit(plan, passes[-1].representative_step)
    return replace(passes[-1], is_conclusive=is_conclusive, is_confirmed=is_repeated)


def _combine_with_misses(plan: Plan, repeats: list[Trial], misses: list[Trial]) -> Trial:
    passes = [trial for trial in repeats if not trial.limiting_factor]
    miss = misses[-1]
    if len(misses) > 1 or any(_is_near_limit(plan, trial.representative_step) for trial in passes):
        return miss
    if len(passes) >= MAX_REPEAT_COUNT:
        return replace(passes[-1], outage_step_number=miss.representative_step.step.number)
    if len(repeats) > MAX_REPEAT_COUNT:
        # If the client left a repeat without a verdict, the miss may still have been an outage.
        return next(
            (trial for trial in repeats if trial.limiting_factor == LimitingFactor.CLIENT), miss
        )
    # Failed requests or a passing repeat suggest an outage, so such a load is repeated next.
    is_outage_likely = bool(passes or miss.representative_step.metrics.failed_count)
    return replace(miss, is_conclusive=not is_outage_likely, is_confirmed=False)


def find_bracket(
    plan: Plan, search: Search, trials: list[Trial]
) -> tuple[Trial | None, Trial | None]:
    """Return the lower and the upper bound of the capacity. A bound that is not known is None."""
    passes = list(itertools.takewhile(lambda trial: not trial.limiting_factor, trials))
    upper_bound = next((trial for trial in trials if trial.limiting_factor), None)
    if not passes:
        return None, upper_bound
    # A closed loop without an SLO never misses, so its capacity is where the plateau begins.
    has_plateau_capacity = not plan.has_slo and search.concurrency
    if has_plateau_capacity and (index := _find_plateau_start(search, passes)) is not None:
        knee = replace(passes[index], limiting_factor=LimitingFactor.THROUGHPUT, is_confirmed=True)
        return (passes[index - 1] if index else None), knee
    return passes[-1], upper_bound


def _find_plateau_start(search: Search, passes: list[Trial]) -> int | None:
    """Return the index of the lowest load with nearly the peak throughput, if a plateau follows."""
    tolerance_fraction = search.tolerance_percent / 100
    min_throughput = max(trial.throughput for trial in passes) * (1 - tolerance_fraction / 2)
    index = next(index for index, trial in enumerate(passes) if trial.throughput >= min_throughput)
    min_end_load = passes[index].load * (1 + tolerance_fraction + MIN_PLATEAU_WIDTH_FRACTION)
    return index if passes[-1].load >= min_end_load else None
