from benchtask.spec.target import ServiceRef
from benchtask_operator.targets.resolution import build_service_address
from tests.operator.targets.kserve_factories import make_pod

SERVICE_REF = ServiceRef(name="llama", port=80)
PORTS = [{"name": "grpc", "port": 81}, {"name": "http", "port": 80}]


def make_endpoint_slice(family, *addresses, is_ready=True):
    return {
        "addressType": family,
        "ports": [{"name": "grpc", "port": 9000}, {"name": "http", "port": 8080}],
        "endpoints": [{"addresses": [ip], "conditions": {"ready": is_ready}} for ip in addresses],
    }


def resolve_service(*slices, ref=SERVICE_REF, **spec):
    service = {"metadata": {"uid": "1"}, "spec": {"ports": PORTS, **spec}}
    return build_service_address("team", ref, service, list(slices), [])


def test_service_address_lists_each_ready_endpoint_once():
    address = resolve_service(
        make_endpoint_slice("IPv6", "fd00::1", "fd00::2"),
        make_endpoint_slice("IPv6", "fd00::2"),
        make_endpoint_slice("IPv6", "fd00::3", is_ready=False),
        make_endpoint_slice("IPv4", "10.0.0.1", "10.0.0.2"),
        ipFamilies=["IPv6", "IPv4"],
    )
    assert address.url == "http://llama.team.svc:80"
    assert address.metrics_urls == [f"http://[fd00::{index}]:8080/metrics" for index in (1, 2)]


def test_headless_service_address_uses_target_port():
    address = resolve_service(make_endpoint_slice("IPv4", "10.0.0.1"), clusterIP="None")
    assert address.url == "http://llama.team.svc:8080"


def test_service_address_omits_metrics_urls_with_tls():
    address = resolve_service(
        make_endpoint_slice("IPv4", "10.0.0.1"), ref=SERVICE_REF.replace(scheme="https")
    )
    assert (address.metrics_urls, address.deployment.replicas) == ([], 1)


def test_only_external_name_service_needs_no_ready_endpoint():
    assert resolve_service(make_endpoint_slice("IPv4", "10.0.0.1", is_ready=False)).endswith(
        "no ready endpoint"
    )
    assert resolve_service(type="ExternalName").url == "http://llama.team.svc:80"


def test_service_address_separates_pods_with_prefill_role():
    pods = [
        make_pod({"llm-d.ai/role": role, "pod-template-hash": "a"}, ip=ip)
        for role, ip in (("prefill-decode", "10.0.0.1"), ("prefill", "10.0.0.2"))
    ]
    service = {"metadata": {"uid": "1"}, "spec": {"ports": PORTS}}
    slices = [make_endpoint_slice("IPv4", "10.0.0.1", "10.0.0.2")]
    address = build_service_address("team", SERVICE_REF, service, slices, pods)
    assert address.metrics_urls == ["http://10.0.0.1:8080/metrics"]
    assert address.prefill_metrics_urls == ["http://10.0.0.2:8080/metrics"]
