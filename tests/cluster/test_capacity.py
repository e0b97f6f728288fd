"""Capacity searches and baseline comparisons in a cluster."""

from tests.cluster.kube import get_condition, make_task

MAX_RUNNING_REQUESTS = 4
MAX_TESTED_LOADS = 12
# The inter-token latency is high enough that CPU contention cannot change a verdict.
SIMULATOR_OPTIONS = (
    "--max-running",
    str(MAX_RUNNING_REQUESTS),
    "--ttft-ms",
    "10",
    "--itl-ms",
    "100",
    "--slowdown",
    "0",
)


def test_search_with_three_instances_finds_capacity_of_two_replicas(namespace):
    """A queued request violates the SLO. A headless Service distributes the load evenly."""
    namespace.deploy_simulator(*SIMULATOR_OPTIONS, replicas=2)
    spec = {"clusterIP": "None", "selector": {"app": "sim"}, "ports": [{"port": 8000}]}
    namespace.apply(
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "headless"}, "spec": spec}
    )
    namespace.apply(
        make_task(
            target={"service": {"name": "headless", "port": 8000}},
            stages=None,
            search={"concurrency": {"min": 1, "max": 16}, "durationSeconds": 2},
            workload={"fixedLength": [{"inputTokens": 16, "outputTokens": 8}]},
            slo={"ttft": {"maxMs": 90, "percentile": 75}},
            parallelInstances=3,
        )
    )
    status = namespace.wait_for_completion(timeout_seconds=300)
    assert status.get("sloMet"), status["message"]
    assert status["capacity"][0]["concurrency"] == 2 * MAX_RUNNING_REQUESTS
    assert (
        len({step_result["stage"]["concurrency"] for step_result in status["results"]})
        <= MAX_TESTED_LOADS
    )
    assert status["results"][-1]["server"]["replicas"] == 2


def get_gate_outcome(status):
    regressed = status["regression"].get("regressed")
    return regressed, get_condition(status, "Ready")["reason"]


def test_regression_is_detected_against_last_passing_run_and_another_task(namespace):
    namespace.deploy_simulator("--ttft-ms", "100", "--itl-ms", "20", name="sim")
    namespace.deploy_simulator("--ttft-ms", "600", "--itl-ms", "20", name="slow")
    stages = [{"concurrency": 10, "requests": 40}]
    tolerance = {"tolerancePercent": 100}

    def run_task(name, service, seed, **baseline):
        target = {"name": "model", "service": {"name": service, "port": 8000}}
        spec = {"target": target, "stages": stages, "baseline": baseline | tolerance, "seed": seed}
        namespace.apply(make_task(name, slo={"minSuccessPercent": 100}, **spec))
        return namespace.wait_for_completion(name)

    first_status = run_task("task", "sim", 1, lastPassing=True)
    assert get_gate_outcome(first_status) == (None, "NoBaseline")
    assert first_status["regression"]["baseline"] == "lastPassing"
    assert get_gate_outcome(run_task("other", "slow", 2, task="task")) == (True, "Regressed")
    assert get_gate_outcome(run_task("task", "slow", 3, lastPassing=True)) == (True, "Regressed")
    assert namespace.get_status()["sloMet"]
    assert not namespace.has_passed()
    columns = namespace.run_kubectl("get", "benchmarktask/task", "--no-headers").stdout.split()
    assert columns[:4] == ["task", "Completed", "False", "Regressed"]
    last_status = run_task("task", "sim", 4, lastPassing=True)
    assert get_gate_outcome(last_status) == (False, "SLOMet")
    assert first_status["run"] in last_status["regression"]["baseline"]
    assert get_gate_outcome(run_task("other", "sim", 5, task="absent")) == (None, "NoBaseline")
