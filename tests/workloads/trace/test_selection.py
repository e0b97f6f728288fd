"""The window, the gap limit and the context limit of a trace, and its description."""

import random

import pytest

from benchtask.errors import InvalidInputError, RunError
from benchtask.spec.trace import Trace
from benchtask.workloads.trace import session_store
from benchtask.workloads.trace.context_limit import apply_context_limit
from benchtask.workloads.trace.description import describe_trace
from benchtask.workloads.trace.formats.table import TableReader
from benchtask.workloads.trace.prefix_tree import PrefixTree
from tests.support.trace_files import get_fields, load_rows, make_row


def make_settings(**settings):
    return Trace.model_validate({"source": {"inline": "a"}, **settings})


@pytest.mark.parametrize("seed", range(2))
def test_window_of_unsorted_rows_stores_only_its_requests(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(session_store, "MAX_TRACE_REQUESTS", 3)
    rows = [make_row(100 + index, 1 + index) for index in range(20)]
    random.Random(seed).shuffle(rows)
    trace = load_rows(tmp_path, rows, timeUnit="s", startSeconds=5, endSeconds=8)
    assert get_fields(trace, "input_tokens") == [6, 7, 8]
    assert get_fields(trace, "start_seconds") == [0, 1, 2]
    with pytest.raises(InvalidInputError, match="over 3 requests"):
        load_rows(tmp_path, rows, timeUnit="s")


@pytest.mark.parametrize(
    "last_line",
    [
        "",
        ",,",
        "time,isl,osl",
        "3,77,1",
        "-2,77,1",
        "90,7",
        "90,7,1,1",
        "x,7,1",
        ",7,1",
        "1e12,7,1",
    ],
)
def test_skipping_csv_rows_changes_no_result_or_error(tmp_path, monkeypatch, last_line):
    lines = ["time,isl,osl", *(f"{index},{index + 1},1" for index in range(9)), last_line]

    def load_window():
        try:
            trace = load_rows(
                tmp_path, "\n".join(lines), timeUnit="s", startSeconds=2, endSeconds=5
            )
        except InvalidInputError as error:
            return str(error)
        return get_fields(trace, "line_number"), trace.metadata.warnings

    actual = load_window()
    monkeypatch.setattr(TableReader, "create_skip_predicate", lambda _self, _names: None)
    assert actual == load_window()


def test_window_omits_turns_whose_history_is_outside_it(tmp_path):
    rows = [
        make_row(0, 7, session_id="a", hash_ids=[1]),
        make_row(6000, 8, session_id="a", hash_ids=[2]),
        make_row(7000, 9, session_id="b", hash_ids=[3]),
    ]
    assert get_fields(load_rows(tmp_path, rows, startSeconds=5), "input_tokens") == [9]


def test_delayed_turn_follows_a_turn_outside_the_window(tmp_path):
    rows = [
        make_row(0, 1, session_id="a"),
        make_row(6000, 2, session_id="b"),
        make_row(20_000, 3, session_id="b"),
        make_row(None, 4, session_id="a", delay=7000),
        make_row(None, 5, session_id="b", delay=1000),
    ]
    settings = {"timeUnit": "ms", "inputIncludesHistory": True, "startSeconds": 5, "endSeconds": 9}
    trace = load_rows(tmp_path, rows, **settings)
    assert get_fields(trace, "input_tokens") == [2, 4]
    assert get_fields(trace, "start_seconds") == [0, 1]


@pytest.mark.parametrize("partition_turn_count", [5, 1000])
def test_session_turns_outside_the_window_are_not_selected(
    tmp_path, monkeypatch, partition_turn_count
):
    monkeypatch.setattr(session_store, "MAX_TRACE_REQUESTS", 6)
    monkeypatch.setattr(session_store, "PARTITION_TURN_COUNT", partition_turn_count)
    rows = [make_row(index // 3 * 1000, 7, session_id=index) for index in range(20)]
    rows += [make_row(None, 9, session_id=index, delay=500) for index in range(20)]
    trace = load_rows(tmp_path, rows, format="mooncake", startSeconds=3, endSeconds=4)
    assert [session.id for session in trace] == ["9", "10", "11"]
    assert get_fields(trace, "start_seconds") == [0, 0.5] * 3
    assert get_fields(trace, "input_tokens") == [7, 26] * 3
    with pytest.raises(InvalidInputError, match="over 6 requests"):
        load_rows(tmp_path, rows, format="mooncake", startSeconds=3, endSeconds=5)


def test_max_gap_shortens_only_longer_gaps(tmp_path):
    rows = [make_row(seconds, 7) for seconds in (0, 1, 500, 500, 502, 900)]
    trace = load_rows(tmp_path, rows, timeUnit="s", maxGapSeconds=10)
    assert get_fields(trace, "start_seconds") == [0, 1, 11, 11, 13, 23]


@pytest.fixture
def long_trace(tmp_path):
    rows = [make_row(0, 1500, hash_ids=[1, 2, 3]), make_row(2000, 600, hash_ids=[1, 4])]
    return load_rows(tmp_path, rows)


def test_request_over_the_context_limit_is_refused_by_default(long_trace):
    assert apply_context_limit(long_trace, make_settings(), 1510) is long_trace
    with pytest.raises(RunError, match=r"1 of 2 requests .* \(line 1 of trace needs 1,510\)"):
        apply_context_limit(long_trace, make_settings(), 1509)


@pytest.mark.parametrize(
    ("policy", "expected_inputs", "expected_hits"),
    [("skip", [600], [0]), ("truncate", [990, 600], [0, 512])],
)
def test_context_policy_updates_ideal_hits(long_trace, policy, expected_inputs, expected_hits):
    settings = make_settings(overContext=policy, contextTokens=1000)
    trace = apply_context_limit(long_trace, settings, 4096)
    assert get_fields(trace, "input_tokens") == expected_inputs
    assert get_fields(trace, "ideal_cached_tokens") == expected_hits


def test_description_gives_totals(long_trace):
    assert describe_trace(long_trace, make_settings(contextTokens=1000)) == [
        "mooncake trace: 2 requests",
        "duration: 2.000 s, mean 1 requests/s, at most 1 in one second",
        "input tokens: 2,100 in total, p50 600, p99 1,500, max 1,500",
        "output tokens: 20 in total, p50 10, p99 10, max 10",
        "ideal cache share: 24.38%, 512 tokens, in blocks of 512",
        "context: up to 1,510 tokens; requests: 1 over 1,000 (overContext: refuse)",
    ]


def test_prefix_tree_agrees_with_a_set_of_prefixes():
    rng = random.Random(0)
    tree = PrefixTree()
    known_prefixes = set()
    for _ in range(500):
        block_ids = rng.choices(range(3), k=rng.randrange(8))
        prefixes = {tuple(block_ids[: index + 1]) for index in range(len(block_ids))}
        assert tree.insert_blocks(block_ids) == len(prefixes & known_prefixes)
        known_prefixes |= prefixes
