"""Tests exports and restores through complete reconciles, with the real export program."""

import copy
import json

import pytest

from benchtask.results.status import format_timestamp
from benchtask.spec.export import Export
from benchtask.spec.source import PvcFile
from benchtask.spec.task import KIND
from benchtask.storage import exports
from benchtask.storage.directories import LocalDirectory
from benchtask_operator.controller.export import DELETED_TASK_EXPORT_TIMEOUT_SECONDS
from benchtask_operator.controller.export_snapshot import list_exporting_tasks
from benchtask_operator.controller.reconciler import reconcile
from benchtask_operator.controller.restore import STATUS_RESTORE_TIMEOUT_SECONDS
from benchtask_operator.instance.exporter import run_exporter
from benchtask_operator.kube.client import ApiError
from benchtask_operator.protocol import names
from benchtask_operator.protocol.settings import CA_BUNDLE_VARIABLE, Settings
from tests.operator.controller.fake_cluster import MAX_RECONCILES, FakeCluster
from tests.operator.factories import make_task

EXPORT = {"s3": {"url": "s3://results", "secretName": "results"}}
RECONCILE_COUNT = 14


@pytest.fixture
def cluster():
    cluster = FakeCluster()
    cluster.apply_task(export=EXPORT)
    return cluster


async def advance_task(cluster, reconcile_count=RECONCILE_COUNT):
    for _ in range(reconcile_count):
        try:
            await cluster.reconcile_task()
        except ApiError:
            continue
        cluster.execute_command(cluster.objects[KIND, "task"])
    return cluster.get_status()


async def advance_until(cluster, status_attribute):
    """Return the first status in which `status_attribute` is true."""
    for _ in range(MAX_RECONCILES):
        status = await advance_task(cluster, 1)
        if getattr(status, status_attribute):
            return status
    raise AssertionError(f"status.{status_attribute} is false after {MAX_RECONCILES} reconciles")


def run_export_pod(cluster, run, directory, monkeypatch):
    """Mount the Job's ConfigMaps in `directory`, run its program, and return the stored result."""
    job = cluster.objects["Job", f"task-{run}-export"]
    pod_spec = job["spec"]["template"]["spec"]
    for volume, mount in zip(
        pod_spec["volumes"], pod_spec["containers"][0]["volumeMounts"], strict=True
    ):
        if "configMap" in volume:
            path = directory / mount["mountPath"].lstrip("/")
            path.mkdir(parents=True)
            for key, value in cluster.objects["ConfigMap", volume["configMap"]["name"]][
                "data"
            ].items():
                (path / key).write_text(value)
    bucket = LocalDirectory(directory / "bucket")
    monkeypatch.setattr(exports, "open_destination", lambda export: bucket)
    assert run_exporter(directory / "mnt/export", directory / "mnt/steps", directory / "log") == 0
    job["status"] = {"succeeded": 1}
    [exported_run] = exports.list_exported_runs(bucket)
    return exports.read_result_at(f"{bucket.location}/{exported_run.directory}")


async def test_pending_export_survives_later_runs(cluster, tmp_path, monkeypatch):
    cluster.apply_task(export=EXPORT, slo={"e2e": {"maxMs": 0.001}})
    first_status = await advance_task(cluster)
    for rerun in ("second", "third"):
        cluster.apply_task(rerun=rerun)
        status = await advance_task(cluster)
    assert status.get_condition("Exported").status == "Unknown"

    result = run_export_pod(cluster, first_status.run, tmp_path, monkeypatch)

    assert (result.status.results, len(result.step_metrics)) == (first_status.results, 2)
    assert "slo" in result.spec
    status = await cluster.run_until_idle()
    assert (status.pending_exports, status.history[-1].export.state) == (None, "Exported")
    await cluster.reconcile_task()
    assert ("ConfigMap", f"task-{first_status.run}-export") not in cluster.objects


async def test_superseded_run_is_exported_with_its_rows(cluster, tmp_path, monkeypatch):
    status = await advance_until(cluster, "results")
    cluster.apply_task(export=EXPORT, seed=1)
    await advance_task(cluster)
    result = run_export_pod(cluster, status.run, tmp_path, monkeypatch)
    assert (result.status.phase, result.status.reason) == ("Cancelled", "Superseded")
    assert (len(result.step_metrics), result.spec.get("seed")) == (1, None)


async def delete_task(cluster):
    """Delete the task and its dependents, and return it as the operator last observed it."""
    task = cluster.objects.pop((KIND, "task"))
    task_uid = task["metadata"]["uid"]
    for key, resource in list(cluster.objects.items()):
        if {owner["uid"] for owner in resource["metadata"]["ownerReferences"]} == {task_uid}:
            del cluster.objects[key]
    return task


async def find_task_after_restart(cluster):
    cluster.restart_operator()
    [task] = await list_exporting_tasks(cluster, None)
    return task


async def test_export_survives_deletion_at_the_end_of_the_run(cluster, tmp_path, monkeypatch):
    status = await advance_until(cluster, "has_ended")
    await reconcile(cluster.context, await delete_task(cluster))
    task = await find_task_after_restart(cluster)
    await reconcile(cluster.context, task)

    result = run_export_pod(cluster, status.run, tmp_path, monkeypatch)

    assert (result.status.results, len(result.step_metrics)) == (status.results, 2)
    assert result.status.get_condition("Ready").status == "True"
    await reconcile(cluster.context, task)
    assert await list_exporting_tasks(cluster, None) == []
    assert await reconcile(cluster.context, task) is None


async def test_config_map_of_an_unobserved_task_starts_no_job(cluster):
    await advance_until(cluster, "has_ended")
    await delete_task(cluster)
    await reconcile(cluster.context, await find_task_after_restart(cluster))
    assert not [name for kind, name in cluster.objects if name.endswith("-export")]


@pytest.mark.parametrize(
    ("reconcile_count", "elapsed_seconds"),
    [(4, 0), (RECONCILE_COUNT, DELETED_TASK_EXPORT_TIMEOUT_SECONDS)],
    ids=["run has not ended", "export timed out"],
)
async def test_deleted_task_leaves_no_export_config_map(cluster, reconcile_count, elapsed_seconds):
    await advance_task(cluster, reconcile_count)
    task = await delete_task(cluster)
    cluster.now += elapsed_seconds
    await reconcile(cluster.context, task)
    assert await list_exporting_tasks(cluster, None) == []


async def test_run_whose_step_was_deleted_is_exported_without_histograms(
    cluster, tmp_path, monkeypatch
):
    status = await advance_task(cluster)
    del cluster.objects["ConfigMap", f"task-{status.run}-step-1"]["data"]["finished-1"]
    result = run_export_pod(cluster, status.run, tmp_path, monkeypatch)
    assert (result.status.results, result.step_metrics) == (status.results, [])
    assert "no histograms" in (tmp_path / "log").read_text()


async def test_restart_after_any_export_write_creates_one_export_job(cluster):
    expected_status = await advance_task(cluster)
    write_counts = [
        write_count
        for write_count, (_, _, name) in enumerate(cluster.writes, start=1)
        if name.endswith("-export")
    ]
    assert len(write_counts) == 3  # The ConfigMap, its final status and the Job.
    for write_count in write_counts:
        restarted_cluster = FakeCluster()
        restarted_cluster.apply_task(export=EXPORT)
        restarted_cluster.crash_after_write_count = write_count
        status = await advance_task(restarted_cluster)
        assert status.export == expected_status.export, write_count
        job_names = [name for kind, name in restarted_cluster.objects if kind == "Job"]
        assert job_names == [f"task-{status.run}-export"], write_count
        assert restarted_cluster.executed_steps == [1, 2], write_count


async def test_rejected_job_is_reported_and_retried_without_changing_the_verdict(cluster):
    await advance_until(cluster, "has_ended")
    cluster.exhausted_quota_kinds.add("Job")
    status = await advance_task(cluster, 4)
    condition = status.get_condition("Exported")
    assert (condition.status, condition.message) == ("False", f"Run {status.run}: exceeded quota")
    assert status.get_condition("Ready").status == "True"
    cluster.exhausted_quota_kinds.clear()
    await advance_task(cluster, 1)
    assert ("Job", f"task-{status.run}-export") in cluster.objects


async def test_rejected_config_map_stops_the_run_before_any_load(cluster):
    cluster.rejected_kinds.add("ConfigMap")
    status = await advance_task(cluster)
    assert (status.reason, status.export.state, cluster.executed_steps) == (
        "Refused",
        "Retrying",
        [],
    )


async def test_waiting_run_uses_no_quota_and_is_admitted_when_it_fits(cluster):
    quota = {"metadata": {"name": "team", "labels": {}}, "spec": {"hard": {"configmaps": "3"}}}
    cluster.objects["ResourceQuota", "team"] = quota
    cluster.exhausted_quota_kinds.add("ConfigMap")
    status = await advance_task(cluster)
    assert (status.reason, status.requeue) == ("WaitingForQuota", None)
    cluster.exhausted_quota_kinds.clear()
    await advance_task(cluster)
    assert "ConfigMap" not in {kind for kind, _ in cluster.objects}

    cluster.apply_task(export=EXPORT, rerun="second")
    quota["spec"]["hard"]["configmaps"] = "4"
    status = await advance_task(cluster)
    assert (status.phase, status.pending_exports) == ("Completed", None)
    assert "before its admission" in status.history[0].export.message


async def test_quota_rejection_of_the_config_map_waits_for_the_backoff(cluster):
    cluster.exhausted_quota_kinds.add("ConfigMap")
    status = await advance_task(cluster)
    assert (status.requeue.count, cluster.executed_steps) == (1, [])
    assert not cluster.context.target_locks


async def test_invalid_spec_does_not_block_the_export_of_an_earlier_run(cluster):
    first_status = await advance_until(cluster, "results")
    task = cluster.objects[KIND, "task"]
    task["spec"]["stages"] = []
    task["metadata"]["generation"] += 1
    assert (await advance_task(cluster)).reason == "BadInput"
    assert ("Job", f"task-{first_status.run}-export") in cluster.objects


async def test_earlier_run_with_no_requests_does_not_delay_the_condition(cluster):
    cluster.apply_task(export=EXPORT, cancel=True)
    empty_status = await advance_task(cluster)
    cluster.apply_task(export=EXPORT, rerun="second")
    run = (await advance_task(cluster)).run
    cluster.objects["Job", f"task-{run}-export"]["status"] = {"succeeded": 1}
    status = await advance_task(cluster, 1)
    assert [export.run for export in status.pending_exports] == [empty_status.run]
    assert status.get_condition("Exported").status == "True"


async def test_export_pod_has_the_secret_and_the_ca_bundle_but_no_api_token(cluster):
    cluster.context.settings = Settings(image="benchtask", ca_bundle="PEM")
    status = await advance_task(cluster)
    pod_spec = cluster.objects["Job", f"task-{status.run}-export"]["spec"]["template"]["spec"]
    environment = pod_spec["containers"][0]["env"]
    assert {"name": CA_BUNDLE_VARIABLE, "value": "PEM"} in environment
    reference = {"name": "results", "key": "AWS_SECRET_ACCESS_KEY", "optional": False}
    assert {"secretKeyRef": reference} in [variable.get("valueFrom") for variable in environment]
    assert pod_spec["automountServiceAccountToken"] is False


def test_task_options_apply_to_the_default_destination():
    default = Export(pvc=PvcFile(claim_name="results"), public_url="https://results.example")
    settings = Settings(image="benchtask", export=default)
    assert settings.get_export(make_task()[1]) == default
    assert settings.get_export(make_task(export={"records": True})[1]) == default.replace(
        records=True
    )
    assert settings.get_export(make_task(export=EXPORT)[1]).public_url is None


@pytest.mark.parametrize("export", [{"records": True}, {"path": "runs"}])
async def test_export_without_a_durable_destination_is_rejected(cluster, export):
    cluster.apply_task(export=export)
    status = await cluster.run_until_idle()
    assert (status.reason, status.export, cluster.executed_steps) == ("BadInput", None, [])


def restore_task(cluster, uid="restored"):
    """Give the task a new UID and generation, and remove the owners, as a backup tool does."""
    cluster.objects[KIND, "task"]["metadata"] |= {
        "uid": uid,
        "generation": 1,
        "creationTimestamp": format_timestamp(cluster.now),
    }
    for resource in cluster.objects.values():
        resource["metadata"].pop("ownerReferences", None)
    cluster.restart_operator()
    cluster.executed_steps.clear()


@pytest.mark.parametrize("is_from_release_0_1", [False, True])
async def test_restored_task_keeps_its_run_and_its_baseline(cluster, is_from_release_0_1):
    baseline = {"lastPassing": True}
    cluster.apply_task(baseline=baseline)
    original_status = await cluster.run_until_idle()
    if is_from_release_0_1:
        del cluster.objects[KIND, "task"]["status"]["observedUid"]
    for uid in ("first-restore", "second-restore"):
        restore_task(cluster, uid)
        status = await cluster.run_until_idle()
        assert (status.run, status.results) == (original_status.run, original_status.results)
    task = cluster.objects[KIND, "task"]
    task["metadata"]["generation"] += 1
    assert (await cluster.run_until_idle()).run == original_status.run
    assert cluster.executed_steps == []
    step_name = names.get_step_name(task, status.run, 1)
    assert cluster.objects["ConfigMap", step_name]["metadata"]["ownerReferences"][0]["uid"] == uid

    task["spec"]["rerun"] = "again"
    assert (await cluster.run_until_idle()).regression.regressed is False


async def test_restored_status_does_not_pass_another_spec(cluster):
    cluster.objects[KIND, "task"]["spec"].pop("export")
    original_status = await cluster.run_until_idle()
    restore_task(cluster)
    cluster.objects[KIND, "task"]["spec"]["seed"] = 1
    assert (await cluster.run_until_idle()).run != original_status.run


async def test_run_that_was_active_in_the_backup_is_not_resumed(cluster):
    await advance_until(cluster, "results")
    restore_task(cluster)
    status = await advance_task(cluster)
    assert (status.reason, len(status.results), cluster.executed_steps) == ("StateLost", 1, [])


@pytest.mark.parametrize("label", [names.RESTORED_LABEL, "velero.io/restore-name"])
async def test_labelled_task_waits_for_its_status_without_config_maps(cluster, label):
    restore_task(cluster)
    cluster.objects[KIND, "task"]["metadata"]["labels"] = {label: "true"}
    assert await cluster.reconcile_task() == STATUS_RESTORE_TIMEOUT_SECONDS
    assert cluster.writes == []


async def test_task_with_restored_config_maps_waits_for_its_status(cluster):
    await advance_task(cluster)
    restore_task(cluster)
    del cluster.objects[KIND, "task"]["status"]
    objects = copy.deepcopy(cluster.objects)
    assert await cluster.reconcile_task() == STATUS_RESTORE_TIMEOUT_SECONDS
    assert cluster.objects == objects

    cluster.now += STATUS_RESTORE_TIMEOUT_SECONDS
    assert ((await cluster.run_until_idle()).reason, cluster.executed_steps) == ("StateLost", [])
    step_config_maps = await cluster.list_objects("ConfigMap", "team", "benchtask.dev/part=step")
    assert {item["metadata"]["ownerReferences"][0]["uid"] for item in step_config_maps} == {
        "restored"
    }
    cluster.objects[KIND, "task"]["spec"]["rerun"] = "again"
    assert (await advance_task(cluster)).phase == "Completed"


@pytest.mark.parametrize(
    ("applied_fields", "is_restored"),
    [
        ({}, True),
        ({"status": {}}, False),
        ({"metadata": {"name": "a"}}, False),
        ({"spec": {}}, False),
    ],
)
async def test_applied_backup_waits_for_its_status(cluster, applied_fields, is_restored):
    restore_task(cluster)
    task = cluster.objects[KIND, "task"]
    applied_task = task | {"status": {"run": "1-0a0a0a0a"}} | applied_fields
    task["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/last-applied-configuration": json.dumps(applied_task)
    }
    await cluster.reconcile_task()
    assert (cluster.writes == []) == is_restored
