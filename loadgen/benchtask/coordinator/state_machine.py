"""The run's state machine: computes the next command from the state and the workers' reports.

The caller must store a completed step before it stores the new state. If the caller crashes
between the two writes, the same call returns the same step again.
"""

import secrets
from collections.abc import Collection, Sequence

from pydantic import Field

from benchtask.analysis.evaluation import evaluate_step
from benchtask.analysis.mix import evaluate_mix_step, iter_class_metrics
from benchtask.coordinator.messages import Action, Command, WorkerReport, WorkerState
from benchtask.coordinator.plan_merge import find_plan_mismatch, merge_plans
from benchtask.coordinator.scheduling import filter_series_steps, get_next_step
from benchtask.coordinator.search import is_slo_unreachable, should_continue_search
from benchtask.coordinator.target_failures import (
    find_target_failure,
    get_run_failure,
    set_target_failure,
)
from benchtask.errors import Reason
from benchtask.metrics.step_metrics import StepMetrics, merge_step_metrics
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.load import get_replay_seconds
from benchtask.planning.plan import Plan, Step
from benchtask.results.status import StatusReason
from benchtask.spec.model import Model
from benchtask.spec.task import Spec

DEFAULT_TIMEOUT_SECONDS = 3600
ABORT_TIMEOUT_SECONDS = 10
_SEED_LIMIT = 2**31


class Interruption(Model):
    """The cause of an aborted step. It takes effect once the step's metrics are collected."""

    cancelled: bool = False
    failure: StatusReason | None = None
    timed_out: bool = False
    """A timeout fails only the step's target, so the run continues with the next target."""
    lost_instances: list[int] = []
    """The indexes of the instances that will not report again."""

    @property
    def ends_run(self) -> bool:
        return self.cancelled or self.failure is not None


class RunState(Model):
    """The complete state of a run, except for its completed steps. Times are Unix seconds."""

    command: Command = Field(alias="order")
    seed: int
    start_time: float = Field(alias="started")
    deadline: float
    """The time by which to call `advance_run`, even if no report has changed."""
    plan: Plan | None = None
    end_time: float | None = Field(default=None, alias="ended")
    failure: StatusReason | None = None
    cancelled: bool = False
    interruption: Interruption | None = None
    progress_count: int = 0
    """The step's sent and ended requests when its default timeout was last extended."""


def choose_seed(spec: Spec) -> int:
    """Return `spec.seed`, or a random seed if it is unset."""
    return secrets.randbelow(_SEED_LIMIT) if spec.seed is None else spec.seed


def start_run(run_name: str, seed: int, now: float, start_timeout_seconds: float) -> RunState:
    """Return the initial state of the run that is named `run_name`."""
    command = Command(run=run_name, action=Action.PREPARE)
    return RunState(
        command=command, seed=seed, start_time=now, deadline=now + start_timeout_seconds
    )


def fail_run(
    state: RunState, failure: StatusReason, now: float, lost_instances: Collection[int] = ()
) -> RunState:
    """Fail the run. A step that is sending load is aborted first, and `advance_run` ends the run.

    `advance_run` does not wait for a report from `lost_instances`. The first cause is kept.
    """
    if state.end_time:
        return state
    if not is_sending(state):
        return _end_run(state.replace(failure=failure), now)
    interruption = state.interruption or Interruption()
    if not interruption.ends_run:
        interruption = interruption.replace(failure=failure)
    lost_indexes = sorted({*interruption.lost_instances, *lost_instances})
    return _abort_step(state, interruption.replace(lost_instances=lost_indexes), now)


def cancel_run(state: RunState, now: float) -> RunState:
    """Cancel the run. A step that is sending load is aborted first, as in `fail_run`."""
    if state.end_time:
        return state
    if not is_sending(state):
        return _end_run(state.replace(cancelled=True), now)
    interruption = state.interruption or Interruption()
    if interruption.ends_run:
        return state
    return _abort_step(state, interruption.replace(cancelled=True), now)


def filter_current_reports(
    state: RunState, reports: Sequence[WorkerReport | None]
) -> list[WorkerReport]:
    """Return the `reports` that belong to the current run and step."""
    command = state.command
    step_number = command.step.number if command.step else None
    return [
        report
        for report in reports
        if report and report.run == command.run and report.step_number == step_number
    ]


def advance_run(
    state: RunState,
    completed_steps: Sequence[CompletedStep],
    reports: Sequence[WorkerReport | None],
    now: float,
) -> tuple[RunState, CompletedStep | None]:
    """Return the new state, and the step that has just ended, if any.

    `reports` has the latest report of each instance, by index. Call this whenever one changes.
    """
    for report in reports:
        if report and report.run == state.command.run and report.failure:
            state = fail_run(state, report.failure, now)
    if state.end_time:
        return state, None
    plan = state.plan
    step = state.command.step
    if plan is None or step is None:
        return _advance_preparation(state, reports, now), None

    earlier_steps = [
        completed_step
        for completed_step in completed_steps
        if completed_step.step.number < step.number
    ]
    if state.interruption:
        return _collect_aborted_step(state, state.interruption, earlier_steps, reports, now)
    worker_metrics = [
        report.metrics for report in filter_current_reports(state, reports) if report.metrics
    ]
    if any(metrics.interrupted_count for metrics in worker_metrics):
        # An instance was terminated. The caller finds the cause and passes it to `fail_run`.
        return _abort_step(state, Interruption(), now), None
    if _are_all_workers_in(WorkerState.DONE, state, reports):
        completed_step = _complete_step(plan, step, merge_step_metrics(worker_metrics))
        series_steps = filter_series_steps(earlier_steps, step.target_index, step.point_index)
        if not (plan.search and should_continue_search(series_steps, completed_step)):
            plan = set_target_failure(plan, step.target_index, find_target_failure(completed_step))
        return _start_next_step(state, plan, [*earlier_steps, completed_step], now), completed_step
    if now >= state.deadline:
        progress_count = sum(metrics.sent_count + metrics.ended_count for metrics in worker_metrics)
        if plan.timeout_seconds is None and progress_count > state.progress_count:
            deadline = now + DEFAULT_TIMEOUT_SECONDS
            return state.replace(deadline=deadline, progress_count=progress_count), None
        if is_sending(state):
            return _abort_step(state, Interruption(timed_out=True), now), None
        plan = _fail_target_by_timeout(plan, step)
        return _start_next_step(state, plan, earlier_steps, now), None
    action = state.command.action
    if action == Action.SETUP_STEP and _are_all_workers_in(WorkerState.STEP_READY, state, reports):
        return _set_action(state, Action.RUN), None
    if action == Action.RUN and _should_stop_sending(plan, step, worker_metrics):
        return _set_action(state, Action.STOP), None
    return state, None


def _are_all_workers_in(
    worker_state: WorkerState, state: RunState, reports: Sequence[WorkerReport | None]
) -> bool:
    current_reports = filter_current_reports(state, reports)
    worker_states = {report.state for report in current_reports}
    return len(current_reports) == len(reports) and worker_states == {worker_state}


def is_sending(state: RunState) -> bool:
    return state.command.action in (Action.RUN, Action.STOP, Action.ABORT)


def _set_action(state: RunState, action: Action) -> RunState:
    return state.replace(command=state.command.replace(action=action))


def _end_run(state: RunState, now: float) -> RunState:
    return _set_action(state, Action.SHUTDOWN).replace(end_time=now)


def _abort_step(state: RunState, interruption: Interruption, now: float) -> RunState:
    deadline = state.deadline if state.interruption else now + ABORT_TIMEOUT_SECONDS
    return _set_action(state, Action.ABORT).replace(interruption=interruption, deadline=deadline)


def _complete_step(plan: Plan, step: Step, metrics: StepMetrics) -> CompletedStep:
    evaluate = evaluate_mix_step if plan.classes else evaluate_step
    metrics = metrics.replace(recent=None)  # A lost instance's last report has recent metrics.
    return CompletedStep(step=step, metrics=metrics, result=evaluate(plan, step, metrics))


def _advance_preparation(
    state: RunState, reports: Sequence[WorkerReport | None], now: float
) -> RunState:
    """Start the first step once every instance is ready, or fail at the start timeout."""
    current_reports = filter_current_reports(state, reports)
    if _are_all_workers_in(WorkerState.READY, state, reports):
        plans = [report.plan for report in current_reports if report.plan]
        if mismatch := find_plan_mismatch(plans):
            return fail_run(state, mismatch, now)
        plan = merge_plans(plans)
        if plan.seed is not None:
            state = state.replace(seed=plan.seed)
        return _start_next_step(state, plan, [], now)
    if now < state.deadline:
        return state
    message = (
        f"{len(current_reports)} of {len(reports)} instances were ready in time. "
        "If they need longer to load their files, raise spec.startTimeoutSeconds"
    )
    return fail_run(state, StatusReason(reason=Reason.START_TIMEOUT, message=message), now)


def _should_stop_sending(plan: Plan, step: Step, worker_metrics: list[StepMetrics]) -> bool:
    if any(metrics.aborted_worker_count for metrics in worker_metrics):
        return True
    if not plan.search or len(worker_metrics) < plan.instance_count:
        return False
    merged_counts = merge_step_metrics(metrics.to_counts() for metrics in worker_metrics)
    return any(
        is_slo_unreachable(class_step.plan, class_step.step.stage, class_metrics)
        for class_step, class_metrics in iter_class_metrics(plan, step, merged_counts)
    )


def _collect_aborted_step(
    state: RunState,
    interruption: Interruption,
    earlier_steps: Sequence[CompletedStep],
    reports: Sequence[WorkerReport | None],
    now: float,
) -> tuple[RunState, CompletedStep | None]:
    """Wait for the instances' final reports, then evaluate the step and apply `interruption`."""
    plan = state.plan
    step = state.command.step
    assert plan is not None
    assert step is not None
    current_reports = filter_current_reports(state, reports)
    final_reports = [
        report
        for report in current_reports
        if report.state in (WorkerState.DONE, WorkerState.FAILED)
    ]
    has_pending_report = any(
        index not in interruption.lost_instances and report not in final_reports
        for index, report in enumerate(reports)
    )
    has_cause = interruption.ends_run or interruption.timed_out
    if now < state.deadline and (has_pending_report or not has_cause):
        return state, None
    metrics = merge_step_metrics(report.metrics for report in current_reports if report.metrics)
    done_count = sum(report.state == WorkerState.DONE for report in final_reports)
    metrics += StepMetrics(interrupted_count=len(reports) - done_count)
    completed_step = _complete_step(plan, step, metrics) if metrics.sent_count else None
    state = state.replace(interruption=None)
    if interruption.timed_out and not interruption.ends_run:
        plan = _fail_target_by_timeout(plan, step)
        return _start_next_step(state, plan, earlier_steps, now), completed_step
    failure = interruption.failure
    if not has_cause:
        message = f"An instance was terminated during step {step.number}"
        failure = StatusReason(reason=Reason.INSTANCE_LOST, message=message)
    state = state.replace(cancelled=interruption.cancelled, failure=failure)
    return _end_run(state, now), completed_step


def _fail_target_by_timeout(plan: Plan, step: Step) -> Plan:
    if plan.timeout_seconds is None:
        message = (
            f"Step {step.number} made no progress for {DEFAULT_TIMEOUT_SECONDS} s. "
            "If that is expected, set spec.timeoutSeconds"
        )
    else:
        message = (
            f"The timeout of {plan.timeout_seconds:g} s expired in step {step.number}. "
            "Raise spec.timeoutSeconds"
        )
    return set_target_failure(
        plan, step.target_index, StatusReason(reason=Reason.TIMEOUT, message=message)
    )


def _start_next_step(
    state: RunState, plan: Plan, completed_steps: Sequence[CompletedStep], now: float
) -> RunState:
    """Issue the setup command for the next step, or end the run if no step remains."""
    state = state.replace(plan=plan)
    previous_step = state.command.step
    step = get_next_step(plan, completed_steps, previous_step)
    if step is None:
        return _end_run(state.replace(failure=get_run_failure(plan)), now)
    deadline = state.deadline
    if plan.timeout_seconds is None:
        deadline = now + DEFAULT_TIMEOUT_SECONDS + _get_planned_seconds(plan, step)
    elif step.starts_target(previous_step):
        deadline = now + plan.timeout_seconds
    command = Command(run=state.command.run, action=Action.SETUP_STEP, step=step)
    return state.replace(command=command, deadline=deadline, progress_count=0)


def _get_planned_seconds(plan: Plan, step: Step) -> float:
    """Return the part of the step's duration that does not depend on the server's speed."""
    stage = step.stage
    if stage.speedup:
        return step.pause_seconds + get_replay_seconds(plan, stage)
    arrival_seconds = stage.requests / stage.rate if stage.requests and stage.rate else 0
    send_seconds = stage.duration_seconds or arrival_seconds
    return step.pause_seconds + (stage.ramp_seconds or 0) + send_seconds
