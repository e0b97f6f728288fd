"""An interrupted 10-minute stage leaves a partial result whose counts agree with the server's."""

import pytest

from tests.cluster.kube import make_task

INSTANCE_COUNT = 2
CONCURRENCY = 1
STAGES = [{"concurrency": CONCURRENCY, "durationSeconds": 600}]


def cancel_task(namespace):
    namespace.patch_spec(cancel=True)


def delete_pod(namespace):
    pod_name = namespace.list_instance_pods()[0]["metadata"]["name"]
    namespace.run_kubectl("delete", "pod", pod_name, "--wait=false")


@pytest.mark.parametrize(
    ("interrupt", "timeout_seconds", "reason"),
    [(cancel_task, None, "Cancelled"), (None, 10, "Timeout"), (delete_pod, None, "PodLost")],
)
def test_interrupted_step_keeps_request_counts(namespace, interrupt, timeout_seconds, reason):
    namespace.deploy_simulator("--ttft-ms", "100")
    namespace.apply(
        make_task(
            stages=STAGES,
            parallelInstances=INSTANCE_COUNT,
            timeoutSeconds=timeout_seconds,
            slo={"minSuccessPercent": 100},
        )
    )
    if interrupt:
        namespace.wait_for_status(lambda status: status.get("progress", {}).get("succeeded"))
        interrupt(namespace)
    status = namespace.wait_for_completion()
    namespace.wait_for_no_instance_pods()

    [step_result] = status["results"]
    assert (status["reason"], step_result["partial"]) == (reason, True), status["message"]
    assert "sloMet" not in step_result
    assert not status["capacity"]
    assert step_result["ttftMs"]["count"] == step_result["requests"]["succeeded"] > 0
    # The server also counts the requests that were cancelled in flight.
    cancelled_count = namespace.count_load_requests() - step_result["requests"]["succeeded"]
    assert 0 <= cancelled_count <= INSTANCE_COUNT * CONCURRENCY
    assert namespace.get("configmap", f"task-{status['run']}-step-1")["data"]
