"""Builders of a run's export ConfigMap, and of the Job that uploads the ended run."""

from collections.abc import Sequence

from benchtask.errors import Reason
from benchtask.results.run_result import build_result
from benchtask.results.status import Status
from benchtask.spec.source import PVC_MOUNT_ROOT
from benchtask.spec.task import Spec
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import names
from benchtask_operator.protocol.export_state import (
    EXPORT_MOUNT_PATH,
    REQUEST_KEY,
    STEPS_MOUNT_ROOT,
    ExportRequest,
)
from benchtask_operator.protocol.names import Component
from benchtask_operator.protocol.settings import Settings
from benchtask_operator.resources import job
from benchtask_operator.resources.pod_template import (
    build_container,
    build_pod_template,
    merge_pod_settings,
)

CPU_REQUEST = "50m"
MEMORY_REQUEST = "128Mi"
MEMORY_LIMIT = "512Mi"
# A mistyped destination must not leave a pod forever. A run with results has no such limit.
EMPTY_RUN_TIMEOUT_SECONDS = 3600
_UNLIMITED_RETRIES = 2**31 - 1


def build_export_config_map(
    task: KubernetesObject, spec: Spec, run: str, settings: Settings
) -> KubernetesObject | None:
    """Return the ConfigMap with the run's ExportRequest, or None if there is no destination."""
    export = settings.get_export(spec)
    if export is None:
        return None
    result = build_result(task["metadata"], spec, Status(), [])
    request = ExportRequest(
        export=export,
        pod=merge_pod_settings(settings.pod, spec.pod),
        metadata=result.metadata,
        redacted_spec=result.spec,
        records_instance_count=spec.parallel_instances if export.records or spec.records else 0,
    )
    data = {REQUEST_KEY: request.model_dump_json(exclude_none=True)}
    return job.build_config_map(task, run, Component.EXPORT, names.get_export_name(task, run), data)


def build_export_job(
    task: KubernetesObject,
    config_map: KubernetesObject,
    request: ExportRequest,
    status: Status,
    *,
    step_names: Sequence[str],
    settings: Settings,
) -> KubernetesObject:
    """Return the Job for the run that ended with `status`. Its pod has no Kubernetes access."""
    run = config_map["metadata"]["labels"][names.RUN_LABEL]
    name = config_map["metadata"]["name"]
    metadata = job.build_metadata(task, run, Component.EXPORT, name, config_map)
    pod = request.pod
    if status.reason == Reason.UNSCHEDULABLE:  # The same constraints would block this pod too.
        pod = pod.replace(node_selector=settings.pod.node_selector, affinity=settings.pod.affinity)
    volumes: dict[str, KubernetesObject] = {
        "/tmp": {"emptyDir": {}},
        EXPORT_MOUNT_PATH: {"configMap": {"name": name}},
    }
    for step_name in step_names:
        volumes[f"{STEPS_MOUNT_ROOT}/{step_name}"] = {
            "configMap": {"name": step_name, "optional": True}
        }
    if claim := request.export.pvc:
        volumes[f"{PVC_MOUNT_ROOT}/{claim.claim_name}"] = {
            "persistentVolumeClaim": {"claimName": claim.claim_name}
        }
    command = ["benchtask-operator", "export"]
    container = build_container(names.CONTAINER_NAME, command, settings) | {
        "env": job.build_environment(request.export, settings),
        "resources": {
            "requests": {"cpu": CPU_REQUEST, "memory": MEMORY_REQUEST},
            "limits": {"memory": MEMORY_LIMIT} | ({"cpu": pod.cpu_limit} if pod.cpu_limit else {}),
        },
    }
    template = build_pod_template(pod, metadata["labels"], settings.fs_group if claim else None)
    template["spec"] |= {
        "restartPolicy": "OnFailure",
        "automountServiceAccountToken": False,
        **job.build_container_fields(container, volumes),
    }
    return {
        "kind": "Job",
        "metadata": metadata,
        "spec": {
            "backoffLimit": _UNLIMITED_RETRIES,
            "activeDeadlineSeconds": None if status.results else EMPTY_RUN_TIMEOUT_SECONDS,
            "template": template,
        },
    }
