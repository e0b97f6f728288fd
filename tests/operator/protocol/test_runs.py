import re

import pytest

from benchtask.coordinator.conditions import set_conditions
from benchtask.results.status import Phase, Regression, Status, StatusReason
from benchtask_operator.protocol import names, runs
from benchtask_operator.protocol.run_id import RunId
from tests.operator.factories import make_task
from tests.support.results import make_result


def complete_next_run(task_and_spec=None, previous_status=None, **fields):
    status = runs.create_run_status(*(task_and_spec or make_task()), previous_status or Status())
    defaults = {"phase": Phase.COMPLETED, "reason": "SLOMet", "observed_generation": 1}
    return status.replace(**defaults | fields)


def make_rerun_metadata(value):
    return {"annotations": {names.RERUN_ANNOTATION: value}}


def find_baseline_for_rerun(status):
    return runs.find_last_passing_run(runs.create_run_status(*make_task(), status).history)


@pytest.mark.parametrize(
    ("metadata", "spec_overrides", "expected"),
    [
        ({"labels": {"team": "a"}}, {}, False),
        ({"generation": 2}, {"cancel": True}, False),
        ({"generation": 2}, {"warmupRequests": 1, "startTimeoutSeconds": 900}, False),
        ({"generation": 2}, {"warmupRequests": 2}, True),
        # After an upgrade, the API server can apply another default in the same generation.
        ({}, {"warmupRequests": 2}, False),
        (make_rerun_metadata("now"), {}, True),
    ],
)
def test_only_spec_edit_or_annotation_requests_new_run(metadata, spec_overrides, expected):
    task, spec = make_task(metadata, **spec_overrides)
    assert runs.is_new_run_requested(task, spec, complete_next_run()) is expected


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [(make_rerun_metadata("a"), False), ({}, False), (make_rerun_metadata("b"), True)],
)
def test_only_new_annotation_value_requests_rerun(metadata, expected):
    status = complete_next_run(make_task(make_rerun_metadata("a")))
    assert runs.is_new_run_requested(*make_task(metadata), status) is expected


@pytest.mark.parametrize(
    ("fields", "expected"), [({"rerun": "a"}, False), ({}, False), ({"rerun": "b"}, True)]
)
def test_only_new_rerun_field_value_requests_rerun(fields, expected):
    status = complete_next_run(make_task(rerun="a"))
    assert runs.is_new_run_requested(*make_task({"generation": 2}, **fields), status) is expected


@pytest.mark.parametrize(
    ("stored_status", "expected"),
    [
        pytest.param({"phase": "Pending"}, False, id="waiting"),
        pytest.param({"phase": "Pending", "admitted": True}, True, id="admitted"),
        pytest.param({"phase": "Failed", "admitted": True}, False, id="ended"),
        pytest.param({"phase": "Pending", "seed": 0}, True, id="admitted by release 0.1"),
        pytest.param({"phase": "Completed", "seed": 0}, False, id="ended in release 0.1"),
    ],
)
def test_run_is_active_from_admission_until_it_ends(stored_status, expected):
    assert runs.is_active(runs.parse_status({"status": stored_status})) is expected


def test_current_status_requires_matching_generation_and_rerun_value():
    status = complete_next_run(make_task(make_rerun_metadata("a")))

    def get_current_status(generation, rerun):
        task, _ = make_task({"generation": generation} | make_rerun_metadata(rerun))
        return runs.get_current_status(task | {"status": status.to_dict()})

    assert get_current_status(1, "a") == status
    assert get_current_status(2, "a") is None
    assert get_current_status(1, "b") is None
    assert runs.get_current_status(make_task()[0]) is None


def test_run_name_matches_release_0_1():
    run_name = runs.create_run_status(*make_task(make_rerun_metadata("a")), Status()).run
    assert run_name == "1-ff5539ea-0eb5b8d6"
    assert RunId.parse(run_name) == RunId(serial=1, spec_hash="ff5539ea", rerun_hash="0eb5b8d6")


@pytest.mark.parametrize("target_change", [None, StatusReason(reason="TargetChanged", message="")])
def test_first_run_becomes_baseline_even_after_target_change(target_change):
    regression = Regression(baseline="lastPassing", message="No earlier run has passed")
    status = set_conditions(complete_next_run(regression=regression), None, 0, target_change)
    assert status.reason == (target_change.reason if target_change else "NoBaseline")
    assert find_baseline_for_rerun(status).run == status.run


def test_reverted_spec_gets_new_run_name():
    status = Status()
    run_names = set()
    for seed in (1, 2, 1):
        status = runs.create_run_status(*make_task(seed=seed), status)
        run_names.add(status.run)
    assert len(run_names) == 3


def test_history_is_bounded_and_retains_last_passing_run():
    passing_status = complete_next_run()
    status = passing_status
    rerun_count = 3 * runs.MAX_HISTORY_LENGTH
    for _ in range(rerun_count):
        status = complete_next_run(previous_status=status, reason="SLOMissed")
    assert len(status.history) == runs.MAX_HISTORY_LENGTH
    assert RunId.parse(status.history[0].run).serial == rerun_count
    assert runs.list_retained_runs(status) == [status.run, passing_status.run]


def test_runs_that_sent_nothing_do_not_displace_measured_runs():
    status = Status()
    results = make_result().status.results
    for _ in range(runs.MAX_HISTORY_LENGTH):
        status = complete_next_run(previous_status=status, phase=Phase.FAILED, results=results)
    for _ in range(21):
        status = complete_next_run(previous_status=status, phase=Phase.FAILED)
    serials = [RunId.parse(entry.run).serial for entry in status.history]
    assert serials == [30, 29, 28, *range(10, 0, -1)]


@pytest.mark.parametrize(("step_index", "is_capacity"), [(1, True), (2, False)])
def test_history_has_figures_of_capacity_or_highest_throughput(step_index, is_capacity):
    status = make_result().status.replace(run="1-0")
    if not is_capacity:
        status = status.replace(capacity=[])
    (entry,) = runs.create_run_status(*make_task(), status).history
    (figures,) = entry.figures
    result = status.results[step_index]
    assert entry.requests.sent == 600
    assert figures.load == f"concurrency {result.stage.concurrency}"
    assert figures.is_capacity is is_capacity
    assert figures.ttft_p99_ms == result.ttft_ms.p99
    assert figures.output_tokens_per_second == result.steady.output_tokens_per_second


@pytest.mark.parametrize(
    ("comparison", "is_baseline"),
    [
        ({}, True),
        ({"regressed": False}, True),
        ({"regressed": True}, False),
        ({"inconclusive": True}, False),
    ],
)
def test_regressed_or_inconclusive_run_never_becomes_baseline(comparison, is_baseline):
    regression = Regression(baseline="lastPassing", message="", **comparison)
    assert bool(find_baseline_for_rerun(complete_next_run(regression=regression))) is is_baseline


@pytest.mark.parametrize("phase", [Phase.CANCELLED, Phase.FAILED])
def test_interrupted_run_never_becomes_baseline(phase):
    assert find_baseline_for_rerun(complete_next_run(phase=phase)) is None


def test_history_entry_from_release_0_1_remains_baseline():
    entry = {"run": "1-ff5539ea", "generation": 1, "phase": "Completed", "reason": "SLOMet"}
    status = runs.parse_status({"status": {"history": [entry]}})
    assert runs.find_last_passing_run(status.history).run == "1-ff5539ea"


@pytest.mark.parametrize("name", ["a" * 253, "llama-3.1." * 25 + "x", "x" * 31 + "-y", "7b"])
def test_any_task_name_produces_valid_object_names_and_labels(name):
    task, spec = make_task({"name": name} | make_rerun_metadata("now"))
    run = runs.create_run_status(task, spec, Status(run="99999-0")).run
    for label in (
        f"{names.get_job_name(task, run)}-99",
        names.build_labels(task, run, "step")[names.TASK_LABEL],
    ):
        assert re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?", label)
