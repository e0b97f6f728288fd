"""Tests the requests of a trace, and their order."""

import math
from dataclasses import replace
from itertools import batched, pairwise

import pytest

from benchtask.errors import InvalidInputError
from benchtask.planning.shard import Shard, WorkerShare
from benchtask.spec.load import Stage
from benchtask.spec.target import ApiType
from benchtask.workloads.corpus import load_corpus
from benchtask.workloads.request_source import BLOCKED, EXHAUSTED, RequestInput, ResponseOutput
from benchtask.workloads.text_generator import TextGenerator
from benchtask.workloads.trace.prompts import BlockTextGenerator
from tests.support.trace_replay import (
    assert_recorded_prefixes,
    count_shared_items,
    make_agent_trace,
    make_block_rows,
    make_block_trace,
    make_trace,
)
from tests.support.workloads import (
    DEFAULT_CONTEXT,
    create_source,
    make_response,
    resolve_workload,
    take_requests,
)

ROWS = make_block_rows(30)
TRACE = make_block_trace(ROWS)
HISTORY_ROWS = [
    {"session_id": "a\r\nb: é", "timestamp": 0, "input_length": 50, "output_length": 10},
    {"session_id": "a\r\nb: é", "delay": 4000, "input_length": 20, "output_length": 10},
    {"session_id": "a\r\nb: é", "delay": 6000, "input_length": 30, "output_length": 10},
]
HISTORY_TRACE = make_trace(HISTORY_ROWS, format="mooncake")


def drain_source(source):
    requests = []
    while isinstance(request := source.next_request(), RequestInput):
        requests.append(request)
    return requests


@pytest.mark.parametrize(("instance_count", "worker_count"), [(1, 1), (3, 2)])
def test_shards_send_each_row_once_with_its_length_and_prefixes(instance_count, worker_count):
    requests = []
    for instance_index in range(instance_count):
        for worker_index in range(worker_count):
            worker = WorkerShare(index=worker_index, count=worker_count, period=worker_count)
            shard = Shard(index=instance_index, count=instance_count, worker=worker)
            requests += drain_source(create_source(TRACE, stage=Stage(speedup=2), shard=shard))
    requests.sort(key=lambda request: request.request_index)
    assert_recorded_prefixes(ROWS, [request.prompt for request in requests])
    assert [request.recorded.planned_seconds for request in requests] == pytest.approx(
        [row["timestamp"] / 2000 for row in ROWS]
    )


def test_corpus_prompts_have_the_recorded_lengths_and_prefixes(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text(" ".join(f"é{index}" for index in range(5000)))
    corpus = load_corpus(path, None, 0)
    text_generator = replace(TextGenerator.from_tokenizer(None), corpus=corpus)
    source = resolve_workload(TRACE).workload.create_source(text_generator, DEFAULT_CONTEXT)
    prompts = [request.prompt for request in take_requests(source, len(ROWS))]
    assert_recorded_prefixes(ROWS, prompts)
    assert " ".join(prompts[0].split()[3:32]) in corpus.text


def test_template_tokens_count_towards_the_recorded_length():
    request = create_source(TRACE, template_tokens=7).next_request()
    assert len(request.prompt.split()) + 7 == request.input_tokens == ROWS[0]["input_length"]


def test_length_follows_the_tokens_per_word():
    text_generator = replace(TextGenerator.from_tokenizer(None), tokens_per_word=1.3)
    generator = BlockTextGenerator(text_generator, 16, "seed")
    assert len(generator.generate_text(13_000, "row", list(range(500))).split()) == 10_000


def test_blocks_with_one_predecessor_all_differ():
    generator = BlockTextGenerator(TextGenerator.from_tokenizer(None), 16, "seed")
    words = generator.generate_text(16 * 5000, "row", list(range(5000))).split()
    assert len(set(batched(words, 16, strict=True))) == 5000


@pytest.mark.parametrize(
    "trace",
    [
        make_block_trace(ROWS[:1]),
        make_trace([{"timestamp": 0, "text_input": "a b c d e f"}], format="mooncake"),
    ],
    ids=["generated", "literal"],
)
def test_text_is_new_for_each_run_step_phase_and_pass(trace):
    prompts = [request.prompt for request in take_requests(create_source(trace), 2)]
    for context_fields in ({"run_id": "other"}, {"step_number": 2}, {"phase": "warmup"}):
        prompts.append(create_source(trace, **context_fields).next_request().prompt)
    assert len({tuple(prompt.split()[:4]) for prompt in prompts}) == 5


def test_stage_without_stop_condition_ends_after_one_pass():
    source = create_source(TRACE, stage=Stage(concurrency=4), request_limit=len(ROWS))
    assert [request.output_tokens for request in drain_source(source)] == list(range(1, 31))
    assert source.next_request() is EXHAUSTED


def test_subagents_run_together_and_their_parent_waits_for_both():
    source = create_source(make_agent_trace(), stage=Stage(speedup=2))

    def complete_request(request, seconds):
        source.set_elapsed_seconds(seconds)
        source.on_response(request, make_response(" a"))
        return source.get_next_due_seconds()

    [parent] = drain_source(source)
    assert complete_request(parent, 10) == 10.5
    first, other = drain_source(source)
    assert (first.output_tokens, other.output_tokens) == (2, 4)
    assert complete_request(first, 20) == 21.5
    [second] = drain_source(source)
    assert complete_request(second, 30) == math.inf
    assert source.next_request() is BLOCKED
    assert complete_request(other, 40) == 42
    [last] = drain_source(source)
    assert source.next_request() is EXHAUSTED
    assert len({request.session_id for request in (parent, first, other, second, last)}) == 1


def test_local_block_ids_are_shared_only_within_a_session():
    source = create_source(make_agent_trace())
    first_turn, next_pass = source.next_request(), source.next_request()
    source.on_response(first_turn, make_response(" a"))
    words = first_turn.prompt.split()
    assert count_shared_items(words, source.next_request().prompt.split()) == 64
    assert count_shared_items(words, next_pass.prompt.split()) == 0


@pytest.mark.parametrize(
    "response",
    [make_response(" REPLY" * 10, 10), make_response(" REPLY" * 4, 4), make_response("", 10), None],
    ids=["recorded length", "short", "hidden", "failed"],
)
def test_follow_up_turns_have_the_recorded_length(response):
    source = create_source(HISTORY_TRACE)
    requests = []
    for _ in HISTORY_ROWS:
        requests.append(source.next_request())
        source.on_response(requests[-1], response)
    assert [len(request.prompt.split()) for request in requests] == [50, 80, 120]
    assert requests[2].prompt.startswith(requests[1].prompt + (response.text if response else ""))
    assert [request.think_seconds for request in requests] == [4, 6, 0]
    assert requests[0].session_id.isalnum()


@pytest.mark.parametrize(
    "first_turn",
    [{"input_length": 50}, {"text_input": "word " * 50, "output_length": 40}],
    ids=["no output length", "no input length"],
)
def test_new_input_keeps_its_length_after_an_unrecorded_length(first_turn):
    rows = [{"session_id": HISTORY_ROWS[0]["session_id"], "timestamp": 0} | first_turn]
    source = create_source(make_trace(rows + HISTORY_ROWS[1:], format="mooncake"))
    requests = []
    word_counts = []
    for _ in HISTORY_ROWS:
        requests.append(source.next_request())
        word_counts.append(len(requests[-1].prompt.split()))
        source.on_response(requests[-1], ResponseOutput(" REPLY" * 40, "", 40, word_counts[-1]))
    assert [later - earlier for earlier, later in pairwise(word_counts)] == [40 + 20, 40 + 30]
    assert (requests[2].input_tokens, requests[2].recorded.input_tokens) == (None, None)


def test_chat_template_does_not_accumulate_over_turns():
    source = create_source(HISTORY_TRACE, template_tokens=3, api=ApiType.CHAT)
    token_counts = []
    for _ in HISTORY_ROWS:
        request = source.next_request()
        messages = request.prompt
        if isinstance(messages, str):
            messages = [{"content": messages}]
        token_counts.append(1 + sum(2 + len(message["content"].split()) for message in messages))
        source.on_response(request, ResponseOutput(" REPLY" * 10, "", 10, token_counts[-1]))
    assert token_counts == [50, 81, 121]


def test_chat_messages_are_refused_for_the_completions_api():
    trace = make_trace([{"messages": [{"role": "user", "content": "a"}]}], format="mooncake")
    with pytest.raises(InvalidInputError, match="api: completions"):
        resolve_workload(trace, target={"url": "http://127.0.0.1:1", "api": "completions"})


@pytest.mark.parametrize(
    "workload",
    [
        {"fixedLength": [{"inputTokens": 8, "outputTokens": 8}]},
        make_trace([{"input_length": 8, "output_length": 8}], format="mooncake"),
    ],
)
def test_speedup_requires_timestamps(workload):
    with pytest.raises(InvalidInputError, match=r"speedup requires .*trace"):
        resolve_workload(workload, stages=[{"speedup": 2, "durationSeconds": 1}])
