"""Describes a KServe deployment. Arguments can contain keys, so only numeric flags are read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from benchtask.results.status import DeploymentInfo
from benchtask.spec.credentials import sanitize_message
from benchtask_operator.kube.objects import KubernetesObject, get_nested_field

LLM_KIND = "LLMInferenceService"
LEADER_WORKER_SET_LABEL = "leaderworkerset.sigs.k8s.io/name"
_WORKLOAD_COMPONENT = "llminferenceservice-workload"
_SERVER_CONTAINER_NAMES = ("kserve-container", "worker-container", "main")
# Only whole devices count. A MIG slice or a shared GPU would distort throughput per accelerator.
_ACCELERATOR_RESOURCE_PATTERN = re.compile(
    r".*/(gpu|tpu|gaudi|neuron|spyre_pf)|gpu\.intel\.com/(i915|xe)|huawei\.com/Ascend\w+"
)


def is_prefill_pod(pod: KubernetesObject) -> bool:
    """Return whether KServe's or llm-d's labels say that `pod` does prefill and no decode."""
    labels = get_nested_field(pod, "metadata", "labels") or {}
    component = labels.get("app.kubernetes.io/component", "")
    is_kserve_prefill = component.startswith(_WORKLOAD_COMPONENT) and "prefill" in component
    return is_kserve_prefill or labels.get("llm-d.ai/role") in ("prefill", "encode-prefill")


def find_server_container(containers: Sequence[KubernetesObject]) -> KubernetesObject:
    return min(containers, key=lambda container: container["name"] not in _SERVER_CONTAINER_NAMES)


@dataclass(frozen=True, kw_only=True)
class ModelPodGroup:
    """A group of `count` identical pods that load the model."""

    count: int
    containers: list[KubernetesObject]
    annotations: KubernetesObject
    serves_requests: bool
    """Whether the pods complete requests. Worker and prefill pods do not."""
    serves_prefill: bool
    """Whether the pods accept the prefill requests of a disaggregated deployment."""

    @classmethod
    def from_pod(cls, pod: KubernetesObject, count: int) -> Self | None:
        """Parse a pod or a template. Return None if it loads no model, as for a scheduler."""
        labels = get_nested_field(pod, "metadata", "labels") or {}
        role = labels.get("app.kubernetes.io/component", "")
        if labels.get("component") != "predictor" and _WORKLOAD_COMPONENT not in role:
            return None
        containers = pod["spec"]["containers"]
        is_worker = labels.get("leaderworkerset.sigs.k8s.io/worker-index", "0") != "0" or any(
            container["name"] == "worker-container" for container in containers
        )
        return cls(
            count=count,
            containers=containers,
            annotations=get_nested_field(pod, "metadata", "annotations") or {},
            serves_requests=not is_worker and not is_prefill_pod(pod),
            serves_prefill=not is_worker and is_prefill_pod(pod),
        )

    @property
    def server_container(self) -> KubernetesObject:
        return find_server_container(self.containers)

    @property
    def accelerator_count(self) -> int:
        return self.count * sum(
            int(quantity)
            for container in self.containers
            for name, quantity in (get_nested_field(container, "resources", "limits") or {}).items()
            if _ACCELERATOR_RESOURCE_PATTERN.fullmatch(name) and str(quantity).isdigit()
        )


def list_model_pod_groups(
    deployments: Sequence[KubernetesObject], pods: Sequence[KubernetesObject]
) -> list[ModelPodGroup]:
    """Return the groups that load the model, with those that serve requests first."""
    groups = [
        ModelPodGroup.from_pod(
            deployment["spec"]["template"], deployment["spec"].get("replicas", 1)
        )
        for deployment in deployments
    ]
    groups += [
        ModelPodGroup.from_pod(pod, count=1)
        for pod in pods
        if get_nested_field(pod, "metadata", "labels", LEADER_WORKER_SET_LABEL)
    ]
    return sorted(filter(None, groups), key=lambda group: not group.serves_requests)


def get_declared_model(resource: KubernetesObject) -> KubernetesObject:
    """Return an InferenceService's model, from `model`, `huggingface` or a custom container."""
    predictor = get_nested_field(resource, "spec", "predictor") or {}
    custom_containers = [
        container
        for container in predictor.get("containers") or []
        if container.get("name") in _SERVER_CONTAINER_NAMES
    ]
    return (
        predictor.get("model")
        or predictor.get("huggingface")
        or (custom_containers[0] if custom_containers else {})
    )


def build_deployment_info(
    kind: str, resource: KubernetesObject, groups: list[ModelPodGroup]
) -> DeploymentInfo:
    server_container = groups[0].server_container if groups else {}
    variables = {
        variable["name"]: variable.get("value", "")
        for variable in server_container.get("env") or []
    }
    # The order matches vLLM's command line, because the last value of a flag takes effect.
    command_parts = [
        *(server_container.get("command") or []),
        variables.get("VLLM_ADDITIONAL_ARGS", ""),
    ]
    command_line = " ".join([*command_parts, *(server_container.get("args") or [])])
    uri = (
        get_nested_field(resource, "spec", "model", "uri")
        or get_declared_model(resource).get("storageUri")
        or variables.get("STORAGE_URI")
    )
    tensor_parallel = _find_flag_value(command_line, "-tensor-parallel-size|tp", r"\d{1,9}")
    max_sequences = _find_flag_value(command_line, "-max-num-seqs", r"\d{1,9}")
    memory_utilization = _find_flag_value(
        command_line, "-gpu-memory-utilization", r"[01]?\.\d{1,9}|1"
    )
    return DeploymentInfo(
        kind=kind,
        name=resource["metadata"]["name"],
        uid=resource["metadata"].get("uid"),
        generation=resource["metadata"]["generation"],
        model_uri=_redact_uri(uri) if uri else None,
        replicas=sum(group.count for group in groups if group.serves_requests) or None,
        image=sanitize_message(server_container["image"]) if "image" in server_container else None,
        accelerators=sum(group.accelerator_count for group in groups) or None,
        tensor_parallel=int(tensor_parallel) if tensor_parallel else None,
        max_sequences=int(max_sequences) if max_sequences else None,
        memory_utilization=float(memory_utilization) if memory_utilization else None,
    )


def _find_flag_value(command_line: str, flag_pattern: str, value_pattern: str) -> str | None:
    """Return the flag's last value if it matches `value_pattern`. vLLM treats - and _ as equal."""
    values = re.findall(
        rf"(?<!\S)-(?:{flag_pattern})[=\s]+[\"']?([^\s\"';]+)", command_line.replace("_", "-")
    )
    return values[-1] if values and re.fullmatch(value_pattern, values[-1]) else None


def _redact_uri(uri: str) -> str:
    """Remove the user, password and query from `uri`. An image's @sha256: digest is kept."""
    redacted_uri = re.sub(r"(?<=://).*@(?!sha256:)", "", uri.partition("?")[0], count=1)
    return sanitize_message(redacted_uri.partition("#")[0])
