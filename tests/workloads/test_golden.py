"""Pins the requests, labels and comparison keys of every workload type for a fixed seed.

A failure means that a pinned `seed` sends other prompts than before, or that stored baselines no
longer match. Add entries to golden.json for a new workload, and do not change the existing ones.
"""

import hashlib
import itertools
import json
from pathlib import Path

import pytest

from benchtask.planning.load import InstanceLoad
from benchtask.planning.shard import Shard
from tests.support.trace_replay import make_block_rows, make_block_trace
from tests.support.workloads import create_source, resolve_workload, take_requests

GOLDEN_VALUES = json.loads(Path(__file__).with_name("golden.json").read_text())
REQUEST_COUNT = 12
NORMAL_DISTRIBUTION = {"type": "normal", "mean": 20, "stdDev": 6, "min": 4, "max": 40}
UNIFORM_DISTRIBUTION = {"type": "uniform", "min": 2, "max": 6}
LOGNORMAL_DISTRIBUTION = {"type": "lognormal", "mean": 9, "stdDev": 4, "min": 1, "max": 30}
POISSON_DISTRIBUTION = {"type": "poisson", "mean": 8, "min": 1, "max": 20}
SKEW_NORMAL_DISTRIBUTION = {
    "type": "skewNormal",
    "mean": 10,
    "stdDev": 4,
    "skew": 2,
    "min": 1,
    "max": 30,
}
SHARED_PREFIX = {
    "groups": 2,
    "promptsPerGroup": 2,
    "prefixDistribution": NORMAL_DISTRIBUTION,
    "uniqueDistribution": POISSON_DISTRIBUTION,
    "outputDistribution": UNIFORM_DISTRIBUTION,
}
SHARED_HISTORY = SHARED_PREFIX | {"reuseHistory": True, "maxPromptTokens": 200}
CONVERSATIONS = {
    "count": 3,
    "turnsDistribution": UNIFORM_DISTRIBUTION,
    "sharedPrefixTokens": 10,
    "ownPrefixDistribution": NORMAL_DISTRIBUTION,
    "inputDistribution": SKEW_NORMAL_DISTRIBUTION,
    "outputDistribution": UNIFORM_DISTRIBUTION,
    "thinkDistribution": LOGNORMAL_DISTRIBUTION,
}
PROMPT_ROWS = [{"prompt": f"prompt {index}", "temperature": index} for index in range(7)]
SESSION_ROWS = [{"turns": [f"turn {index}"] * (1 + index % 3)} for index in range(7)]


def make_dataset(rows, **fields):
    source = {"inline": "\n".join(map(json.dumps, rows))}
    return {"dataset": {"source": source, "outputTokens": 3, **fields}}


WORKLOADS = {
    "fixed_length": {"fixedLength": [{"inputTokens": 32, "outputTokens": 8}]},
    "fixed_length_distributions": {
        "fixedLength": [
            {"inputDistribution": NORMAL_DISTRIBUTION, "outputDistribution": LOGNORMAL_DISTRIBUTION}
        ]
    },
    "shared_prefix": {"sharedPrefix": SHARED_PREFIX},
    "shared_prefix_repeated": {"sharedPrefix": SHARED_PREFIX | {"repeatPrompts": True}},
    "shared_prefix_history": {"sharedPrefix": SHARED_HISTORY},
    "shared_prefix_resent": {
        "sharedPrefix": SHARED_HISTORY | {"resendPrefix": True, "repeatPrompts": True}
    },
    "conversations": {"conversations": CONVERSATIONS},
    "conversations_repeated": {"conversations": CONVERSATIONS | {"repeatPrompts": True}},
    "conversations_sliding": {
        "conversations": CONVERSATIONS
        | {"maxPromptTokens": 80, "newPrefixEachStage": True, "startAtFirstTurn": True}
    },
    "dataset": make_dataset(PROMPT_ROWS, shuffle=False),
    "dataset_shuffled": make_dataset(PROMPT_ROWS, shuffle=True),
    "dataset_sessions": make_dataset(SESSION_ROWS, shuffle=True),
    "canary": {"canary": {"inputTokens": 100}},
    "trace": make_block_trace(make_block_rows(7)),
}
STEP_CONTEXTS = [
    {},
    {"step_number": 5, "stage_index": 2, "target_index": 1, "context_limit": 300},
    {"search_load": InstanceLoad(4, 0, None)},
]


def get_request_fields(request):
    return [
        request.request_index,
        request.prompt,
        request.input_tokens,
        request.min_input_tokens,
        request.output_tokens,
        request.think_seconds,
        request.id,
        request.extra_body,
        request.cache_salt,
        request.is_repeated,
    ]


def compute_request_digest(workload, phase):
    digest = hashlib.sha256()
    shards = [(0, 1), (0, 3), (2, 3)]
    for api, shard, context in itertools.product(("completions", "chat"), shards, STEP_CONTEXTS):
        source = create_source(
            workload, 2, api=api, shard=Shard(shard[0], shard[1]), phase=phase, **context
        )
        requests = [
            *(source.properties.priming_requests or ()),
            *take_requests(source, REQUEST_COUNT),
        ]
        fields = [get_request_fields(request) for request in requests]
        digest.update(json.dumps([fields, float(source.properties.start_spread_seconds)]).encode())
    return digest.hexdigest()[:16]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("phase", ["warmup", "ramp", "measured"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_requests_match_golden_digest(name, phase):
    assert compute_request_digest(WORKLOADS[name], phase) == GOLDEN_VALUES[name][phase]


@pytest.mark.parametrize("name", WORKLOADS)
def test_label_and_key_match_golden_values(name):
    [point] = resolve_workload(WORKLOADS[name]).plan.points
    assert point.label == GOLDEN_VALUES[name]["label"]
    assert point.key == GOLDEN_VALUES[name]["key"]
