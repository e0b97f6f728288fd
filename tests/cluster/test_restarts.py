import random
import time

from tests.cluster.kube import (
    OPERATOR_NAMESPACE,
    OPERATOR_SELECTOR,
    RERUN_ANNOTATION,
    get_lease_holder,
    make_task,
    run_kubectl,
    set_lease_holder,
    wait_until,
)

RESTART_COUNT = 20
INSTANCE_COUNT = 2
STAGES = [{"rate": 10, "arrivals": "constant", "requests": count} for count in range(2, 8)]
EXPECTED_COUNTS = [INSTANCE_COUNT * stage["requests"] for stage in STAGES]


def has_operator_started():
    logs = run_kubectl(
        "-n", OPERATOR_NAMESPACE, "logs", "-l", OPERATOR_SELECTOR, "--tail=-1", check=False
    )
    return "Serving" in logs.stdout


def test_operator_restarts_do_not_repeat_load_or_lose_results(namespace):
    namespace.deploy_simulator()
    namespace.apply(make_task(stages=STAGES, parallelInstances=INSTANCE_COUNT))
    rng = random.Random(1)
    verified_runs = set()

    def verify_run(status):
        assert status["phase"] == "Completed", status["message"]
        assert [
            step_result["requests"]["succeeded"] for step_result in status["results"]
        ] == EXPECTED_COUNTS
        verified_runs.add(status["run"])
        assert namespace.count_load_requests() == len(verified_runs) * sum(EXPECTED_COUNTS)

    def is_new_completion(status):
        return "completionTime" in status and status["run"] not in verified_runs

    for _ in range(RESTART_COUNT):
        wait_until(has_operator_started, "the operator to start")
        if is_new_completion(status := namespace.get_status()):
            verify_run(status)
            namespace.run_kubectl(
                "annotate",
                "--overwrite",
                "benchmarktask/task",
                f"{RERUN_ANNOTATION}={len(verified_runs)}",
            )
        leader_name = get_lease_holder()
        time.sleep(rng.uniform(0, 1))
        run_kubectl("-n", OPERATOR_NAMESPACE, "delete", "pod", "-l", OPERATOR_SELECTOR, "--force")
        # A deleted pod's token is invalid, so the pod may be unable to release the Lease.
        set_lease_holder(None, previous_holder=leader_name)
    verify_run(namespace.wait_for_status(is_new_completion))
    job_events = [
        event
        for event in namespace.list_objects("events")
        if event["involvedObject"]["kind"] == "Job"
    ]
    assert len({event["involvedObject"]["uid"] for event in job_events}) == len(verified_runs)
