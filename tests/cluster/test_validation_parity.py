"""The API server and local validation accept and reject the same manifests."""

import json

import pytest

from benchtask.spec.manifest import load_manifest, parse_spec
from tests.support.manifests import (
    AMBIGUOUS_MANIFESTS,
    INVALID_MANIFESTS,
    RULE_VIOLATIONS,
    VALID_MANIFESTS,
    make_task,
    write_manifest,
)


@pytest.fixture
def create_dry_run(module_namespace, tmp_path):
    def run_create(text, output="json"):
        path = str(write_manifest(text, tmp_path))
        return module_namespace.run_kubectl(
            "create", "--dry-run=server", "-f", path, "-o", output, check=False
        )

    return run_create


@pytest.mark.parametrize("name", VALID_MANIFESTS)
def test_api_server_and_local_parser_produce_same_spec(name, create_dry_run, tmp_path):
    process = create_dry_run(VALID_MANIFESTS[name].text, "jsonpath={.spec}")
    assert process.returncode == 0, process.stderr
    local_spec = load_manifest(tmp_path / "task.yaml").spec
    assert json.loads(process.stdout) == local_spec.to_dict()
    assert parse_spec(json.loads(process.stdout)) == local_spec


@pytest.mark.parametrize("name", INVALID_MANIFESTS)
def test_api_server_rejects_invalid_manifest(name, create_dry_run):
    process = create_dry_run(INVALID_MANIFESTS[name][0])
    assert process.returncode == 1
    assert "connection" not in process.stderr


@pytest.mark.parametrize("name", AMBIGUOUS_MANIFESTS)
def test_api_server_accepts_yaml_that_only_local_parser_finds_ambiguous(name, create_dry_run):
    assert create_dry_run(AMBIGUOUS_MANIFESTS[name][0]).returncode == 0


@pytest.mark.parametrize(
    ("text", "expected_message"),
    RULE_VIOLATIONS,
    ids=[expected_message for _, expected_message in RULE_VIOLATIONS],
)
def test_api_server_reports_violated_rule(text, expected_message, create_dry_run):
    assert expected_message in create_dry_run(text).stderr


def test_new_task_has_default_status_and_printer_columns(module_namespace):
    created_task = module_namespace.run_kubectl(
        "create", "-f", "-", "-o", "json", stdin=make_task(cancel="true")
    ).stdout
    assert json.loads(created_task)["status"] == {"observedGeneration": -1}
    header = module_namespace.run_kubectl("get", "bt").stdout.splitlines()[0]
    assert header.split() == [
        "NAME",
        "PHASE",
        "READY",
        "STEP",
        "PERCENT",
        "REASON",
        "RESULT",
        "AGE",
    ]
