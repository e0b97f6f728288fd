"""Creates an admitted run's Job, after the objects that its pods depend on."""

from dataclasses import dataclass

from benchtask.results.status import Status
from benchtask.spec.task import Spec
from benchtask_operator.controller.actions import CreateObject, PatchConfigMap, ReconcileAction
from benchtask_operator.controller.context import ReconcileContext
from benchtask_operator.controller.pod_failures import IMAGE_PULL_TIMEOUT_SECONDS
from benchtask_operator.kube.objects import KubernetesObject, parse_timestamp
from benchtask_operator.protocol import names
from benchtask_operator.protocol.control_state import ControlState
from benchtask_operator.protocol.settings import Settings
from benchtask_operator.resources import job
from benchtask_operator.resources.pod_template import merge_pod_settings

OPENSHIFT_REGISTRY = "image-registry.openshift-image-registry.svc"


@dataclass(frozen=True, kw_only=True)
class JobCreationSnapshot:
    control_config_map: KubernetesObject
    control_state: ControlState
    is_pull_secret_pending: bool = False


async def observe_job_creation(
    context: ReconcileContext,
    task: KubernetesObject,
    spec: Spec,
    control_config_map: KubernetesObject,
    control_state: ControlState,
) -> JobCreationSnapshot:
    run = control_state.state.command.run
    return JobCreationSnapshot(
        control_config_map=control_config_map,
        control_state=control_state,
        is_pull_secret_pending=await _is_pull_secret_pending(context, task, spec, run),
    )


async def _is_pull_secret_pending(
    context: ReconcileContext, task: KubernetesObject, spec: Spec, run: str
) -> bool:
    """OpenShift adds a pull Secret to a new ServiceAccount. A pod created before that lacks it."""
    if not context.settings.image.startswith(OPENSHIFT_REGISTRY):
        return False
    configured_name = merge_pod_settings(context.settings.pod, spec.pod).service_account_name
    account_name = configured_name or names.get_job_name(task, run)
    account = await context.api.get("ServiceAccount", task["metadata"]["namespace"], account_name)
    if account is None:
        return not configured_name  # This reconcile creates the run's ServiceAccount.
    if account.get("imagePullSecrets"):
        return False
    creation_time = parse_timestamp(account["metadata"]["creationTimestamp"])
    return context.api.get_server_time() < creation_time + IMAGE_PULL_TIMEOUT_SECONDS


def decide_job_creation(
    task: KubernetesObject,
    spec: Spec,
    status: Status,
    snapshot: JobCreationSnapshot,
    *,
    settings: Settings,
    now: float,
) -> tuple[Status, list[ReconcileAction]]:
    """Create the Job and then record that, so a deleted Job is never created a second time."""
    control_state = snapshot.control_state
    *dependencies, run_job = job.build_run_resources(
        task,
        spec,
        status.run or "",
        control_config_map=snapshot.control_config_map,
        requires_single_node=control_state.requires_single_node,
        settings=settings,
    )
    actions: list[ReconcileAction] = [CreateObject(body=body) for body in dependencies]
    if snapshot.is_pull_secret_pending and not spec.cancel:
        message = "Waiting for OpenShift to create the run's pull Secret"
        return status.replace(message=message), actions
    data = control_state.replace(job_created=True).to_config_map_data(now)
    actions.append(CreateObject(body=run_job))
    actions.append(PatchConfigMap(config_map=snapshot.control_config_map, data=data))
    return status, actions
