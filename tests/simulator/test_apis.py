import json
import ssl

import httpx
import pytest
import trustme

from benchtask.errors import InvalidInputError
from benchtask.simulator.apis.table import API_HANDLERS
from benchtask.simulator.text import generate_output_words
from benchtask.spec.target import ApiType

MESSAGES = [{"role": "user", "content": "hello there"}]
STREAM_FIELDS = {"stream": True, "stream_options": {"include_usage": True}}
TLS_CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Avoids loading the CA bundle on each call.


def post_request(url, headers=None, **body):
    path = "/v1/chat/completions" if "messages" in body else "/v1/completions"
    return httpx.post(url + path, json=body, headers=headers, verify=TLS_CONTEXT, timeout=60)


def parse_events(response):
    *chunks, done_event, remainder = response.text.split("\n\n")
    assert (done_event, remainder) == ("data: [DONE]", "")
    return [json.loads(chunk.removeprefix("data: ")) for chunk in chunks]


def test_every_api_has_a_handler():
    assert API_HANDLERS.keys() == set(ApiType)


def test_chat_stream_sends_role_then_tokens_then_usage(simulator):
    url = simulator()
    response = post_request(
        url, {"X-Request-Id": "x"}, messages=MESSAGES, max_tokens=3, **STREAM_FIELDS
    )
    role, *tokens, usage = parse_events(response)
    choices = [token["choices"][0] for token in tokens]
    assert role["id"] == "chatcmpl-x"
    assert role["choices"][0]["delta"] == {"role": "assistant", "content": ""}
    assert [choice["delta"]["content"].strip() for choice in choices] == generate_output_words(
        "hello there", 3
    )
    assert [choice["finish_reason"] for choice in choices] == [None, None, "length"]
    assert usage["choices"] == []
    assert usage["usage"] == {
        "prompt_tokens": 5,
        "completion_tokens": 3,
        "total_tokens": 8,
        "prompt_tokens_details": {"cached_tokens": 0},
    }
    [(headers, body)] = url.requests
    assert (headers["x-request-id"], body["messages"]) == ("x", MESSAGES)


def test_stream_omits_usage_by_default(simulator):
    chunks = parse_events(post_request(simulator(), prompt="a", max_tokens=2, stream=True))
    assert [chunk["choices"][0]["text"].strip() for chunk in chunks] == generate_output_words(
        "a", 2
    )


@pytest.mark.parametrize(
    ("body", "count", "reason"),
    [
        ({"prompt": "hello there"}, 16, "length"),
        ({"prompt": "hello there", "max_completion_tokens": 3}, 16, "length"),
        ({"prompt": "hello there", "max_tokens": None}, 16, "length"),
        ({"prompt": "hello there", "max_tokens": 1000}, None, "stop"),
        ({"prompt": "hello there", "max_tokens": 70}, None, "stop"),
        ({"prompt": "hello there", "max_tokens": 70, "ignore_eos": True}, 70, "length"),
        ({"prompt": "hello there", "max_tokens": 70, "min_tokens": 70}, 70, "length"),
        ({"prompt": "hello there", "max_tokens": 500, "ignore_eos": True}, 98, "length"),
        ({"messages": MESSAGES}, None, "stop"),
        ({"messages": MESSAGES, "max_tokens": 9, "max_completion_tokens": 3}, 3, "length"),
    ],
)
def test_output_length_follows_vllm(simulator, body, count, reason):
    [choice] = post_request(simulator(max_model_len=100, itl_ms=0), **body).json()["choices"]
    text = choice["text"] if "prompt" in body else choice["message"]["content"]
    assert (text.split(), choice["finish_reason"]) == (
        generate_output_words("hello there", count),
        reason,
    )


def test_output_differs_between_prompts():
    assert (
        len({tuple(generate_output_words(f"prompt {index}", 8)) for index in range(1000)}) == 1000
    )


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"prompt": "a", "model": "other"}, 404, "`other` does not exist"),
        ({"prompt": "a " * 10, "stream": True}, 400, "maximum context length is 10 tokens"),
        ({"prompt": ""}, 400, "non-empty"),
        ({"prompt": "a", "max_tokens": 0}, 400, "max_tokens"),
        ({"prompt": "a", "max_tokens": 50, "min_tokens": 50}, 400, "min_tokens"),
        ({"prompt": "a", "stream_options": {}}, 400, "stream=True"),
        ({"messages": []}, 400, "messages"),
    ],
)
def test_invalid_request_returns_vllm_error(simulator, body, status, message):
    response = post_request(simulator(max_model_len=10), **body)
    assert response.status_code == response.json()["error"]["code"] == status
    assert message in response.json()["error"]["message"]


def test_api_key_is_required_only_under_v1(simulator):
    url = simulator(api_key="right")
    rejected_response = post_request(url, {"Authorization": "Bearer wrong"}, prompt="a")
    assert (rejected_response.status_code, rejected_response.json()) == (
        401,
        {"error": "Unauthorized"},
    )
    assert post_request(url, {"Authorization": "Bearer right"}, prompt="a").is_success
    with httpx.Client(base_url=url) as client:
        paths = ["/v1/models", "/health", "/version", "/metrics"]
        assert [client.get(path).status_code for path in paths] == [401, 200, 200, 200]


def test_chat_only_disables_completions(simulator):
    url = simulator(chat_only=True)
    assert post_request(url, prompt="a").json() == {"detail": "Not Found"}
    assert post_request(url, messages=MESSAGES).is_success


def test_injected_failures_are_seeded_and_exclude_probes(simulator):
    def get_statuses(max_tokens):
        url = simulator(fail_percent=50)
        return [post_request(url, prompt="a", max_tokens=max_tokens).status_code for _ in range(10)]

    first_statuses = get_statuses(2)
    assert set(first_statuses) == {200, 500}
    assert get_statuses(2) == first_statuses
    assert set(get_statuses(1)) == {200}


def test_server_accepts_million_token_prompt(simulator):
    response = post_request(simulator(max_model_len=2**20), prompt="word " * 10**6, max_tokens=1)
    assert response.json()["usage"]["prompt_tokens"] == 10**6


def test_token_count_ignores_tokenizer_truncation(simulator, tmp_path):
    tokenizer = {
        "version": "1.0",
        "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": {"?": 0, "a": 1}, "unk_token": "?"},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    response = post_request(simulator(tokenizer=tmp_path), prompt="a,a,a")
    assert response.json()["usage"]["prompt_tokens"] == 5


def test_server_supports_https(simulator, tmp_path):
    authority = trustme.CA()
    client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(client_context)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert")
    certificate.private_key_pem.write_to_path(tmp_path / "key")
    url = simulator(tls_cert=tmp_path / "cert", tls_key=tmp_path / "key")
    [model] = httpx.get(url + "/v1/models", verify=client_context).json()["data"]
    assert url.startswith("https://")
    assert (model["id"], model["max_model_len"]) == ("simulated", 131072)


@pytest.mark.parametrize("setting", ["tokenizer", "tls_cert", "tls_key"])
def test_missing_file_error_names_option(simulator, tmp_path, setting):
    with pytest.raises(InvalidInputError, match="--" + setting.replace("_", "-")):
        simulator(**{setting: tmp_path / "absent"})
