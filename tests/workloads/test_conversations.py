from collections import Counter

import numpy as np
import pytest

from benchtask.planning.load import InstanceLoad
from benchtask.planning.shard import Shard
from benchtask.spec.workload import Distribution
from benchtask.workloads.distributions import create_rng, sample_distribution
from tests.support.cli import run_task
from tests.support.scripted_server import (
    build_stream_response,
    encode_event,
    run_server,
    wrap_load_handler,
)
from tests.support.workloads import create_source, resolve_workload, take_requests

pytestmark = pytest.mark.without_server_metrics


def make_workload(**fields):
    defaults = {"count": 1, "sharedPrefixTokens": 10, "ownPrefixTokens": 6, "turns": 3}
    return {"conversations": defaults | {"inputTokens": 5, "outputTokens": 2} | fields}


def get_prompt_words(workload, request_count, **context):
    return [
        request.prompt.split()
        for request in take_requests(create_source(workload, **context), request_count)
    ]


def test_history_grows_until_turn_count_then_resets():
    prompts = get_prompt_words(make_workload(), 4)
    assert [len(prompt) for prompt in prompts] == [21, 28, 35, 21]
    assert prompts[2][:30] == [*prompts[1], "REPLY", "REPLY"]
    assert prompts[3][:10] == prompts[0][:10]
    assert prompts[3][10:16] != prompts[0][10:16]
    assert prompts[3][16:] != prompts[0][16:]


@pytest.mark.parametrize(
    "context_fields",
    [{"shard": Shard(1, 2)}, {"step_number": 2, "stage_index": 1}, {"phase": "ramp"}],
)
def test_user_prefix_differs_across_shards_steps_and_phases(context_fields):
    [first_words], [second_words] = (
        get_prompt_words(make_workload(), 1),
        get_prompt_words(make_workload(), 1, **context_fields),
    )
    assert first_words[:10] == second_words[:10]
    assert first_words[10:16] != second_words[10:16]


def test_new_prefix_each_stage_changes_only_shared_prefix():
    workload = make_workload(repeatPrompts=True, newPrefixEachStage=True)
    first_prompts, second_prompts = (
        get_prompt_words(workload, 6),
        get_prompt_words(workload, 6, step_number=2, stage_index=1),
    )
    assert first_prompts[:3] == first_prompts[3:]
    assert [prompt[10:] for prompt in first_prompts] == [prompt[10:] for prompt in second_prompts]
    assert first_prompts[0][:10] != second_prompts[0][:10]


def test_users_send_round_robin_with_sampled_think_times():
    think_distribution = {"type": "uniform", "min": 0.1, "max": 0.3}
    requests = take_requests(
        create_source(
            make_workload(count=3, thinkDistribution=think_distribution, startAtFirstTurn=True)
        ),
        9,
    )
    assert [request.id for request in requests] == [
        f"conversation-1.{user}.1" for user in (1, 2, 3)
    ] * 3
    assert (
        len({request.think_seconds for request in requests if 0.1 < request.think_seconds < 0.3})
        == 9
    )


def test_sliding_window_removes_oldest_turns():
    prompts = get_prompt_words(make_workload(turns=9, maxPromptTokens=32), 3)
    assert [len(prompt) for prompt in prompts] == [21, 28, 28]
    assert prompts[2][:21] == prompts[1][:16] + prompts[1][23:]


@pytest.mark.parametrize(
    ("fields", "context_limit", "expected_input_tokens"),
    [({"maxPromptTokens": 18}, None, 18), ({}, 20, 21)],
)
def test_prefix_is_truncated_at_end_to_fit_limit(fields, context_limit, expected_input_tokens):
    [full_prompt] = get_prompt_words(make_workload(), 1)
    first_request, second_request = take_requests(
        create_source(make_workload(**fields), context_limit=context_limit), 2
    )
    assert first_request.prompt.split() == full_prompt[:13] + full_prompt[16:]
    assert (first_request.input_tokens, len(second_request.prompt.split())) == (
        expected_input_tokens,
        18,
    )


def test_context_requirement_uses_mean_user_prefix_length():
    long_tailed = {"type": "lognormal", "mean": 100, "stdDev": 100, "min": 1, "max": 99_000}
    [requirement] = resolve_workload(
        make_workload(ownPrefixTokens=None, ownPrefixDistribution=long_tailed)
    ).context_requirements
    assert (requirement.input_tokens, requirement.output_tokens) == (115, 2)


@pytest.mark.parametrize(
    ("distribution", "mean", "std_dev"),
    [
        ({"type": "normal", "mean": 500, "stdDev": 50}, 500, 50),
        ({"type": "lognormal", "mean": 500, "stdDev": 100, "shift": 200}, 500, 100),
        ({"type": "poisson", "mean": 100}, 100, 10),
        ({"type": "skewNormal", "mean": 200, "stdDev": 80, "skew": 2.5}, 259.3, 53.7),
        ({"type": "uniform", "min": 1, "max": 3}, 2, 0.816),
        ({"type": "uniform", "min": 1, "max": 3, "shift": 0.5}, 2.333, 0.745),
    ],
)
def test_samples_have_expected_mean_and_std_dev(distribution, mean, std_dev):
    values = sample_distribution(
        Distribution(**{"min": 0, "max": 9999} | distribution), create_rng(1), 50_000
    )
    assert (np.mean(values), np.std(values)) == pytest.approx((mean, std_dev), rel=0.02)


def count_depths(requests):
    """A first prompt has 21 words, and each turn adds 7."""
    return Counter((len(request.prompt.split()) - 21) // 7 for request in requests)


@pytest.mark.parametrize(
    ("fields", "expected_shares"),
    [
        ({"turns": 4}, [0.25] * 4),
        (
            {"turns": None, "turnsDistribution": {"type": "uniform", "min": 1, "max": 4}},
            [0.4, 0.3, 0.2, 0.1],
        ),
    ],
)
def test_each_round_has_steady_state_depth_distribution(fields, expected_shares):
    user_count = 400
    source = create_source(make_workload(count=user_count, **fields))
    for _ in range(3):
        depth_counts = count_depths(take_requests(source, user_count))
        shares = [depth_counts[depth] / user_count for depth in range(4)]
        assert shares == pytest.approx(expected_shares, abs=0.05)


def test_priming_prompts_contain_history_without_next_turn():
    source = create_source(make_workload(count=9))
    histories = {
        request.request_index: request.prompt.split()[:-1]
        for request in source.properties.priming_requests
    }
    prompts = [request.prompt.split() for request in take_requests(source, 9)]
    assert len(histories) == 5
    assert histories == {
        index: prompt[:-5] for index, prompt in enumerate(prompts) if len(prompt) > 21
    }


@pytest.mark.parametrize("search_load", [InstanceLoad(40, 0, None), InstanceLoad(0, 2.0, None)])
def test_user_count_scales_with_search_load(search_load):
    source = create_source(make_workload(count=4), search_load=search_load)
    assert len({source.next_request().id for _ in range(40)}) == 40


def test_search_distributes_shared_prefix_history_lengths_up_to_limit():
    lengths = {"prefixTokens": 10, "uniqueTokens": 50, "outputTokens": 50, "maxPromptTokens": 2000}
    workload = {
        "sharedPrefix": {"groups": 2, "promptsPerGroup": 20, "reuseHistory": True} | lengths
    }
    requests = take_requests(create_source(workload, search_load=InstanceLoad(4, 0, None)), 40)
    word_counts = [len(request.prompt.split()) for request in requests]
    assert 700 < np.mean(word_counts) < 1100
    assert max(word_counts) <= 2000


def test_ramp_and_measured_phase_share_primed_conversations(tmp_path, simulator):
    workload = make_workload(count=6, ownPrefixTokens=500, turns=1000, maxPromptTokens=100_000)
    stages = [{"concurrency": 6, "requests": 12, "rampSeconds": 0.2}]
    result = run_task(tmp_path, simulator(), workload=workload, stages=stages)
    assert [record["position"] for record in result.records] == list(range(12))
    assert result.step_results[0]["meanInputTokens"] > 2000
    assert result.step_results[0]["cachedPercent"] > 97


@pytest.mark.parametrize("delta", [{"reasoning": " so"}, {"content": ""}])
def test_history_has_expected_length_when_responses_have_no_content(tmp_path, delta):
    def send_response(request):
        token_events = [encode_event(choices=[{"index": 0, "delta": delta}])] * 50
        finish_event = encode_event(choices=[{"index": 0, "delta": {}, "finish_reason": "length"}])
        request.send(
            build_stream_response(
                *token_events, finish_event, encode_event(usage={"completion_tokens": 50})
            )
        )

    with run_server(wrap_load_handler(send_response)) as server:
        run_task(
            tmp_path,
            server.url,
            target={"model": "m", "api": "chat"},
            workload=make_workload(outputTokens=50),
            stages=[{"concurrency": 1, "requests": 3}],
        )
    responses = server.load_bodies[-1]["messages"][1::2]
    assert [len(message["content"].split()) for message in responses] == [50, 50]
