"""Runs tasks that contain keys against an echo server, and checks that no output has a key."""

import json
import random
import string
import uuid

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtask.codegen.schema import build_structural_schema
from benchtask.spec.redaction import redact_spec
from benchtask.spec.task import Spec
from tests.support.cli import run_cli, run_task
from tests.support.scripted_server import (
    build_completion_response,
    build_response,
    build_stream_response,
    encode_event,
    encode_token_event,
    run_server,
)

BASE62 = string.ascii_letters + string.digits
KEY_FORMATS = {
    "vendor": lambda rng: "hf_" + "".join(rng.choices(BASE62, k=34)),
    "base62": lambda rng: "K" + "".join(rng.choices(BASE62, k=39)),
    "hexadecimal": lambda rng: f"a{rng.getrandbits(124):031x}",
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
}
# These identify what was measured, so they keep a commit hash or a UUID.
IDENTIFIER_FIELDS = {"model", "path", "ref", "revision", "name"}


class KeyFactory:
    """Creates a different key for each field, so that a failure names the field."""

    def __init__(self, key_format):
        self._generate_key = KEY_FORMATS[key_format]
        self._rng = random.Random(key_format)
        self.keys = {}

    def create_key(self, field_name):
        self.keys[field_name] = self._generate_key(self._rng)
        return self.keys[field_name]

    def find_leaks(self, text):
        lowercase_text = text.lower()
        return [name for name, key in self.keys.items() if key.lower() in lowercase_text]


def format_request(request):
    """Return the request's values separately, because benchtask truncates a server's message."""
    body = {key: value for key, value in request.body.items() if key not in ("prompt", "messages")}
    return [request.path, *request.headers.values(), *map(json.dumps, body.values())]


def create_echo_handler():
    """Return a handler that echoes each part of a request in an error, and all in a response."""
    request_count = 0

    def handle_request(request):
        nonlocal request_count
        if request.method == "GET":
            return request.send(
                build_response(200, {"data": [{"id": "m"}], "version": request.path})
            )
        if request.body.get("max_tokens") == 1:
            return request.send(build_completion_response(request.body))
        request_count += 1
        parts = format_request(request)
        if request_count % 2:
            return request.send(
                build_response(400, {"error": parts[request_count // 2 % len(parts)]})
            )
        text = f"{request.path} {request.body} {list(request.headers.values())}"
        usage = encode_event(choices=[], usage={"prompt_tokens": 32, "completion_tokens": 4})
        return request.send(
            build_stream_response(
                encode_token_event(text),
                encode_token_event(finish_reason="length"),
                usage,
                b"data: [DONE]\n\n",
            )
        )

    return handle_request


def run_and_collect_output(directory, env=None, **spec):
    """Return the run, and the text of every stream and file that the commands produce."""
    url = spec.get("target", {}).get("url")
    options = ["--html", directory / "page.html"]
    cli_result = run_task(directory, url, options=options, env=env, **spec)
    plan = run_cli("plan", directory / "task.yaml", env=env)
    files = [directory / name for name in ("result.json", "records.jsonl", "page.html")]
    texts = [path.read_text() for path in files if path.exists()]
    return cli_result, "\n".join([cli_result.output, plan.stdout, plan.stderr, *texts])


def list_string_fields(schema, path=()):
    if "properties" in schema:
        for name, child in schema["properties"].items():
            yield from list_string_fields(child, (*path, name))
    elif schema.get("type") == "array":
        yield from list_string_fields(schema["items"], (*path, 0))
    elif schema.get("type") == "object":
        yield (*path, "custom")
    elif schema.get("type") == "string" and "enum" not in schema:
        yield path


STRING_FIELDS = list(list_string_fields(build_structural_schema(Spec)))


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32), key_format=st.sampled_from(sorted(KEY_FORMATS)))
def test_no_string_field_of_the_schema_stores_a_key(seed, key_format):
    key = KEY_FORMATS[key_format](random.Random(seed))
    assert ("target", "extraBody", "custom") in STRING_FIELDS
    for path in STRING_FIELDS:
        if path[-1] in IDENTIFIER_FIELDS and key_format in ("hexadecimal", "uuid"):
            continue
        spec = key
        for part in reversed(path):
            spec = [spec] if part == 0 else {part: spec}
        assert key not in json.dumps(redact_spec(spec)), path


@pytest.mark.parametrize("key_format", KEY_FORMATS)
def test_keys_sent_to_an_echoing_server_are_in_no_output(tmp_path, key_format):
    factory = KeyFactory(key_format)
    create_key = factory.create_key
    with run_server(create_echo_handler()) as server:
        target = {
            "url": f"{server.url}/{create_key('path')}/v1?code={create_key('query')}"
            f"#{create_key('fragment')}",
            "metricsUrl": f"{server.url}/{create_key('metrics path')}/metrics",
            "metricsEndpoints": [
                {"url": f"{server.url}/{create_key('exporter path')}/metrics", "role": "dcgm"}
            ],
            "apiKey": {"env": "TEST_API_KEY"},
            "headers": [
                {"name": "Ocp-Apim-Subscription-Key", "value": create_key("header")},
                {"name": "Helicone-Auth", "value": f"Bearer {create_key('bearer header')}"},
                {"name": "X-Context", "value": f"team=search; id={create_key('header part')}"},
                {"name": "User-Agent", "value": create_key("well-known header")},
            ],
            "extraBody": {
                "api_key": create_key("body"),
                "metadata": {"items": [create_key("nested body")], create_key("body key"): 1},
                "stop": [create_key("well-known body field")],
            },
        }
        cli_result, output = run_and_collect_output(
            tmp_path,
            env={"TEST_API_KEY": create_key("apiKey")},
            target=target,
            pod={
                "annotations": {"a": create_key("annotation")},
                "labels": {"a": create_key("label")},
            },
            stages=[{"concurrency": 1, "requests": 40}],
        )
    assert cli_result.step_results[0]["requests"] == {"sent": 40, "succeeded": 20, "failed": 20}
    unsent_fields = {"fragment", "annotation", "label"}
    assert (
        set(factory.find_leaks(str(server.received_requests)))
        == factory.keys.keys() - unsent_fields
    )
    assert factory.find_leaks(output) == []


@pytest.mark.parametrize("key_format", ["vendor", "hexadecimal"])
def test_keys_in_an_inference_perf_file_are_in_no_output(tmp_path, key_format):
    factory = KeyFactory(key_format)
    create_key = factory.create_key
    with run_server(create_echo_handler()) as server:
        config = {
            "server": {
                "base_url": f"{server.url}/{create_key('path')}?code={create_key('query')}",
                "type": create_key("server type"),
            },
            "api": {"streaming": True, "headers": {"Helicone-Auth": create_key("header")}},
            "load": {
                "type": "concurrent",
                "stages": [{"concurrency_level": 1, "num_requests": 30}],
            },
            "tokenizer": {"pretrained_model_name_or_path": create_key("tokenizer")},
            "metrics": {"prometheus": {"url": f"{server.url}/{create_key('metrics')}"}},
            "storage": {"simple_storage_service": {"secret": create_key("storage")}},
        }
        workload = {"inferencePerf": {"inline": yaml.safe_dump(config)}}
        cli_result, output = run_and_collect_output(tmp_path, workload=workload, stages=None)
    assert cli_result.step_results[0]["requests"]["failed"] == 15
    assert factory.find_leaks(output) == []


def make_dataset_spec(source):
    return {"workload": {"dataset": {"source": source}}}


def make_inference_perf_spec(**config):
    return {"workload": {"inferencePerf": {"inline": yaml.safe_dump(config)}}, "stages": None}


REJECTED_SPECS = {
    "variable name": lambda url, create_key: {
        "target": {"url": url, "apiKey": {"env": create_key("env")}}
    },
    "unknown field": lambda url, create_key: {"target": {"url": url, create_key("field"): 1}},
    "target": lambda url, create_key: {
        "target": {"url": f"{url}/{create_key('path')}", "model": "m"}
    },
    "download": lambda url, create_key: make_dataset_spec(
        {"url": f"{url}/{create_key('path')}/a.jsonl?s={create_key('query')}#{create_key('end')}"}
    ),
    "git": lambda url, create_key: make_dataset_spec(
        {
            "git": {
                "repository": f"{url}/{create_key('path')}/data.git",
                "path": "a.jsonl",
                "username": create_key("username"),
            }
        }
    ),
    "inference-perf": lambda url, create_key: make_inference_perf_spec(
        server={"api_key": create_key("api_key"), "base_url": f"http://{create_key('user')}@host"},
        tokenizer={"token": create_key("token")},
        api={"headers": {"Authorization": create_key("header")}},
    ),
}


EXPECTED_ERRORS = {
    "variable name": "takes a variable's name",
    "unknown field": "unknown field",
    "target": "404",
    "download": "returned HTTP 404",
    "git": "cannot fetch",
    "inference-perf": "holds a credential",
}


@pytest.mark.parametrize("case", REJECTED_SPECS)
def test_keys_are_not_in_the_output_of_a_rejected_run(tmp_path, case):
    factory = KeyFactory("hexadecimal")
    with run_server(
        lambda request: request.send(build_response(404, {"error": request.path}))
    ) as server:
        spec = {"target": {"url": server.url}} | REJECTED_SPECS[case](
            server.url, factory.create_key
        )
        cli_result, output = run_and_collect_output(tmp_path, **spec)
    assert cli_result.exit_code in (1, 2)
    assert EXPECTED_ERRORS[case] in " ".join(cli_result.output.split())
    assert factory.find_leaks(output) == []


def test_ordinary_words_are_recorded_unchanged(tmp_path):
    text = "Run ollama in production"
    response = build_stream_response(
        encode_token_event(text, finish_reason="length"), b"data: [DONE]\n\n"
    )
    with run_server(lambda request: request.send(response)) as server:
        target = {"model": "m", "apiKey": {"env": "TEST_API_KEY"}}
        url = f"{server.url}?env=production"
        cli_result = run_task(tmp_path, url, target=target, env={"TEST_API_KEY": "ollama"})
    assert {record["text"] for record in cli_result.records} == {text}
