"""The type of Kubernetes objects, and helpers that read them."""

from datetime import datetime
from typing import Any

KubernetesObject = dict[str, Any]


def get_nested_field(value: Any, *keys: str) -> Any:
    for key in keys:
        value = (value or {}).get(key)
    return value


def parse_timestamp(text: str) -> float:
    """Return the Unix time of a Kubernetes timestamp."""
    return datetime.fromisoformat(text).timestamp()


def find_condition(
    resource: KubernetesObject, condition_type: str, condition_status: str
) -> KubernetesObject | None:
    conditions: list[KubernetesObject] = resource.get("status", {}).get("conditions") or []
    for condition in conditions:
        if condition["type"] == condition_type and condition["status"] == condition_status:
            return condition
    return None


def is_pod_ready(pod: KubernetesObject) -> bool:
    is_ready = find_condition(pod, "Ready", "True") is not None
    return is_ready and not pod["metadata"].get("deletionTimestamp")
