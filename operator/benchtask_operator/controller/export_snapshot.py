"""Reads the ConfigMaps, Jobs and pods of a task's exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from benchtask.results.status import Status
from benchtask_operator.controller.baseline import list_step_config_maps
from benchtask_operator.controller.context import ReconcileContext
from benchtask_operator.controller.pod_failures import is_instance_running
from benchtask_operator.kube.client import KubernetesClient
from benchtask_operator.kube.objects import KubernetesObject, parse_timestamp
from benchtask_operator.protocol import names
from benchtask_operator.protocol.export_state import (
    REQUEST_KEY,
    STATUS_KEY,
    ExportRequest,
    decompress_text,
)
from benchtask_operator.protocol.names import Component
from benchtask_operator.protocol.step_store import filter_step_config_maps


@dataclass(frozen=True, kw_only=True)
class RunExport:
    """The objects of one run's export. Only `config_map` is read until it has the status."""

    config_map: KubernetesObject
    job: KubernetesObject | None = None
    pods: Sequence[KubernetesObject] = ()
    uploading_instances: Sequence[KubernetesObject] = ()
    step_names: Sequence[str] = ()

    @property
    def has_status(self) -> bool:
        return STATUS_KEY in self.config_map.get("data", {})

    def parse_request(self) -> ExportRequest | None:
        try:
            request_json = self.config_map["data"][REQUEST_KEY]
            return ExportRequest.model_validate_json(request_json, extra="ignore")
        except KeyError, ValueError:
            return None

    def parse_status(self) -> Status | None:
        """Return the run's final status, or None if it is absent or malformed."""
        try:
            status_json = decompress_text(self.config_map["data"][STATUS_KEY])
            return Status.model_validate_json(status_json, extra="ignore")
        except KeyError, ValueError:
            return None


@dataclass(frozen=True, kw_only=True)
class ExportSnapshot:
    by_run: Mapping[str, RunExport] = field(default_factory=dict)
    rejection: str | None = None
    """Why the API server rejected an object in the previous reconcile."""


async def observe_exports(
    context: ReconcileContext, task: KubernetesObject, status: Status, *, is_deleted: bool
) -> ExportSnapshot:
    rejection = context.rejections.pop(task["metadata"]["uid"], None)
    has_exports = (
        status.export or status.pending_exports or any(run.export for run in status.history)
    )
    if not has_exports and not is_deleted:
        return ExportSnapshot()
    by_run = {}
    for config_map in await context.api.list_objects(
        "ConfigMap", task["metadata"]["namespace"], names.build_selector(task, Component.EXPORT)
    ):
        run = config_map["metadata"]["labels"].get(names.RUN_LABEL, "")
        # An instance can put any label on its report.
        if config_map["metadata"]["name"] == names.get_export_name(task, run):
            by_run[run] = await _observe_run_export(context.api, task, run, config_map)
    return ExportSnapshot(by_run=by_run, rejection=rejection)


async def list_exporting_tasks(
    api: KubernetesClient, namespace: str | None
) -> list[KubernetesObject]:
    """Return the identity of each task that has an export ConfigMap. The task may be deleted."""
    selector = f"{names.COMPONENT_LABEL}={Component.EXPORT}"
    tasks = []
    for config_map in await api.list_objects("ConfigMap", namespace, selector, only_metadata=True):
        metadata = config_map["metadata"]
        labels = metadata["labels"]
        identity = {
            "namespace": metadata["namespace"],
            "name": labels.get(names.TASK_LABEL),
            "uid": labels.get(names.TASK_UID_LABEL),
        }
        if all(identity.values()):
            tasks.append({"metadata": identity})
    return tasks


async def _observe_run_export(
    api: KubernetesClient, task: KubernetesObject, run: str, config_map: KubernetesObject
) -> RunExport:
    if not (run_export := RunExport(config_map=config_map)).has_status:
        return run_export
    namespace = task["metadata"]["namespace"]
    job = await api.get("Job", namespace, config_map["metadata"]["name"])
    component = Component.EXPORT if job else Component.INSTANCE
    pods = await api.list_objects("Pod", namespace, names.build_selector(task, component, run))
    if job:
        return RunExport(config_map=config_map, job=job, pods=pods)
    steps = filter_step_config_maps(task, run, await list_step_config_maps(api, task, run))
    return RunExport(
        config_map=config_map,
        uploading_instances=[pod for pod in pods if _may_upload(pod, api.get_server_time())],
        step_names=[step["metadata"]["name"] for step in steps if step.get("data")],
    )


def _may_upload(pod: KubernetesObject, now: float) -> bool:
    """A deletionTimestamp is the end of the grace period. A pod on a lost node outlasts it."""
    deadline = pod["metadata"].get("deletionTimestamp")
    return is_instance_running(pod) and (deadline is None or now < parse_timestamp(deadline))
