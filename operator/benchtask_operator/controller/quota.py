"""Checks that a namespace's ResourceQuotas have room for a whole run. All functions are pure."""

from collections.abc import Callable, Iterable
from decimal import Decimal

from kubernetes.utils import quantity

from benchtask.spec.task import Spec
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol.settings import Settings
from benchtask_operator.protocol.step_store import estimate_config_map_count
from benchtask_operator.resources.job import build_resource_requirements
from benchtask_operator.resources.pod_template import merge_pod_settings

parse_quantity: Callable[[str], Decimal] = quantity.parse_quantity


def compute_quota_usage(spec: Spec, settings: Settings) -> dict[str, Decimal]:
    """Return the amount that a run uses of each quota resource, under each of its names."""
    pod = merge_pod_settings(settings.pod, spec.pod)
    instance_count = spec.parallel_instances
    # A run has one control ConfigMap, a report for each instance, and its steps.
    config_map_count = 1 + instance_count + estimate_config_map_count(spec)
    if settings.get_export(spec):
        config_map_count += 1
    if spec.baseline and spec.baseline.source:
        config_map_count += 1
    object_counts = {
        "pods": instance_count,
        "count/pods": instance_count,
        "configmaps": config_map_count,
        "count/configmaps": config_map_count,
        "count/jobs.batch": 1,
        "count/roles.rbac.authorization.k8s.io": 1,
        "count/rolebindings.rbac.authorization.k8s.io": 1,
    }
    if not pod.service_account_name:
        object_counts["count/serviceaccounts"] = 1
    usage = {name: Decimal(count) for name, count in object_counts.items()}
    for section, quantities in build_resource_requirements(spec, pod).items():
        for name, amount in quantities.items():
            usage[f"{section}.{name}"] = instance_count * parse_quantity(amount)
    return usage | {"cpu": usage["requests.cpu"], "memory": usage["requests.memory"]}


def find_quota_shortage(
    usage: dict[str, Decimal], quotas: Iterable[KubernetesObject]
) -> str | None:
    """Return a status message if `usage` exceeds the remainder of any of `quotas`.

    A scoped quota may not apply to the run, so the API server alone enforces it.
    """
    for quota in quotas:
        quota_spec = quota.get("spec", {})
        if quota_spec.get("scopes") or quota_spec.get("scopeSelector"):
            continue
        for name, limit in quota_spec.get("hard", {}).items():
            used = quota.get("status", {}).get("used", {}).get(name, "0")
            if name in usage and parse_quantity(used) + usage[name] > parse_quantity(limit):
                return (
                    f"Waiting for the ResourceQuota {quota['metadata']['name']}: the run needs "
                    f"{usage[name].normalize():f} of {name}, and {used} of {limit} are in use"
                )
    return None
