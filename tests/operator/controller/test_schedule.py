"""Tests spec.schedule through complete reconciles, with an injected clock."""

import pytest

from benchtask.results.status import format_timestamp
from benchtask.spec.task import KIND
from benchtask_operator.controller.schedule import MAX_TIMER_SECONDS, MIN_IDLE_SECONDS
from tests.operator.controller.fake_cluster import STAGES, FakeCluster

HOUR = 3600
START_TIME = 500_000 * HOUR
HOURLY = {"cron": "0 * * * *"}


def apply_schedule(cluster, schedule, **spec):
    cluster.apply_task(stages=STAGES[:1], **{"schedule": schedule} if schedule else {}, **spec)


async def run_until_timer(cluster, timer_seconds=MAX_TIMER_SECONDS):
    """Reconcile until the task only waits for its schedule, and return its status."""
    return await cluster.run_until_idle(timer_seconds=timer_seconds)


async def create_cluster():
    """Return a cluster whose hourly task has completed its first run."""
    cluster = FakeCluster()
    cluster.now = START_TIME + 10
    apply_schedule(cluster, HOURLY)
    await run_until_timer(cluster)
    cluster.writes.clear()
    cluster.executed_steps.clear()
    return cluster


@pytest.fixture
async def cluster():
    return await create_cluster()


async def test_task_waits_without_writes_and_runs_at_the_scheduled_time(cluster):
    cluster.now = START_TIME + HOUR - 2
    cluster.restart_operator()
    assert await cluster.reconcile_task() == 2
    assert cluster.writes == []
    cluster.now += 2
    status = await run_until_timer(cluster)
    assert (status.phase, cluster.executed_steps) == ("Completed", [1])
    assert status.schedule.last_time == format_timestamp(START_TIME + HOUR)
    assert status.schedule.next_time == format_timestamp(START_TIME + 2 * HOUR)
    assert status.get_condition("Scheduled").status == "True"


async def test_restart_after_any_write_neither_skips_nor_repeats_a_run(cluster):
    cluster.now += HOUR
    await run_until_timer(cluster)
    for write_count in range(1, len(cluster.writes) + 1):
        restarted_cluster = await create_cluster()
        restarted_cluster.now += HOUR
        restarted_cluster.crash_after_write_count = write_count
        status = await run_until_timer(restarted_cluster)
        assert (len(status.history), restarted_cluster.executed_steps) == (1, [1]), write_count


async def test_outage_causes_one_catch_up_run(cluster):
    cluster.now += 1000 * HOUR
    status = await run_until_timer(cluster)
    assert cluster.executed_steps == [1]
    assert status.schedule.next_time == format_timestamp(START_TIME + 1001 * HOUR)


async def test_due_time_waits_for_the_current_run(cluster):
    cluster.now = START_TIME + HOUR - 5
    apply_schedule(cluster, HOURLY, rerun="manual")
    for _ in ("new run", "admission", "Job creation"):
        await cluster.reconcile_task()
    cluster.now += 10
    status = await run_until_timer(cluster, MIN_IDLE_SECONDS)
    assert (status.phase, cluster.executed_steps) == ("Completed", [1])
    cluster.now += MIN_IDLE_SECONDS
    status = await run_until_timer(cluster)
    assert [entry.phase for entry in status.history] == ["Completed", "Completed"]
    assert cluster.executed_steps == [1, 1]


async def test_manual_run_covers_a_due_time(cluster):
    cluster.now += HOUR
    apply_schedule(cluster, HOURLY, rerun="manual")
    await run_until_timer(cluster)
    assert cluster.executed_steps == [1]


@pytest.mark.parametrize(
    ("schedule", "spec", "expected_reason"),
    [
        (HOURLY | {"suspend": True}, {}, "Suspended"),
        (HOURLY, {"cancel": True}, "Suspended"),
        (HOURLY | {"timeZone": "Asia/Kolkata"}, {}, "Scheduled"),
        ({"cron": "@weekly"}, {}, "Scheduled"),
        ({"cron": "0 0 31 4 *"}, {}, "InvalidSchedule"),
        (None, {}, None),
    ],
)
async def test_edit_and_its_reversal_start_no_run(cluster, schedule, spec, expected_reason):
    run = cluster.get_status().run
    cluster.now += HOUR
    apply_schedule(cluster, schedule, **spec)
    condition = (await run_until_timer(cluster)).get_condition("Scheduled")
    assert (condition and condition.reason) == expected_reason
    cluster.now += 5 * HOUR
    apply_schedule(cluster, HOURLY)
    status = await run_until_timer(cluster)
    assert (status.run, status.get_condition("Ready").status) == (run, "True")
    assert status.schedule.next_time == format_timestamp(START_TIME + 7 * HOUR)


async def test_suspension_does_not_stop_a_run(cluster):
    cluster.now += HOUR
    for _ in ("new run", "admission", "Job creation"):
        await cluster.reconcile_task()
    run = cluster.get_status().run
    apply_schedule(cluster, HOURLY | {"suspend": True})
    status = await run_until_timer(cluster)
    assert (status.run, status.phase, status.schedule.next_time) == (run, "Completed", None)


async def test_failed_run_does_not_stop_the_schedule(cluster):
    cluster.now += HOUR
    cluster.rejected_kinds.add("Job")
    assert (await run_until_timer(cluster)).phase == "Failed"
    cluster.now += HOUR
    cluster.rejected_kinds.clear()
    assert (await run_until_timer(cluster)).phase == "Completed"


async def test_restored_task_starts_no_catch_up_run(cluster):
    cluster.now += 5 * HOUR
    cluster.objects[KIND, "task"]["metadata"]["uid"] = "restored"
    for key in [key for key in cluster.objects if key[0] != KIND]:
        del cluster.objects[key]
    status = await run_until_timer(cluster)
    assert cluster.executed_steps == []
    assert status.schedule.next_time == format_timestamp(START_TIME + 6 * HOUR)
