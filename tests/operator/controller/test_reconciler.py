"""Tests complete reconciles: observe, decide and apply together."""

import pytest

from benchtask.spec.task import KIND
from benchtask_operator.controller.reconciler import reconcile
from tests.operator.controller.fake_cluster import FakeCluster


@pytest.fixture
def cluster():
    cluster = FakeCluster()
    cluster.apply_task()
    return cluster


async def start_job(cluster):
    for _ in ("new run", "admission", "Job creation"):
        await cluster.reconcile_task()
    assert ("Job", f"task-{cluster.get_status().run}") in cluster.objects


async def test_restart_after_any_write_repeats_no_step_and_loses_no_result(cluster):
    expected_status = await cluster.run_until_idle()
    assert [result.step for result in expected_status.results] == [1, 2]
    for write_count in range(1, len(cluster.writes) + 1):
        restarted_cluster = FakeCluster()
        restarted_cluster.apply_task()
        restarted_cluster.crash_after_write_count = write_count
        status = await restarted_cluster.run_until_idle()
        assert status.phase == "Completed", write_count
        assert status.results == expected_status.results, write_count
        assert restarted_cluster.executed_steps == [1, 2], write_count


async def test_run_admitted_by_release_0_1_resumes_with_its_job(cluster):
    await start_job(cluster)
    del cluster.objects[KIND, "task"]["status"]["admitted"]
    cluster.restart_operator()
    status = await cluster.run_until_idle()
    assert (status.phase, status.admitted) == ("Completed", True)
    assert cluster.writes.count(("create", "Job", f"task-{status.run}")) == 1


async def test_completed_task_causes_no_writes_and_holds_no_lock(cluster):
    await cluster.run_until_idle()
    assert cluster.context.target_locks == {}
    cluster.writes.clear()
    cluster.restart_operator()
    assert await cluster.reconcile_task() is None
    assert cluster.writes == []


async def test_rejected_job_fails_run_and_releases_lock(cluster):
    cluster.rejected_kinds.add("Job")
    status = await cluster.run_until_idle()
    assert (status.phase, status.reason) == ("Failed", "Refused")
    assert cluster.context.target_locks == {}


async def test_rejected_summary_does_not_block_next_run(cluster):
    first_status = await cluster.run_until_idle()
    cluster.apply_task(rerun="1")
    cluster.rejected_kinds.add("ConfigMap")
    await cluster.reconcile_task()
    assert cluster.get_status().history[0].run == first_status.run


async def test_deleted_task_stops_its_job_and_releases_lock(cluster):
    await start_job(cluster)
    task = cluster.objects.pop((KIND, "task"))
    assert await reconcile(cluster.context, task) is None
    assert not await cluster.list_objects("Job", "team")
    assert cluster.context.target_locks == {}
