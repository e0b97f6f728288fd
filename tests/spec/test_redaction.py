"""Which values of a spec are stored, and which are redacted in messages and responses."""

import json
import random
import string
import uuid
from pathlib import Path

import pytest

from benchtask.errors import InvalidInputError
from benchtask.results.run_result import build_result
from benchtask.results.status import Status
from benchtask.spec import credentials
from benchtask.spec.credentials import (
    read_credential,
    redact_registered_secrets,
    register_secret,
    sanitize_message,
)
from benchtask.spec.key_patterns import is_readable
from benchtask.spec.manifest import load_manifest, parse_spec
from benchtask.spec.redaction import redact_spec, register_withheld_values
from benchtask.spec.source import Credential
from benchtask.storage.result_file import read_result

KEY = "Zq7xK2mP9vL4nR8tW3yB6cD1"
EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def isolate_registered_secrets(monkeypatch):
    monkeypatch.setattr(credentials, "_message_secrets", set())
    monkeypatch.setattr(credentials, "_response_secrets", set())


def make_spec(**target):
    return parse_spec(
        {
            "target": {"url": "http://127.0.0.1:1"} | target,
            "workload": {"fixedLength": [{"inputTokens": 8, "outputTokens": 2}]},
            "stages": [{"concurrency": 1, "requests": 1}],
        }
    )


@pytest.mark.parametrize("secret", [KEY, "hunter2", "correct horse", "8675309123"])
@pytest.mark.parametrize(
    "make_target",
    [
        lambda secret: {"extraBody": {"api_key": secret}},
        lambda secret: {"extraBody": {"vendor": [{"anything": secret}]}},
        lambda secret: {"headers": [{"name": "Ocp-Apim-Subscription-Key", "value": secret}]},
        lambda secret: {"headers": [{"name": "Helicone-Auth", "value": f"Bearer {secret}"}]},
        lambda secret: {"headers": [{"name": "name", "value": secret}]},
    ],
)
def test_value_of_unknown_field_is_withheld_from_spec_and_messages(make_target, secret):
    spec = make_spec(**make_target(secret))
    redacted_spec = redact_spec(spec.to_dict())
    assert secret not in json.dumps(redacted_spec)
    assert redact_spec(redacted_spec) == redacted_spec
    register_withheld_values(spec)
    (withheld_value,) = [f"Bearer {secret}"] if "Bearer" in str(make_target(secret)) else [secret]
    assert sanitize_message(f"rejected '{withheld_value}'") == "rejected '[hidden]'"


@pytest.mark.parametrize(
    "url_suffix", ["/{}/v1", "/v1#{}", "/v1?{}", "/v1?{}==", "/v1?a=1&version={}", "/bot1:{}/v1"]
)
def test_key_in_url_is_withheld(url_suffix):
    key = "9f8e7d6c5b4a39281706"
    spec = make_spec(url="https://gateway" + url_suffix.format(key))
    redacted_spec = redact_spec(spec.to_dict())
    assert key not in json.dumps(redacted_spec)
    assert redact_spec(redacted_spec) == redacted_spec
    register_withheld_values(spec)
    assert key not in sanitize_message(f"no route for {key} in {spec.target.url}")


def test_non_secret_values_are_shown():
    spec = make_spec(
        url="https://gateway/staging/llama-3-70b/openai/v1?api-version=2024-10-21",
        model="neuralmagic/Meta-Llama-3.1-8B-Instruct-quantized.w4a16",
        apiKey={"env": "OPENAI_API_KEY", "secret": {"name": "llama-credentials", "key": "token"}},
        headers=[{"name": "anthropic-version", "value": "2023-06-01"}],
        extraBody={
            "temperature": 0.5,
            "stop": ["<|im_end|>"],
            "reasoning_effort": "medium",
            "chat_template_kwargs": {"enable_thinking": False},
        },
    )
    assert redact_spec(spec.to_dict()) == spec.to_dict()


def test_example_task_is_stored_as_written():
    spec = load_manifest(EXAMPLES_DIRECTORY / "conversations.yaml").spec
    assert redact_spec(spec.to_dict()) == spec.to_dict()


def test_fingerprint_distinguishes_values():
    first_marker, repeated_marker, second_marker = (
        redact_spec({"extraBody": {"user": user}})["extraBody"]["user"]
        for user in ("team-a", "team-a", "team-b")
    )
    assert first_marker == repeated_marker != second_marker
    assert len(first_marker) == len("[hidden 123]")


def test_markers_of_release_0_1_are_unchanged():
    stored_fields = {"url": "https://host/v1?[hidden]", "tokenizer": {"inline": "[12 characters]"}}
    assert redact_spec(stored_fields) == stored_fields


def test_reading_a_result_withholds_a_stored_key(tmp_path):
    stored_fields = {"kind": "BenchmarkTask", "metadata": {}, "status": {}}
    path = tmp_path / "task.json"
    path.write_text(
        json.dumps(stored_fields | {"spec": make_spec(extraBody={"api_key": KEY}).to_dict()})
    )
    assert read_result(path).spec["target"]["extraBody"]["api_key"].startswith("[hidden ")


def test_building_a_result_does_not_affect_other_tasks_messages():
    build_result({}, make_spec(extraBody={"user": "production"}), Status(), [])
    assert sanitize_message("production is down") == "production is down"


def test_generated_keys_are_not_readable():
    rng = random.Random(0)
    alphabets = (string.ascii_letters + string.digits, "0123456789abcdef", string.ascii_lowercase)
    keys = [
        "".join(rng.choices(alphabet, k=length))
        for alphabet in alphabets
        for length in (20, 32, 64)
        for _ in range(200)
    ]
    keys += [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(200)]
    assert list(filter(is_readable, keys)) == []


def test_message_redacts_an_unregistered_key_and_keeps_identifiers():
    assert sanitize_message(f"no key sk-proj-{KEY} or {KEY}") == "no key [hidden] or [hidden]"
    message = f"Qwen2VLForConditionalGeneration in llama-7d9f8b6c5d-x2x9z, sha256:{'a1' * 32}"
    assert sanitize_message(message) == message


@pytest.mark.parametrize("word", ["ollama", "EMPTY", "production", "not-needed"])
def test_ordinary_word_stays_in_responses(word):
    register_secret(word)
    register_withheld_values(make_spec(url=f"http://host?env={word}", extraBody={"api_key": word}))
    assert redact_registered_secrets(f"Use {word} here") == f"Use {word} here"


@pytest.mark.parametrize("secret", [KEY, "token-abc123", "correct-horse-battery-staple"])
def test_credential_is_redacted_in_responses(secret):
    register_withheld_values(make_spec(extraBody={"api_key": secret}))
    assert redact_registered_secrets(f"Use {secret} here") == "Use [hidden] here"


@pytest.mark.parametrize("name", [KEY, "hf_abcdef123456", "AKIAIOSFODNN7EXAMPLE", "hunter2"])
def test_key_given_as_variable_name_is_not_quoted(name):
    with pytest.raises(InvalidInputError, match="takes a variable's name") as raised:
        read_credential(Credential(env=name), "target.apiKey")
    assert name not in str(raised.value) + str(redact_spec({"env": name}))


def test_numeric_key_is_withheld_and_other_numbers_are_shown():
    public_fields = {"seed": 867530912345, "eos_token_id": 151645}
    spec = make_spec(extraBody=public_fields | {"api_key": 440918273645})
    extra_body = redact_spec(spec.to_dict())["target"]["extraBody"]
    assert extra_body.pop("api_key").startswith("[hidden ")
    assert extra_body == public_fields
    register_withheld_values(spec)
    assert sanitize_message("invalid key 440918273645") == "invalid key [hidden]"
