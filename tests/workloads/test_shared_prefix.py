import tracemalloc
from collections import Counter

import pytest

from benchtask.planning.shard import Shard
from benchtask.workloads.request_source import BLOCKED
from tests.support.workloads import create_source, make_response, resolve_workload, take_requests

UNIFORM_DISTRIBUTION = {"type": "uniform", "min": 10, "max": 200}


def make_workload(**fields):
    defaults = {"prefixTokens": 20, "uniqueTokens": 8, "outputTokens": 4}
    return {"sharedPrefix": {"groups": 3, "promptsPerGroup": 4} | defaults | fields}


def count_prefixes(**context):
    return Counter(
        tuple(request.prompt.split()[:20])
        for request in take_requests(create_source(make_workload(), **context), 12)
    )


def test_each_user_sends_one_request_per_round_with_exact_lengths():
    requests = take_requests(
        create_source(make_workload(), template_tokens=5, shard=Shard(0, 2)), 12
    )
    assert {
        (len(request.prompt.split()), request.input_tokens, request.output_tokens)
        for request in requests
    } == {(28, 33, 4)}
    assert len({request.id for request in requests}) == 12
    assert resolve_workload(make_workload()).plan.session_count == 12
    assert [request.request_index for request in requests] == list(range(0, 24, 2))
    assert list(count_prefixes().values()) == [4, 4, 4]


def test_shards_steps_and_phases_share_only_prefixes():
    contexts = [{}, {"shard": Shard(1, 2)}, {"step_number": 2, "stage_index": 1}, {"phase": "ramp"}]
    assert all(count_prefixes(**context) == count_prefixes() for context in contexts)
    requests = [
        request
        for context in contexts
        for request in take_requests(create_source(make_workload(), **context), 50)
    ]
    assert len({tuple(request.prompt.split()[20:]) for request in requests}) == 200


@pytest.mark.parametrize("context_fields", [{"target_index": 1}, {"seed": 8}, {"phase": "warmup"}])
def test_prefixes_differ_across_targets_seeds_and_warmup(context_fields):
    assert count_prefixes(**context_fields).keys().isdisjoint(count_prefixes())


def test_sampled_lengths_are_equal_across_targets():
    unset_constants = dict.fromkeys(("prefixTokens", "uniqueTokens", "outputTokens"))
    distributions = dict.fromkeys(
        ("prefixDistribution", "uniqueDistribution", "outputDistribution"), UNIFORM_DISTRIBUTION
    )
    workload = make_workload(**unset_constants, **distributions)

    def get_lengths(**context):
        return [
            (len(request.prompt.split()), request.input_tokens, request.output_tokens)
            for request in take_requests(create_source(workload, **context), 30)
        ]

    first_lengths = get_lengths(target_index=0, step_number=1)
    second_lengths = get_lengths(target_index=1, step_number=2)
    assert first_lengths == second_lengths
    assert len(set(first_lengths)) == 30
    assert all(word_count == input_tokens for word_count, input_tokens, _ in first_lengths)


def test_repeat_prompts_cycles_through_one_shared_pool():
    def get_prompts(**context):
        return [
            request.prompt
            for request in take_requests(
                create_source(make_workload(repeatPrompts=True), **context), 24
            )
        ]

    assert get_prompts()[:12] == get_prompts()[12:]
    assert get_prompts(step_number=2, stage_index=1) == get_prompts()
    assert len({*get_prompts(), *get_prompts(shard=Shard(1, 2))}) == 12


def test_source_blocks_during_turn_and_omits_failed_turn_from_history():
    source = create_source(make_workload(groups=1, promptsPerGroup=2, reuseHistory=True))
    first_request = source.next_request()
    source.next_request()
    assert source.next_request() is BLOCKED
    source.on_response(first_request, make_response(" one two", 2))
    failed_request = source.next_request()
    assert failed_request.id == first_request.id
    assert failed_request.input_tokens is None
    assert source.next_request() is BLOCKED
    source.on_response(failed_request, None)
    third_request = source.next_request()
    assert third_request.prompt.startswith(f"{first_request.prompt} one two ")
    assert len(third_request.prompt.split()) == 28 + 2 + 8
    assert third_request.prompt != failed_request.prompt


def test_chat_history_alternates_user_and_assistant_messages():
    workload = make_workload(groups=1, promptsPerGroup=1, reuseHistory=True)
    first_request, second_request = take_requests(create_source(workload, api="chat"), 2)
    assert second_request.prompt[:2] == [
        *first_request.prompt,
        {"role": "assistant", "content": " REPLY" * 4},
    ]
    user_messages = second_request.prompt[::2]
    assert [message["role"] for message in user_messages] == ["user", "user"]
    assert [len(message["content"].split()) for message in user_messages] == [28, 8]


@pytest.mark.parametrize(
    ("fields", "context_limit", "expected_lengths"),
    [
        ({}, 70, [28, 40, 52, 28, 40]),
        ({"maxPromptTokens": 45}, 1000, [28, 40, 28, 40, 28]),
        ({"resendPrefix": True, "repeatPrompts": True}, 110, [28, 60, 92, 28, 60]),
        ({}, 32, [28] * 5),
    ],
)
def test_history_resets_before_exceeding_limit(fields, context_limit, expected_lengths):
    workload = make_workload(groups=1, promptsPerGroup=1, reuseHistory=True, **fields)
    requests = take_requests(create_source(workload, context_limit=context_limit), 5)
    assert [len(request.prompt.split()) for request in requests] == expected_lengths


def test_history_has_default_limit_without_context_limit():
    workload = make_workload(groups=1, promptsPerGroup=1, reuseHistory=True, outputTokens=500)
    requests = take_requests(create_source(workload), 30)
    assert 3000 < max(len(request.prompt.split()) for request in requests) < 4200


def test_chat_history_reserves_tokens_for_template_and_retokenization():
    workload = make_workload(groups=1, promptsPerGroup=1, reuseHistory=True)
    source = create_source(workload, template_tokens=30, api="chat", context_limit=300)
    context_lengths = []
    for _ in range(20):
        request = source.next_request()
        texts = [message["content"] for message in request.prompt]
        token_count = sum(3 * text.count("\ufffd") or len(text.split()) for text in texts)
        context_lengths.append(30 + token_count + 6 * (len(texts) - 1) + request.output_tokens)
        source.on_response(request, make_response("\ufffd" * 4, 4))
    assert 200 < max(context_lengths) <= 300


def test_prefix_cache_memory_is_bounded(monkeypatch):
    monkeypatch.setattr("benchtask.workloads.prefixes.MAX_CACHED_TOKENS", 100_000)
    tracemalloc.start()
    try:
        source = create_source(make_workload(groups=1000, prefixTokens=20_000))
        assert {source.next_request().input_tokens for _ in range(200)} == {20_008}
        _, peak_bytes = tracemalloc.get_traced_memory()
        assert peak_bytes < 5_000_000  # Caching all 200 prefixes would take 20 MB.
    finally:
        tracemalloc.stop()
