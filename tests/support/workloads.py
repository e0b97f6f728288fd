"""Creates request sources as a worker does. One word is one token."""

import tempfile
from dataclasses import replace
from pathlib import Path

from benchtask.planning.shard import Shard
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.manifest import parse_spec
from benchtask.spec.target import ApiType
from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.request_source import ResponseOutput
from benchtask.workloads.resolve import resolve_task
from benchtask.workloads.text_generator import TextGenerator

DEFAULT_CONTEXT = WorkloadContext(
    run_id="run",
    seed=7,
    shard=Shard(index=0, count=1),
    target_index=0,
    point_index=0,
    step_number=1,
    stage_index=0,
    phase="measured",
    api=ApiType.COMPLETIONS,
    context_limit=None,
)


def resolve_workload(workload, **spec_fields):
    task = {"target": {"url": "http://127.0.0.1:1"}, "stages": [{"concurrency": 1, "requests": 1}]}
    spec = parse_spec(task | {"workload": workload} | spec_fields)
    with tempfile.TemporaryDirectory() as directory:  # A workload keeps its files open.
        return resolve_task(spec, SourceFetcher(Path(), Path(directory))).classes[0]


def create_source(workload, template_tokens=0, api=ApiType.COMPLETIONS, **context_fields):
    text_generator = replace(
        TextGenerator.from_tokenizer(None), template_token_count=template_tokens
    )
    context = replace(DEFAULT_CONTEXT, api=ApiType(api), **context_fields)
    return resolve_workload(workload).workload.create_source(text_generator, context)


def make_response(text, token_count=1):
    return ResponseOutput(text=text, reasoning="", token_count=token_count)


def take_requests(source, request_count):
    """Take requests sequentially, and respond to each with the word REPLY for every token."""
    requests = []
    for _ in range(request_count):
        request = source.next_request()
        requests.append(request)
        if request.session:
            token_count = request.output_tokens
            source.on_response(request, make_response(" REPLY" * token_count, token_count))
    return requests
