"""A mix in a cluster."""

from tests.cluster.kube import make_task

CHAT_CONCURRENCY = 2
# A token takes 20 ms and 20 more for each running request: 140 ms with six, and 160 with seven.
# Unlike a queue's wait, that does not depend on how the requests' start times align.
SIMULATOR_OPTIONS = ("--ttft-ms", "10", "--itl-ms", "40", "--slowdown", "0.5")
MAX_TPOT_MS = 150
MAX_RUNNING_COUNT = 6


def test_search_on_three_pods_finds_batch_load_beside_chat(namespace):
    """Chat misses its SLO once the batch slows decoding. Only the classes refer to the key."""
    namespace.run_kubectl("create", "secret", "generic", "keys", "--from-literal=key=sk-7f3a9c1e5b")
    secret = {"name": "keys", "key": "key"}
    namespace.deploy_simulator(
        *SIMULATOR_OPTIONS,
        env=[{"name": "BENCHTASK_SIMULATOR_API_KEY", "valueFrom": {"secretKeyRef": secret}}],
    )
    common_fields = {
        "apiKey": {"secret": secret},
        "workload": {"fixedLength": [{"inputTokens": 16, "outputTokens": 8}]},
    }
    chat = {"name": "chat", "concurrency": CHAT_CONCURRENCY, "api": "chat"}
    chat["slo"] = {"tpot": {"maxMs": MAX_TPOT_MS, "percentile": 50}}
    mix = [chat | common_fields, {"name": "batch"} | common_fields]
    namespace.apply(
        make_task(
            workload={"mix": mix},
            stages=None,
            search={"concurrency": {"max": 8}, "durationSeconds": 3},
            parallelInstances=3,
        )
    )
    status = namespace.wait_for_completion(timeout_seconds=300)
    assert status.get("sloMet"), status["message"]
    [capacity] = status["capacity"]
    assert capacity["concurrency"] == MAX_RUNNING_COUNT - CHAT_CONCURRENCY
    assert "class chat: TPOT" in capacity["message"]
    for result in status["results"]:
        loads = [(row["name"], row["load"]["offered"]) for row in result["classes"]]
        assert loads == [("chat", CHAT_CONCURRENCY), ("batch", result["stage"]["concurrency"])]
