"""Tests complete reconciles of runs that wait for nodes, a quota or Kueue."""

from dataclasses import replace

import pytest

from benchtask.results.status import format_timestamp
from benchtask.spec.task import KIND
from benchtask_operator.controller.requeue import (
    EXTENDED_GRACE_SECONDS,
    MAX_BACKOFF_SECONDS,
    PARTIAL_START_TIMEOUT_SECONDS,
    SCHEDULING_GRACE_SECONDS,
)
from benchtask_operator.protocol import names, step_store
from benchtask_operator.protocol.names import Component
from benchtask_operator.resources.job import KUEUE_QUEUE_LABEL
from tests.operator.controller.fake_cluster import FakeCluster

START_TIMEOUT_SECONDS = 900
KUEUE_POD = {"labels": {KUEUE_QUEUE_LABEL: "batch"}}
SELECTOR_MISMATCH = "1 node(s) didn't match Pod's node affinity/selector"
NODE_FULL = "1 Insufficient memory"


@pytest.fixture
def cluster():
    return FakeCluster()


async def reconcile_repeatedly(cluster, name="task", *, delay_seconds=0, count=4):
    cluster.now += delay_seconds
    for _ in range(count):
        await cluster.reconcile_task(name)
    return cluster.get_status(name)


async def start_task(cluster, name="task", **spec):
    cluster.apply_task(name, **spec)
    return await reconcile_repeatedly(cluster, name)


def get_job(cluster, name="task"):
    return cluster.objects.get(("Job", f"{name}-{cluster.get_status(name).run}"))


def add_pod(cluster, name="task", *, scheduling_error=None):
    run = cluster.get_status(name).run
    timestamp = format_timestamp(cluster.now)
    pod_name = f"pod-{len(cluster.objects)}-{run}"
    labels = names.build_labels(cluster.objects[KIND, name], run, Component.INSTANCE)
    condition = {
        "type": "PodScheduled",
        "status": "False" if scheduling_error else "True",
        "message": scheduling_error,
        "lastTransitionTime": timestamp,
    }
    metadata = {"name": pod_name, "uid": pod_name, "labels": labels, "creationTimestamp": timestamp}
    cluster.objects["Pod", pod_name] = {"metadata": metadata, "status": {"conditions": [condition]}}
    return cluster.objects["Pod", pod_name]


def set_suspended(cluster, is_suspended):
    job = get_job(cluster)
    job["spec"]["suspend"] = is_suspended
    timestamp = format_timestamp(cluster.now)
    condition = {"type": "Suspended", "status": str(is_suspended), "lastTransitionTime": timestamp}
    job["status"] = {"conditions": [condition]}


async def run_until_step_completes(cluster):
    while not cluster.executed_steps:
        await cluster.reconcile_task()
        cluster.execute_command(cluster.objects[KIND, "task"])


async def test_unschedulable_run_keeps_its_pods_until_another_task_waits(cluster):
    first_status = await start_task(cluster)
    add_pod(cluster, scheduling_error=SELECTOR_MISMATCH)
    status = await reconcile_repeatedly(cluster, delay_seconds=300)
    assert (status.reason, status.run) == ("Unschedulable", first_status.run)

    assert (await start_task(cluster, "other")).reason == "Queued"
    status = await reconcile_repeatedly(cluster)
    assert (status.reason, status.requeue.count, status.history) == ("Requeued", 1, [])
    assert SELECTOR_MISMATCH in status.message
    assert ("Job", f"task-{first_status.run}") not in cluster.objects
    assert (await cluster.run_until_idle("other")).phase == "Completed"

    cluster.now += MAX_BACKOFF_SECONDS
    status = await cluster.run_until_idle()
    assert (status.phase, status.requeue) == ("Completed", None)
    assert cluster.executed_steps == [1, 2, 1, 2]


async def test_start_timeout_counts_over_all_attempts(cluster):
    await start_task(cluster, parallelInstances=2)
    start_time = cluster.now
    while not cluster.get_status().has_ended:
        assert cluster.now < start_time + 2 * START_TIMEOUT_SECONDS
        if get_job(cluster):
            add_pod(cluster)
            add_pod(cluster, scheduling_error=NODE_FULL)
        await reconcile_repeatedly(cluster, delay_seconds=PARTIAL_START_TIMEOUT_SECONDS)
    status = cluster.get_status()
    assert (status.phase, status.reason) == ("Failed", "Unschedulable")
    assert status.requeue.count > 1
    assert cluster.now >= start_time + START_TIMEOUT_SECONDS


@pytest.mark.parametrize(
    ("scheduling_error", "expected_reason"),
    [(NODE_FULL, "Requeued"), (SELECTOR_MISMATCH, "Unschedulable")],
)
async def test_only_full_node_outlasts_start_timeout(cluster, scheduling_error, expected_reason):
    await start_task(cluster, "other")
    await start_task(cluster, shareTarget=True)
    add_pod(cluster, scheduling_error=scheduling_error)
    status = await reconcile_repeatedly(cluster, delay_seconds=START_TIMEOUT_SECONDS)
    assert (status.reason, status.has_ended) == (expected_reason, scheduling_error != NODE_FULL)


async def test_all_but_one_partly_scheduled_run_release_their_pods(cluster):
    task_names = ["a", "b", "c"]
    for name in task_names:
        await start_task(cluster, name, parallelInstances=2, shareTarget=True)
        add_pod(cluster, name)
        add_pod(cluster, name, scheduling_error=NODE_FULL)
    for _ in range(2):
        cluster.now += SCHEDULING_GRACE_SECONDS / 2
        reasons = [(await reconcile_repeatedly(cluster, name)).reason for name in task_names]
    assert reasons == ["Requeued", "Requeued", "Unschedulable"]


async def test_cancel_ends_requeued_run(cluster):
    cluster.exhausted_quota_kinds.add("Job")
    assert (await start_task(cluster)).reason == "Requeued"
    cluster.apply_task(cancel=True)
    assert (await cluster.run_until_idle()).phase == "Cancelled"


@pytest.mark.parametrize(
    ("resource", "limit", "used", "should_wait"),
    [
        ("count/configmaps", "5", "1", False),
        ("count/configmaps", "5", "2", True),
        ("pods", "1", "0", True),
        ("requests.cpu", "1", "500m", False),
        ("cpu", "1", "501m", True),
        ("limits.memory", "3Gi", "1025Mi", True),
        ("limits.cpu", "0", "0", False),
        ("requests.nvidia.com/gpu", "1", "2", False),
    ],
)
async def test_run_is_admitted_only_if_quota_fits_all_objects(
    cluster, resource, limit, used, should_wait
):
    cluster.objects["ResourceQuota", "team"] = {
        "metadata": {"name": "team", "labels": {}},
        "spec": {"hard": {resource: limit}},
        "status": {"used": {resource: used}},
    }
    await start_task(cluster, parallelInstances=2)
    assert (get_job(cluster) is None) == should_wait
    if should_wait:
        status = await reconcile_repeatedly(cluster, delay_seconds=86_400)
        assert (status.phase, status.reason) == ("Pending", "WaitingForQuota")
        assert resource in status.message
        assert cluster.context.target_locks == {}


@pytest.mark.parametrize("kind", ["ConfigMap", "Job"])
async def test_quota_rejection_requeues_run_and_releases_lock(cluster, kind):
    cluster.exhausted_quota_kinds.add(kind)
    status = await start_task(cluster)
    assert (status.reason, status.requeue.reason) == ("Requeued", "WaitingForQuota")
    assert cluster.context.target_locks == {}
    cluster.exhausted_quota_kinds.clear()
    cluster.now += MAX_BACKOFF_SECONDS
    assert (await cluster.run_until_idle()).phase == "Completed"


async def test_step_waits_for_quota_without_repeating_load(cluster, monkeypatch):
    monkeypatch.setattr(step_store, "MAX_CONFIG_MAP_BYTES", 1)
    monkeypatch.setattr(step_store, "ESTIMATED_STEP_BYTES", 0)
    await start_task(cluster)
    cluster.exhausted_quota_kinds.add("ConfigMap")
    await run_until_step_completes(cluster)
    cluster.writes.clear()
    status = await reconcile_repeatedly(cluster, delay_seconds=60)
    assert status.reason == "WaitingForQuota"
    assert ("patch", "ConfigMap", f"task-{status.run}-orders") in cluster.writes
    cluster.exhausted_quota_kinds.clear()
    assert (await cluster.run_until_idle()).phase == "Completed"
    assert cluster.executed_steps == [1, 2]
    assert ("ConfigMap", f"task-{status.run}-step-2") in cluster.objects


async def test_steps_share_config_map_and_unused_reservations_are_deleted(cluster, monkeypatch):
    monkeypatch.setattr(step_store, "ESTIMATED_STEP_BYTES", step_store.MAX_CONFIG_MAP_BYTES)
    run = (await start_task(cluster)).run
    assert ("ConfigMap", f"task-{run}-step-2") in cluster.objects
    await cluster.run_until_idle()
    task = cluster.objects[KIND, "task"]
    selector = names.build_selector(task, Component.STEP)
    config_maps = await cluster.list_objects("ConfigMap", "team", selector)
    assert len(config_maps) == 1
    assert len(step_store.parse_completed_steps(task, run, config_maps)) == 2


async def test_run_continues_after_immutable_step_of_release_0_1(cluster):
    run = (await start_task(cluster)).run
    await run_until_step_completes(cluster)
    await cluster.reconcile_task()
    config_map = cluster.objects["ConfigMap", f"task-{run}-step-1"]
    config_map |= {"immutable": True, "data": {"finished": config_map["data"]["finished-1"]}}
    cluster.restart_operator()
    assert len((await cluster.run_until_idle()).results) == 2
    assert list(cluster.objects["ConfigMap", f"task-{run}-step-1"]["data"]) == ["finished"]


async def test_suspended_job_is_queued_and_start_timeout_restarts_on_resume(cluster):
    await start_task(cluster, pod=KUEUE_POD)
    assert get_job(cluster)["metadata"]["labels"][KUEUE_QUEUE_LABEL] == "batch"
    status = await reconcile_repeatedly(cluster, delay_seconds=86_400)
    assert (status.reason, status.requeue) == ("Queued", None)
    cluster.now += 86_400
    set_suspended(cluster, False)
    status = await reconcile_repeatedly(cluster, delay_seconds=START_TIMEOUT_SECONDS - 1)
    assert status.reason == "Preparing"
    assert (await reconcile_repeatedly(cluster, delay_seconds=1)).reason == "StartTimeout"


async def test_suspended_job_releases_its_target_only_to_another_namespace(cluster):
    await start_task(cluster, pod=KUEUE_POD)
    await start_task(cluster, "other")
    status = await reconcile_repeatedly(cluster, delay_seconds=EXTENDED_GRACE_SECONDS)
    assert status.reason == "Queued"
    locks = cluster.context.target_locks
    locks["uid-other"] = replace(locks["uid-other"], namespace="tenant")
    assert (await reconcile_repeatedly(cluster)).reason == "Requeued"


async def test_suspension_before_first_step_clears_reports_for_new_pods(cluster):
    run = (await start_task(cluster)).run
    pod_metadata = add_pod(cluster)["metadata"]
    cluster.execute_command(cluster.objects[KIND, "task"])
    report = cluster.objects["ConfigMap", f"task-{run}-report-0"]
    report["data"]["pod"] = pod_metadata["uid"]
    set_suspended(cluster, True)
    pod_metadata["deletionTimestamp"] = format_timestamp(cluster.now)
    assert (await reconcile_repeatedly(cluster)).reason == "Queued"
    assert report["data"] == {}
    set_suspended(cluster, False)
    assert (await reconcile_repeatedly(cluster)).reason == "Preparing"
    del cluster.objects["Pod", pod_metadata["name"]]
    status = await cluster.run_until_idle()
    assert (status.phase, status.run, cluster.executed_steps) == ("Completed", run, [1, 2])


async def test_suspension_after_first_step_fails_run_and_deletes_job(cluster):
    await start_task(cluster)
    await run_until_step_completes(cluster)
    set_suspended(cluster, True)
    status = await cluster.run_until_idle()
    assert (status.phase, status.reason, len(status.results)) == ("Failed", "PodEvicted", 1)
    assert (get_job(cluster), cluster.executed_steps) == (None, [1])
