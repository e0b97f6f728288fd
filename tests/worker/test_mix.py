"""Runs of a mix against the simulator."""

import csv
import json
from collections import Counter
from xml.etree import ElementTree

import pytest

from tests.support.cli import run_task
from tests.support.datasets import format_json_lines
from tests.support.mixes import make_class

pytestmark = pytest.mark.without_server_metrics

CHAT_KEY = "sk-chat-4f9a1c7e2b8d6035"
TENANT_ID = "tenant-9c1e7a40b3d85f62"


def test_each_class_has_its_own_settings_load_and_results(simulator, benchtask, tmp_path):
    url = simulator(itl_ms=10, serves_metrics=True)
    mix = [
        make_class(
            "chat",
            concurrency=3,
            api="chat",
            apiKey={"env": "CHAT_KEY"},
            headers=[{"name": "X-Tenant", "value": TENANT_ID}],
            extraBody={"temperature": 0.5},
            slo={"e2e": {"maxMs": 60_000}},
        ),
        make_class("small", weight=3),
        make_class("large", output_tokens=5, slo={"e2e": {"maxMs": 1}}),
    ]
    run = run_task(
        tmp_path,
        url,
        target={"headers": [{"name": "x-tenant", "value": "all"}], "extraBody": {"top_p": 0.9}},
        workload={"mix": mix},
        stages=[{"concurrency": 4, "requests": 40}],
        slo={"e2e": {"maxMs": 30_000}},
        parallelInstances=2,
        workers=2,
        env={"CHAT_KEY": CHAT_KEY},
    )

    [step] = run.step_results
    chat, small, large = step["classes"]
    assert [(row["name"], row["load"]["offered"]) for row in step["classes"]] == [
        ("chat", 3),
        ("small", 6),
        ("large", 2),
    ]
    assert (small["requests"]["sent"], large["requests"]["sent"]) == (60, 20)
    assert step["requests"]["sent"] == 80 + chat["requests"]["sent"]
    assert chat["requests"]["sent"] > 6
    assert (small["meanOutputTokens"], large["meanOutputTokens"]) == (4, 5)
    assert run.exit_code == 3
    [miss] = step["sloMisses"]
    assert miss.startswith("class large: E2E p99 is")
    assert (step["sloMet"], large["sloMet"]) == (False, False)
    assert Counter(record["class"] for record in run.records) == {
        row["name"]: row["requests"]["sent"] for row in step["classes"]
    }
    assert len({record["requestId"] for record in run.records}) == len(run.records)

    sent_settings = {
        (
            "messages" in body,
            headers.get("authorization"),
            headers["x-tenant"],
            body.get("temperature"),
            body["top_p"],
        )
        for headers, body in url.requests
    }
    assert sent_settings == {
        (True, f"Bearer {CHAT_KEY}", TENANT_ID, 0.5, 0.9),
        (False, None, "all", None, 0.9),
    }
    prompts = [body["prompt"] for _, body in url.requests if "prompt" in body]
    assert len({prompt for prompt in prompts if len(prompt.split()) == 32}) >= 80

    options = ["--csv", "out.csv", "--junit", "out.xml", "--html", "out.html"]
    _, output = benchtask("report", "result.json", *options)
    with (tmp_path / "out.csv").open() as file:
        assert [row["class"] for row in csv.DictReader(file)] == ["", "chat", "small", "large"]
    junit = ElementTree.parse(tmp_path / "out.xml")
    failed_names = [case.get("name") for case in junit.iterfind(".//testcase[failure]")]
    assert failed_names[-1] == "Step 1: 127.0.0.1, class large, concurrency 2"
    page = (tmp_path / "out.html").read_text()
    _, records_output = benchtask("report", "records.jsonl")
    for text in (run.output, page, records_output):
        assert "small 1" in text
    for text in (run.output, output, page, json.dumps(run.result)):
        assert CHAT_KEY not in text
        assert TENANT_ID not in text


def test_fixed_class_runs_for_as_long_as_trace_class(simulator, tmp_path):
    """The trace's last request belongs to one instance, and both must keep the fixed load."""
    rows = [{"timestamp": ms, "input_length": 20, "output_length": 2} for ms in (0, 100, 3000)]
    (tmp_path / "trace.jsonl").write_text(format_json_lines(rows))
    trace = {"source": {"path": "trace.jsonl"}, "timeUnit": "ms"}
    run = run_task(
        tmp_path,
        simulator(),
        workload={
            "mix": [{"name": "replay", "workload": {"trace": trace}}, make_class("chat", rate=40)]
        },
        stages=[{"speedup": 2}],
        parallelInstances=2,
    )
    replay, chat = run.step_results[0]["classes"]
    assert (replay["requests"]["succeeded"], replay["recorded"]["lastSendSeconds"]) == (3, 1.5)
    assert chat["load"]["offered"] == 40
    chat_records = [record for record in run.records if record["class"] == "chat"]
    late_instances = {record["position"] % 2 for record in chat_records if record["startMs"] > 500}
    assert late_instances == {0, 1}


def test_fixed_trace_follows_its_timestamps_beside_closed_loop(simulator, tmp_path):
    rows = [{"time_ms": 50 * index, "isl": 20, "osl": 2} for index in range(31)]
    (tmp_path / "trace.jsonl").write_text(format_json_lines(rows))
    chat_class = {
        "name": "chat",
        "speedup": 1,
        "workload": {"trace": {"source": {"path": "trace.jsonl"}}},
    }
    run = run_task(
        tmp_path,
        simulator(),
        workload={"mix": [chat_class, make_class("batch")]},
        stages=[{"concurrency": 1, "durationSeconds": 1.6}],
        parallelInstances=2,
    )
    step = run.step_results[0]
    chat, batch = step["classes"]
    assert (chat["requests"]["succeeded"], chat["recorded"]["lastSendSeconds"]) == (31, 1.5)
    assert (chat["load"]["offered"], batch["load"]["offered"]) == (1, 2)
    assert chat["idealCachedPercent"] == 0
    assert step.keys().isdisjoint({"idealCachedPercent", "recorded"})


def test_preflight_failure_names_class(simulator, tmp_path):
    url = simulator()
    mix = [make_class("base"), make_class("tuned", model="absent-adapter")]
    run = run_task(tmp_path, url, workload={"mix": mix})
    assert (run.exit_code, run.step_results) == (1, [])
    assert run.status["message"].startswith("class tuned: ")
    assert "absent-adapter" in run.status["message"]
