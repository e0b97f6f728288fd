"""The marker that isolates a dataset's prompts on a server that may ignore `cache_salt`."""

import re

import pytest

from tests.support.cli import run_task
from tests.support.datasets import take_dataset_requests
from tests.support.trace_replay import make_trace
from tests.support.workloads import create_source

PROMPTS = ["first prompt", "second prompt"]
ROWS = [{"prompt": prompt} for prompt in PROMPTS]


@pytest.fixture
def list_prompts(resolve_dataset):
    def list_dataset_prompts(settings=None, rows=ROWS, **context_fields):
        task = resolve_dataset(rows, **settings or {})
        context_fields = {"may_ignore_cache_salt": True} | context_fields
        requests = take_dataset_requests(task, 2 * len(rows), **context_fields)
        return [request.prompt for request in requests]

    return list_dataset_prompts


def test_marker_is_shared_within_a_pass_and_new_for_each_run_step_and_pass(list_prompts):
    prompts = list_prompts() + list_prompts(run_id="other") + list_prompts(step_number=2)
    markers, texts = zip(*(prompt.split(" ", 1) for prompt in prompts), strict=True)
    assert list(texts) == PROMPTS * 6
    assert all(re.fullmatch(r"\[\d{8}\]", marker) for marker in markers)
    assert markers[::2] == markers[1::2]
    assert len(set(markers)) == 6


def test_token_ids_get_a_marker_of_token_ids(list_prompts):
    row = {"custom_id": "a", "url": "/v1/completions", "body": {"prompt": [7, 8, 9]}}
    first_pass, second_pass = list_prompts(rows=[row])
    assert first_pass[4:] == second_pass[4:] == [7, 8, 9]
    assert first_pass != second_pass


def test_first_tool_has_the_marker_of_its_prompt(resolve_dataset):
    functions = [{"name": "a", "description": "adds"}, {"name": "b"}]
    task = resolve_dataset([{"prompt": "question", "tools": functions}])
    for request in take_dataset_requests(task, 2, may_ignore_cache_salt=True):
        marker = request.prompt.removesuffix("question")
        assert marker
        assert [tool["function"] for tool in request.extra_body["tools"]] == [
            {"name": "a", "description": f"{marker}adds"},
            {"name": "b"},
        ]


def test_first_tool_of_a_trace_has_the_marker_too():
    tools = [{"type": "function", "function": {"name": "a"}}]
    trace = make_trace([{"messages": [{"role": "user", "content": "question"}], "tools": tools}])
    request = create_source(trace, api="chat").next_request()
    description = request.extra_body["tools"][0]["function"]["description"]
    assert request.prompt[0]["content"] == f"{description}question" != "question"


@pytest.mark.parametrize(
    ("settings", "may_ignore_cache_salt"),
    [({"cacheSalt": False}, True), ({}, False)],
)
def test_prompts_without_a_marker(list_prompts, settings, may_ignore_cache_salt):
    assert list_prompts(settings, may_ignore_cache_salt=may_ignore_cache_salt) == PROMPTS * 2


def test_repeated_rows_miss_a_cache_that_ignores_the_salt(tmp_path, simulator):
    path = tmp_path / "rows.txt"
    path.write_text("".join(f"row {index} {'word ' * 100}\n" for index in range(4)))
    run = run_task(
        tmp_path,
        simulator(ignore_cache_salt=True),
        workload={"dataset": {"source": {"path": str(path)}, "outputTokens": 2}},
        stages=[{"concurrency": 1, "requests": 8}] * 2,
        slo={"e2e": {"maxMs": 60_000}},
    )
    assert run.status["targets"][0]["honorsCacheSalt"] is False
    assert [(row["cachedPercent"], row["sloMet"]) for row in run.step_results] == [(0, True)] * 2
