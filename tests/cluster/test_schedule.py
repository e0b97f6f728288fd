"""A scheduled task, across an operator kill and a leader failover, and its trend afterwards."""

from datetime import datetime

from benchtask.analysis.trend.task_trend import UNREADABLE_REASON
from benchtask.storage.directories import open_directory
from benchtask.storage.exports import list_exported_runs, read_result_at
from tests.cluster.kube import (
    OPERATOR_SELECTOR,
    get_condition,
    get_lease_holder,
    make_task,
    run_in_operator_namespace,
    run_kubectl,
    scale_operator,
)
from tests.support.cli import run_cli

RUN_COUNT = 3
REQUEST_COUNT = 20
RUN_TIMEOUT_SECONDS = 240
STAGES = [{"rate": 5, "arrivals": "constant", "requests": REQUEST_COUNT}]
EVERY_MINUTE = {"cron": "* * * * *", "timeZone": "Europe/Berlin"}


def wait_for_run(namespace, run_count):
    """Return the status once the task's run number `run_count` exists."""
    return namespace.wait_for_status(
        lambda status: len(status["history"]) == run_count - 1, timeout_seconds=RUN_TIMEOUT_SECONDS
    )


def kill_operator():
    """Delete the only replica with no grace period."""
    options = ("--selector", OPERATOR_SELECTOR, "--grace-period=0", "--force")
    run_in_operator_namespace("delete", "pod", *options)


def test_three_runs_survive_a_kill_a_failover_and_the_namespace(namespace, s3_server, tmp_path):
    namespace.deploy_simulator("--ttft-ms=5", "--itl-ms=1")
    location = s3_server.create_location(namespace)
    namespace.apply(make_task(stages=STAGES, schedule=EVERY_MINUTE, export={"s3": location}))
    first_time = wait_for_run(namespace, 1)["schedule"]["nextTime"]
    try:
        kill_operator()
        scale_operator(2)
        second_schedule = wait_for_run(namespace, 2)["schedule"]
        assert second_schedule["lastTime"] == first_time
        leader_name = get_lease_holder()
        run_in_operator_namespace("delete", "pod", leader_name, "--wait=false")
        third_status = wait_for_run(namespace, RUN_COUNT)
        namespace.patch_spec(schedule={"suspend": True})
        status = namespace.wait_for_status(
            lambda status: get_condition(status, "Exported").get("status") == "True",
            timeout_seconds=RUN_TIMEOUT_SECONDS,
        )
        new_leader_name = get_lease_holder()
    finally:
        scale_operator(1)
    second_time = second_schedule["nextTime"]
    assert third_status["schedule"]["lastTime"] == second_time
    assert new_leader_name not in ("", leader_name)
    assert (status["run"], status["phase"]) == (third_status["run"], "Completed")
    assert get_condition(status, "Scheduled")["reason"] == "Suspended"
    assert namespace.count_load_requests() == RUN_COUNT * REQUEST_COUNT
    for entry in status["history"]:
        assert entry["requests"]["succeeded"] == REQUEST_COUNT
        assert read_result_at(entry["export"]["location"]).status.run == entry["run"]

    run_kubectl("delete", "namespace", namespace.name)

    runs = list_exported_runs(open_directory(location["url"]))
    assert len(runs) == RUN_COUNT
    for run, scheduled_time in zip(runs[1:], (first_time, second_time), strict=True):
        assert run.creation_time >= datetime.fromisoformat(scheduled_time)
    page_path = tmp_path / "trend.html"
    process = run_cli("trend", location["url"], "--html", page_path)
    assert f"{namespace.name}/task: 3 runs" in process.stdout, process.stderr
    page = page_path.read_text()
    assert all(run.run in page for run in runs)
    assert UNREADABLE_REASON not in page
