"""Each file in cases/ produces the expected request bodies with default settings."""

import json
import re
from pathlib import Path

import pytest

from benchtask.apis.adapters import ADAPTERS
from benchtask.apis.options import ApiOptions
from tests.support import cli
from tests.support.datasets import create_dataset_source
from tests.support.http_server import run_http_server
from tests.support.workloads import make_response, resolve_workload

CASES_DIRECTORY = Path(__file__).parent / "cases"
TRANSPORT_FIELDS = ("stream", "stream_options", "cache_salt")
CACHE_MARKER = re.compile(rb'(?<="content":")\[\d{8}\] ')
RESPONSE = "Recorded."
NOTE_TEXT = "The pump in bay 2 was replaced on Monday."


def build_body(*messages, **fields):
    """Return a chat request body. A string in `messages` becomes a user message."""
    messages = [
        {"role": "user", "content": message} if isinstance(message, str) else message
        for message in messages
    ]
    return {"model": "base", "messages": messages} | fields


TWO_PROMPTS = [build_body("List five rivers."), build_body("Explain tides.")]
FUNCTION_CALL = {"name": "get_weather", "arguments": '{"city": "Oslo"}'}
TOOL = {
    "name": "get_weather",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}
EXPECTED_BODIES = {
    "adapters.jsonl": [build_body("Hello", model=model) for model in ("adapter-a", "adapter-b")],
    "instruction_input.json": [
        build_body(f"Summarise the note.\n\n{NOTE_TEXT}"),
        build_body("Name three metals."),
    ],
    "lines.txt": [
        build_body("[INST] List five rivers. [/INST]"),
        build_body("Explain tides, briefly, to a child."),
        build_body('"Quoted" first word, prompt, and commas.'),
    ],
    "message_arrays.jsonl": [
        build_body("Pick a colour.", {"role": "assistant", "content": "Green."}, "Why?"),
        build_body("Pick a number."),
    ],
    "pandas_messages.csv": [build_body("Pick a colour.")],
    "prompts.jsonl.gz": TWO_PROMPTS,
    "question_context.jsonl": [
        build_body(f"{NOTE_TEXT}\n\nWhich bay?"),
        build_body("The valve was checked on Friday.\n\nWhich day?"),
    ],
    "request_columns.jsonl": [
        build_body(
            {"role": "system", "content": "Be brief."},
            "Give a city as JSON.",
            response_format={"type": "json_object"},
            stop=["\n\n"],
            max_tokens=20,
        ),
        build_body("Explain tides.", reasoning_effort="low"),
    ],
    "sharegpt_tool_turns.json": [
        build_body(
            "Weather in Oslo?",
            {
                "role": "assistant",
                "content": "",
                "tool_calls": [{"id": "call00200", "type": "function", "function": FUNCTION_CALL}],
            },
            {"role": "tool", "tool_call_id": "call00200", "content": '{"celsius": 4}'},
            {"role": "assistant", "content": "It is 4 degrees."},
            "Do I need a coat?",
            tools=[{"type": "function", "function": TOOL}],
        )
    ],
    "strings.json": TWO_PROMPTS,
    "turns.jsonl": [
        build_body("Describe a harbour."),
        build_body(
            "Describe a harbour.",
            {"role": "assistant", "content": RESPONSE},
            "Now make it shorter.",
        ),
        build_body("What is 12 times 12?"),
    ],
    "wrapped.json": TWO_PROMPTS,
}


def remove_transport_fields(body):
    return {name: value for name, value in body.items() if name not in TRANSPORT_FIELDS}


def run_case(output_directory, name, **target):
    """Return the result and the bodies of the measured requests, without their cache markers."""
    bodies = {}
    adapters = [{"id": model, "parent": "base"} for model in ("adapter-a", "adapter-b")]

    def handle_request(request):
        if request.command == "GET":
            models = json.dumps({"data": [{"id": "base"}, *adapters]}).encode()
            return (200, {}, models) if request.path == "/v1/models" else (404, {}, b"")
        bodies[request.headers["x-request-id"]] = json.loads(CACHE_MARKER.sub(b"", request.body))
        event = {
            "choices": [{"index": 0, "delta": {"content": RESPONSE}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": len(request.body) // 4, "completion_tokens": 1},
        }
        stream = f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode()
        return 200, {"content-type": "text/event-stream"}, stream

    with run_http_server(handle_request) as url:
        result = cli.run_task(
            output_directory,
            url,
            target=target,
            workload={"dataset": {"source": {"path": str(CASES_DIRECTORY / name)}}},
            stages=[{"concurrency": 1}],
        )
    assert result.exit_code == 0, result.output
    return result, [
        remove_transport_fields(bodies[record["requestId"]]) for record in result.records
    ]


@pytest.mark.parametrize("name", sorted(path.name for path in CASES_DIRECTORY.iterdir()))
def test_case_builds_expected_bodies(name):
    task = resolve_workload({"dataset": {"source": {"path": str(CASES_DIRECTORY / name)}}})
    adapter = ADAPTERS[task.default_api](ApiOptions(model="base", api=task.default_api), None)
    source = create_dataset_source(task)
    bodies = []
    for _ in EXPECTED_BODIES[name]:
        request = source.next_request()
        bodies.append(remove_transport_fields(adapter.build_body(request)))
        source.on_response(request, make_response(RESPONSE))
    assert bodies == EXPECTED_BODIES[name]
    assert source.next_request().is_repeated


@pytest.mark.parametrize("name", ["adapters.jsonl", "request_columns.jsonl"])
def test_run_sends_expected_bodies(tmp_path, name):
    target = {} if name == "adapters.jsonl" else {"model": "base"}
    assert run_case(tmp_path, name, **target)[1] == EXPECTED_BODIES[name]


def test_replaced_row_models_are_reported_by_plan_and_result(tmp_path):
    result, bodies = run_case(tmp_path, "adapters.jsonl", model="base")
    assert bodies == [build_body("Hello")] * 2
    plan_output = cli.run_cli("plan", tmp_path / "task.yaml").stdout
    for output in (plan_output, str(result.status)):
        assert "the rows name 2 models, replaced by" in " ".join(output.split())
