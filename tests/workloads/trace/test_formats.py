"""Each trace format gives the recorded times, lengths, prefixes and dependencies."""

from pathlib import Path

import pytest

from benchtask.errors import InvalidInputError
from tests.support.trace_files import get_fields, load_rows, make_row

RECORDS_0_1 = Path(__file__).parents[2] / "formats" / "0.1.0" / "records.jsonl"


def test_mooncake_matches_prefixes_by_path(tmp_path):
    rows = [
        make_row(1000, 1100, hash_ids=[1, 2, 3]),
        make_row(2500, 1500, hash_ids=["1", 2.0, 2**64]),
        make_row(3000, 1000, hash_ids=[9, 2]),
        make_row(4000, 1100, hash_ids=[1, 2, 3]),
    ]
    trace = load_rows(tmp_path, rows)
    assert (trace.metadata.format, trace.metadata.block_tokens) == ("mooncake", 512)
    assert get_fields(trace, "start_seconds") == [0, 1.5, 2, 3]
    assert get_fields(trace, "ideal_cached_tokens") == [0, 1024, 0, 1100]


@pytest.mark.parametrize("block_tokens", [16, 64, 1024])
def test_block_size_is_detected(tmp_path, block_tokens):
    rows = [make_row(0, 9 * block_tokens + 3, hash_ids=list(range(10)))]
    assert load_rows(tmp_path, rows).metadata.block_tokens == block_tokens


def test_mooncake_session_appends_new_input_to_history(tmp_path):
    rows = [
        make_row(0, 600, session_id="a", hash_ids=[1, 2]),
        {"session_id": "a", "delay": 2500, "input_length": 50, "output_length": 5},
    ]
    _, second_turn = load_rows(tmp_path, rows)[0].requests
    assert second_turn.extends_history
    assert (second_turn.input_tokens, second_turn.history_tokens) == (660, 610)
    assert (second_turn.dependencies, second_turn.think_seconds) == ([0], 2.5)


def test_mooncake_session_with_cumulative_ids_is_not_appended(tmp_path):
    rows = [
        make_row(0, 600, session_id="a", hash_ids=[1, 2]),
        make_row(9000, 1100, session_id="a", hash_ids=[1, 3, 4]),
    ]
    assert get_fields(load_rows(tmp_path, rows), "input_tokens") == [600, 1100]


def test_mooncake_literal_prompts(tmp_path):
    messages = [{"role": "user", "content": "b"}]
    rows = [
        {"timestamp": 0, "text_input": "a", "extra": {"temperature": 0}},
        {"timestamp": 1, "messages": messages, "output_length": 3},
        {"timestamp": 2, "payload": {"messages": messages, "max_tokens": 4, "stream": False}},
    ]
    trace = load_rows(tmp_path, rows)
    assert get_fields(trace, "prompt") == ["a", messages, messages]
    assert get_fields(trace, "extra_body") == [{"temperature": 0}, None, {"max_tokens": 4}]
    assert trace.statistics.ideal_cached_percent is None


def test_bailian_turns_are_whole_prompts_that_wait_for_their_parent(tmp_path):
    rows = [
        make_row(9, 60, chat_id=3, parent_chat_id=1, hash_ids=[1, 2, 5, 6]),
        make_row(0.5, 40, chat_id=1, parent_chat_id=-1, hash_ids=[1, 2, 3]),
        make_row(10, 50, chat_id=4, parent_chat_id=1, hash_ids=[1, 2, 5, 7]),
        make_row(2, 16, chat_id=8, parent_chat_id=7, hash_ids=[1]),
    ]
    trace = load_rows(tmp_path, rows)
    assert [session.id for session in trace] == ["1", "8"]
    assert get_fields(trace, "input_tokens") == [40, 60, 50, 16]
    assert get_fields(trace, "dependencies") == [[], [0], [0], []]
    assert get_fields(trace, "ideal_cached_tokens") == [0, 32, 48, 16]


def test_azure_columns_are_read_by_name(tmp_path):
    trace = load_rows(
        tmp_path,
        "TIMESTAMP,NumImages,ContextTokens,GeneratedTokens\r\n"
        "2023-11-16 18:15:46.6805900,0,770,491\r\n2023-11-16 18:15:50.9951690,16,949,126",
    )
    assert get_fields(trace, "input_tokens") == [770, 949]
    assert get_fields(trace, "start_seconds") == [0, 4.314579]
    assert "without their images" in trace.metadata.warnings[0].message


def test_burstgpt_skips_failed_rows_and_links_sessions(tmp_path):
    trace = load_rows(
        tmp_path,
        "Timestamp,Session ID,Elapsed time,Request tokens,Response tokens,Log Type\n"
        "500.0,a,4,90,44,Conversation log\n502,,0,0,0,API log\n510,a,1,30,9,Conversation log\n",
    )
    assert get_fields(trace, "start_seconds") == [0, 10]
    assert get_fields(trace, "dependencies") == [[], [0]]
    assert trace.metadata.skipped_request_count == 1


def make_weka_request(seconds, think_seconds):
    times = {"t": seconds, "api_time": 2, "think_time": think_seconds}
    return {"type": "n", "in": 130, "out": 5, "hash_ids": [1, 2], **times}


def test_weka_subagent_ends_at_its_marker_and_is_joined(tmp_path):
    inner_requests = [make_weka_request(0, 0), make_weka_request(5, 3)]
    subagent = {"type": "subagent", "t": 10, "duration_ms": 7000, "requests": inner_requests}
    entries = [make_weka_request(0, 0), subagent, make_weka_request(14, 12)]
    session = {"id": "s", "block_size": 64, "hash_id_scope": "local", "requests": entries}
    trace = load_rows(tmp_path, [session, session])
    assert get_fields(trace, "start_seconds") == [0, 3, 8, 14] * 2
    assert get_fields(trace, "dependencies") == [[], [0], [1], [0, 2]] * 2
    assert get_fields(trace, "think_seconds") == [None, 1, 3, 4] * 2
    assert get_fields(trace, "ideal_cached_tokens") == [0, 128, 128, 128] * 2


def test_otel_spans_wait_for_those_that_had_ended(tmp_path):
    attributes = {
        "gen_ai.input.messages": '[{"role": "user", "content": "a"}]',
        "gen_ai.output.text": "twelve chars",
    }
    spans = [
        {
            "start_time": f"2026-02-25T10:00:0{start}",
            "end_time": f"2026-02-25T10:00:0{end}",
            "attributes": attributes,
        }
        for start, end in [(0, 1), (2, 5), (3, 6), (8, 9)]
    ]
    trace = load_rows(tmp_path, [{"trace_id": "t", "spans": spans}])
    assert get_fields(trace, "dependencies") == [[], [0], [0], [1, 2]]
    assert get_fields(trace, "think_seconds") == [None, 1, 2, 2]
    assert get_fields(trace, "output_tokens") == [3] * 4


def make_otlp_span(operation, messages):
    values = {
        "gen_ai.operation.name": {"stringValue": operation},
        "gen_ai.input.messages": {"stringValue": messages},
        "gen_ai.usage.input_tokens": {"intValue": "70"},
        "gen_ai.usage.output_tokens": {"intValue": "9"},
    }
    return {
        "traceId": "ab",
        "startTimeUnixNano": "1772013600000000000",
        "endTimeUnixNano": "1772013601500000000",
        "attributes": [{"key": key, "value": value} for key, value in values.items()],
    }


def test_otlp_reads_only_model_calls(tmp_path):
    messages = (
        '[{"role": "user", "parts": [{"type": "text", "content": "a"}]},'
        ' {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "r"}]}]'
    )
    spans = [make_otlp_span("invoke_agent", messages), make_otlp_span("chat", messages)]
    trace = load_rows(tmp_path, [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}])
    [request] = trace[0].requests
    assert (request.input_tokens, request.output_tokens, request.duration_seconds) == (70, 9, 1.5)
    assert request.prompt == [
        {"role": "user", "content": "a"},
        {"role": "tool", "tool_call_id": "c", "content": "r"},
    ]


def test_records_use_the_wall_clock(tmp_path):
    record = {"position": 0, "startMs": 0, "inputTokens": 32, "outputTokens": 8}
    rows = [
        {"step": 1, "startTime": "2027-01-08T09:30:00.25Z", **record},
        {"step": 2, "startTime": "2027-01-08T09:30:07Z", **record},
    ]
    assert get_fields(load_rows(tmp_path, rows), "start_seconds") == [0, 6.75]


def test_steps_of_0_1_records_follow_each_other(tmp_path):
    record = {"position": 0, "startMs": 100, "e2eMs": 900, "inputTokens": 32, "outputTokens": 8}
    trace = load_rows(tmp_path, [{"step": 1, **record}, {"step": 2, **record}])
    assert get_fields(trace, "start_seconds") == [0, 1]
    assert load_rows(tmp_path, RECORDS_0_1.read_text()).statistics.input_tokens.total == 640


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("Export of Monday\n\nTime MS;Prompt Tokens;OSL\n1500;8;2\n\n0;7;1\n", {}),
        ("time\tisl\tosl\n0\t7\t1\n1,5\t8.0\t2\n", {"timeUnit": "s"}),
        (
            "a,b,c\n0,7,1\n1500000,8,2\n",
            {
                "timeUnit": "us",
                "columns": {"timestamp": "a", "inputTokens": "b", "outputTokens": "c"},
            },
        ),
    ],
)
def test_table_spellings_give_one_replay(tmp_path, content, settings):
    trace = load_rows(tmp_path, content, **settings)
    assert get_fields(trace, "start_seconds") == [0, 1.5]
    assert get_fields(trace, "context_tokens") == [8, 10]


@pytest.mark.parametrize(
    ("content", "settings", "expected_message"),
    [
        ([make_row(0, 7)], {}, "line 1: .* Set trace.timeUnit"),
        ([make_row(1.7e9, 7, hash_ids=[1])], {}, "Set trace.timeUnit"),
        ([make_row(0.25, 7, hash_ids=[1])] * 2, {}, "may be seconds"),
        ([make_row(0, 1000, hash_ids=[1] * 10)], {}, "Set trace.blockTokens"),
        ([make_row(0, 600, hash_ids=[1, 2, 3])], {"blockTokens": 512}, "too many"),
        ([make_row(0, 7, session_id=1)] * 2, {"timeUnit": "s"}, "trace.inputIncludesHistory"),
        ("time_ms,isl,osl\n1,7,1\n,7,1\n", {}, "line 3: found no timestamp"),
        ("time,ts,isl,osl\n1,1,7,1\n", {}, "trace.columns.timestamp"),
        ("time_ms,isl,length\n1,7,1\n", {}, "trace.columns.outputTokens"),
        ("time_ms,isl,osl\n1,7,\n", {}, "line 2: expected a length in osl"),
        ("time_ms,isl,osl\n1,,7\n", {}, "line 2: expected a length in isl"),
        ("isl,osl\n7,1\n", {"endSeconds": 5}, "found no timestamps"),
        ("time_ms,isl,osl\n1,7,1\n", {"startSeconds": 5}, "lasts 0.000 s"),
    ],
)
def test_ambiguous_trace_is_refused(tmp_path, content, settings, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        load_rows(tmp_path, content, **settings)
