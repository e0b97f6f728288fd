"""The generated images of a fixedLength point."""

from collections import Counter

import pytest

from benchtask.planning.shard import Shard, WorkerShare
from tests.support.cli import run_task
from tests.support.images import decode_pixels, get_image_files
from tests.support.scripted_server import build_response, run_server
from tests.support.workloads import create_source, resolve_workload, take_requests

SMALL_IMAGE = {"width": 32, "height": 32}


def make_workload(**images):
    return {"fixedLength": [{"inputTokens": 20, "outputTokens": 2, "images": images}]}


def take_images(images, request_count=20, **context_fields):
    source = create_source(make_workload(**images), api="chat", **context_fields)
    return [get_image_files(request) for request in take_requests(source, request_count)]


def take_pixels(images, **context_fields):
    requests = take_images(images, **context_fields)
    return [decode_pixels(file).tobytes() for files in requests for file in files]


def test_pixels_differ_across_requests_steps_phases_runs_and_instances():
    contexts = [
        {},
        {"step_number": 2},
        {"phase": "warmup"},
        {"run_id": "same seed"},
        {"shard": Shard(index=1, count=1000), "step_number": 3},
        {"shard": Shard(index=2, count=1000), "step_number": 3},
    ]
    images = SMALL_IMAGE | {"count": 2}
    pixels = [image for context in contexts for image in take_pixels(images, **context)]
    assert len(set(pixels)) == len(pixels) == 240


def test_worker_count_changes_no_image():
    shard = Shard(index=0, count=1, worker=WorkerShare(index=1, count=2, period=2))
    assert take_images(SMALL_IMAGE, 3, shard=shard) == take_images(SMALL_IMAGE, 6)[1::2]


def test_pool_is_shared_by_instances_and_new_in_each_step():
    images = SMALL_IMAGE | {"poolSize": 3}
    pool = set(take_pixels(images))
    assert len(pool) == 3
    assert set(take_pixels(images, shard=Shard(index=1, count=2))) == pool
    assert pool.isdisjoint(take_pixels(images, step_number=2))
    assert resolve_workload(make_workload(**images)).plan.shares_prefixes


@pytest.mark.parametrize(("width", "height"), [(512, 512), (1000, 33), (47, 700)])
def test_image_has_requested_size(width, height):
    [[file]] = take_images({"width": width, "height": height}, 1)
    assert decode_pixels(file).shape == (height, width, 3)


def test_image_has_byte_size_of_photograph():
    [[file]] = take_images({"width": 512, "height": 512}, 1)
    assert 50_000 < len(file) < 120_000


def test_counts_and_sizes_are_sampled_equally_in_each_run():
    images = {
        "countDistribution": {"type": "uniform", "min": 0, "max": 2},
        "sizes": [SMALL_IMAGE | {"weight": 4}, {"width": 64, "height": 32}],
    }

    def take_widths(run_id):
        requests = take_images(images, 200, run_id=run_id)
        return [[decode_pixels(file).shape[1] for file in files] for files in requests]

    widths = take_widths("first")
    assert widths == take_widths("second")
    assert set(map(len, widths)) == {0, 1, 2}
    counts = Counter(width for request in widths for width in request)
    assert counts[32] / counts.total() == pytest.approx(0.8, abs=0.08)


def test_images_are_part_of_label_and_key():
    def get_point(**images):
        return resolve_workload(make_workload(**SMALL_IMAGE | images)).plan.points[0]

    assert get_point(count=2).label == "20 in + 2 images of 32x32 / 2 out"
    assert get_point(count=1) == get_point()
    points = [get_point(), get_point(count=2), get_point(width=64), get_point(poolSize=2)]
    assert len({point.key for point in points}) == len({point.label for point in points}) == 4


def test_run_counts_image_tokens_on_each_api(simulator, tmp_path):
    workload = make_workload(**SMALL_IMAGE, count=2)
    apis = ("chat", "responses", "messages")
    run = run_task(
        tmp_path,
        simulator(),
        workload={"mix": [{"name": api, "api": api, "workload": workload} for api in apis]},
        stages=[{"concurrency": 3, "requests": 12}],
        slo={"e2e": {"maxMs": 60_000}},
    )
    [row] = run.step_results
    assert [entry["meanInputTokens"] for entry in row["classes"]] == [20 + 2 * 256] * 3
    assert row["sloMet"], run.output


@pytest.mark.parametrize(
    ("image_tokens", "message"),
    [
        (None, "images of point 1 failed with 400: not multimodal"),
        (0, "The server ignores images"),
        (990, "Point 1, with 990 image tokens, needs 1010 input"),
    ],
)
def test_preflight_rejects_target_that_cannot_read_images(tmp_path, image_tokens, message):
    def handle_request(request):
        if not request.body:
            models = {"data": [{"id": "m", "max_model_len": 1000}]}
            return request.send(build_response(200, models))
        content = request.body["messages"][0]["content"]
        if isinstance(content, str):
            input_tokens = len(content.split())
        elif image_tokens is None:
            return request.send(build_response(400, b'{"error": {"message": "not multimodal"}}'))
        else:
            input_tokens = len(content[-1]["text"].split()) + image_tokens
        body = {
            "choices": [{"index": 0, "message": {"content": "a"}, "finish_reason": "length"}],
            "usage": {"prompt_tokens": input_tokens, "completion_tokens": 1},
        }
        return request.send(build_response(200, body))

    with run_server(handle_request) as server:
        run = run_task(
            tmp_path, server.url, target={"stream": False}, workload=make_workload(**SMALL_IMAGE)
        )
    assert run.exit_code
    assert message in " ".join(run.output.split())
