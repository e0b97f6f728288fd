"""Streams with injected arrival times, read through the parser."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.responses import create_parser
from tests.support.scripted_server import (
    DONE_EVENT,
    LAST_CHUNK,
    STREAM_HEADERS,
    build_response,
    encode_chunk,
    encode_event,
)

WIRE_DIRECTORY = Path(__file__).with_name("wire")
NS_PER_MS = 1_000_000


def make_delta(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def make_usage(token_count, **details):
    return {"usage": {"prompt_tokens": 32, "completion_tokens": token_count, **details}}


WORD_DELTA = make_delta(content=" word")
EMPTY_DELTA = make_delta(content="")
MULTI_TOKEN_DELTA = make_delta(content=" word" * 20)
FINISH_DELTA = make_delta("length")
FINISH = (0, FINISH_DELTA)
VLLM_FINISH = (20, {"choices": [{"delta": {}, "finish_reason": "stop", "stop_reason": None}]})


def repeat_event(count, delay_ms=20, payload=WORD_DELTA):
    return [(delay_ms, payload)] * count


def make_final_events(token_count, **details):
    return [FINISH, (0, make_usage(token_count, **details))]


def read_events(events, keep_text=False):
    response, parser = create_parser(keep_text)
    now_ns = 0
    parser.on_data(STREAM_HEADERS, 1)
    for delay_ms, payload in events:
        now_ns += round(delay_ms * NS_PER_MS)
        parser.on_data(encode_chunk(encode_event(**payload)), now_ns)
    assert parser.on_data(encode_chunk(DONE_EVENT) + LAST_CHUNK, now_ns)
    return response


def compute_latencies(response):
    """Return TTFT, TPOT and E2E in milliseconds."""
    assert response.error_cause is None
    ttft_ms = response.chunk_timestamps_ns[0] / NS_PER_MS
    e2e_ms = response.chunk_timestamps_ns[-1] / NS_PER_MS
    divisor = response.count_decode_tokens(
        response.output_tokens or len(response.chunk_timestamps_ns)
    )
    tpot_ms = (e2e_ms - ttft_ms) / divisor if divisor else None
    return ttft_ms, tpot_ms, e2e_ms


SLOW_START = [(600, WORD_DELTA), *repeat_event(39)]
HIDDEN_REASONING = [(620, WORD_DELTA), *repeat_event(9)]
# Each case is a list of (delay in ms, event), and the expected TTFT, TPOT and E2E in ms.
LATENCY_CASES = {
    "keep-alive": ([(1, EMPTY_DELTA), *SLOW_START, *make_final_events(40)], (601, 20, 1381)),
    "keep-alive with no usage": ([(1, EMPTY_DELTA), *SLOW_START, FINISH], (601, 20, 1381)),
    "keep-alive and an EOS with no chunk": (
        [(1, EMPTY_DELTA), *SLOW_START, (20, make_delta("stop")), (0, make_usage(41))],
        (601, 20, 1401),
    ),
    "keep-alive before multi-token chunks": (
        [(1, EMPTY_DELTA), *repeat_event(2, 400, MULTI_TOKEN_DELTA), *make_final_events(40)],
        (401, 21, 801),
    ),
    "trailing keep-alive": (
        [*repeat_event(40), (500, EMPTY_DELTA), *make_final_events(40)],
        (20, 20, 800),
    ),
    "empty first token": (
        [(20, EMPTY_DELTA), *repeat_event(39), *make_final_events(40)],
        (20, 20, 800),
    ),
    "only special tokens": (
        [*repeat_event(40, 20, EMPTY_DELTA), *make_final_events(40)],
        (20, 20, 800),
    ),
    "empty first token and merged chunks in vLLM": (
        [(20, EMPTY_DELTA), *repeat_event(19, 40), VLLM_FINISH, (0, make_usage(40))],
        (20, 20, 800),
    ),
    "unstreamed tail": (
        [*repeat_event(10), (600, FINISH_DELTA), (0, make_usage(40))],
        (20, 20, 800),
    ),
    "late finish after all tokens": (
        [*repeat_event(40), (600, FINISH_DELTA), (0, make_usage(40))],
        (20, 20, 800),
    ),
    "hidden reasoning": (
        [
            *HIDDEN_REASONING,
            *make_final_events(40, completion_tokens_details={"reasoning_tokens": 30}),
        ],
        (620, 20, 800),
    ),
    "hidden reasoning in SGLang": (
        [*HIDDEN_REASONING, *make_final_events(40, reasoning_tokens=30)],
        (620, 20, 800),
    ),
    "usage below the chunk count": ([*repeat_event(40), *make_final_events(4)], (20, 20, 800)),
    "multi-token chunks with running usage": (
        [
            *[(400, WORD_DELTA | make_usage(token_count)) for token_count in (20, 40)],
            *make_final_events(40),
        ],
        (400, 20, 800),
    ),
    "multi-token chunks without running usage": (
        [*repeat_event(2, 400, MULTI_TOKEN_DELTA), *make_final_events(40)],
        (400, 20, 800),
    ),
    "first half in one read": (
        [(400, WORD_DELTA), *repeat_event(19, 0), *repeat_event(20), *make_final_events(40)],
        (400, 20, 800),
    ),
    "buffered": (
        [(800, WORD_DELTA), *repeat_event(39, 0), *make_final_events(40)],
        (800, None, 800),
    ),
    "buffered, in many reads": (
        [(800, WORD_DELTA), *repeat_event(200, 0.05), *make_final_events(201)],
        (800, None, 810),
    ),
    "buffered, with a pause": (
        [
            (800, WORD_DELTA),
            *repeat_event(19, 0),
            (5, WORD_DELTA),
            *repeat_event(19, 0),
            *make_final_events(40),
        ],
        (800, None, 805),
    ),
    "two tokens": ([*repeat_event(2, 3), *make_final_events(2)], (3, 3, 6)),
    "one token": ([(20, WORD_DELTA), *make_final_events(1)], (20, None, 20)),
    "fast model": ([*repeat_event(40, 0.5), *make_final_events(40)], (0.5, 0.5, 20)),
}


@pytest.mark.parametrize("keep_text", [False, True])
@pytest.mark.parametrize("name", LATENCY_CASES)
def test_decoder_yields_expected_ttft_tpot_and_e2e(name, keep_text):
    events, expected = LATENCY_CASES[name]
    assert compute_latencies(read_events(events, keep_text)) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("usage", [[], [(0, make_usage(0))]])
def test_decoder_fails_stream_of_only_keep_alives(usage):
    response = read_events([*repeat_event(4, 50, EMPTY_DELTA), (0, make_delta("stop")), *usage])
    assert response.error_cause == "NoTokens"


def test_output_tokens_are_at_least_the_output_chunks():
    assert read_events([*repeat_event(40), *make_final_events(4)]).output_tokens == 40


@given(
    keep_alive_count=st.integers(0, 3),
    hidden_count=st.integers(0, 30),
    chunk_sizes=st.lists(st.integers(1, 8), min_size=2, max_size=10),
    tail_count=st.integers(0, 30),
)
def test_latencies_are_exact_for_constant_decode_rate(
    keep_alive_count, hidden_count, chunk_sizes, tail_count
):
    events = repeat_event(keep_alive_count, 0, EMPTY_DELTA)
    token_count = hidden_count
    for index, size in enumerate(chunk_sizes):
        token_count += size
        delay_ms = 20 * (size if index else token_count)
        events.append((delay_ms, make_delta(content=" word" * size) | make_usage(token_count)))
    token_count += tail_count
    events += [
        (20 * tail_count, FINISH_DELTA),
        (0, make_usage(token_count, reasoning_tokens=hidden_count)),
    ]
    expected = (20 * (hidden_count + chunk_sizes[0]), 20, 20 * token_count)
    assert compute_latencies(read_events(events)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "reads"), json.loads((WIRE_DIRECTORY / "timing.json").read_text()).items()
)
def test_recorded_tpot_matches_server_timings(name, reads):
    data = (WIRE_DIRECTORY / f"{name}.response").read_bytes()
    response, parser = create_parser()
    offset = 0
    for time_ms, size in reads:
        parser.on_data(data[offset : offset + size], round(time_ms * NS_PER_MS))
        offset += size
    if match := re.search(rb'"mean_itl_ms":([\d.]+)', data):
        expected = float(match[1])
    else:
        expected = float(re.search(rb'"predicted_ms":([\d.]+)', data)[1]) / (
            response.output_tokens - 1
        )
    _, tpot_ms, _ = compute_latencies(response)
    assert tpot_ms == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    "payload",
    [
        make_delta(reasoning=" so"),
        make_delta(reasoning_content=" so"),
        make_delta(reasoning_text=" so"),
        make_delta(thinking=" so"),
        make_delta(thinking_blocks=[{"type": "thinking", "thinking": " so"}]),
        make_delta(reasoning_details=[{"type": "reasoning.text", "text": " so"}]),
        make_delta(reasoning=" so", reasoning_details=[{"text": " so"}]),
        make_delta(content=[{"type": "thinking", "thinking": [{"type": "text", "text": " so"}]}]),
        {"choices": [{"index": 0, "reasoning_content": " so"}]},
    ],
)
def test_decoder_reads_every_reasoning_field(payload):
    content_delta = make_delta(content=[{"type": "text", "text": "yes"}])
    events = [
        *repeat_event(3, 20, payload),
        (20, content_delta),
        *make_final_events(4, reasoning_tokens=3),
    ]
    response = read_events(events, keep_text=True)
    assert ("".join(response.reasoning_chunks), response.text_chunks) == (" so so so", ["yes"])
    assert compute_latencies(response) == compute_latencies(read_events(events)) == (20, 20, 80)


@pytest.mark.parametrize(
    "payload",
    [
        make_usage(1, prompt_tokens_details={"cached_tokens": 16}),
        make_usage(1, input_tokens_details={"cached_tokens": 16}),
        make_usage(1, cached_tokens=16),
        make_usage(1, num_cached_tokens=16),
        make_usage(1, prompt_cache_hit_tokens=16),
        make_usage(1, cache_read_input_tokens=16, prompt_tokens_details={"cached_tokens": 0}),
        make_usage(1) | {"timings": {"cache_n": 16}},
    ],
)
def test_decoder_reads_every_cached_token_field(payload):
    assert read_events([(20, WORD_DELTA), FINISH, (0, payload)]).cached_tokens == 16


def test_decoder_assembles_interleaved_tool_calls():
    fragments = [
        {"index": 0, "id": "a", "function": {"name": "weather", "arguments": '{"city":'}},
        {"index": 1, "id": "b", "function": {"name": "time"}},
        {"index": 0, "function": {"arguments": '"Paris"}'}},
        {"index": 1, "function": {"arguments": "{}"}},
        {"index": 1, "id": "c", "function": {"name": "date", "arguments": {"day": 1}}},
    ]
    events = [(20, make_delta(tool_calls=[fragment])) for fragment in fragments]
    calls = read_events([*events, FINISH], keep_text=True).tool_calls
    assert [(call["id"], *call["function"].values()) for call in calls] == [
        ("a", "weather", '{"city":"Paris"}'),
        ("b", "time", "{}"),
        ("c", "date", '{"day":1}'),
    ]


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ("Retry-After: 5", 5),
        ("Retry-After: 5\r\nretry-after-ms: 250", 0.25),
        ("Date: Fri, 08 Jan 2027 10:00:00 GMT\r\nRetry-After: Fri, 08 Jan 2027 10:00:07 GMT", 7),
        ("Retry-After: Thu, 01 Jan 2015 00:00:00 GMT", 0),
        ("Retry-After: -1", None),
        ("Retry-After: nan", None),
        ("Retry-After: soon", None),
        ("Server: x", None),
    ],
)
def test_parser_reads_retry_after_headers(headers, expected):
    response, parser = create_parser()
    parser.on_data(build_response(429, b"busy", f"{headers}\r\n"), 1)
    assert response.retry_after_seconds == expected
