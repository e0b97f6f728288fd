"""Pure functions that check a KServe resource's rollout and resolve its address.

A verdict is recorded for the resource's generation, so every serving pod must run that generation.
Each `_check_*` function returns why the resource is not ready, or None.
"""

from collections.abc import Sequence
from urllib.parse import urlsplit

from benchtask.coordinator.messages import TargetEndpoint
from benchtask.spec.credentials import sanitize_message
from benchtask_operator.kube.objects import (
    KubernetesObject,
    get_nested_field,
    is_pod_ready,
    parse_timestamp,
)
from benchtask_operator.targets import metrics_endpoints
from benchtask_operator.targets.kserve_info import (
    LEADER_WORKER_SET_LABEL,
    LLM_KIND,
    ModelPodGroup,
    build_deployment_info,
    get_declared_model,
    list_model_pod_groups,
)

SPEC_CHANGE_DELAY_SECONDS = 5
_SOURCE_URI_ANNOTATION = "internal.serving.kserve.io/storage-initializer-sourceuri"


def build_selector(kind: str, name: str) -> str:
    """Return the label selector of the resource's Deployments, Services and pods."""
    if kind == LLM_KIND:
        return f"app.kubernetes.io/name={name},app.kubernetes.io/part-of=llminferenceservice"
    return f"serving.kserve.io/inferenceservice={name}"


def resolve_address(
    kind: str,
    resource: KubernetesObject,
    deployments: Sequence[KubernetesObject],
    services: Sequence[KubernetesObject],
    pods: Sequence[KubernetesObject] = (),
    now: float | None = None,
) -> TargetEndpoint | str:
    """Return the resource's address, or a message that explains why it is not ready.

    A multi-node LLMInferenceService has no Deployment, so only `pods` show its rollout.
    """
    pods = [pod for pod in pods if not get_nested_field(pod, "metadata", "deletionTimestamp")]
    deployments = [
        deployment for deployment in deployments if not _is_previous_revision(deployment, resource)
    ]
    groups = list_model_pod_groups(deployments, pods)
    url = (
        _select_gateway_url(resource)
        if kind == LLM_KIND
        else get_nested_field(resource, "status", "address", "url")
    )
    unready_message = (
        _check_ready_condition(resource)
        or (
            _check_generation(resource)
            if kind == LLM_KIND
            else _check_spec_applied(resource, groups, now)
        )
        or _check_revision_rollout(resource)
        or next(filter(None, map(_check_deployment_rollout, deployments)), None)
        or _check_multi_node_rollout(pods)
    )
    if unready_message or not url:
        message = (
            unready_message
            or "has no address that routes only to it. Set target.url or target.service"
        )
        return sanitize_message(f"{kind} {resource['metadata']['name']} {message}")
    if kind == LLM_KIND:
        url = _add_service_port(url, services)
    else:
        url = _map_headless_port(url, services).rstrip("/") + _get_route_prefix(resource, groups)
    deployment_info = build_deployment_info(kind, resource, groups)
    address = TargetEndpoint(url=url, deployment=deployment_info)
    return _add_metrics_urls(address, resource["metadata"]["namespace"], pods)


def _get_ready_condition(resource: KubernetesObject) -> KubernetesObject:
    conditions = get_nested_field(resource, "status", "conditions") or []
    return next((condition for condition in conditions if condition.get("type") == "Ready"), {})


def _check_ready_condition(resource: KubernetesObject) -> str | None:
    if get_nested_field(resource, "metadata", "deletionTimestamp"):
        return "is being deleted"
    ready_condition = _get_ready_condition(resource)
    if ready_condition.get("status") == "True":
        return None
    return ": ".join(
        filter(
            None, ["is not Ready", ready_condition.get("reason"), ready_condition.get("message")]
        )
    )


def _check_generation(resource: KubernetesObject) -> str | None:
    generation = resource["metadata"]["generation"]
    if get_nested_field(resource, "status", "observedGeneration") == generation:
        return None
    return f"has a change that KServe has not observed (generation {generation})"


def _check_spec_applied(
    resource: KubernetesObject, groups: list[ModelPodGroup], now: float | None
) -> str | None:
    """Check that the Deployments have the arguments and the storage URI of the resource's spec.

    An InferenceService's observedGeneration is that of its child, so it cannot be used. For other
    fields, KServe gets SPEC_CHANGE_DELAY_SECONDS after an edit to start the rollout.
    """
    edit_times = [
        parse_timestamp(entry["time"])
        for entry in get_nested_field(resource, "metadata", "managedFields") or []
        if "time" in entry and "f:spec" in entry.get("fieldsV1", {})
    ]
    if now is not None and edit_times and abs(now - max(edit_times)) < SPEC_CHANGE_DELAY_SECONDS:
        return "has just changed, and KServe may not have started its rollout"
    model = get_declared_model(resource)
    uri = None if model.get("storage") else model.get("storageUri")  # `storage` overrides it.
    # KServe expands templates such as {{.Name}}, so those arguments cannot be compared.
    expected_arguments = {argument for argument in model.get("args") or [] if "{{" not in argument}
    for group in (group for group in groups if group.serves_requests):
        missing_arguments = expected_arguments - set(group.server_container.get("args") or [])
        if missing_arguments or (uri and group.annotations.get(_SOURCE_URI_ANNOTATION, uri) != uri):
            return "has a change that KServe has not applied to its Deployments, or has a canary"
    return None


def _get_knative_revision(deployment: KubernetesObject) -> str | None:
    revision: str | None = get_nested_field(
        deployment, "metadata", "labels", "serving.knative.dev/revision"
    )
    return revision


def _list_components(resource: KubernetesObject) -> list[KubernetesObject]:
    return list((get_nested_field(resource, "status", "components") or {}).values())


def _is_previous_revision(deployment: KubernetesObject, resource: KubernetesObject) -> bool:
    """Return whether `deployment` is one that Knative keeps for an earlier revision."""
    latest_revisions = {
        component.get("latestCreatedRevision") for component in _list_components(resource)
    }
    return _get_knative_revision(deployment) not in {None, *latest_revisions}


def _check_revision_rollout(resource: KubernetesObject) -> str | None:
    for component in _list_components(resource):
        latest_revision = component.get("latestCreatedRevision")
        routes = component.get("traffic") or []
        traffic_percent = sum(
            route.get("percent", 0)
            for route in routes
            if route.get("revisionName") == latest_revision
        )
        if latest_revision and traffic_percent < 100:
            return f"sends only {traffic_percent}% of its traffic to revision {latest_revision}"
    return None


def _check_deployment_rollout(deployment: KubernetesObject) -> str | None:
    """Apply the same completion conditions as `kubectl rollout status`."""
    status = deployment.get("status") or {}
    desired_count = deployment["spec"].get("replicas", 1)
    updated_count = status.get("updatedReplicas", 0)
    name = deployment["metadata"]["name"]
    if status.get("observedGeneration", 0) < deployment["metadata"]["generation"]:
        return f"is rolling out: Deployment {name} has an unobserved change"
    if (old_count := status.get("replicas", 0) - updated_count) > 0:
        return f"is rolling out: Deployment {name} still has old pods ({old_count})"
    if (ready_count := min(updated_count, status.get("availableReplicas", 0))) < desired_count:
        return f"is rolling out: Deployment {name} has {ready_count} of {desired_count} pods ready"
    # Knative starts a pod on the first request.
    if desired_count == 0 and not _get_knative_revision(deployment):
        return f"has no pods: Deployment {name} is scaled to 0"
    return None


def _check_multi_node_rollout(pods: Sequence[KubernetesObject]) -> str | None:
    revisions: dict[str, str | None] = {}
    for pod in pods:
        labels = get_nested_field(pod, "metadata", "labels") or {}
        if group := labels.get(LEADER_WORKER_SET_LABEL):
            revision = labels.get("leaderworkerset.sigs.k8s.io/template-revision-hash")
            if revisions.setdefault(group, revision) != revision:
                return f"is rolling out: LeaderWorkerSet {group} still has old pods"
            if not is_pod_ready(pod):
                return f"is rolling out: pod {pod['metadata']['name']} is not ready"
    return None


def _select_gateway_url(resource: KubernetesObject) -> str | None:
    """Return the most direct address whose path selects only this resource.

    Addresses named *-model-routing need a header, and all resources that serve one model share
    its /publishers/ path.
    """
    resource_path = "/{namespace}/{name}".format(**resource["metadata"])
    addresses = get_nested_field(resource, "status", "addresses") or []
    for name in ("gateway-internal", "internal", "gateway-external", None):
        urls: list[str] = [address["url"] for address in addresses if address.get("name") == name]
        resource_urls = [url for url in urls if urlsplit(url).path.rstrip("/") == resource_path]
        custom_urls = [url for url in urls if not urlsplit(url).path.startswith("/publishers/")]
        if candidates := resource_urls or custom_urls:
            return candidates[0]
    return None


def _find_service_spec(url: str, services: Sequence[KubernetesObject]) -> KubernetesObject:
    """Return the spec of the Service that the host of `url` names, or an empty one."""
    name = (urlsplit(url).hostname or "").partition(".")[0]
    return next(
        (service["spec"] for service in services if service["metadata"]["name"] == name), {}
    )


def _replace_port(url: str, port: int) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=f"{parts.hostname}:{port}").geturl()


def _add_service_port(url: str, services: Sequence[KubernetesObject]) -> str:
    """Add the workload Service's port, which KServe 0.20 omits for a resource with no router."""
    ports = _find_service_spec(url, services).get("ports")
    return _replace_port(url, ports[0]["port"]) if ports and not urlsplit(url).port else url


def _map_headless_port(url: str, services: Sequence[KubernetesObject]) -> str:
    """Use the target port for a headless Service, whose name resolves to pod IPs."""
    parts = urlsplit(url)
    service_spec = _find_service_spec(url, services)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    if service_spec.get("clusterIP") == "None":
        for service_port in service_spec.get("ports") or []:
            if service_port["port"] == port and isinstance(service_port.get("targetPort"), int):
                return _replace_port(url, service_port["targetPort"])
    return url


def _get_route_prefix(resource: KubernetesObject, groups: list[ModelPodGroup]) -> str:
    """Return the API's path prefix: /openai for KServe's Python server, and none for vLLM."""
    model = get_declared_model(resource)
    server = groups[0].server_container if groups else model
    for variable in server.get("env") or []:
        if variable["name"] == "KSERVE_OPENAI_ROUTE_PREFIX" and "valueFrom" not in variable:
            return f"/{variable.get('value', '').strip('/')}".rstrip("/")
    status = resource["status"]
    runtime_hints = [
        server.get("image"),
        *(server.get("command") or []),
        model.get("runtime"),
        status.get("servingRuntimeName"),
        status.get("clusterServingRuntimeName"),
    ]
    return "/openai" if any("huggingfaceserver" in (hint or "") for hint in runtime_hints) else ""


def count_ready_replicas(pods: Sequence[KubernetesObject]) -> int:
    """Return the number of ready pods that serve requests."""
    groups = [ModelPodGroup.from_pod(pod, count=1) for pod in pods if is_pod_ready(pod)]
    return sum(group.serves_requests for group in groups if group)


def _add_metrics_urls(
    address: TargetEndpoint, namespace: str, pods: Sequence[KubernetesObject]
) -> TargetEndpoint:
    """Add the pods' metrics URLs, unless they use TLS: certificates omit pod IPs."""
    pods = metrics_endpoints.filter_ready_pods(pods)
    groups = [(pod, group) for pod in pods if (group := ModelPodGroup.from_pod(pod, count=1))]
    server_pods = [pod for pod, group in groups if group.serves_requests]
    prefill_pods = [pod for pod, group in groups if group.serves_prefill]
    address = address.replace(
        pods=metrics_endpoints.list_pod_names([pod for pod, _ in groups], namespace) or None
    )
    has_tls_pod = any(map(metrics_endpoints.uses_tls, server_pods + prefill_pods))
    if address.url.startswith("https:") or has_tls_pod:
        return address.replace(prefill_metrics_urls=[] if prefill_pods else None)
    return address.replace(
        metrics_urls=metrics_endpoints.list_server_urls(server_pods),
        prefill_metrics_urls=metrics_endpoints.list_server_urls(prefill_pods) or None,
        gateway_metrics_urls=metrics_endpoints.list_endpoint_picker_urls(pods) or None,
    )
