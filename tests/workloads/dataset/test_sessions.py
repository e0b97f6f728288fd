import random

import pytest

from benchtask.planning.load import get_instance_load
from benchtask.planning.shard import Shard
from benchtask.workloads.request_source import BLOCKED, EXHAUSTED
from tests.support import cli
from tests.support.datasets import create_dataset_source, format_json_lines
from tests.support.workloads import make_response

pytestmark = pytest.mark.without_server_metrics

COMPLETION_PROBABILITY = 0.3
TURN_COUNTS = [3, 1, 4, 2, 1, 5, 2]
ROWS = [
    {"turns": [f"{row}.{turn}" for turn in range(count)]} for row, count in enumerate(TURN_COUNTS)
]
TURNS = [turn for row in ROWS for turn in row["turns"]]


def get_contents(prompt):
    return [prompt] if isinstance(prompt, str) else [message["content"] for message in prompt]


def drain_source(source, rng):
    """Take all requests, and complete them in random order. Some of them fail."""
    sent_requests = []
    pending_requests = []
    while (request := source.next_request()) is not EXHAUSTED:
        if request is not BLOCKED:
            sent_requests.append(request)
            pending_requests.append(request)
        if request is BLOCKED or rng.random() < COMPLETION_PROBABILITY:
            completed_request = pending_requests.pop(rng.randrange(len(pending_requests)))
            source.on_response(completed_request, rng.choice([None, make_response("response")]))
    return sent_requests


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("instance_count", [1, 3, 9])
def test_one_pass_sends_each_turn_once(resolve_dataset, shuffle, instance_count):
    resolved_task = resolve_dataset(ROWS, shuffle=shuffle, instances=instance_count)
    for seed in range(5):
        sent_requests = []
        for instance_index in range(instance_count):
            request_limit = get_instance_load(
                resolved_task.plan, resolved_task.plan.stages[0], instance_index
            ).request_count
            source = create_dataset_source(
                resolved_task,
                seed=seed,
                shard=Shard(instance_index, instance_count),
                request_limit=request_limit,
            )
            sent_requests += drain_source(source, random.Random(seed))
        turns = sorted(
            (request.request_index, get_contents(request.prompt)[-1]) for request in sent_requests
        )
        assert turns == list(enumerate(TURNS))


@pytest.mark.parametrize("request_limit", [1, 6, 18, 40])
def test_request_limit_truncates_only_the_last_session(resolve_dataset, request_limit):
    sent_requests = drain_source(
        create_dataset_source(resolve_dataset(ROWS), request_limit=request_limit), random.Random(0)
    )
    assert sorted(request.request_index for request in sent_requests) == list(range(request_limit))
    assert all(
        request.is_repeated == (request.request_index >= len(TURNS)) for request in sent_requests
    )


def test_history_has_responses_and_omits_failed_turns(resolve_dataset):
    source = create_dataset_source(resolve_dataset([{"system": "s", "turns": ["a", "b", "c"]}]))
    prompts = []
    for response in (None, "B", "C", "A"):
        request = source.next_request()
        prompts.append("".join(get_contents(request.prompt)))
        source.on_response(request, make_response(response) if response else None)
    assert prompts == ["sa", "sb", "sbBc", "sa"]


def test_sessions_setting_replaces_stored_responses(resolve_dataset):
    turns = [("human", "a"), ("gpt", "x"), ("human", "b"), ("gpt", "y")]
    rows = [{"conversations": [{"from": speaker, "value": text} for speaker, text in turns]}]
    assert get_contents(create_dataset_source(resolve_dataset(rows)).next_request().prompt) == [
        "a",
        "x",
        "b",
    ]
    source = create_dataset_source(resolve_dataset(rows, sessions=True))
    source.on_response(source.next_request(), make_response("A", 1))
    assert get_contents(source.next_request().prompt) == ["a", "A", "b"]


def test_stages_send_each_turn_once_with_ramp_warmup_and_failures(simulator, tmp_path):
    overlong_turn = "word " * 300
    rows = [*ROWS, {"turns": ["7.0", overlong_turn, "7.2"]}]
    (tmp_path / "p.jsonl").write_text(format_json_lines(rows))
    server = simulator(max_model_len=200)
    stages = [{"concurrency": 2}, {"concurrency": 9}, {"rate": 300}]
    stages += [{"concurrency": 2, "rampSeconds": 0.1}, {"rate": 100, "rampSeconds": 0.1}]
    dataset = {"source": {"path": "p.jsonl"}, "outputTokens": 3, "shuffle": True}
    result = cli.run_task(
        tmp_path,
        server,
        workload={"dataset": dataset},
        stages=stages,
        parallelInstances=2,
        warmupRequests=3,
    )
    prompts = {
        headers.get("x-request-id"): get_contents(body["messages"])
        for headers, body in server.requests
    }
    for step in range(1, len(stages) + 1):
        records = [record for record in result.records if record["step"] == step]
        sent_requests = [prompts[record["requestId"]] for record in records]
        assert [prompt[-1] for prompt in sent_requests] == [*TURNS, *rows[-1]["turns"]], (
            result.output
        )
        assert [index for index, record in enumerate(records) if "error" in record] == [
            len(TURNS) + 1
        ]
        assert sent_requests[2] == ["0.0", records[0]["text"], "0.1", records[1]["text"], "0.2"]
