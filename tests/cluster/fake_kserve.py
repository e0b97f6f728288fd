"""A fake KServe controller, which deploys the simulator with KServe's objects and statuses."""

import json

from tests.cluster.kube import make_pod_spec, run_kubectl
from tests.operator.targets.kserve_factories import (
    PREDICTOR_LABELS,
    SOURCE_URI_ANNOTATION,
    make_llm_labels,
)

ISVC_KIND = "InferenceService"
LLM_KIND = "LLMInferenceService"
VERSIONS = {ISVC_KIND: "v1beta1", LLM_KIND: "v1alpha1"}
LABELS = {ISVC_KIND: PREDICTOR_LABELS, LLM_KIND: make_llm_labels()}


def install_crds():
    """Install KServe CRDs that accept any field, unless they already exist."""
    for kind, version in VERSIONS.items():
        plural = f"{kind.lower()}s"
        name = f"{plural}.serving.kserve.io"
        open_schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version_settings = {"served": True, "storage": True, "subresources": {"status": {}}}
        crd = {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {
                "group": "serving.kserve.io",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [
                    {
                        "name": version,
                        "schema": {"openAPIV3Schema": open_schema},
                        **version_settings,
                    }
                ],
            },
        }
        if not run_kubectl("get", "crd", name, "--ignore-not-found").stdout:
            run_kubectl("create", "-f", "-", stdin=json.dumps(crd))
        run_kubectl("wait", f"crd/{name}", "--for=condition=Established")


def make_resource(kind, uri):
    spec = (
        {"model": {"uri": uri}}
        if kind == LLM_KIND
        else {"predictor": {"model": {"storageUri": uri}}}
    )
    version = f"serving.kserve.io/{VERSIONS[kind]}"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "llama"}, "spec": spec}


def start_rollout(namespace, kind, uri, *options, never_ready=False):
    """Start a rollout and report Ready before it completes, as KServe can."""
    pod = make_pod_spec(
        ["benchtask", "simulate", "--host", "0.0.0.0", *options],
        name="main" if kind == LLM_KIND else "kserve-container",
        env=[{"name": "VLLM_ADDITIONAL_ARGS", "value": "--max-num-seqs 32 --api-key sk-hidden"}],
        ports=[{"containerPort": 8000}],
        readinessProbe={
            "tcpSocket": {"port": 1 if never_ready else 8000},
            "periodSeconds": 1,
            "timeoutSeconds": 10,
        },
    )
    selector = {"app": "sim"}
    labels = LABELS[kind] | selector
    metadata = {"name": "llama-predictor", "labels": labels}
    template = {
        "metadata": {"labels": labels, "annotations": {SOURCE_URI_ANNOTATION: uri}},
        "spec": pod,
    }
    deployment_spec = {"selector": {"matchLabels": selector}, "template": template}
    service_spec = {"selector": selector, "ports": [{"port": 80, "targetPort": 8000}]}
    if kind == ISVC_KIND:
        service_spec["clusterIP"] = "None"
    namespace.apply(
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": metadata,
            "spec": deployment_spec,
        },
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service_spec},
    )
    url = f"http://llama-predictor.{namespace.name}.svc.cluster.local"
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    if kind == LLM_KIND:
        status["observedGeneration"] = namespace.get(kind, "llama")["metadata"]["generation"]
        status["addresses"] = [{"name": "gateway-internal", "url": url}]
    else:
        status |= {"observedGeneration": 99, "address": {"url": url}}
    patch = json.dumps({"status": status})
    namespace.run_kubectl(
        "patch", kind, "llama", "--subresource=status", "--type=merge", "-p", patch
    )
