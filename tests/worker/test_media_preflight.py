"""The preflight of a dataset or a trace that has media parts."""

import pytest
import uvloop

from benchtask.analysis.evaluation import evaluate_step
from benchtask.coordinator.messages import WorkerConfig
from benchtask.planning.plan import Step
from benchtask.planning.shard import SINGLE_WORKER
from benchtask.spec.manifest import parse_spec
from benchtask.worker.context import prepare_worker
from benchtask.worker.step_requests import StepRequests
from benchtask.workloads.images.parts import build_image_part, build_media_prompt, encode_data_url
from tests.support.datasets import format_json_lines
from tests.support.images import make_image_file
from tests.support.request_factories import collect_step_metrics, make_request_context
from tests.support.scripted_server import build_response, run_server

IMAGE_PART = build_image_part(encode_data_url(make_image_file(), "image/png"))
AUDIO_PART = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}


def serve_chat(tokens_by_type, owner="vllm", version=None):
    """Return a server that validates `cache_salt`, and counts each media part by its type."""

    def handle_request(request):
        if not request.body:
            models = [{"id": "m", "max_model_len": 4096, "owned_by": owner}]
            return request.send(build_response(200, {"data": models, "version": version}))
        if not isinstance(request.body.get("cache_salt", ""), str):
            return request.send(build_response(400, {"error": {"message": "invalid salt"}}))
        content = request.body["messages"][0]["content"]
        parts = [{"text": content}] if isinstance(content, str) else content
        input_tokens = sum(
            len(part["text"].split()) if "text" in part else tokens_by_type[part["type"]]
            for part in parts
        )
        body = {
            "choices": [{"index": 0, "message": {"content": "a"}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": input_tokens, "completion_tokens": 1},
        }
        return request.send(build_response(200, body))

    return run_server(handle_request)


def prepare_class(server, directory, parts, workload_type="dataset"):
    rows = format_json_lines({"messages": build_media_prompt([part], "What?")} for part in parts)
    spec = parse_spec(
        {
            "target": {"url": server.url, "stream": False},
            "workload": {workload_type: {"source": {"inline": rows}}},
            "stages": [{"concurrency": 1}],
        }
    )
    config = WorkerConfig(
        run="run", seed=1, spec=spec, instance_index=0, base_directory=str(directory)
    )
    return uvloop.run(prepare_worker(config, directory)).classes[0]


@pytest.mark.parametrize("dropped_type", ["image_url", "input_audio", None])
def test_preflight_rejects_server_that_drops_media(tmp_path, dropped_type):
    with serve_chat({"image_url": 64, "input_audio": 64, dropped_type: 1}) as server:
        [target] = prepare_class(server, tmp_path, [IMAGE_PART, AUDIO_PART]).plan.targets
    if dropped_type:
        assert f"ignores the workload's {dropped_type} parts" in target.failure.message
    else:
        assert target.failure is None


@pytest.mark.parametrize(
    ("owner", "version", "is_isolated"),
    [("vllm", "0.32.0", True), ("vllm", None, True), ("vllm", "0.9.2", False), ("x", None, False)],
)
@pytest.mark.parametrize("workload_type", ["dataset", "trace"])
def test_unchanged_media_needs_uuid_for_verdict(
    tmp_path, workload_type, owner, version, is_isolated
):
    with serve_chat({"input_audio": 64}, owner, version) as server:
        context = prepare_class(server, tmp_path, [AUDIO_PART], workload_type)
    plan = context.plan
    step = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=plan.stages[0])
    step_requests = StepRequests(context, step, SINGLE_WORKER, keeps_records=False)
    queue = uvloop.run(step_requests.prepare_executor_config(None)).measured_queue
    assert (b'"uuid"' in queue.pop_request().payload) is is_isolated
    result = evaluate_step(plan, step, collect_step_metrics([make_request_context(0)], plan))
    assert (result.no_verdict_code == "CachedRows") is not is_isolated
