"""Runs whose answers are checked, against the simulator."""

import json

import pytest

from tests.support.cli import run_cli, run_task

pytestmark = pytest.mark.without_server_metrics

GENERATING_APIS = ("completions", "chat", "responses", "messages")
CANARY = {"canary": {"inputTokens": 64}}
SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer", "minimum": 3}},
    "required": ["name", "age"],
}
RESPONSE_FORMAT = {"type": "json_schema", "json_schema": {"name": "person", "schema": SCHEMA}}
TOOL_FIELDS = {
    "tools": [{"type": "function", "function": {"name": "add", "parameters": SCHEMA}}],
    "tool_choice": "required",
}


def make_dataset(*rows, **settings):
    text = "\n".join(json.dumps({"prompt": "a b"} | row) for row in rows)
    return {"dataset": {"source": {"inline": text}, **settings}}


def test_every_check_passes_on_every_api(simulator, tmp_path):
    workloads = {
        "canary": CANARY,
        # The schema ends the response long before this length, which must not be forced.
        "schema": make_dataset({"response_format": RESPONSE_FORMAT}, outputTokens=50),
        "tool": make_dataset(TOOL_FIELDS),
    }
    mix = [
        {"name": f"{name}-{api}", "api": api, "workload": workload}
        for name, workload in workloads.items()
        for api in GENERATING_APIS
        if (name, api) != ("tool", "completions")
    ]
    stages = [{"concurrency": len(mix), "requests": 2 * len(mix)}]
    run = run_task(tmp_path, simulator(reasoning_tokens=3), workload={"mix": mix}, stages=stages)
    [row] = run.step_results
    percents = {entry["name"]: entry.get("correctPercent") for entry in row["classes"]}
    assert percents == {entry["name"]: 100 for entry in mix}, run.output
    assert (row["checked"], row["correctPercent"], run.exit_code) == (2 * len(mix), 100, 0)
    assert "ShortResponses" not in row["warningCodes"]
    assert {record["correct"] for record in run.records} == {True}


def test_records_and_reports_give_the_incorrect_responses(simulator, tmp_path):
    workload = make_dataset(
        {"response_format": RESPONSE_FORMAT, "answer": ["absent", "WORD"]},
        {"response_format": RESPONSE_FORMAT, "max_tokens": 2},
        {"answer": "absent"},
        {},
        expectedColumn="answer",
    )
    run = run_task(
        tmp_path,
        simulator(),
        workload=workload,
        stages=[{"concurrency": 1}],
        slo={"minCorrectPercent": 99},
    )
    outcomes = {
        record["id"]: (record.get("correct"), record.get("mismatch", {}).get("reason"))
        for record in run.records
    }
    assert outcomes == {
        "1": (True, None),
        "2": (False, "Truncated"),
        "3": (False, "MissingExpected"),
        "4": (None, None),
    }
    assert run.exit_code == 3
    assert "2 of 3 checked responses were incorrect" in run.status["message"]
    paths = {name: tmp_path / f"report.{name}" for name in ("html", "csv", "junit")}
    options = [f"--{name}={path}" for name, path in paths.items()]
    run_cli("report", tmp_path / "result.json", *options)
    for text in run.output, *(path.read_text() for path in paths.values()):
        assert "33.3333" in text


def search_faulty_server(simulator, directory, faults, **spec):
    """A long TTFT keeps all slots in flight together, and the client idle."""
    url = simulator(ttft_ms=50, itl_ms=0, max_running=64, fault_concurrency=16, **faults)
    search = {"concurrency": {"min": 16, "max": 18}, "durationSeconds": 0.5, "rampSeconds": 0.1}
    return run_task(directory, url, search=search, **spec)


def test_search_stops_where_two_percent_of_answers_are_corrupted(simulator, tmp_path):
    run = search_faulty_server(
        simulator,
        tmp_path,
        {"corrupt_percent": 2},
        workload=CANARY,
        slo={"minCorrectPercent": 99},
    )
    [capacity] = run.status["capacity"]
    assert (capacity.get("concurrency"), capacity["limitedBy"]) == (16, "SLO"), run.output
    assert "checked responses were incorrect" in capacity["message"]


def test_search_without_slo_stops_at_a_leak_and_fails(simulator, tmp_path):
    other_class = {"name": "other", "workload": make_dataset({"max_tokens": 2})}
    workload = {"mix": [{"name": "canary", "concurrency": 1, "workload": CANARY}, other_class]}
    url = simulator(ttft_ms=50, itl_ms=0, fault_concurrency=17, swap_percent=100)
    search = {"concurrency": {"min": 16, "max": 17}, "durationSeconds": 0.5, "rampSeconds": 0.1}
    run = run_task(tmp_path, url, workload=workload, search=search)
    [capacity] = run.status["capacity"]
    assert (capacity["concurrency"], capacity["limitedBy"]) == (16, "Leak"), run.output
    assert run.exit_code == 3
    assert "a leak" in run.status["message"]
    leaks = [entry for entry in run.records if entry.get("mismatch", {}).get("reason") == "Leak"]
    assert "other" in {record["class"] for record in leaks}


@pytest.mark.parametrize(
    ("processes", "concurrency"), [({"parallelInstances": 2}, 2), ({"workers": 2}, 4)]
)
def test_leak_between_processes_fails_the_step(simulator, tmp_path, processes, concurrency):
    """Most swaps cross processes. An unrecognized code would be a MissingExpected mismatch."""
    url = simulator(ttft_ms=100, itl_ms=0, fault_concurrency=2, swap_percent=50)
    stages = [{"concurrency": concurrency, "requests": 4 * concurrency}]
    run = run_task(tmp_path, url, workload=CANARY, stages=stages, **processes)
    [row] = run.step_results
    reasons = [record["mismatch"]["reason"] for record in run.records if not record["correct"]]
    assert reasons == ["Leak"] * row["leaks"]
    assert (row["checked"], row["correctPercent"]) == (16, 100 * (16 - len(reasons)) / 16)
    assert (row["sloMet"], run.exit_code) == (False, 3)


def test_preflight_rejects_a_model_that_fails_the_canary_when_idle(simulator, tmp_path):
    url = simulator(reasoning_tokens=10)
    run = run_task(tmp_path, url, workload={"canary": {"inputTokens": 64, "maxOutputTokens": 8}})
    assert run.exit_code == 1
    assert "raise canary.maxOutputTokens" in " ".join(run.output.split())


def test_reasoning_that_the_template_opens_is_not_an_answer(simulator, tmp_path):
    points = [{"inputTokens": 16, "outputTokens": count} for count in (4, 10)]
    run = run_task(
        tmp_path,
        simulator(reasoning_tokens=6, unparsed_reasoning=True),
        target={"api": "chat"},
        workload={"fixedLength": points},
        slo={"timeToAnswer": {"maxMs": 60_000}},
    )
    truncated_row, answered_row = run.step_results
    assert (truncated_row["noAnswer"], truncated_row["sloMet"]) == (6, False)
    assert (answered_row["noAnswer"], answered_row["meanReasoningTokens"]) == (0, 6)
