"""Factories of the objects that KServe's controller creates."""

READY_CONDITIONS = [{"type": "Ready", "status": "True"}]
PREDICTOR_LABELS = {"serving.kserve.io/inferenceservice": "llama", "component": "predictor"}
SOURCE_URI_ANNOTATION = "internal.serving.kserve.io/storage-initializer-sourceuri"


def make_llm_labels(component="workload", **extra_labels):
    return {
        "app.kubernetes.io/name": "llama",
        "app.kubernetes.io/part-of": "llminferenceservice",
        "app.kubernetes.io/component": f"llminferenceservice-{component}",
        **extra_labels,
    }


def make_inference_service(model=None, url="http://llama-predictor.ml.svc.cluster.local", **status):
    return {
        "metadata": {"name": "llama", "namespace": "ml", "uid": "u1", "generation": 3},
        "spec": {"predictor": {"model": model or {"storageUri": "hf://meta/llama"}}},
        "status": {"conditions": READY_CONDITIONS, "address": {"url": url}, **status},
    }


def make_llm_service(**status):
    addresses = [{"name": "gateway-internal", "url": "http://gw.svc.cluster.local/ml/llama"}]
    return {
        "metadata": {"name": "llama", "namespace": "ml", "uid": "u2", "generation": 3},
        "spec": {"model": {"uri": "hf://meta/llama"}},
        "status": {
            "conditions": READY_CONDITIONS,
            "observedGeneration": 3,
            "addresses": addresses,
            **status,
        },
    }


def make_pod(labels=PREDICTOR_LABELS, gpu_count=0, ip=None, annotations=None, **container):
    limits = {"cpu": "8", "nvidia.com/gpu": str(gpu_count)}
    server = {"name": "kserve-container", "image": "vllm:1", "resources": {"limits": limits}}
    return {
        "metadata": {"name": "llama-0", "labels": labels, "annotations": annotations or {}},
        "spec": {"containers": [{"name": "proxy", "image": "proxy:1"}, server | container]},
        "status": {"conditions": READY_CONDITIONS, "podIP": ip},
    }


def make_deployment(template=None, desired_count=2, **status):
    template = template or make_pod()
    counts = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), desired_count)
    return {
        "metadata": {"name": "llama-x", "generation": 7, "labels": template["metadata"]["labels"]},
        "spec": {"replicas": desired_count, "template": template},
        "status": {"observedGeneration": 7, **counts, **status},
    }
