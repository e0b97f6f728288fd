"""Resolves Service and KServe targets, and detects changes to them. It writes no object."""

from benchtask.coordinator.messages import TargetEndpoint
from benchtask.errors import Reason
from benchtask.results.status import DeploymentInfo, Status, StatusReason, TargetInfo
from benchtask.spec.target import ServiceRef, Target
from benchtask.spec.task import Spec
from benchtask_operator.kube.client import KubernetesClient
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.targets import kserve, metrics_endpoints, revisions
from benchtask_operator.targets.kserve_info import LLM_KIND

KSERVE_KINDS = ("InferenceService", LLM_KIND)
SERVICE_NAME_LABEL = "kubernetes.io/service-name"


def _get_kserve_ref(target: Target) -> tuple[str, str] | None:
    """Return the kind and name of the target's KServe resource, if it has one."""
    if target.inference_service:
        return "InferenceService", target.inference_service.name
    if target.llm_inference_service:
        return LLM_KIND, target.llm_inference_service.name
    return None


def _build_identity(kind: str, name: str, resource: KubernetesObject | None) -> DeploymentInfo:
    metadata = resource["metadata"] if resource else {}
    return DeploymentInfo(
        kind=kind, name=name, uid=metadata.get("uid"), generation=metadata.get("generation")
    )


async def resolve_target(
    api: KubernetesClient, namespace: str, target: Target
) -> tuple[TargetEndpoint | str | None, TargetInfo]:
    """Return the target's address and description.

    The address is a message if the target is not ready, and None if the target has a URL.
    """
    target_info = TargetInfo(name=target.display_name)
    address: TargetEndpoint | str
    if target.service:
        address = await _resolve_service(api, namespace, target.service)
        deployment = address.deployment if isinstance(address, TargetEndpoint) else None
        return address, target_info.replace(deployment=deployment)
    if not (ref := _get_kserve_ref(target)):
        return None, target_info
    kind, name = ref
    resource = await api.get(kind, namespace, name)
    target_info = target_info.replace(deployment=_build_identity(kind, name, resource))
    if resource is None:
        return f"{kind} {name} does not exist in {namespace}", target_info
    deployments, services, pods = [
        await api.list_objects(child_kind, namespace, kserve.build_selector(kind, name))
        for child_kind in ("Deployment", "Service", "Pod")
    ]
    address = kserve.resolve_address(
        kind, resource, deployments, services, pods, api.get_server_time()
    )
    return address, target_info


async def _resolve_service(
    api: KubernetesClient, namespace: str, ref: ServiceRef
) -> TargetEndpoint | str:
    service = await api.get("Service", namespace, ref.name)
    slices = await _list_endpoint_slices(api, namespace, ref)
    pods = await _list_selected_pods(api, namespace, service)
    return build_service_address(namespace, ref, service, slices, pods)


async def _list_endpoint_slices(
    api: KubernetesClient, namespace: str, ref: ServiceRef
) -> list[KubernetesObject]:
    return await api.list_objects("EndpointSlice", namespace, f"{SERVICE_NAME_LABEL}={ref.name}")


async def _list_selected_pods(
    api: KubernetesClient, namespace: str, service: KubernetesObject | None
) -> list[KubernetesObject]:
    if not service or not (labels := service["spec"].get("selector")):
        return []
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    return await api.list_objects("Pod", namespace, selector)


def _get_ready_endpoints(
    ref: ServiceRef, service: KubernetesObject, slices: list[KubernetesObject]
) -> dict[str, int]:
    """Map the host of each ready endpoint to the target port of `ref.port`."""
    spec = service["spec"]
    port_names = {port["port"]: port.get("name", "") for port in spec.get("ports", [])}
    family = spec.get("ipFamilies", ["IPv4"])[0]
    endpoints: dict[str, int] = {}
    for endpoint_slice in slices:
        if endpoint_slice["addressType"] != family:
            continue
        slice_ports = endpoint_slice.get("ports") or []
        port_numbers = {port.get("name", ""): port["port"] for port in slice_ports}
        for endpoint in endpoint_slice.get("endpoints") or []:
            if endpoint.get("conditions", {}).get("ready") is not False:
                host = endpoint["addresses"][0]
                port = port_numbers.get(port_names.get(ref.port), ref.port)
                endpoints[metrics_endpoints.format_host(host)] = port
    return endpoints


def build_service_address(
    namespace: str,
    ref: ServiceRef,
    service: KubernetesObject | None,
    slices: list[KubernetesObject],
    pods: list[KubernetesObject],
) -> TargetEndpoint | str:
    if service is None:
        return f"Service {ref.name} does not exist in {namespace}"
    spec = service["spec"]
    if spec.get("type") == "ExternalName":
        return TargetEndpoint(url=ref.build_url(namespace))
    is_headless = spec.get("clusterIP") == "None"
    ports = [port["port"] for port in spec.get("ports", [])]
    if ref.port not in ports and not is_headless:
        return f"Service {ref.name} has no port {ref.port}, only {', '.join(map(str, ports))}"
    if not (endpoints := _get_ready_endpoints(ref, service, slices)):
        return f"Service {ref.name} has no ready endpoint"
    if workload := revisions.find_workload_in_rollout(pods):
        return f"Service {ref.name} is rolling out: {workload} has pods of several revisions"
    if is_headless:  # The name resolves to pod IPs, so the Service does not map the port.
        ref = ref.replace(port=min(endpoints.values()))
    # A certificate does not include pod IPs, so pods behind TLS are not scraped.
    scrape_endpoints = sorted(endpoints.items()) if ref.scheme == "http" else []
    urls = {
        host: metrics_endpoints.format_metrics_url(host, port) for host, port in scrape_endpoints
    }
    ready_pods = metrics_endpoints.filter_ready_pods(pods)
    prefill_hosts = metrics_endpoints.list_prefill_hosts(ready_pods) & endpoints.keys()
    if prefill_hosts == endpoints.keys():  # The prefill servers are themselves the target.
        prefill_hosts = set()
    prefill_urls = [url for host, url in urls.items() if host in prefill_hosts]
    return TargetEndpoint(
        url=ref.build_url(namespace),
        metrics_urls=[url for host, url in urls.items() if host not in prefill_hosts],
        prefill_metrics_urls=prefill_urls if prefill_hosts else None,
        pods=metrics_endpoints.list_pod_names(ready_pods, namespace) or None,
        deployment=_build_identity("Service", ref.name, service).replace(
            replicas=len(endpoints), revisions=revisions.list_ready_revisions(pods) or None
        ),
    )


async def count_ready_replicas(api: KubernetesClient, namespace: str, target: Target) -> int | None:
    """Return the ready replica count, or None for a URL, an ExternalName or a deleted Service."""
    if kserve_ref := _get_kserve_ref(target):
        pods = await api.list_objects("Pod", namespace, kserve.build_selector(*kserve_ref))
        return kserve.count_ready_replicas(pods)
    if not (ref := target.service):
        return None
    service = await api.get("Service", namespace, ref.name)
    if not service or service["spec"].get("type") == "ExternalName":
        return None
    return len(_get_ready_endpoints(ref, service, await _list_endpoint_slices(api, namespace, ref)))


async def detect_target_change(
    api: KubernetesClient, namespace: str, spec: Spec, status: Status
) -> StatusReason | None:
    """Return how a Service or KServe target differs from the one that `status` records."""
    recorded_deployments = {
        target_info.name: target_info.deployment for target_info in status.targets
    }
    for target in spec.all_targets:
        recorded_deployment = recorded_deployments.get(target.display_name)
        if not recorded_deployment:
            continue
        if change := await _detect_deployment_change(api, namespace, target, recorded_deployment):
            return change
    # A detected rollout still counts after a rollback, or after the new pods are scaled to zero.
    if status.reason in (Reason.TARGET_CHANGED, Reason.TARGET_DELETED):
        return StatusReason(reason=status.reason, message=status.message or "")
    return None


async def _detect_deployment_change(
    api: KubernetesClient, namespace: str, target: Target, recorded_deployment: DeploymentInfo
) -> StatusReason | None:
    # Release 0.1 recorded no UID for a Service, so there is nothing to compare.
    if target.service and recorded_deployment.uid:
        kind, name = "Service", target.service.name
    elif kserve_ref := _get_kserve_ref(target):
        kind, name = kserve_ref
    else:
        return None
    resource = await api.get(kind, namespace, name)
    identity = _build_identity(kind, name, resource)
    if recorded_deployment.uid and not identity.uid:
        message = f"{kind} {name} was deleted, so this run no longer describes it"
        return StatusReason(reason=Reason.TARGET_DELETED, message=message)
    if identity.uid != recorded_deployment.uid:
        change = "was recreated"
    elif identity.generation != recorded_deployment.generation:
        change = f"went from generation {recorded_deployment.generation} to {identity.generation}"
    elif recorded_deployment.revisions:
        pods = await _list_selected_pods(api, namespace, resource)
        revision = revisions.find_new_revision(pods, recorded_deployment.revisions)
        if not revision:
            return None
        change = f"was rolled out to {revision}"
    else:
        return None
    message = (
        f"{kind} {name} {change}, so this run no longer describes it. "
        "Run the task again, or set spec.rerunOnTargetChange"
    )
    return StatusReason(reason=Reason.TARGET_CHANGED, message=message)
