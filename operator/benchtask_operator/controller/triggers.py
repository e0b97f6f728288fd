"""The policy for when a task starts a new run."""

from benchtask.errors import Reason
from benchtask.results.status import Phase, Status, StatusReason
from benchtask.spec.task import Spec
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import runs


def should_start_run(
    task: KubernetesObject, spec: Spec | None, status: Status, target_change: StatusReason | None
) -> bool:
    """Return whether a new run replaces `status.run`. An invalid `spec` is None."""
    if runs.is_new_run_requested(task, spec, status):
        return True
    if spec is None or spec.cancel or status.phase == Phase.CANCELLED:
        return False
    has_target_changed = target_change is not None and target_change.reason == Reason.TARGET_CHANGED
    return spec.rerun_on_target_change and has_target_changed
