"""What users see during a step, and what a step records over time."""

import json
import re

import pytest

from tests.cluster.kube import (
    CHART_DIRECTORY,
    OPERATOR_NAMESPACE,
    RELEASE,
    make_task,
    run_kubectl,
    suspend_operator,
    wait_until,
)
from tests.cluster.prometheus import run_prometheus


def list_dashboard_queries(namespace_name):
    """Return the queries of the panels and the variables, with the variables substituted."""
    dashboard = json.loads((CHART_DIRECTORY / "files/dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(
                r"label_values\((.*), (\w+)\)", variable["query"]
            ).groups()
            queries.append(f"count by ({label}) ({selector})")
    values = {
        "namespace": namespace_name,
        "task": ".*",
        "percentile": "p99",
        "__rate_interval": "1m",
    }
    return [re.sub(r"\$(\w+)", lambda match: values[match[1]], query) for query in queries]


def test_every_dashboard_query_returns_data_during_step(namespace, tmp_path):
    namespace.deploy_simulator()
    # The panels of the latest step and of the capacity show what the first task measured.
    namespace.apply(make_task("earlier", slo={"minSuccessPercent": 100}))
    stages = [{"rate": 2, "durationSeconds": 600}]
    service_arguments = ("get", "service", f"{RELEASE}-metrics", "-o=jsonpath={.spec.clusterIP}")
    service_ip = run_kubectl("--namespace", OPERATOR_NAMESPACE, *service_arguments).stdout
    queries = list_dashboard_queries(namespace.name)

    with run_prometheus(tmp_path, f"{service_ip}:9090") as run_query:

        def list_empty_queries():
            return [query for query in queries if not run_query(query)]

        namespace.wait_for_completion("earlier")
        namespace.apply(make_task(stages=stages, parallelInstances=2))
        wait_until(lambda: not list_empty_queries(), list_empty_queries)
        rate_query = f'benchtask_recent_requests_per_second{{namespace="{namespace.name}"}}'
        wait_until(lambda: run_query(f"{rate_query} > 3"), "the summed rate of both instances")
        rows = namespace.run_kubectl("get", "benchmarktasks").stdout
        assert re.search(r"task +Running +\w+ +1/1 .* now [\d.]+ tokens/s", rows), rows
        assert re.search(r"earlier +Completed +True .* capacity [\d.,]+ tokens/s", rows), rows

        namespace.patch_spec(cancel=True)
        assert "progress" not in namespace.wait_for_completion()
        wait_until(lambda: not run_query(rate_query), "the recent series to disappear")


def test_replicas_are_recorded_across_scaling_and_operator_restart(namespace):
    namespace.deploy_simulator()
    stages = [{"rate": 2, "durationSeconds": 600}]
    namespace.apply(make_task(stages=stages, slo={"minSuccessPercent": 90}))
    run = namespace.wait_for_status(lambda status: "recent" in status.get("progress", {}))["run"]

    def wait_for_further_requests(count):
        sent_count = namespace.get_status()["progress"]["sent"]
        namespace.wait_for_status(lambda status: status["progress"]["sent"] >= sent_count + count)

    namespace.run_kubectl("scale", "deployment/sim", "--replicas=2")
    namespace.run_kubectl("rollout", "status", "deployment/sim", "--timeout=120s")
    wait_for_further_requests(10)
    with suspend_operator():
        pass
    wait_for_further_requests(1)
    namespace.wait_for_status(lambda status: status["progress"]["percent"] >= 6)
    namespace.patch_spec(cancel=True)
    status = namespace.wait_for_completion()

    [result] = status["results"]
    assert (status["run"], status["reason"]) == (run, "Cancelled")
    assert result["sloOverTime"]["outageCount"] == 0
    usage = result["replicaUsage"]
    assert [change["ready"] for change in usage["changes"]] == [1, 2]
    expected_seconds = 2 * result["durationSeconds"] - usage["changes"][1]["seconds"]
    assert usage["replicaSeconds"] == pytest.approx(expected_seconds, abs=0.5)
