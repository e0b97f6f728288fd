"""The policy for admitting a run: what it waits for before it has pods, and for how long."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from benchtask.coordinator import state_machine
from benchtask.coordinator.messages import TargetEndpoint
from benchtask.errors import InvalidInputError, Reason
from benchtask.results.status import Status, StatusReason, TargetInfo, format_timestamp
from benchtask.spec.environment import validate_for_environment
from benchtask.spec.task import Spec
from benchtask_operator.controller import baseline, quota
from benchtask_operator.controller.actions import CreateObject, ReconcileAction, SetTargetLock
from benchtask_operator.controller.fair_queue import QueueSnapshot, find_blocking_message
from benchtask_operator.controller.pod_failures import MISSING_OBJECT_TIMEOUT_SECONDS
from benchtask_operator.controller.target_locks import TargetLock, get_target_keys
from benchtask_operator.kube.client import KubernetesClient
from benchtask_operator.kube.objects import KubernetesObject, parse_timestamp
from benchtask_operator.protocol import names, runs
from benchtask_operator.protocol.control_state import ControlState
from benchtask_operator.protocol.names import Component
from benchtask_operator.protocol.settings import Settings
from benchtask_operator.resources import job
from benchtask_operator.targets import resolution


@dataclass(frozen=True, kw_only=True)
class AdmissionSnapshot:
    """The run's preconditions. Those after the first unmet one are not read."""

    seed: int
    """The seed to use if the run is admitted. It is drawn here so that the decision is pure."""
    missing_source: StatusReason | None = None
    unfinished_baseline_name: str | None = None
    unready_target_message: str | None = None
    target_infos: Sequence[TargetInfo] = ()
    addresses: dict[str, TargetEndpoint] = field(default_factory=dict)
    requires_single_node: bool = False
    quota_message: str | None = None


async def observe_admission(
    api: KubernetesClient, task: KubernetesObject, spec: Spec, settings: Settings
) -> AdmissionSnapshot:
    """Read the run's preconditions. Raises RunError if this cluster can never admit `spec`."""
    export = settings.get_export(spec)
    spec = spec.replace(export=export or spec.export)
    if spec.export and not spec.export.has_destination:
        raise InvalidInputError("spec.export: set s3 or pvc, because the chart has no default")
    _validate_spec(spec, settings.max_instances)
    namespace = task["metadata"]["namespace"]
    seed = state_machine.choose_seed(spec)

    # A pod with a missing volume stays Pending, and its status does not give the cause.
    access_modes = {}
    for claim_name in job.list_claim_names(spec):
        claim = await api.get("PersistentVolumeClaim", namespace, claim_name)
        if claim is None:
            message = f"PersistentVolumeClaim {claim_name} does not exist in {namespace}"
            failure = StatusReason(reason=Reason.MISSING_VOLUME, message=message)
            return AdmissionSnapshot(seed=seed, missing_source=failure)
        access_modes[claim_name] = claim["spec"]["accessModes"]
    if missing_config_map := await _find_missing_config_map(api, namespace, spec):
        return AdmissionSnapshot(seed=seed, missing_source=missing_config_map)
    requires_single_node = job.needs_single_node(spec, access_modes)
    if baseline_name := await baseline.find_unfinished_task(api, task):
        return AdmissionSnapshot(seed=seed, unfinished_baseline_name=baseline_name)

    target_infos = []
    addresses = {}
    unready_messages = []
    for target in spec.all_targets:
        resolved_target, target_info = await resolution.resolve_target(api, namespace, target)
        target_infos.append(target_info)
        if isinstance(resolved_target, TargetEndpoint):
            addresses[target_info.name] = resolved_target
        elif resolved_target:
            unready_messages.append(resolved_target)
    quotas = await api.list_objects("ResourceQuota", namespace)
    return AdmissionSnapshot(
        seed=seed,
        quota_message=quota.find_quota_shortage(quota.compute_quota_usage(spec, settings), quotas),
        unready_target_message=unready_messages[0] if unready_messages else None,
        target_infos=target_infos,
        addresses=addresses,
        requires_single_node=requires_single_node,
    )


def _validate_spec(spec: Spec, max_instances: int) -> None:
    validate_for_environment(spec, in_cluster=True)
    if spec.parallel_instances > max_instances:
        raise InvalidInputError(
            f"spec.parallelInstances: this cluster allows {max_instances}, but the task requests "
            f"{spec.parallel_instances}. Reduce it, or raise the chart value limits.maxInstances"
        )


async def _find_missing_config_map(
    api: KubernetesClient, namespace: str, spec: Spec
) -> StatusReason | None:
    for reference in job.list_config_map_keys(spec):
        config_map = await api.get("ConfigMap", namespace, reference.name)
        if config_map is None:
            message = f"ConfigMap {reference.name} does not exist in {namespace}"
        elif reference.key not in config_map.get("data", {}) | config_map.get("binaryData", {}):
            message = f"ConfigMap {reference.name} has no key {reference.key}"
        else:
            continue
        return StatusReason(reason=Reason.MISSING_CONFIG_MAP, message=message)
    return None


def decide_admission(
    task: KubernetesObject,
    spec: Spec,
    status: Status,
    snapshot: AdmissionSnapshot,
    *,
    queue: QueueSnapshot,
    settings: Settings,
    now: float,
) -> tuple[Status, list[ReconcileAction]]:
    """Admit the run and create its control ConfigMap, or report what it waits for."""
    if source := snapshot.missing_source:
        status = mark_run_waiting(status, source.reason, source.message, now)
        hint = "Create it, and run the task again"
        return _fail_after_timeout(status, MISSING_OBJECT_TIMEOUT_SECONDS, hint, now), []
    if baseline_name := snapshot.unfinished_baseline_name:
        message = f"Waiting for the baseline task {baseline_name} to end"
        return mark_run_waiting(status, Reason.WAITING_FOR_BASELINE, message, now), []
    status = status.replace(targets=list(snapshot.target_infos))
    if snapshot.unready_target_message:
        status = mark_run_waiting(
            status, Reason.TARGET_NOT_READY, snapshot.unready_target_message, now
        )
        hint = "Fix the target or, if it is still starting, raise spec.startTimeoutSeconds"
        return _fail_after_timeout(status, spec.start_timeout_seconds, hint, now), []
    if snapshot.quota_message:
        return mark_run_waiting(status, Reason.WAITING_FOR_QUOTA, snapshot.quota_message, now), []

    namespace = task["metadata"]["namespace"]
    lock = TargetLock(
        namespace=namespace,
        task_name=task["metadata"]["name"],
        target_keys=get_target_keys(spec, snapshot.addresses, namespace),
        is_held=False,
        enqueue_time=_get_wait_start_time(status, Reason.QUEUED, now),
        shares_target=spec.share_target,
    )
    if blocking_message := find_blocking_message(lock, queue, settings):
        status = mark_run_waiting(status, Reason.QUEUED, blocking_message, now)
        return status, [SetTargetLock(lock=lock)]

    run = status.run or ""
    control_state = ControlState(
        state=state_machine.start_run(run, snapshot.seed, now, spec.start_timeout_seconds),
        addresses=snapshot.addresses,
        target_keys=lock.target_keys,
        requires_single_node=snapshot.requires_single_node,
    )
    config_map_name = names.get_control_name(task, run)
    config_map = job.build_config_map(
        task, run, Component.CONTROL, config_map_name, control_state.to_config_map_data(now)
    )
    status = status.replace(
        admitted=True,
        seed=snapshot.seed,
        start_time=format_timestamp(now),
        reason=Reason.PREPARING,
        message="Starting the instances",
    )
    held_lock = replace(lock, is_held=True, enqueue_time="")
    return status, [SetTargetLock(lock=held_lock), CreateObject(body=config_map)]


def mark_run_waiting(status: Status, reason: str, message: str, now: float) -> Status:
    start_time = _get_wait_start_time(status, reason, now)
    return status.replace(reason=reason, message=message, start_time=start_time)


def _get_wait_start_time(status: Status, reason: str, now: float) -> str:
    """Before admission, status.startTime is when the run began to wait for status.reason."""
    return (
        status.start_time
        if status.reason == reason and status.start_time
        else format_timestamp(now)
    )


def _fail_after_timeout(status: Status, timeout_seconds: float, hint: str, now: float) -> Status:
    """Fail the run if `status`, from `mark_run_waiting`, has waited over `timeout_seconds`."""
    assert status.start_time
    assert status.reason
    if now - parse_timestamp(status.start_time) <= timeout_seconds:
        return status
    return runs.mark_run_failed(status, status.reason, f"{status.message}. {hint}", now)
