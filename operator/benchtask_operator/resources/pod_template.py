"""The security and scheduling settings that instance pods and the plugin's copy pod share."""

from benchtask.spec.pod import Pod
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol.settings import Settings

_DEFAULT_ANNOTATIONS = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
    "proxy.istio.io/config": '{"holdApplicationUntilProxyStarts": true}',
}


def merge_pod_settings(defaults: Pod, overrides: Pod | None) -> Pod:
    """Merge maps key by key. Any other field of `overrides` replaces that of `defaults`."""
    merged_fields = defaults.to_dict()
    for key, value in (overrides.to_dict() if overrides else {}).items():
        merged_fields[key] = (
            merged_fields.get(key, {}) | value if isinstance(value, dict) else value
        )
    return Pod.model_validate(merged_fields)


def build_pod_template(pod: Pod, labels: dict[str, str], fs_group: int | None) -> KubernetesObject:
    """Return a pod template with its metadata, identity, security and scheduling settings."""
    security_context: KubernetesObject = {
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    if fs_group:
        security_context |= {"fsGroup": fs_group, "fsGroupChangePolicy": "OnRootMismatch"}
    return {
        "metadata": {
            "labels": (pod.labels or {}) | labels,
            "annotations": _DEFAULT_ANNOTATIONS | (pod.annotations or {}),
        },
        "spec": {
            "restartPolicy": "Never",
            "serviceAccountName": pod.service_account_name,
            "enableServiceLinks": False,
            "securityContext": security_context,
            "nodeSelector": pod.node_selector,
            "tolerations": [toleration.to_dict() for toleration in pod.tolerations or ()],
            "imagePullSecrets": [{"name": name} for name in pod.image_pull_secrets or ()],
            "priorityClassName": pod.priority_class_name,
            "affinity": add_affinity_terms(pod, {}),
            "topologySpreadConstraints": [
                {"labelSelector": {"matchLabels": labels}} | constraint
                for constraint in pod.topology_spread_constraints or ()
            ],
        },
    }


def add_affinity_terms(pod: Pod, required_affinity: KubernetesObject) -> KubernetesObject:
    """Return `pod.affinity`, with the term lists of `required_affinity` appended to its own."""
    affinity = pod.affinity.to_dict() if pod.affinity else {}
    for kind, terms_by_rule in required_affinity.items():
        configured_rules = affinity.get(kind, {})
        affinity[kind] = configured_rules | {
            rule: [*configured_rules.get(rule, []), *terms] for rule, terms in terms_by_rule.items()
        }
    return affinity


def build_container(name: str, command: list[str], settings: Settings) -> KubernetesObject:
    """Return a container of the operator's image that meets the `restricted` security level."""
    return {
        "name": name,
        "image": settings.image,
        "imagePullPolicy": settings.pull_policy,
        "command": command,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
