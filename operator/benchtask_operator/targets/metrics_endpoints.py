"""Pure functions that find the metrics URLs of a target's pods, by their roles."""

from collections.abc import Sequence

from benchtask_operator.kube.objects import KubernetesObject, get_nested_field, is_pod_ready
from benchtask_operator.targets.kserve_info import find_server_container, is_prefill_pod

_DEFAULT_SERVER_PORT = 8080
_ENDPOINT_PICKER_COMPONENT = "llminferenceservice-router-scheduler"


def format_host(address: str) -> str:
    return f"[{address}]" if ":" in address else address


def format_metrics_url(host: str, port: int) -> str:
    return f"http://{host}:{port}/metrics"


def _get_pod_host(pod: KubernetesObject) -> str:
    return format_host(pod["status"]["podIP"])


def filter_ready_pods(pods: Sequence[KubernetesObject]) -> list[KubernetesObject]:
    return [pod for pod in pods if is_pod_ready(pod) and get_nested_field(pod, "status", "podIP")]


def list_pod_names(pods: Sequence[KubernetesObject], namespace: str) -> list[str]:
    return sorted(f"{namespace}/{pod['metadata']['name']}" for pod in pods)


def uses_tls(pod: KubernetesObject) -> bool:
    container = find_server_container(pod["spec"]["containers"])
    return bool(get_nested_field(container, "readinessProbe", "httpGet", "scheme") == "HTTPS")


def list_server_urls(pods: Sequence[KubernetesObject]) -> list[str]:
    """Return the metrics URL of the model server in each of `pods`."""
    urls = []
    for pod in pods:
        ports = find_server_container(pod["spec"]["containers"]).get("ports") or [{}]
        port = ports[0].get("containerPort", _DEFAULT_SERVER_PORT)
        urls.append(format_metrics_url(_get_pod_host(pod), port))
    return sorted(urls)


def list_endpoint_picker_urls(pods: Sequence[KubernetesObject]) -> list[str]:
    return sorted(
        format_metrics_url(_get_pod_host(pod), port["containerPort"])
        for pod in pods
        if get_nested_field(pod, "metadata", "labels", "app.kubernetes.io/component")
        == _ENDPOINT_PICKER_COMPONENT
        for container in pod["spec"]["containers"]
        for port in container.get("ports") or []
        if port.get("name") == "metrics"
    )


def list_prefill_hosts(pods: Sequence[KubernetesObject]) -> set[str]:
    return {_get_pod_host(pod) for pod in pods if is_prefill_pod(pod)}
