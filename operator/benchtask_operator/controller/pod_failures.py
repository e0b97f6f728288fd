"""The policy for classifying pod failures from pod statuses and events. All functions are pure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from benchtask.errors import Reason
from benchtask.results.status import InstanceLog, StatusReason
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.task import Spec
from benchtask_operator.kube.client import QUOTA_REJECTION_PATTERN
from benchtask_operator.kube.objects import KubernetesObject, find_condition, parse_timestamp
from benchtask_operator.protocol.control_state import HEARTBEAT_TIMEOUT_EXIT_CODE
from benchtask_operator.protocol.names import CONTAINER_NAME, RERUN_HINT

# Objects that are applied together can be created in any order.
MISSING_OBJECT_TIMEOUT_SECONDS = 10
# A registry error can be transient.
IMAGE_PULL_TIMEOUT_SECONDS = 30
MAX_DETAIL_LENGTH = 500
_MISSING_SECRET_HINT = "Create the Secret and its key in the task's namespace"
_MISSING_SECRET_MOUNT = re.compile(r'secret "[^"]+" not found|non-existent secret key')
# The scheduler gives no more specific reason than Unschedulable.
_NODE_RESOURCE_SHORTAGE = re.compile("Insufficient |Too many pods")
_INDEX_ANNOTATION = "batch.kubernetes.io/job-completion-index"
_IMAGE_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
# After one pod fails, the Job deletes the others, so a deletion has the lowest priority.
_REASONS_BY_PRIORITY: tuple[str, ...] = (
    Reason.OUT_OF_MEMORY,
    Reason.POD_EVICTED,
    Reason.OPERATOR_SILENT,
    Reason.INSTANCE_CRASHED,
    Reason.POD_LOST,
)

type EventIndex = dict[tuple[str, str], KubernetesObject]
"""The latest event for each object UID and event reason."""


@dataclass(frozen=True, kw_only=True)
class StartupFailure:
    """The cause of a pod not starting. It can be transient, so the run fails at `deadline`."""

    failure: StatusReason
    deadline: float


@dataclass(frozen=True, kw_only=True)
class Blockage:
    """The cause of pods not starting, where a later attempt of the same run can succeed."""

    failure: StatusReason
    start_time: float
    """When the pods last made progress."""
    is_partly_scheduled: bool = False
    lacks_node_resources: bool = False

    @property
    def is_suspension(self) -> bool:
        return self.failure.reason == Reason.QUEUED


def _build_failure(
    reason: Reason, summary: str, *, detail: str | None = None, hint: str = RERUN_HINT
) -> StatusReason:
    if detail:
        summary += f": {sanitize_message(detail, MAX_DETAIL_LENGTH).rstrip('.')}"
    return StatusReason(reason=reason, message=f"{summary}. {hint}")


def _get_container_state(pod: KubernetesObject) -> KubernetesObject:
    """Return the instance container's state. A sidecar can keep the pod running after it exits."""
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((status["state"] for status in statuses if status["name"] == CONTAINER_NAME), {})


def is_instance_running(pod: KubernetesObject) -> bool:
    return "running" in _get_container_state(pod)


def is_job_suspended(job: KubernetesObject) -> bool:
    return bool(job.get("spec", {}).get("suspend"))


def _read_log_lines(pod: KubernetesObject) -> list[str]:
    """Return the last log lines of an instance, which it copies to its termination message."""
    message = _get_container_state(pod).get("terminated", {}).get("message", "")
    return [sanitize_message(line, MAX_DETAIL_LENGTH) for line in message.splitlines()]


def find_instance_log(pods: Sequence[KubernetesObject]) -> InstanceLog | None:
    """Return the last lines of an instance that exited with an error."""
    for pod in pods:
        exit_code = _get_container_state(pod).get("terminated", {}).get("exitCode")
        if exit_code and (lines := _read_log_lines(pod)):
            return InstanceLog(pod=pod["metadata"]["name"], lines=lines)
    return None


def find_pod_failure(
    spec: Spec, job: KubernetesObject | None, pods: Sequence[KubernetesObject]
) -> StatusReason | None:
    """Return the root cause if an instance is permanently lost."""
    if job is None or job["metadata"].get("deletionTimestamp"):
        return _build_failure(Reason.JOB_LOST, "The run's Job was deleted")
    if is_job_suspended(job):
        return _build_failure(
            Reason.POD_EVICTED,
            "The run's Job was suspended after its first step began",
            hint=f"If Kueue preempted it, raise its priority. {RERUN_HINT}",
        )
    failures = [failure for pod in pods if (failure := _classify_pod_failure(spec, pod))]
    if failures:
        return min(failures, key=lambda failure: _REASONS_BY_PRIORITY.index(failure.reason))
    job_status = job.get("status", {})
    if job_status.get("failed") or job_status.get("succeeded"):
        return _build_failure(Reason.POD_LOST, "An instance's pod no longer exists")
    return None


def find_exited_instances(pods: Sequence[KubernetesObject]) -> set[int]:
    """Return the indexes of the instances that cannot report again. A terminating pod still can."""
    return {
        int(pod["metadata"]["annotations"][_INDEX_ANNOTATION])
        for pod in pods
        if "terminated" in _get_container_state(pod)
        and _INDEX_ANNOTATION in pod["metadata"].get("annotations", {})
    }


def _classify_pod_failure(spec: Spec, pod: KubernetesObject) -> StatusReason | None:
    pod_name = pod["metadata"]["name"]
    pod_status = pod.get("status", {})
    termination = _get_container_state(pod).get("terminated")
    if termination and termination.get("reason") == "OOMKilled":
        return _build_failure(
            Reason.OUT_OF_MEMORY,
            f"Pod {pod_name} ran out of memory",
            hint=f"Raise spec.memory, which is {spec.memory}",
        )
    disruption = find_condition(pod, "DisruptionTarget", "True")
    if disruption or (pod_status.get("phase") == "Failed" and pod_status.get("reason")):
        return _build_failure(
            Reason.POD_EVICTED,
            f"Pod {pod_name} was evicted",
            detail=(disruption or pod_status).get("message"),
            hint=f"Select non-preemptible nodes or a higher priority in spec.pod. {RERUN_HINT}",
        )
    if termination and termination["exitCode"] == HEARTBEAT_TIMEOUT_EXIT_CODE:
        return _build_failure(
            Reason.OPERATOR_SILENT,
            f"Pod {pod_name} exited with code {HEARTBEAT_TIMEOUT_EXIT_CODE}: "
            "it received no operator heartbeat within the timeout "
            "(chart value instances.silenceSeconds)",
        )
    if pod["metadata"].get("deletionTimestamp"):
        return _build_failure(Reason.POD_LOST, f"Pod {pod_name} was deleted")
    if termination:
        return _build_failure(
            Reason.INSTANCE_CRASHED,
            f"Pod {pod_name} exited with code {termination['exitCode']}",
            detail=next(reversed(_read_log_lines(pod)), None),
        )
    return None


def find_startup_failure(
    spec: Spec,
    job: KubernetesObject,
    pods: Sequence[KubernetesObject],
    warning_events: Sequence[KubernetesObject],
) -> StartupFailure | Blockage | None:
    """Return the startup failure with the earliest deadline or, if there is none, a blockage."""
    events: EventIndex = {
        (event["involvedObject"].get("uid"), event.get("reason", "")): event
        for event in warning_events
    }
    candidates = [candidate for pod in pods for candidate in _iter_startup_failures(pod, events)]
    rejection_event = events.get((job["metadata"]["uid"], "FailedCreate"))
    if rejection_event and len(pods) < spec.parallel_instances:
        candidates.append(_classify_pod_rejection(job, rejection_event.get("message", "")))
    failures = [candidate for candidate in candidates if isinstance(candidate, StartupFailure)]
    if failures:
        return min(failures, key=lambda failure: failure.deadline)
    blockages = [candidate for candidate in candidates if isinstance(candidate, Blockage)]
    if not blockages:
        return None
    scheduling_times = [
        parse_timestamp(condition["lastTransitionTime"])
        for pod in pods
        if (condition := find_condition(pod, "PodScheduled", "True"))
    ]
    return replace(
        blockages[0],
        start_time=max([blockages[0].start_time, *scheduling_times]),
        is_partly_scheduled=0 < len(scheduling_times) < spec.parallel_instances,
    )


def _classify_pod_rejection(job: KubernetesObject, detail: str) -> StartupFailure | Blockage:
    summary = "The API server rejected a pod"
    job_timestamp = job.get("status", {}).get("startTime") or job["metadata"]["creationTimestamp"]
    start_time = parse_timestamp(job_timestamp)
    if QUOTA_REJECTION_PATTERN.search(detail):
        hint = "The run waits until the quota has room"
        failure = _build_failure(Reason.WAITING_FOR_QUOTA, summary, detail=detail, hint=hint)
        return Blockage(failure=failure, start_time=start_time)
    hint = "Check spec.pod against the namespace's admission policies"
    failure = _build_failure(Reason.REFUSED, summary, detail=detail, hint=hint)
    return StartupFailure(failure=failure, deadline=start_time + MISSING_OBJECT_TIMEOUT_SECONDS)


def _iter_startup_failures(
    pod: KubernetesObject, events: EventIndex
) -> Iterator[StartupFailure | Blockage]:
    metadata = pod["metadata"]
    pod_name = metadata["name"]
    waiting_state = _get_container_state(pod).get("waiting", {})
    detail = waiting_state.get("message")
    start_timestamp = pod.get("status", {}).get("startTime") or metadata["creationTimestamp"]
    start_time = parse_timestamp(start_timestamp)
    if waiting_state.get("reason") in _IMAGE_PULL_REASONS:
        failure = _build_failure(
            Reason.IMAGE_PULL_FAILED,
            f"Pod {pod_name} cannot pull its image",
            detail=detail,
            hint="Check the chart's image and spec.pod.imagePullSecrets",
        )
        yield StartupFailure(failure=failure, deadline=start_time + IMAGE_PULL_TIMEOUT_SECONDS)
    if waiting_state.get("reason") == "CreateContainerConfigError":
        if "secret" in (detail or "").lower():  # The kubelet gives no more specific reason.
            reason = Reason.MISSING_SECRET
            hint = _MISSING_SECRET_HINT
        else:
            reason = Reason.POD_NOT_STARTED
            hint = "See `kubectl describe pod`"
        failure = _build_failure(reason, f"Pod {pod_name} cannot start", detail=detail, hint=hint)
        yield StartupFailure(failure=failure, deadline=start_time + MISSING_OBJECT_TIMEOUT_SECONDS)
    if scheduling_condition := find_condition(pod, "PodScheduled", "False"):
        failure = _build_failure(
            Reason.UNSCHEDULABLE,
            f"Pod {pod_name} cannot be scheduled",
            detail=scheduling_condition.get("message"),
            hint="Lower spec.memory or spec.pod.cpu, "
            "or check spec.pod's node selector and tolerations",
        )
        shortage = _NODE_RESOURCE_SHORTAGE.search(scheduling_condition.get("message", ""))
        yield Blockage(failure=failure, start_time=start_time, lacks_node_resources=bool(shortage))
    for event_reason in ("FailedAttachVolume", "FailedMount"):
        event = events.get((metadata["uid"], event_reason))
        if waiting_state and event and _MISSING_SECRET_MOUNT.search(event.get("message", "")):
            failure = _build_failure(
                Reason.MISSING_SECRET,
                f"Pod {pod_name} cannot mount a Secret",
                detail=event["message"],
                hint=_MISSING_SECRET_HINT,
            )
            deadline = start_time + MISSING_OBJECT_TIMEOUT_SECONDS
            yield StartupFailure(failure=failure, deadline=deadline)
        elif waiting_state and event:
            failure = _build_failure(
                Reason.MOUNT_FAILED,
                f"Pod {pod_name} cannot mount a volume",
                detail=event.get("message"),
                hint="Check that the volume exists, and is not attached to another node",
            )
            yield Blockage(failure=failure, start_time=start_time)
