"""The canary's prompts, and the validation of checks before any load."""

import json

import pytest

from benchtask.checks.canary_codes import find_codes
from benchtask.errors import InvalidInputError
from benchtask.planning.shard import Shard
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.manifest import parse_spec
from benchtask.workloads.resolve import resolve_task
from tests.support.workloads import create_source, take_requests

FIXED_LENGTH = {"fixedLength": [{"inputTokens": 8, "outputTokens": 8}]}
CANARY = {"canary": {"inputTokens": 1000}}
INVALID_FORMAT = {"response_format": {"type": "json_schema", "json_schema": {"schema": 5}}}
CORRECT_SLO = {"minCorrectPercent": 99}


def make_dataset(row, **settings):
    return {"dataset": {"source": {"inline": json.dumps({"prompt": "a"} | row)}, **settings}}


def test_each_canary_has_a_new_code_at_a_random_depth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    contexts = [{"shard": Shard(0, 2)}, {"shard": Shard(1, 2)}, {"run_id": "another"}]
    requests = [
        request
        for context in contexts
        for request in take_requests(create_source(CANARY, **context), 20)
    ]
    assert all(find_codes(request.prompt) == request.expected_texts for request in requests)
    assert len({request.expected_texts[0] for request in requests}) == len(requests)
    depths = [item.prompt.index(item.expected_texts[0]) / len(item.prompt) for item in requests]
    assert min(depths) < 0.2 < 0.8 < max(depths)


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"slo": CORRECT_SLO}, "no response would be checked"),
        (
            {
                "workload": {
                    "mix": [
                        {"name": "a", "workload": CANARY},
                        {"name": "b", "workload": FIXED_LENGTH, "slo": CORRECT_SLO},
                    ]
                }
            },
            "class b: slo.minCorrectPercent",
        ),
        (
            {"target": {"url": "http://127.0.0.1:1", "extraBody": INVALID_FORMAT}},
            "extraBody: the JSON schema of the response is invalid",
        ),
        ({"workload": make_dataset(INVALID_FORMAT)}, "line 1: the JSON schema"),
        ({"workload": make_dataset({}, expectedColumn="answer")}, "no row has a value in answer"),
    ],
)
def test_invalid_check_is_rejected_before_load(fields, expected_message, tmp_path):
    defaults = {
        "target": {"url": "http://127.0.0.1:1"},
        "workload": FIXED_LENGTH,
        "stages": [{"concurrency": 2, "requests": 2}],
    }
    with pytest.raises(InvalidInputError, match=expected_message):
        resolve_task(parse_spec(defaults | fields), SourceFetcher(tmp_path, tmp_path))


def test_inference_perf_response_format_is_translated(tmp_path):
    lengths = {"min": 10, "max": 100, "mean": 50, "std_dev": 10}
    schema = {"type": "object", "required": ["age"]}
    config = {
        "load": {"stages": [{"rate": 1, "duration": 3}]},
        "api": {"type": "chat", "response_format": {"name": "person", "json_schema": schema}},
        "data": {
            "type": "synthetic",
            "input_distribution": lengths,
            "output_distribution": lengths,
        },
    }
    workload = {"inferencePerf": {"inline": json.dumps(config)}}
    fields = {"target": {"url": "http://127.0.0.1:1"}, "workload": workload, "slo": CORRECT_SLO}
    task = resolve_task(parse_spec(fields), SourceFetcher(tmp_path, tmp_path))
    [target] = task.spec.all_targets
    response_format = {"type": "json_schema", "json_schema": {"name": "person", "schema": schema}}
    assert (target.api, target.extra_body) == ("chat", {"response_format": response_format})
