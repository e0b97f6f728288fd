"""Reconciles an admitted run: from its pods and their reports to the next command."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from benchtask.analysis.outages import get_row_quota
from benchtask.coordinator import state_machine
from benchtask.coordinator.messages import WorkerReport
from benchtask.coordinator.status import build_status
from benchtask.errors import Reason, RunError
from benchtask.planning.completed_step import CompletedStep
from benchtask.results.status import Phase, Status, StatusReason
from benchtask.spec.task import Spec
from benchtask_operator.controller import baseline, pod_failures, suspension
from benchtask_operator.controller.actions import (
    CacheSteps,
    PatchConfigMap,
    ReconcileAction,
)
from benchtask_operator.controller.baseline import Baseline, MissingBaseline
from benchtask_operator.controller.context import ReconcileContext
from benchtask_operator.controller.job_creation import JobCreationSnapshot, observe_job_creation
from benchtask_operator.controller.pod_failures import Blockage, StartupFailure
from benchtask_operator.controller.report_validation import build_report_error, read_reports
from benchtask_operator.controller.step_writer import (
    StepDestination,
    build_step_action,
    find_step_destination,
)
from benchtask_operator.kube.client import KubernetesClient
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import names
from benchtask_operator.protocol.control_state import (
    HEARTBEAT_KEY,
    OWNER_POD_KEY,
    REPORT_KEY,
    ControlState,
)
from benchtask_operator.protocol.names import RERUN_HINT, Component
from benchtask_operator.protocol.replica_history import MAX_CHANGES_PER_RUN, ReplicaHistory
from benchtask_operator.protocol.settings import Settings
from benchtask_operator.protocol.step_store import build_step_data, parse_completed_steps
from benchtask_operator.targets import resolution

HEARTBEATS_PER_TIMEOUT = 10
# Listing events is expensive, and most pods start within this delay.
EVENT_LOOKUP_DELAY_SECONDS = 3
logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ActiveRunSnapshot:
    control_config_map: KubernetesObject
    control_state: ControlState
    completed_steps: Sequence[CompletedStep]
    job: KubernetesObject | None
    pods: Sequence[KubernetesObject]
    reports: Sequence[WorkerReport | None]
    startup_failure: StartupFailure | None = None
    blockage: Blockage | None = None
    stale_reports: Sequence[KubernetesObject] = ()
    """The report ConfigMaps of pods that a suspension deleted before the first step."""
    step_destination: StepDestination = field(default_factory=StepDestination)
    """It is read only when a step completes."""
    ready_replica_count: int | None = None
    """The target's ready replicas. It is read only while a step sends load or completes."""
    replica_history: ReplicaHistory | None = None
    """The stored history of that step, with `ready_replica_count` added."""
    baseline: Baseline | MissingBaseline | None = None
    """It is read only when a run with spec.baseline completes."""


async def observe_active_run(
    context: ReconcileContext,
    task: KubernetesObject,
    spec: Spec,
    status: Status,
    target_change: StatusReason | None,
) -> ActiveRunSnapshot | JobCreationSnapshot:
    """Read the run's objects. Raises RunError if they are missing or invalid."""
    api = context.api
    namespace = task["metadata"]["namespace"]
    run = status.run or ""
    config_map = await api.get("ConfigMap", namespace, names.get_control_name(task, run)) or {}
    control_state = ControlState.from_config_map(config_map)
    if not control_state.job_created:
        return await observe_job_creation(context, task, spec, config_map, control_state)
    state = control_state.state
    completed_steps = await _read_completed_steps(context, task, status, state)

    # Pods are read before reports, because an instance reports its failure before it exits.
    run_job = await api.get("Job", namespace, names.get_job_name(task, run))
    pods = await api.list_objects(
        "Pod", namespace, names.build_selector(task, Component.INSTANCE, run)
    )
    report_config_maps = await api.list_objects(
        "ConfigMap", namespace, names.build_selector(task, Component.REPORT, run)
    )
    snapshot = ActiveRunSnapshot(
        control_config_map=config_map,
        control_state=control_state,
        completed_steps=completed_steps,
        job=run_job,
        pods=pods,
        reports=read_reports(task, spec, run, control_state.addresses, report_config_maps),
    )
    if run_job and not state.plan:
        snapshot = await _observe_startup(api, spec, snapshot, run_job, report_config_maps)

    # A dry run of the coordinator determines whether the decision needs the remaining reads.
    next_state, new_step = _advance_state(spec, snapshot, target_change, api.get_server_time())
    if new_step or state_machine.is_sending(next_state):
        snapshot = await _observe_replicas(api, namespace, spec, snapshot)
    if new_step:
        data = _build_step_data(spec, snapshot, new_step)
        number = control_state.step_config_map_number
        destination = await find_step_destination(api, task, run, number, data)
        snapshot = replace(snapshot, step_destination=destination)
    if spec.baseline and next_state.end_time and not (next_state.failure or next_state.cancelled):
        run_baseline = await baseline.observe_baseline(api, task, spec, status)
        snapshot = replace(snapshot, baseline=run_baseline)
    return snapshot


async def _observe_replicas(
    api: KubernetesClient, namespace: str, spec: Spec, snapshot: ActiveRunSnapshot
) -> ActiveRunSnapshot:
    """Add the ready replicas of the current step's target."""
    state = snapshot.control_state.state
    step = state.command.step
    if not (spec.all_targets and step and state.plan):  # An inference-perf file can set the target.
        return snapshot
    target = spec.all_targets[step.target_index]
    count = await resolution.count_ready_replicas(api, namespace, target)
    if count is None:
        return snapshot
    now = api.get_server_time()
    history = snapshot.control_state.replica_history
    if history and history.step_number == step.number:
        history = history.add_count(count, now, get_row_quota(state.plan, MAX_CHANGES_PER_RUN))
    else:
        history = ReplicaHistory.from_count(step.number, count, now)
    return replace(snapshot, ready_replica_count=count, replica_history=history)


async def _read_completed_steps(
    context: ReconcileContext, task: KubernetesObject, status: Status, state: state_machine.RunState
) -> list[CompletedStep]:
    cache_entry = context.step_cache.get(task["metadata"]["uid"])
    if cache_entry and cache_entry.command == state.command:
        steps = cache_entry.steps
    else:  # The operator restarted, or the response to a write was lost.
        config_maps = await baseline.list_step_config_maps(context.api, task, state.command.run)
        steps = parse_completed_steps(task, state.command.run, config_maps)
    stored_numbers = {completed_step.step.number for completed_step in steps}
    for step_result in status.results:
        if step_result.step not in stored_numbers:  # The coordinator would repeat this step.
            message = f"The ConfigMap of step {step_result.step} was deleted. {RERUN_HINT}"
            raise RunError(Reason.STATE_LOST, message)
    return steps


async def _observe_startup(
    api: KubernetesClient,
    spec: Spec,
    snapshot: ActiveRunSnapshot,
    run_job: KubernetesObject,
    report_config_maps: Sequence[KubernetesObject],
) -> ActiveRunSnapshot:
    """Add the reason that the pods of a run without a plan have not started."""
    now = api.get_server_time()
    if suspension.get_resume_time(run_job, now) is not None:
        stale_reports = suspension.filter_stale_reports(run_job, snapshot.pods, report_config_maps)
        snapshot = replace(
            snapshot,
            pods=suspension.filter_current_pods(run_job, snapshot.pods),
            reports=[None] * len(snapshot.reports) if stale_reports else snapshot.reports,
            stale_reports=stale_reports,
            blockage=suspension.find_suspension(run_job),
        )
    if (
        snapshot.blockage
        or now <= snapshot.control_state.state.start_time + EVENT_LOOKUP_DELAY_SECONDS
        or sum(map(pod_failures.is_instance_running, snapshot.pods)) >= spec.parallel_instances
    ):
        return snapshot
    events = await api.list_objects(
        "Event", run_job["metadata"]["namespace"], field_selector="type=Warning"
    )
    cause = pod_failures.find_startup_failure(spec, run_job, snapshot.pods, events)
    if isinstance(cause, Blockage):
        return replace(snapshot, blockage=cause)
    return replace(snapshot, startup_failure=cause)


def get_deadline(spec: Spec, snapshot: ActiveRunSnapshot, now: float) -> float:
    """Return the coordinator's deadline. The start timeout restarts when a Job is resumed."""
    state = snapshot.control_state.state
    if state.plan or snapshot.job is None:
        return state.deadline
    resume_time = suspension.get_resume_time(snapshot.job, now)
    return state.deadline if resume_time is None else resume_time + spec.start_timeout_seconds


@contextmanager
def _translate_coordinator_errors(run: str) -> Iterator[None]:
    """Fail the run if reports that passed validation make the coordinator raise."""
    try:
        yield
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        logger.exception("The coordinator failed in run %s", run)
        detail = f"merging the metrics of run {run} raised {type(error).__name__}"
        raise build_report_error(detail) from error


def _advance_state(
    spec: Spec, snapshot: ActiveRunSnapshot, target_change: StatusReason | None, now: float
) -> tuple[state_machine.RunState, CompletedStep | None]:
    """Return the coordinator's next state, and the step that has just completed, if any."""
    state = snapshot.control_state.state.replace(deadline=get_deadline(spec, snapshot, now))
    startup_failure = snapshot.startup_failure
    if startup_failure and now >= min(startup_failure.deadline, state.deadline):
        state = state_machine.fail_run(state, startup_failure.failure, now)
    if target_change:
        state = state_machine.fail_run(state, target_change, now)
    with _translate_coordinator_errors(state.command.run):
        state, new_step = state_machine.advance_run(
            state, snapshot.completed_steps, snapshot.reports, now
        )
    if spec.cancel:
        state = state_machine.cancel_run(state, now)
    if snapshot.blockage and snapshot.blockage.is_suspension:
        return state, new_step
    if failure := pod_failures.find_pod_failure(spec, snapshot.job, snapshot.pods):
        state = state_machine.fail_run(
            state, failure, now, pod_failures.find_exited_instances(snapshot.pods)
        )
    return state, new_step


def decide_active_run(
    task: KubernetesObject,
    spec: Spec,
    status: Status,
    snapshot: ActiveRunSnapshot,
    *,
    target_change: StatusReason | None,
    settings: Settings,
    now: float,
) -> tuple[Status, list[ReconcileAction]]:
    """Advance the run. A completed step is stored before the state that follows it.

    After a restart between the two writes, the same reports therefore produce the same step.
    """
    state, new_step = _advance_state(spec, snapshot, target_change, now)
    steps = list(snapshot.completed_steps)
    control_state = snapshot.control_state.replace(
        state=state, replica_history=snapshot.replica_history
    )
    actions: list[ReconcileAction] = [
        PatchConfigMap(config_map=config_map, data={OWNER_POD_KEY: None, REPORT_KEY: None})
        for config_map in snapshot.stale_reports
    ]
    if new_step:
        destination = snapshot.step_destination
        step_data = _build_step_data(spec, snapshot, new_step)
        actions.append(build_step_action(task, state.command.run, destination, step_data))
        control_state = control_state.replace(step_config_map_number=destination.number)
        steps = [*_list_earlier_steps(snapshot, new_step), _set_replica_count(snapshot, new_step)]

    if control_state != snapshot.control_state or is_heartbeat_due(snapshot, settings, now):
        data = control_state.to_config_map_data(now)
        actions.append(PatchConfigMap(config_map=snapshot.control_config_map, data=data))
    actions.append(CacheSteps(command=state.command, steps=steps))

    with _translate_coordinator_errors(state.command.run):
        new_status = build_status(state, steps, snapshot.reports)
    new_status = new_status.replace(
        observed_uid=status.observed_uid,
        admitted=status.admitted,
        rerun=status.rerun,
        requeue=None if state.plan else status.requeue,
        instance_log=status.instance_log or pod_failures.find_instance_log(snapshot.pods),
        history=status.history,
        targets=new_status.targets or status.targets,
    )
    if (cause := snapshot.startup_failure or snapshot.blockage) and not new_status.has_ended:
        failure = cause.failure
        new_status = new_status.replace(reason=failure.reason, message=failure.message)
    if spec.baseline and new_status.phase == Phase.COMPLETED:
        assert snapshot.baseline
        regression = baseline.compare_with_baseline(
            task, spec, new_status, steps, snapshot.baseline
        )
        new_status = new_status.replace(regression=regression)
    return new_status, actions


def is_heartbeat_due(snapshot: ActiveRunSnapshot, settings: Settings, now: float) -> bool:
    last_heartbeat_time = float(snapshot.control_config_map["data"][HEARTBEAT_KEY])
    return now >= last_heartbeat_time + settings.heartbeat_timeout_seconds / HEARTBEATS_PER_TIMEOUT


def _list_earlier_steps(snapshot: ActiveRunSnapshot, step: CompletedStep) -> list[CompletedStep]:
    number = step.step.number
    return [stored for stored in snapshot.completed_steps if stored.step.number < number]


def _set_replica_count(snapshot: ActiveRunSnapshot, step: CompletedStep) -> CompletedStep:
    history = snapshot.replica_history
    usage = history.summarize_usage(step.metrics) if history else None
    result = step.result.replace(replicas=snapshot.ready_replica_count, replica_usage=usage)
    return step.replace(result=result)


def _build_step_data(
    spec: Spec, snapshot: ActiveRunSnapshot, step: CompletedStep
) -> dict[str, str]:
    spec_data = {} if _list_earlier_steps(snapshot, step) else baseline.build_spec_data(spec)
    return build_step_data(_set_replica_count(snapshot, step)) | spec_data
