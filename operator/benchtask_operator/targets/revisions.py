"""Pure functions that identify the pods behind a Service, to distinguish a rollout from scaling.

A revision is `WORKLOAD/HASH`: the name of the pod's Deployment, StatefulSet or other controller,
and the hash of its pod template.
"""

import hashlib
from collections.abc import Sequence

from benchtask_operator.kube.objects import KubernetesObject, is_pod_ready

_IMAGE_HASH_LENGTH = 10
# These are set by Deployments, by StatefulSets and DaemonSets, and by Argo Rollouts.
_TEMPLATE_HASH_LABELS = (
    "pod-template-hash",
    "controller-revision-hash",
    "rollouts-pod-template-hash",
)


def list_ready_revisions(pods: Sequence[KubernetesObject]) -> list[str]:
    return sorted({_get_revision(pod) for pod in _filter_server_pods(pods) if is_pod_ready(pod)})


def find_new_revision(
    pods: Sequence[KubernetesObject], known_revisions: Sequence[str]
) -> str | None:
    """Return an unknown revision that serves requests or is replacing one of `known_revisions`."""
    known_workloads = {_get_workload(revision) for revision in known_revisions}
    for pod in _filter_server_pods(pods):
        revision = _get_revision(pod)
        is_relevant = is_pod_ready(pod) or _get_workload(revision) in known_workloads
        if is_relevant and revision not in known_revisions:
            return revision
    return None


def find_workload_in_rollout(pods: Sequence[KubernetesObject]) -> str | None:
    """Return the name of a workload that has pods of more than one revision."""
    revisions = {_get_revision(pod) for pod in _filter_server_pods(pods)}
    workloads = sorted(_get_workload(revision) for revision in revisions)
    return next((name for name in workloads if workloads.count(name) > 1), None)


def _filter_server_pods(pods: Sequence[KubernetesObject]) -> list[KubernetesObject]:
    """Drop terminating and evicted pods, and Job or test pods that share the server's labels."""
    return [
        pod
        for pod in pods
        if pod["spec"].get("restartPolicy", "Always") == "Always"
        and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")
        and not pod["metadata"].get("deletionTimestamp")
    ]


def _get_workload(revision: str) -> str:
    return revision.partition("/")[0]


def _get_revision(pod: KubernetesObject) -> str:
    metadata = pod["metadata"]
    labels = metadata.get("labels", {})
    owners = metadata.get("ownerReferences", [])
    owner = next((reference for reference in owners if reference.get("controller")), metadata)
    for label in _TEMPLATE_HASH_LABELS:
        if template_hash := labels.get(label):
            # A ReplicaSet is named after its Deployment and the hash.
            return f"{owner['name'].removesuffix(f'-{template_hash}')}/{template_hash}"
    # Without a template hash, only a new owner or a new image shows a change.
    images = [container["image"] for container in pod["spec"]["containers"]]
    identity = " ".join([owner["uid"], *images])
    return f"{owner['name']}/{hashlib.sha256(identity.encode()).hexdigest()[:_IMAGE_HASH_LENGTH]}"
