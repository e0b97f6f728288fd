"""Covers the failures that a single-node test cluster cannot produce, and their priority."""

import pytest

from benchtask_operator.controller.pod_failures import (
    Blockage,
    find_exited_instances,
    find_instance_log,
    find_pod_failure,
    find_startup_failure,
)
from tests.operator.factories import make_task

_, SPEC = make_task()
CREATION_METADATA = {"creationTimestamp": "2026-01-01T00:00:00Z"}
JOB = {"metadata": {"uid": "job", **CREATION_METADATA}}
RUNNING_STATE = {"running": {}}


def make_pod(container_state, is_deleted=False, **status):
    metadata = {"name": "pod", "uid": "pod", **CREATION_METADATA}
    if is_deleted:
        metadata["deletionTimestamp"] = "2026-01-01T00:01:00Z"
    container_statuses = [
        {"name": "istio-proxy", "state": RUNNING_STATE},
        {"name": "instance", "state": container_state},
    ]
    return {"metadata": metadata, "status": {"containerStatuses": container_statuses, **status}}


def make_terminated_state(exit_code, **fields):
    return {"terminated": {"exitCode": exit_code, **fields}}


@pytest.mark.parametrize(
    ("failed_pod", "expected_reason", "expected_text"),
    [
        (
            make_pod(make_terminated_state(137, reason="OOMKilled")),
            "OutOfMemory",
            "spec.memory, which is 1Gi",
        ),
        (
            make_pod(
                make_terminated_state(137),
                phase="Failed",
                reason="Evicted",
                message="low on ephemeral-storage",
            ),
            "PodEvicted",
            "ephemeral-storage",
        ),
        (make_pod(make_terminated_state(75)), "OperatorSilent", "instances.silenceSeconds"),
        (
            make_pod(make_terminated_state(1, message="at https://h/?sig=abc\x1b[2J")),
            "InstanceCrashed",
            "/?[hidden]. To",
        ),
    ],
)
def test_find_pod_failure_prefers_root_cause_to_later_deletion(
    failed_pod, expected_reason, expected_text
):
    deleted_pod = make_pod(make_terminated_state(0), is_deleted=True)
    failure = find_pod_failure(SPEC, JOB, [deleted_pod, failed_pod])
    assert failure.reason == expected_reason
    assert expected_text in failure.message


def test_find_pod_failure_detects_removed_pod_from_job_status():
    pods = [make_pod(RUNNING_STATE)]
    assert find_pod_failure(SPEC, JOB, pods) is None
    assert find_pod_failure(SPEC, JOB | {"status": {"failed": 1}}, pods).reason == "PodLost"


def test_find_startup_failure_sets_no_deadline_for_attached_volume():
    event = {
        "involvedObject": {"uid": "pod"},
        "reason": "FailedAttachVolume",
        "message": "Multi-Attach",
    }
    waiting_pod = make_pod({"waiting": {"reason": "ContainerCreating"}})
    startup_failure = find_startup_failure(SPEC, JOB, [waiting_pod], [event])
    assert startup_failure.failure.reason == "MountFailed"
    assert isinstance(startup_failure, Blockage)
    assert find_startup_failure(SPEC, JOB, [make_pod(RUNNING_STATE)], [event]) is None


def test_find_startup_failure_ignores_rejection_once_pod_exists():
    events = [{"involvedObject": {"uid": "job"}, "reason": "FailedCreate", "message": "denied"}]
    assert find_startup_failure(SPEC, JOB, [], events).failure.reason == "Refused"
    assert find_startup_failure(SPEC, JOB, [make_pod({"waiting": {}})], events) is None


def test_find_exited_instances_excludes_terminating_pod():
    pods = [
        make_pod(RUNNING_STATE, is_deleted=True),
        make_pod(make_terminated_state(137)),
        make_pod(RUNNING_STATE),
    ]
    for index, pod in enumerate(pods):
        pod["metadata"]["annotations"] = {"batch.kubernetes.io/job-completion-index": str(index)}
    assert find_exited_instances(pods) == {1}


@pytest.mark.parametrize(
    "detail", ['secret "client" not found', "references non-existent secret key: tls.key"]
)
def test_find_startup_failure_sets_deadline_for_missing_secret_volume(detail):
    event = {
        "involvedObject": {"uid": "pod"},
        "reason": "FailedMount",
        "message": f'MountVolume.SetUp failed for volume "v1" : {detail}',
    }
    waiting_pod = make_pod({"waiting": {"reason": "ContainerCreating"}})
    startup_failure = find_startup_failure(SPEC, JOB, [waiting_pod], [event])
    assert startup_failure.failure.reason == "MissingSecret"
    assert not isinstance(startup_failure, Blockage)


@pytest.mark.parametrize(
    ("detail", "expected_reason"),
    [
        ('pods "a" is forbidden: exceeded quota: team, requested: pods=1', "WaitingForQuota"),
        ('pods "a" is forbidden: failed quota: team: must specify limits.cpu', "Refused"),
    ],
)
def test_only_full_quota_is_blockage(detail, expected_reason):
    events = [{"involvedObject": {"uid": "job"}, "reason": "FailedCreate", "message": detail}]
    cause = find_startup_failure(SPEC, JOB, [], events)
    assert cause.failure.reason == expected_reason
    assert isinstance(cause, Blockage) == (expected_reason == "WaitingForQuota")


def test_blockage_starts_when_last_pod_was_scheduled():
    _, spec = make_task(parallelInstances=2)
    condition = {"type": "PodScheduled", "lastTransitionTime": "2026-01-01T00:01:00Z"}
    pods = [
        make_pod({}, conditions=[condition | {"status": "False", "message": "1 Insufficient cpu"}]),
        make_pod(RUNNING_STATE, conditions=[condition | {"status": "True"}]),
    ]
    blockage = find_startup_failure(spec, JOB, pods, [])
    assert (blockage.is_partly_scheduled, blockage.lacks_node_resources) == (True, True)
    assert blockage.start_time == find_startup_failure(spec, JOB, pods[:1], []).start_time + 60


def test_instance_log_is_read_from_failed_pod_and_redacted():
    stopped_pod = make_pod(make_terminated_state(0, message="Stopped"))
    failed_pod = make_pod(make_terminated_state(1, message="At https://h/?sig=abc\nError: last"))
    assert find_instance_log([stopped_pod]) is None
    lines = find_instance_log([stopped_pod, failed_pod]).lines
    assert lines == ["At https://h/?[hidden]", "Error: last"]
    assert "code 1: Error: last." in find_pod_failure(SPEC, JOB, [failed_pod]).message
