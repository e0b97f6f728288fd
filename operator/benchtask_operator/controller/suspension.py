"""The policy for a Job that Kueue, or anything else, suspends. All functions are pure.

Suspending a Job deletes its pods. Before the first step, the run waits for the Job to resume.
After it, `pod_failures` fails the run, because new pods would repeat the step's load.
"""

from collections.abc import Sequence

from benchtask.errors import Reason
from benchtask.results.status import StatusReason
from benchtask_operator.controller.pod_failures import Blockage, is_job_suspended
from benchtask_operator.kube.objects import KubernetesObject, find_condition, parse_timestamp
from benchtask_operator.protocol.control_state import OWNER_POD_KEY
from benchtask_operator.resources.job import KUEUE_QUEUE_LABEL


def find_suspension(job: KubernetesObject) -> Blockage | None:
    if not is_job_suspended(job):
        return None
    metadata = job["metadata"]
    message = f"The Job {metadata['name']} is suspended"
    if queue_name := metadata.get("labels", {}).get(KUEUE_QUEUE_LABEL):
        message += f" until Kueue admits it from the LocalQueue {queue_name}"
    condition = find_condition(job, "Suspended", "True")
    timestamp = condition["lastTransitionTime"] if condition else metadata["creationTimestamp"]
    return Blockage(
        failure=StatusReason(reason=Reason.QUEUED, message=message),
        start_time=parse_timestamp(timestamp),
    )


def get_resume_time(job: KubernetesObject, now: float) -> float | None:
    """Return when the start timeout restarts, or None if `job` was never suspended."""
    if is_job_suspended(job) or find_condition(job, "Suspended", "True"):
        return now
    condition = find_condition(job, "Suspended", "False")
    return parse_timestamp(condition["lastTransitionTime"]) if condition else None


def filter_current_pods(
    job: KubernetesObject, pods: Sequence[KubernetesObject]
) -> list[KubernetesObject]:
    """Return the `pods` of a Job that is or was suspended, without those that it deletes."""
    if is_job_suspended(job):
        return []
    return [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]


def filter_stale_reports(
    job: KubernetesObject,
    pods: Sequence[KubernetesObject],
    report_config_maps: Sequence[KubernetesObject],
) -> list[KubernetesObject]:
    """Return the reports that a suspension's deleted pods own. New pods cannot acquire them."""
    deleted_uids = {
        pod["metadata"]["uid"] for pod in pods if pod["metadata"].get("deletionTimestamp")
    }
    return [
        config_map
        for config_map in report_config_maps
        if (owner_uid := config_map.get("data", {}).get(OWNER_POD_KEY))
        and (is_job_suspended(job) or owner_uid in deleted_uids)
    ]
