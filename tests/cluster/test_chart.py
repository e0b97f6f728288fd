"""The manifests that Helm renders from the chart. Nothing is installed."""

import json

import yaml

from benchtask_operator.protocol.settings import Settings
from tests.cluster.kube import CHART_DIRECTORY, RELEASE, run_helm


def render_chart(directory, values, namespace="default"):
    """Return the manifests for a values file, whose numbers Helm parses unlike those of --set."""
    values_path = directory / "values.json"
    values_path.write_text(json.dumps(values | {"crds": {"install": False}}))
    options = (f"--values={values_path}", f"--namespace={namespace}")
    process = run_helm("template", RELEASE, str(CHART_DIRECTORY), *options)
    return list(yaml.safe_load_all(process.stdout))


def get_manifest(manifests, kind):
    [manifest] = (manifest for manifest in manifests if manifest["kind"] == kind)
    return manifest


def test_service_monitor_selects_metrics_service_and_dashboard_is_unchanged(tmp_path):
    metrics = {"serviceMonitor": {"enabled": True}, "dashboard": {"enabled": True}}
    manifests = render_chart(tmp_path, {"metrics": metrics})
    monitor = get_manifest(manifests, "ServiceMonitor")["spec"]
    service = get_manifest(manifests, "Service")
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    dashboard = (CHART_DIRECTORY / "files/dashboard.json").read_text()
    assert get_manifest(manifests, "ConfigMap")["data"] == {"benchtask.json": dashboard}


def test_large_integers_keep_their_digits(tmp_path):
    env = {"INTEGER": 1_000_000, "BOOLEAN": True, "STRING": "a<b"}
    manifests = render_chart(tmp_path, {"image": {"tag": 20270108}, "instances": {"env": env}})
    [container] = get_manifest(manifests, "Deployment")["spec"]["template"]["spec"]["containers"]
    variables = {variable["name"]: variable.get("value") for variable in container["env"]}
    settings = Settings.model_validate_json(variables["BENCHTASK_SETTINGS"])
    assert container["image"] == settings.image == "benchtask:20270108"
    assert settings.env == {"INTEGER": "1000000", "BOOLEAN": "true", "STRING": "a<b"}


def test_numeric_namespace_names_remain_strings(tmp_path):
    manifests = render_chart(tmp_path, {"watchNamespace": "2027"}, namespace="123")
    references = [
        reference
        for manifest in manifests
        for reference in (manifest["metadata"], *manifest.get("subjects", ()))
    ]
    assert {reference["namespace"] for reference in references} == {"123", "2027"}
