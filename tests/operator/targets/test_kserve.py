from datetime import datetime

import pytest

from benchtask_operator.targets.kserve import count_ready_replicas, resolve_address
from tests.operator.targets.kserve_factories import (
    PREDICTOR_LABELS,
    SOURCE_URI_ANNOTATION,
    make_deployment,
    make_inference_service,
    make_llm_labels,
    make_llm_service,
    make_pod,
)

ISVC_KIND = "InferenceService"
LLM_KIND = "LLMInferenceService"
HOST = "http://llama-predictor.ml.svc.cluster.local"


def resolve_deployment_info(resource=None, **container):
    address = resolve_address(
        ISVC_KIND,
        resource or make_inference_service(),
        [make_deployment(make_pod(**container))],
        [],
    )
    return address.deployment


def test_resolve_returns_address_and_deployment_info():
    args = ["--tensor-parallel-size=4", "--max_num_seqs", "64", "--gpu-memory-utilization", ".85"]
    address = resolve_address(
        ISVC_KIND, make_inference_service(), [make_deployment(make_pod(gpu_count=4, args=args))], []
    )
    assert address.url == HOST
    assert address.deployment.to_dict() == {
        "kind": ISVC_KIND,
        "name": "llama",
        "uid": "u1",
        "generation": 3,
        "modelUri": "hf://meta/llama",
        "replicas": 2,
        "image": "vllm:1",
        "accelerators": 8,
        "tensorParallel": 4,
        "maxSequences": 64,
        "memoryUtilization": 0.85,
    }


def test_resolve_reports_redacted_reason_of_unready_service():
    ready_condition = {
        "type": "Ready",
        "status": "False",
        "reason": "Failed",
        "message": "https://h/m?sig=k",
    }
    message = resolve_address(
        ISVC_KIND, make_inference_service(conditions=[ready_condition]), [], []
    )
    assert message == "InferenceService llama is not Ready: Failed: https://h/m?[hidden]"
    assert "not Ready" in resolve_address(
        LLM_KIND, {"metadata": {"name": "llama", "namespace": "ml"}}, [], []
    )


@pytest.mark.parametrize(
    ("state", "expected_message"),
    [
        ({"observedGeneration": 6}, "unobserved change"),
        ({"replicas": 3}, "still has old pods (1)"),
        ({"availableReplicas": 1}, "1 of 2 pods ready"),
        ({"desired_count": 0}, "scaled to 0"),
    ],
)
def test_resolve_waits_for_deployment_rollout(state, expected_message):
    assert expected_message in resolve_address(
        ISVC_KIND, make_inference_service(), [make_deployment(**state)], []
    )
    assert expected_message in resolve_address(
        LLM_KIND, make_llm_service(), [make_deployment(make_pod(make_llm_labels()), **state)], []
    )


def test_resolve_checks_observed_generation_only_for_llm_service():
    assert "not observed" in resolve_address(
        LLM_KIND, make_llm_service(observedGeneration=2), [], []
    )
    for child_generation in (1, 9):
        assert (
            resolve_address(
                ISVC_KIND, make_inference_service(observedGeneration=child_generation), [], []
            ).url
            == HOST
        )


def test_resolve_waits_until_spec_is_applied_to_deployment():
    resource = make_inference_service(
        {"storageUri": "hf://new", "args": ["--a=2", "--b={{.Name}}"]}
    )

    def resolve_with_deployment(uri, argument):
        template = make_pod(
            annotations={SOURCE_URI_ANNOTATION: uri}, args=["--port=1", argument, "--b=llama"]
        )
        return resolve_address(ISVC_KIND, resource, [make_deployment(template)], [])

    assert "not applied" in resolve_with_deployment("hf://old", "--a=2")
    assert "not applied" in resolve_with_deployment("hf://new", "--a=1")
    assert resolve_with_deployment("hf://new", "--a=2").url == HOST


def test_resolve_rejects_canary_of_another_model():
    deployments = [
        make_deployment(make_pod(annotations={SOURCE_URI_ANNOTATION: uri}))
        for uri in ("hf://meta/llama", "hf://b")
    ]
    assert "canary" in resolve_address(ISVC_KIND, make_inference_service(), deployments, [])


def test_resolve_waits_after_recent_spec_edit():
    resource = make_inference_service()
    edit_timestamp = "2027-01-01T00:00:00Z"
    resource["metadata"]["managedFields"] = [
        {"time": edit_timestamp, "fieldsV1": {"f:spec": {}}},
        {"time": "2027-01-01T00:00:09Z", "fieldsV1": {"f:status": {}}},
    ]
    edit_time = datetime.fromisoformat(edit_timestamp).timestamp()
    assert "just changed" in resolve_address(
        ISVC_KIND, resource, [make_deployment()], [], now=edit_time + 1
    )
    assert (
        resolve_address(ISVC_KIND, resource, [make_deployment()], [], now=edit_time + 10).url
        == HOST
    )


def test_resolve_requires_all_knative_traffic_on_latest_revision():
    def resolve_with_traffic(percent):
        traffic = [
            {"revisionName": "r2", "percent": percent},
            {"revisionName": "r1", "percent": 100 - percent},
        ]
        resource = make_inference_service(
            components={"predictor": {"latestCreatedRevision": "r2", "traffic": traffic}}
        )
        old_deployment, new_deployment = (
            make_deployment(
                make_pod(
                    PREDICTOR_LABELS | {"serving.knative.dev/revision": name},
                    gpu_count=1,
                    image=name,
                )
            )
            for name in ("r1", "r2")
        )
        return resolve_address(ISVC_KIND, resource, [old_deployment, new_deployment], [])

    assert "sends only 10% of its traffic" in resolve_with_traffic(10)
    assert (
        resolve_with_traffic(100).deployment.image,
        resolve_with_traffic(100).deployment.accelerators,
    ) == ("r2", 2)


@pytest.mark.parametrize(
    ("url", "cluster_ip", "expected"),
    [
        (HOST, "None", f"{HOST}:8080"),
        (HOST, "10.0.0.1", HOST),
        (f"{HOST}:81", "None", f"{HOST}:81"),
    ],
)
def test_resolve_uses_target_port_of_headless_service(url, cluster_ip, expected):
    spec = {"clusterIP": cluster_ip, "ports": [{"port": 80, "targetPort": 8080}]}
    services = [
        {"metadata": {"name": "llama-head-1"}, "spec": {"clusterIP": "None"}},
        {"metadata": {"name": "llama-predictor"}, "spec": spec},
    ]
    assert (
        resolve_address(
            ISVC_KIND, make_inference_service(url=url), [make_deployment()], services
        ).url
        == expected
    )


@pytest.mark.parametrize(
    ("image", "variable", "prefix"),
    [
        ("kserve/huggingfaceserver:v0.15", None, "/openai"),
        ("kserve/huggingfaceserver:v0.15", {}, ""),
        ("custom:1", {"value": "api/"}, "/api"),
        ("vllm/vllm-openai", None, ""),
    ],
)
def test_route_prefix_depends_on_runtime(image, variable, prefix):
    env = [] if variable is None else [{"name": "KSERVE_OPENAI_ROUTE_PREFIX", **variable}]
    address = resolve_address(
        ISVC_KIND, make_inference_service(), [make_deployment(make_pod(image=image, env=env))], []
    )
    assert address.url == HOST + prefix


def test_resolve_prefers_internal_gateway_address():
    names = ["gateway-internal-model-routing", "gateway-external", "internal", "gateway-internal"]
    addresses = [{"name": name, "url": f"http://{name}/ml/llama"} for name in names]
    for count in (4, 3, 2):
        address = resolve_address(LLM_KIND, make_llm_service(addresses=addresses[:count]), [], [])
        assert address.url == addresses[count - 1]["url"]
    assert "no address" in resolve_address(
        LLM_KIND, make_llm_service(addresses=addresses[:1]), [], []
    )


def resolve_gateway_paths(name, *paths):
    addresses = [{"name": "gateway-internal", "url": f"http://gw{path}"} for path in sorted(paths)]
    resource = make_llm_service(addresses=addresses)
    resource["metadata"] |= {"namespace": "staging", "name": name}
    return resolve_address(LLM_KIND, resource, [], [])


@pytest.mark.parametrize("name", ["llama-a", "llama-b"])
def test_resolve_selects_resource_specific_path(name):
    paths = ["/publishers/staging/models/llama", "/custom", f"/staging/{name}"]
    assert resolve_gateway_paths(name, *paths).url == f"http://gw/staging/{name}"


def test_resolve_never_selects_shared_publisher_path():
    shared_path = "/publishers/staging/models/llama"
    assert resolve_gateway_paths("llama", shared_path, "/team").url == "http://gw/team"
    assert "no address that routes only to it" in resolve_gateway_paths("llama", shared_path)


@pytest.mark.parametrize("published_port", ["", ":8000"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_resolve_uses_service_port_without_router(scheme, published_port):
    host = f"{scheme}://llama-kserve-workload-svc.ml.svc.cluster.local"
    service = {
        "metadata": {"name": "llama-kserve-workload-svc"},
        "spec": {"ports": [{"port": 8000, "targetPort": 8000}]},
    }
    resource = make_llm_service(addresses=[{"url": host + published_port}])
    assert resolve_address(LLM_KIND, resource, [], [service]).url == f"{host}:8000"


def test_count_ready_replicas_counts_only_ready_serving_pods():
    starting_pod = make_pod(make_llm_labels()) | {"status": {}}
    prefill_pod = make_pod(make_llm_labels("workload-prefill"))
    pods = [
        make_pod(make_llm_labels()),
        make_group_pod(0),
        make_group_pod(1),
        starting_pod,
        prefill_pod,
    ]
    assert count_ready_replicas(pods) == 2


def make_group_pod(index, revision="a"):
    names = {"name": "llama-mn", "worker-index": str(index), "template-revision-hash": revision}
    labels = {f"leaderworkerset.sigs.k8s.io/{name}": value for name, value in names.items()}
    component = "workload-worker" if index else "workload-leader"
    return make_pod(
        make_llm_labels(component, **labels), gpu_count=8, ip=f"10.0.0.{index}", image="decode"
    )


def test_accelerator_count_includes_prefill_decode_and_worker_pods():
    prefill_pod = make_pod(
        make_llm_labels("workload-prefill"), gpu_count=2, ip="10.0.1.1", image="prefill"
    )
    deployments = [
        make_deployment(make_pod(make_llm_labels("router-scheduler"))),
        make_deployment(prefill_pod, desired_count=3),
    ]
    address = resolve_address(
        LLM_KIND,
        make_llm_service(),
        deployments,
        [],
        [prefill_pod, make_group_pod(1), make_group_pod(0)],
    )
    deployment_info = address.deployment
    assert (deployment_info.accelerators, deployment_info.replicas, deployment_info.image) == (
        3 * 2 + 2 * 8,
        1,
        "decode",
    )
    assert address.metrics_urls == ["http://10.0.0.0:8080/metrics"]


def test_resolve_detects_multi_node_rollout_from_pods():
    assert "old pods" in resolve_address(
        LLM_KIND, make_llm_service(), [], [], [make_group_pod(0), make_group_pod(0, "b")]
    )
    starting_pod = make_group_pod(1) | {"status": {}}
    assert "not ready" in resolve_address(
        LLM_KIND, make_llm_service(), [], [], [make_group_pod(0), starting_pod]
    )


def test_resolve_omits_metrics_urls_with_tls():
    address = resolve_address(
        ISVC_KIND, make_inference_service(url="https://h:8443"), [], [], [make_pod(ip="10.0.0.1")]
    )
    assert address.metrics_urls == []


def test_deployment_info_uses_last_flag_value_if_numeric():
    deployment_info = resolve_deployment_info(
        command=["bash", "-c", 'exec vllm serve -tp 2 --max-num-seqs 8 --api-key sk-1 "$@"'],
        env=[{"name": "VLLM_ADDITIONAL_ARGS", "value": "--max-num-seqs '32'"}],
        args=["--gpu-memory-utilization=0.5", "--gpu-memory-utilization=$(SHARE)"],
    )
    assert (
        deployment_info.tensor_parallel,
        deployment_info.max_sequences,
        deployment_info.memory_utilization,
    ) == (2, 32, None)
    assert "sk-1" not in deployment_info.model_dump_json()


@pytest.mark.parametrize(
    ("uri", "expected_uri"),
    [
        ("s3://id:se/cr@et@bucket/model", "s3://bucket/model"),
        ("https://host/model.tar?sig=secret", "https://host/model.tar"),
        ("oci://registry/model@sha256:ab", "oci://registry/model@sha256:ab"),
        ("pvc://" + "x" * 5000, "pvc://" + "x" * 291 + "..."),
    ],
    ids=["password", "query", "digest", "long"],
)
def test_model_uri_is_truncated_and_redacted(uri, expected_uri):
    assert (
        resolve_deployment_info(make_inference_service({"storageUri": uri})).model_uri
        == expected_uri
    )


def resolve_disaggregated_service(**prefill_container):
    pods = [
        make_pod(make_llm_labels(), ip="10.0.0.1", ports=[{"containerPort": 8001}]),
        make_pod(make_llm_labels("workload-prefill"), ip="10.0.0.2", **prefill_container),
        make_pod(
            make_llm_labels("router-scheduler"),
            ip="10.0.0.3",
            ports=[{"containerPort": 9002}, {"containerPort": 9090, "name": "metrics"}],
        ),
    ]
    for pod, name in zip(pods, ("decode", "prefill", "picker"), strict=True):
        pod["metadata"]["name"] = name
    return resolve_address(LLM_KIND, make_llm_service(), [], [], pods)


def test_resolve_lists_metrics_urls_by_role():
    address = resolve_disaggregated_service(ports=[{"containerPort": 8000}])
    assert address.metrics_urls == ["http://10.0.0.1:8001/metrics"]
    assert address.prefill_metrics_urls == ["http://10.0.0.2:8000/metrics"]
    assert address.gateway_metrics_urls == ["http://10.0.0.3:9090/metrics"]
    assert address.pods == ["ml/decode", "ml/prefill"]


def test_resolve_reports_prefill_pool_that_cannot_be_scraped():
    address = resolve_disaggregated_service(readinessProbe={"httpGet": {"scheme": "HTTPS"}})
    assert (address.prefill_metrics_urls, address.gateway_metrics_urls) == ([], None)
