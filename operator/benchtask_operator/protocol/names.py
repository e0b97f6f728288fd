"""The names and labels of a run's objects."""

from enum import StrEnum
from pathlib import PurePosixPath

from benchtask.spec.source import PvcFile
from benchtask.spec.task import GROUP
from benchtask_operator.kube.objects import KubernetesObject

RERUN_ANNOTATION = f"{GROUP}/rerun"
"""An annotation of a task. Each new value starts a run."""
RERUN_HINT = "To run again, give spec.rerun a new value"
TASK_LABEL = f"{GROUP}/task"
TASK_UID_LABEL = f"{GROUP}/task-uid"
RUN_LABEL = f"{GROUP}/run"
COMPONENT_LABEL = f"{GROUP}/part"
RESTORED_LABEL = f"{GROUP}/restored"
"""A label of a task whose status a backup tool writes after creating it."""
CONTAINER_NAME = "instance"
_MAX_LABEL_LENGTH = 63
_MAX_PREFIX_LENGTH = 32


class Component(StrEnum):
    """The values of COMPONENT_LABEL. Stored objects and users' selectors depend on them."""

    INSTANCE = "instance"
    CONTROL = "orders"
    REPORT = "report"
    STEP = "step"
    FILE = "file"
    EXPORT = "export"
    BASELINE = "baseline"


def get_name_prefix(task: KubernetesObject) -> str:
    """Return a prefix that fits a 63-character host name with the run ID and a pod index."""
    return str(task["metadata"]["name"]).replace(".", "-")[:_MAX_PREFIX_LENGTH].rstrip("-")


def get_job_name(task: KubernetesObject, run_id: str) -> str:
    """Return the name of the run's Job, ServiceAccount, Role and RoleBinding."""
    return f"{get_name_prefix(task)}-{run_id}"


def get_control_name(task: KubernetesObject, run_id: str) -> str:
    return f"{get_job_name(task, run_id)}-{Component.CONTROL}"


def get_report_name(task: KubernetesObject, run_id: str, instance_index: int) -> str:
    return f"{get_job_name(task, run_id)}-report-{instance_index}"


def get_step_name(task: KubernetesObject, run_id: str, config_map_number: int) -> str:
    return f"{get_job_name(task, run_id)}-step-{config_map_number}"


def get_summary_name(task: KubernetesObject, run_id: str) -> str:
    return f"{get_job_name(task, run_id)}-summary"


def get_export_name(task: KubernetesObject, run_id: str) -> str:
    """Return the name of the run's export ConfigMap and Job."""
    return f"{get_job_name(task, run_id)}-{Component.EXPORT}"


def get_baseline_name(task: KubernetesObject, run_id: str) -> str:
    return f"{get_job_name(task, run_id)}-{Component.BASELINE}"


def get_task_label(task: KubernetesObject) -> str:
    return str(task["metadata"]["name"])[:_MAX_LABEL_LENGTH].rstrip("-.")


def build_labels(task: KubernetesObject, run_id: str, component: Component) -> dict[str, str]:
    return {
        "app.kubernetes.io/managed-by": "benchtask",
        TASK_LABEL: get_task_label(task),
        TASK_UID_LABEL: task["metadata"]["uid"],
        RUN_LABEL: run_id,
        COMPONENT_LABEL: component,
    }


def build_selector(task: KubernetesObject, component: Component, run_id: str | None = None) -> str:
    """Return a label selector for one component of `task`, in one run or in all runs."""
    run_requirement = f",{RUN_LABEL}={run_id}" if run_id else ""
    return (
        f"{TASK_UID_LABEL}={task['metadata']['uid']},{COMPONENT_LABEL}={component}{run_requirement}"
    )


def get_records_directory(task: KubernetesObject, run_id: str, records: PvcFile) -> str:
    """Return the directory of a run's record files, relative to the volume's root."""
    return str(PurePosixPath(records.path.lstrip("/"), task["metadata"]["name"], run_id))
