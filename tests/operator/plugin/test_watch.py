from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from benchtask.errors import RunError
from benchtask.results.status import ExportStatus, Status, format_timestamp
from benchtask_operator.plugin import watch
from benchtask_operator.protocol import runs
from benchtask_operator.protocol.names import RERUN_ANNOTATION
from tests.operator.factories import make_task

REQUESTED_TASK, _ = make_task({"annotations": {RERUN_ANNOTATION: "a"}})
RUNNING_STATUS = runs.create_run_status(REQUESTED_TASK, None, Status()).replace(
    phase="Running", observed_generation=1
)
COMPLETED_STATUS = RUNNING_STATUS.replace(phase="Completed")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=0)

    def advance_time(seconds):
        clock.seconds += seconds

    fake_time = SimpleNamespace(monotonic=lambda: clock.seconds, sleep=advance_time)
    monkeypatch.setattr(watch, "time", fake_time)
    return clock


def watch_until_end(get_status, task=REQUESTED_TASK):
    kubectl = SimpleNamespace(get_task=lambda name: task | {"status": get_status().to_dict()})
    *_, (_, status) = watch.watch_run(kubectl, REQUESTED_TASK)
    return status


def test_watch_run_times_out_when_operator_stops(clock):
    with pytest.raises(RunError) as error:
        watch_until_end(lambda: RUNNING_STATUS)
    assert error.value.reason == "NoOperator"
    assert clock.seconds == pytest.approx(watch.OPERATOR_TIMEOUT_SECONDS, abs=5)


def test_heartbeat_resets_watch_timeout(clock):
    def get_status():
        heartbeat_time = format_timestamp(clock.seconds // 60 * 60)
        return (
            COMPLETED_STATUS
            if clock.seconds > 600
            else RUNNING_STATUS.replace(heartbeat_time=heartbeat_time)
        )

    assert watch_until_end(get_status) == COMPLETED_STATUS


def test_watch_run_continues_after_rerun_annotation_is_removed(clock):
    task, _ = make_task()
    assert (
        watch_until_end(lambda: COMPLETED_STATUS if clock.seconds > 5 else RUNNING_STATUS, task)
        == COMPLETED_STATUS
    )


def test_watch_run_rejects_previous_run_if_rerun_request_is_removed(clock):
    task, spec = make_task()
    previous_status = runs.create_run_status(task, spec, Status()).replace(
        phase="Completed", observed_generation=1
    )
    with pytest.raises(RunError, match="rerun request was removed"):
        watch_until_end(lambda: previous_status, task)


@pytest.mark.parametrize(
    ("annotation", "fields"), [("b", {}), ("a", {"rerun": "b"}), ("a", {"seed": 1})]
)
def test_watch_run_fails_when_another_run_is_requested(clock, annotation, fields):
    task, _ = make_task({"annotations": {RERUN_ANNOTATION: annotation}}, **fields)
    with pytest.raises(RunError, match="changed or rerun"):
        watch_until_end(lambda: RUNNING_STATUS, task)


@pytest.mark.parametrize(
    ("state", "expected_seconds"),
    [("Exported", 5), ("Failed", 5), ("Retrying", watch.EXPORT_TIMEOUT_SECONDS)],
)
def test_wait_for_export_succeeds_only_after_the_upload(clock, state, expected_seconds):
    export = ExportStatus(
        run=COMPLETED_STATUS.run, state="Pending", location="s3://results/a", directory="a"
    )
    status = SimpleNamespace(run=export.run, export=export, results=["row"])

    def get_task(name):
        current_export = export.replace(state=state) if clock.seconds >= 5 else export
        return {"status": COMPLETED_STATUS.replace(export=current_export).to_dict()}

    with nullcontext() if state == "Exported" else pytest.raises(RunError, match="not exported"):
        watch.wait_for_export(SimpleNamespace(get_task=get_task), "task", status)
    assert clock.seconds == expected_seconds
