"""The pipelines in examples/gitops. Helm runs, and the Flux and Argo CD manifests are built."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from tests.cluster.fake_kserve import ISVC_KIND, install_crds, make_resource, start_rollout
from tests.cluster.kube import (
    CONTEXT,
    REPOSITORY_ROOT,
    Namespace,
    get_condition,
    run_kubectl,
    wait_until,
)

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples" / "gitops"


@pytest.fixture
def production_namespace(namespace):
    install_crds()
    production_namespace = Namespace(f"{namespace.name}-production")
    yield production_namespace
    production_namespace.delete()


def test_helm_promotes_only_model_that_meets_slo(namespace, production_namespace, tmp_path):
    kubeconfig_path = tmp_path / "kubeconfig"
    model_path = tmp_path / "model.json"
    kubeconfig_path.touch(0o600)
    kubeconfig_path.write_text(run_kubectl("config", "view", "--minify", "--flatten").stdout)
    assert yaml.safe_load(kubeconfig_path.read_text())["current-context"] == CONTEXT

    def promote_model(uri, *simulator_options):
        model_path.write_text(json.dumps(make_resource(ISVC_KIND, uri)))
        script = [
            EXAMPLES_DIRECTORY / "helm/promote.sh",
            model_path,
            namespace.name,
            production_namespace.name,
        ]
        values = [
            'stages=[{"concurrency": 1, "requests": 1}]',
            "slo.ttft.maxMs=3000",
            "baseline=null",
        ]
        with subprocess.Popen(
            [*script, "--timeout=120s", *(f"--set-json={value}" for value in values)],
            env=os.environ | {"KUBECONFIG": str(kubeconfig_path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as pipeline:
            wait_until(
                lambda: uri in json.dumps(namespace.list_objects(ISVC_KIND)),
                "the model to be applied",
            )
            start_rollout(namespace, ISVC_KIND, uri, *simulator_options)
            output = pipeline.communicate()[0]
        return pipeline.returncode, output

    def get_production_uri():
        return production_namespace.get(ISVC_KIND, "llama")["spec"]["predictor"]["model"][
            "storageUri"
        ]

    exit_code, output = promote_model("hf://fast")
    assert exit_code == 0, output
    assert namespace.get_status("llama-gate")["sloMet"] is True
    assert get_production_uri() == "hf://fast"

    namespace.apply(make_resource(ISVC_KIND, "hf://manual-edit"))
    namespace.wait_for_status(
        lambda status: get_condition(status, "Ready")["status"] == "False", "llama-gate"
    )

    exit_code, output = promote_model("hf://slow", "--ttft-ms=3100")
    assert exit_code != 0
    assert "llama-gate" in output
    assert namespace.get_status("llama-gate")["reason"] == "SLOMissed"
    assert get_production_uri() == "hf://fast"


def test_model_change_updates_kustomized_task(namespace, tmp_path):
    directory = shutil.copytree(EXAMPLES_DIRECTORY, tmp_path / "gitops")

    def build_manifests():
        objects = yaml.safe_load_all(
            run_kubectl("kustomize", str(directory / "argocd/waves")).stdout
        )
        return {
            (manifest["metadata"].pop("namespace"), manifest["kind"]): manifest
            for manifest in objects
        }

    original_manifests = build_manifests()
    model_path = directory / "model/model.yaml"
    model_path.write_text(model_path.read_text().replace("--max-num-seqs=64", "--max-num-seqs=128"))
    updated_manifests = build_manifests()
    gate_task = updated_manifests["staging", "BenchmarkTask"]
    assert gate_task["spec"] != original_manifests["staging", "BenchmarkTask"]["spec"]
    assert (
        updated_manifests["staging", ISVC_KIND]["spec"]
        == updated_manifests["production", ISVC_KIND]["spec"]
    )
    for (environment, _), manifest in updated_manifests.items():
        sync_wave = (
            manifest["metadata"].get("annotations", {}).get("argocd.argoproj.io/sync-wave", "0")
        )
        assert sync_wave == {"staging": "0", "production": "1"}[environment]

    # Flux treats a task with no status as healthy.
    create_process = namespace.run_kubectl(
        "create", "-f-", "-ojson", "--dry-run=server", stdin=json.dumps(gate_task)
    )
    assert json.loads(create_process.stdout)["status"]["observedGeneration"] == -1
