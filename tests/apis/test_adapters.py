"""The Responses, Messages, embeddings and rerank adapters, with responses recorded from vLLM."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchtask.apis.answer import AnswerDetector
from benchtask.apis.encoder import RequestEncoder
from benchtask.apis.options import ApiOptions
from benchtask.errors import InvalidInputError
from benchtask.metrics.error_cause import ErrorCause
from benchtask.spec.target import ApiType, Target
from benchtask.transport.config import ClientConfig
from benchtask.transport.sse import EventStreamParser
from benchtask.worker.target_config import select_api
from benchtask.workloads.request_source import RequestInput

RECORDINGS = Path(__file__).parent / "wire"
RECORDED_TEXT = "I'm sorry for the confusion, but"
HEAD = b"HTTP/1.1 200 OK\r\n\r\n"
NS_PER_READ = 10_000_000
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
IMAGE_PART = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CONVERSATION = [
    {"role": "system", "content": "rules"},
    {"role": "user", "content": [{"type": "text", "text": "question"}, IMAGE_PART]},
    {"role": "assistant", "content": [{"type": "text", "text": "wait"}], "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "result"},
]
PARAMETERS = {
    "max_tokens": 9,
    "tools": [TOOL],
    "tool_choice": {"type": "function", "function": {"name": "f"}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": {}}},
}


def encode_request(api, prompt="a b", *, keep_text=True, options=None, **fields):
    api_options = ApiOptions(model="m", api=ApiType(api), **options or {})
    encoder = RequestEncoder(ClientConfig("http://h/v1"), api_options, "run", keep_text)
    return encoder.encode_request(RequestInput(request_index=0, prompt=prompt, **fields))


def build_body(api, prompt="a b", **fields):
    return json.loads(encode_request(api, prompt, **fields).payload.partition(b"\r\n\r\n")[2])


def decode_reads(api, reads, **fields):
    """Return the response that `reads` make up. Read n arrives at n times NS_PER_READ."""
    context = encode_request(api, **fields)
    for read_number, data in enumerate(reads, 1):
        if context.handler.on_data(data, read_number * NS_PER_READ):
            return context.response
    context.handler.on_close(None)
    return context.response


def decode_recording(name, read_size=2**20, **fields):
    data = (RECORDINGS / f"vllm-{name}.response").read_bytes()
    reads = [data[start : start + read_size] for start in range(0, len(data), read_size)]
    return decode_reads(name.partition("-")[0], reads, **fields)


def encode_event(name, **fields):
    return f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode()


def encode_delta(api, text, *, is_reasoning=False):
    if api == "responses":
        text_type = "reasoning_text" if is_reasoning else "output_text"
        return encode_event(f"response.{text_type}.delta", delta=text)
    if api == "messages":
        text_type = "thinking" if is_reasoning else "text"
        return encode_event("content_block_delta", delta={text_type: text})
    delta = {"reasoning" if is_reasoning else "content": text}
    return f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode()


def encode_end(api, output_tokens):
    usage = {"input_tokens": 5, "output_tokens": output_tokens}
    if api == "responses":
        return encode_event("response.incomplete", response={"usage": usage})
    if api == "messages":
        return encode_event("message_delta", delta={"stop_reason": "max_tokens"}, usage=usage)
    return b'data: {"usage": {"completion_tokens": %d}}\n\ndata: [DONE]\n\n' % output_tokens


@pytest.mark.parametrize("read_size", [7, 150, 2**20])
@pytest.mark.parametrize("name", ["responses", "responses-stream", "messages", "messages-stream"])
def test_recorded_response_has_server_counts(name, read_size):
    response = decode_recording(name, read_size)
    assert (response.error_cause, response.finish_reason) == (None, "length")
    assert (response.input_tokens, response.output_tokens, response.cached_tokens) == (36, 8, 0)
    assert "".join(response.text_chunks) == RECORDED_TEXT
    assert len(response.chunk_timestamps_ns) == (8 if response.is_streamed else 1)
    assert (response.answer_ns, response.reasoning_tokens) == (response.chunk_timestamps_ns[0], 0)


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_recorded_stream_that_ends_during_reasoning_has_no_answer(api):
    response = decode_recording(f"{api}-reasoning-stream")
    assert "".join(response.reasoning_chunks) == RECORDED_TEXT
    assert (response.error_cause, response.answer_ns, response.reasoning_tokens) == (None, 0, 8)


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_recorded_tool_call_is_assembled(api):
    [call] = decode_recording(f"{api}-tool-stream").tool_calls
    assert call["id"].startswith("chatcmpl-tool-")
    assert call["function"] == {"name": "get_weather", "arguments": '[\n    {\n        "name'}


@pytest.mark.parametrize(("name", "cached_tokens"), [("miss", 0), ("hit", 256)])
def test_messages_input_tokens_include_cache_reads_and_writes(name, cached_tokens):
    response = decode_recording(f"messages-cache-{name}-stream")
    assert (response.input_tokens, response.cached_tokens) == (331, cached_tokens)


def test_messages_usage_keeps_counts_that_final_event_omits():
    usage = {"input_tokens": 3, "cache_read_input_tokens": 40, "output_tokens": 1}
    start = encode_event("message_start", message={"content": [], "usage": usage})
    end = encode_event(
        "message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 2}
    )
    response = decode_reads("messages", [HEAD, start, encode_delta("messages", "a"), end])
    assert (response.input_tokens, response.cached_tokens, response.output_tokens) == (43, 40, 2)


@pytest.mark.parametrize(
    ("api", "ending", "expected_cause"),
    [
        ("responses", b"", ErrorCause.DISCONNECTED),
        ("responses", b"data: [DONE]\n\n", ErrorCause.DISCONNECTED),
        ("responses", encode_event("error", message="failed"), ErrorCause.ERROR_EVENT),
        ("responses", b'data: {"error": {"message": "failed"}}\n\n', ErrorCause.ERROR_EVENT),
        ("responses", encode_event("response.failed", response={}), ErrorCause.ABORTED),
        ("messages", b"", ErrorCause.DISCONNECTED),
        ("messages", encode_event("error", error={"message": "failed"}), ErrorCause.ERROR_EVENT),
        ("messages", b"event: error\ndata: {}\n\n", ErrorCause.ERROR_EVENT),
    ],
)
def test_stream_without_successful_end_fails(api, ending, expected_cause):
    delta = encode_delta(api, "a")
    for reads in ([HEAD, delta, ending], [HEAD, delta + ending]):
        assert decode_reads(api, reads).error_cause == expected_cause


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_named_events_are_not_parsed_line_by_line(api, monkeypatch):
    monkeypatch.setattr(EventStreamParser, "_parse_lines", None)
    delta = encode_delta(api, "a")
    context = encode_request(api, keep_text=False)
    for data in (HEAD, encode_event("ping") + delta, delta, delta * 3):
        context.handler.on_data(data, NS_PER_READ)
    assert len(context.response.chunk_timestamps_ns) == 5


@pytest.mark.parametrize("keep_text", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_answer_starts_at_first_text_after_reasoning(api, keep_text):
    reasoning = [encode_delta(api, "r", is_reasoning=True)] * 3
    answer = [encode_delta(api, text) for text in ("\n\n", "a", "b")]
    reads = [HEAD, *reasoning, *answer, encode_end(api, 6)]
    response = decode_reads(api, reads, keep_text=keep_text)
    assert list(response.chunk_timestamps_ns) == [number * NS_PER_READ for number in range(2, 8)]
    assert (response.answer_ns, response.reasoning_tokens) == (6 * NS_PER_READ, 4)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_only_tokens_that_share_a_read_with_later_events_have_timing_error(api):
    context = encode_request(api)
    context.handler.on_request_start(
        SimpleNamespace(
            has_kernel_timestamps=True,
            send_error_ns=0,
            measure_read_error=lambda: 7,
            set_read_mode=lambda **_: None,
        )
    )
    delta = encode_delta(api, "a")
    start = b"data: {}\n\n" if api == "chat" else encode_event("ping")
    for read_number, data in enumerate(
        [HEAD, start + delta, delta, delta * 2, encode_end(api, 4)], 1
    ):
        context.handler.on_data(data, read_number * NS_PER_READ)
    context.handler.on_close(None)
    assert context.response.chunk_errors_ns == {2: 7}


def test_stream_with_reasoning_is_not_batched():
    context = encode_request("chat", output_tokens=100)
    context.response.batch_selector = lambda response: True
    context.handler.on_data(HEAD + encode_delta("chat", "r", is_reasoning=True), NS_PER_READ)
    assert context.response.batch_selector is None


@pytest.mark.parametrize(
    ("texts", "expected_index"),
    [
        (["a"], 0),
        (["<", "b>"], 1),
        (["\n", "<think>", "a", "</think>", "\n", "b"], 5),
        (["<th", "ink", ">a</", "think", ">", "b"], 5),
        (["<think>a</think>b"], 0),
        (["<think>", "a", "b"], None),
    ],
)
def test_detector_finds_answer_after_think_tags(texts, expected_index):
    detector = AnswerDetector()
    indexes = (index for index, text in enumerate(texts) if detector.is_answer(text))
    assert next(indexes, None) == expected_index


@pytest.mark.parametrize(("api", "input_tokens"), [("embeddings", 9), ("rerank", 15)])
def test_recorded_batch_needs_one_item_for_each_input(api, input_tokens):
    response = decode_recording(api, 1000, batch=["a b", "c d"])
    assert (response.error_cause, response.input_count) == (None, 2)
    assert (response.input_tokens, response.output_tokens) == (input_tokens, None)
    response = decode_recording(api, batch=["a b", "c d", "e f"])
    assert response.error_message == "the response has 2 vectors or scores, expected 3"


@pytest.mark.parametrize(
    ("api", "body", "extra_body", "expected_cause"),
    [
        ("embeddings", {"data": [{"embedding": "AAAA"}] * 2}, {}, None),
        ("embeddings", {"data": [{"embedding": [1]}, {"embedding": []}]}, {}, "bad"),
        ("embeddings", {"data": [{"embedding": [1]}, {"embedding": None}]}, {}, "bad"),
        ("rerank", [{"score": 0}, {"score": 1}], {}, None),
        ("rerank", {"results": [{"relevance_score": 1}]}, {"top_n": 1}, None),
        ("rerank", {"results": [{"relevance_score": 1}]}, {}, "bad"),
    ],
)
def test_item_count_is_checked(api, body, extra_body, expected_cause):
    reads = [HEAD, json.dumps(body).encode()]
    response = decode_reads(api, reads, batch=["a b", "c d"], options={"extra_body": extra_body})
    assert response.error_cause == (expected_cause and ErrorCause.BAD_RESPONSE)


@pytest.mark.parametrize(
    ("api", "length_field", "forcing_fields"),
    [
        ("responses", "max_output_tokens", {"ignore_eos": True}),
        ("messages", "max_tokens", {"min_tokens": 7}),
    ],
)
def test_output_length_is_forced_unless_disabled(api, length_field, forcing_fields):
    natural_body = build_body(api, output_tokens=7, options={"ignore_eos": False})
    assert natural_body[length_field] == 7
    assert natural_body.keys().isdisjoint(forcing_fields)
    assert build_body(api, output_tokens=7) == natural_body | forcing_fields
    assert encode_request(api, output_tokens=7).response.forced_token_count == 7


def test_responses_body_converts_chat_format():
    image = {"type": "input_image", "image_url": IMAGE_PART["image_url"]["url"], "detail": "auto"}
    assert build_body("responses", CONVERSATION, extra_body=PARAMETERS) == {
        "model": "m",
        "stream": True,
        "store": False,
        "max_output_tokens": 9,
        "tools": [{"type": "function", "name": "f", "parameters": {"type": "object"}}],
        "tool_choice": {"type": "function", "name": "f"},
        "text": {"format": {"type": "json_schema", "name": "s", "schema": {}}},
        "input": [
            {"role": "system", "content": "rules"},
            {"role": "user", "content": [{"type": "input_text", "text": "question"}, image]},
            {"role": "assistant", "content": "wait"},
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"a": 1}'},
            {"type": "function_call_output", "call_id": "c", "output": "result"},
        ],
    }


def test_messages_body_converts_chat_format():
    def build_block(text):
        return {"type": "text", "text": text}

    source = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    call = {"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [build_block("result")]}
    assert build_body("messages", CONVERSATION, extra_body=PARAMETERS | {"stop": "end"}) == {
        "model": "m",
        "stream": True,
        "max_tokens": 9,
        "stop_sequences": ["end"],
        "tools": [{"name": "f", "input_schema": {"type": "object"}}],
        "tool_choice": {"type": "tool", "name": "f"},
        "output_config": {"format": {"type": "json_schema", "schema": {}}},
        "system": [build_block("rules")],
        "messages": [
            {
                "role": "user",
                "content": [build_block("question"), {"type": "image", "source": source}],
            },
            {"role": "assistant", "content": [build_block("wait"), call]},
            {"role": "user", "content": [result]},
        ],
    }


def test_rerank_pairs_are_as_long_as_generated_texts():
    body = build_body("rerank", batch=["a b c d", "e f g h i j"])
    assert (body["query"], body["documents"]) == ("a b", ["c d", "g h i j"])


def test_messages_default_limit_leaves_room_for_chat_template():
    assert 3000 < build_body("messages", options={"context_limit": 4096})["max_tokens"] < 3900


def test_url_selects_only_apis_that_generate_tokens():
    assert select_api(Target(url="http://h/v1/messages"), ApiType.CHAT) is ApiType.MESSAGES
    with pytest.raises(InvalidInputError, match="api: embeddings"):
        select_api(Target(url="http://h/v1/embeddings"), ApiType.CHAT)
