"""The wire/ transcripts were recorded from vLLM 0.32 and llama.cpp."""

import gzip
import re
from dataclasses import dataclass, replace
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
    build_stream_response,
    encode_chunk,
    encode_event,
    encode_token_event,
)

WIRE_DIRECTORY = Path(__file__).with_name("wire")
SPLIT_STRIDE_BYTES = 31
LAST_TOKEN = encode_token_event(" b", "stop")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    cause: str | None
    chunk_count: int
    output_tokens: int | None
    text: str
    """The output or the error message. An expected outcome has only a prefix of it."""


RECORDED_RESPONSES = {
    "vllm-chat-stream-usage": Outcome(
        cause=None, chunk_count=5, output_tokens=5, text="Hugging Face:"
    ),
    "vllm-chat-stream-utf8": Outcome(
        cause=None, chunk_count=14, output_tokens=14, text="🙂 你好世界🙂"
    ),
    "vllm-chat-stream-ignore-eos": Outcome(
        cause=None, chunk_count=16, output_tokens=16, text="The capital of France is"
    ),
    "vllm-chat-stream-n2": Outcome(
        cause=None, chunk_count=6, output_tokens=6, text="Color may not"
    ),
    "vllm-chat-stream": Outcome(
        cause=None, chunk_count=5, output_tokens=None, text="Hugging Face:"
    ),
    "vllm-chat": Outcome(cause=None, chunk_count=1, output_tokens=5, text="Hugging Face:"),
    "vllm-completions": Outcome(
        cause=None, chunk_count=1, output_tokens=6, text=" Paris. Paris is the largest"
    ),
    "vllm-completions-stream": Outcome(
        cause=None, chunk_count=6, output_tokens=None, text=" Paris. Paris is the largest"
    ),
    "vllm-completions-stream-utf8": Outcome(
        cause=None, chunk_count=12, output_tokens=12, text="🙂🙂 你好 🙂🙂"
    ),
    "vllm-prefix-cache-hit": Outcome(cause=None, chunk_count=2, output_tokens=2, text="Item "),
    "vllm-error-bad-token-id": Outcome(
        cause="ErrorEvent",
        chunk_count=0,
        output_tokens=None,
        text="Token id 9999999 is out of vocabulary",
    ),
    "vllm-error-engine-died-mid-stream": Outcome(
        cause="ErrorEvent", chunk_count=3, output_tokens=None, text="EngineCore encountered"
    ),
    "vllm-error-unknown-model": Outcome(
        cause="HTTP404",
        chunk_count=0,
        output_tokens=None,
        text="The model `no-such-model` does not",
    ),
    "vllm-error-wrong-key": Outcome(
        cause="HTTP401", chunk_count=0, output_tokens=None, text="Unauthorized"
    ),
    "vllm-options-reasoning-stream": Outcome(
        cause=None, chunk_count=3, output_tokens=8, text="The capital of France is Paris."
    ),
    "vllm-options-reasoning-hidden-stream": Outcome(
        cause=None, chunk_count=1, output_tokens=8, text=""
    ),
    "vllm-options-tool-call-stream": Outcome(cause=None, chunk_count=3, output_tokens=39, text=""),
    "vllm-options-sigterm-mid-stream": Outcome(
        cause="Disconnected", chunk_count=3, output_tokens=None, text="the server closed"
    ),
    "vllm-options-sse-keep-alive-comment": Outcome(
        cause=None, chunk_count=2, output_tokens=2, text=" Item "
    ),
    "vllm-options-stream-interval": Outcome(
        cause=None, chunk_count=4, output_tokens=10, text=" Paris."
    ),
    "vllm-options-error-queue-full-stream": Outcome(
        cause="HTTP503", chunk_count=0, output_tokens=None, text="The engine is currently busy"
    ),
    "llama-cpp-chat-stream-usage": Outcome(
        cause=None, chunk_count=4, output_tokens=5, text="Hugging Face:"
    ),
    "llama-cpp-chat-stream-utf8": Outcome(
        cause=None, chunk_count=7, output_tokens=14, text="🙂 你好世界🙂"
    ),
    "llama-cpp-completions-stream-usage": Outcome(
        cause=None, chunk_count=6, output_tokens=6, text=" Paris. Paris is the largest"
    ),
    "llama-cpp-completions-stream-utf8": Outcome(
        cause=None, chunk_count=7, output_tokens=12, text="🙂🙂 你好 🙂🙂"
    ),
    "llama-cpp-error-context": Outcome(
        cause="HTTP400", chunk_count=0, output_tokens=None, text="request (1101 tokens) exceeds"
    ),
}
HTML_PAGE = b"<html><head><title>502 Bad Gateway</title></head><body>nginx</body></html>"
# Each case is the response, its error cause, its chunk count, and a prefix of its text or message.
SYNTHETIC_RESPONSES = {
    "crlf": (
        build_stream_response(
            *(
                data.replace(b"\n", b"\r\n")
                for data in (encode_token_event(), LAST_TOKEN, DONE_EVENT)
            )
        ),
        None,
        2,
        " a b",
    ),
    "bare cr": (
        build_stream_response(
            *(data.replace(b"\n", b"\r") for data in (encode_token_event(), LAST_TOKEN, DONE_EVENT))
        ),
        None,
        2,
        " a b",
    ),
    "gzip": (
        build_response(200, gzip.compress(LAST_TOKEN + DONE_EVENT), "Content-Encoding: gzip\r\n"),
        "BadReply",
        0,
        "the response has Content-Encoding: gzip",
    ),
    "no space": (
        build_stream_response(
            *(
                data.replace(b": ", b":", 1)
                for data in (encode_token_event(), LAST_TOKEN, DONE_EVENT)
            )
        ),
        None,
        2,
        " a b",
    ),
    "one chunk": (
        build_stream_response(encode_token_event() + LAST_TOKEN + DONE_EVENT),
        None,
        2,
        " a b",
    ),
    "two data lines": (
        build_stream_response(encode_token_event().replace(b", ", b",\ndata: ", 1), LAST_TOKEN),
        None,
        2,
        " a b",
    ),
    "ids and comments": (
        build_stream_response(b": hi\n\nid: 1\nevent: message\n", LAST_TOKEN, DONE_EVENT),
        None,
        1,
        " b",
    ),
    "empty finish event": (
        build_stream_response(encode_token_event(), encode_token_event("", "stop"), DONE_EVENT),
        None,
        1,
        " a",
    ),
    "no last blank line": (
        build_stream_response(encode_token_event(), LAST_TOKEN[:-2]),
        None,
        2,
        " a b",
    ),
    "blank start": (build_stream_response(b"\n\n", LAST_TOKEN[:-2]), None, 1, " b"),
    "index out of range": (
        build_stream_response(encode_event(choices=[{"index": 2**70}])),
        "BadReply",
        0,
        "an event",
    ),
    "continue": (
        b"HTTP/1.1 100 Continue\r\n\r\n" + build_stream_response(LAST_TOKEN, DONE_EVENT),
        None,
        1,
        " b",
    ),
    "until close": (
        b"HTTP/1.0 200 OK\r\n\r\n" + encode_token_event() + LAST_TOKEN + DONE_EVENT,
        None,
        2,
        " a b",
    ),
    "closed after done": (
        build_stream_response(LAST_TOKEN, DONE_EVENT)[: -len(LAST_CHUNK)],
        None,
        1,
        " b",
    ),
    "tokens after done": (
        build_stream_response(LAST_TOKEN, DONE_EVENT, encode_token_event()),
        None,
        1,
        " b",
    ),
    "truncated": (
        build_stream_response(encode_token_event(), LAST_TOKEN)[: -len(LAST_CHUNK)],
        "Disconnected",
        2,
        "the server closed",
    ),
    "ended early": (
        build_stream_response(encode_token_event(), encode_token_event()),
        "Disconnected",
        2,
        "the stream ended with no",
    ),
    "only done": (build_stream_response(DONE_EVENT), "NoTokens", 0, "the response ended"),
    "empty": (build_response(200, b""), "NoTokens", 0, "the response ended"),
    "aborted": (
        build_stream_response(encode_token_event(), encode_token_event("", "abort"), DONE_EVENT),
        "Aborted",
        1,
        "the server ended",
    ),
    "legacy error": (
        build_stream_response(encode_event(object="error", message="oom"), DONE_EVENT),
        "ErrorEvent",
        0,
        "oom",
    ),
    "named error": (
        build_stream_response(encode_token_event(), b"event: error\ndata: oom\n\n"),
        "ErrorEvent",
        1,
        "oom",
    ),
    "non-streaming error": (
        build_response(200, {"error": {"message": "oom"}}),
        "ErrorEvent",
        0,
        "oom",
    ),
    "invalid json": (
        build_stream_response(encode_token_event(), b"data: {invalid\n\n", LAST_TOKEN),
        "BadReply",
        1,
        "an event",
    ),
    "gateway": (build_response(502, HTML_PAGE), "HTTP502", 0, "502 Bad Gateway"),
    "login page": (
        build_response(200, HTML_PAGE),
        "BadReply",
        0,
        "the response body is an HTML page",
    ),
    "redirect": (build_response(307, b"", "Location: /in\r\n"), "HTTP307", 0, "a redirect to /in"),
    "not http": (b"SSH-2.0-OpenSSH\r\n", "BadReply", 0, "the response is not valid HTTP"),
}


def parse_reads(reads, keep_text=True):
    """Parse `reads`, with each one's position as its timestamp, and then close the connection."""
    response, parser = create_parser(keep_text)
    for received_ns, data in enumerate(reads, 1):
        if data and parser.on_data(data, received_ns):
            return response
    parser.on_close(None)
    return response


def get_outcome(reads):
    response = parse_reads(reads)
    return Outcome(
        cause=response.error_cause,
        chunk_count=len(response.chunk_timestamps_ns),
        output_tokens=response.output_tokens,
        text=response.error_message
        if response.error_cause
        else "".join(response.reasoning_chunks + response.text_chunks),
    )


def list_split_offsets(data):
    """Return the offsets near a line break or a multibyte character, and a sample of the others."""
    matches = re.finditer(rb"[\r\n\x80-\xff]", data)
    offsets = {match.start() + distance for match in matches for distance in (-1, 0, 1, 2)}
    return sorted(offsets.union(range(0, len(data), SPLIT_STRIDE_BYTES)))


def parse_at_splits(data, offsets):
    """Return the outcome of `data`, and assert that it does not depend on the read boundaries."""
    outcome = get_outcome([data])
    for offset in offsets:
        assert get_outcome([data[:offset], data[offset:]]) == outcome
    assert get_outcome([bytes([byte]) for byte in data]) == outcome
    assert len(parse_reads([data], keep_text=False).chunk_timestamps_ns) == outcome.chunk_count
    return outcome


@pytest.mark.parametrize("name", RECORDED_RESPONSES)
def test_parser_decodes_recorded_response_split_at_any_byte(name):
    expected = RECORDED_RESPONSES[name]
    data = (WIRE_DIRECTORY / f"{name}.response").read_bytes()
    outcome = parse_at_splits(data, list_split_offsets(data))
    assert replace(outcome, text=outcome.text[: len(expected.text)]) == expected


@pytest.mark.parametrize("name", SYNTHETIC_RESPONSES)
def test_parser_decodes_synthetic_response_split_at_any_byte(name):
    data, expected_cause, expected_chunk_count, expected_prefix = SYNTHETIC_RESPONSES[name]
    outcome = parse_at_splits(data, range(len(data)))
    assert (outcome.cause, outcome.chunk_count) == (expected_cause, expected_chunk_count)
    assert outcome.text.startswith(expected_prefix)


def test_decoder_timestamps_only_token_chunks_with_their_read_time():
    events = (
        encode_event(choices=[{"delta": {"role": "assistant", "content": ""}}]),
        b": ping\n\n",
        encode_event(
            choices=[{"delta": {"content": ""}}]
        ),  # This token is an incomplete character.
        encode_event(choices=[{"delta": {"content": "é"}}]),
        encode_event(choices=[{"delta": {}, "finish_reason": "length"}]),
        encode_event(choices=[], usage={"completion_tokens": 2}),
        DONE_EVENT,
    )
    assert list(
        parse_reads([STREAM_HEADERS, *map(encode_chunk, events), LAST_CHUNK]).chunk_timestamps_ns
    ) == [4, 5]


@pytest.mark.parametrize(
    ("prefix", "repeated_data", "expected_cause"),
    [
        (STREAM_HEADERS, encode_chunk(b"data: " + b"x" * 2**20), "TooLarge"),
        (STREAM_HEADERS, encode_chunk(b"data: {" + b"x" * 2**20 + b"\n"), "TooLarge"),
        (b"HTTP/1.1 200 OK\r\n\r\n{", b" " * 2**20, "TooLarge"),
        (b"HTTP/1.1 200 OK\r\nx: ", b"x" * 2**16, "TooLarge"),
        (b"HTTP/1.1 500 Error\r\n\r\n", b"x" * 2**16, "HTTP500"),
    ],
    ids=["line", "event", "body", "header", "error"],
)
def test_parser_stops_unbounded_input_at_size_limit(prefix, repeated_data, expected_cause):
    response, parser = create_parser()
    assert any(parser.on_data(data, 1) for data in [prefix] + [repeated_data] * 20)
    assert response.error_cause == expected_cause


BODY_FRAGMENTS = [
    encode_token_event(),
    LAST_TOKEN,
    DONE_EVENT,
    encode_token_event("", "stop"),
    b"data:",
    b"\n",
    b"\r",
    b"{",
    b"\xff",
    b"event: error\n",
]


@given(st.lists(st.sampled_from(BODY_FRAGMENTS) | st.binary(max_size=4), max_size=12), st.data())
def test_parser_outcome_is_independent_of_chunk_framing(fragments, data):
    body = b"".join(fragments)
    offset = data.draw(st.integers(0, len(body)))
    fragmented_response = build_stream_response(*filter(None, fragments))
    bisected_response = build_stream_response(*filter(None, (body[:offset], body[offset:])))
    assert get_outcome([fragmented_response]) == get_outcome([bisected_response])
