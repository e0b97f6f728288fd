import asyncio
import json
import subprocess
import sys
import time
from email.utils import formatdate

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from benchtask_operator.controller.work_queue import WorkQueue
from benchtask_operator.instance import runner
from benchtask_operator.kube.client import MAX_ATTEMPTS, ApiError
from benchtask_operator.plugin import commands
from benchtask_operator.protocol.settings import Settings
from tests.operator.api_server import build_status_response, serve_api
from tests.operator.factories import make_task

TIMER_RESOLUTION_SECONDS = 0.01
CONFIG_MAP = {"kind": "ConfigMap", "metadata": {"name": "step", "namespace": "team"}}


@pytest.mark.parametrize("skew_seconds", [0, 3600, -3600])
async def test_clock_follows_server_date_header(skew_seconds):
    async def handle_request(request):
        date = formatdate(time.time() + skew_seconds, usegmt=True)
        return web.json_response({}, headers={"Date": date})

    async with serve_api(handle_request) as api:
        start_time = time.time()
        await api.send_request("GET", "/")
    tolerance_seconds = 1 if skew_seconds else 0
    corrected_time = api.get_server_time() - skew_seconds
    elapsed_seconds = time.time() - start_time
    assert corrected_time >= start_time - tolerance_seconds
    assert corrected_time <= time.time() + tolerance_seconds + elapsed_seconds


@pytest.mark.parametrize(
    ("module", "forbidden_modules"),
    [
        (runner, {"kopf", "typer"}),
        (commands, {"kopf", "kubernetes"}),
    ],
)
def test_program_imports_only_required_libraries(module, forbidden_modules):
    code = f"import sys, {module.__name__}; print(*sys.modules)"
    loaded_modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert module.__name__ in loaded_modules
    assert not loaded_modules & forbidden_modules


async def test_create_sends_token_and_strict_validation_without_proxy(monkeypatch):
    requests = []

    async def handle_request(request):
        requests.append(request)
        return web.json_response({})

    async def reject_request(request):
        return web.Response(status=502)

    async with RawTestServer(reject_request) as proxy:
        monkeypatch.setenv("http_proxy", str(proxy.make_url("")))
        monkeypatch.setenv("no_proxy", "")
        async with serve_api(handle_request) as api:
            await api.create(CONFIG_MAP)
    [request] = requests
    assert request.headers["Authorization"] == "bearer test-token"
    assert request.query["fieldValidation"] == "Strict"


async def test_request_waits_for_retry_after():
    request_times = []

    async def handle_request(request):
        request_times.append(time.monotonic())
        if len(request_times) == 1:
            return build_status_response(429, "TooManyRequests", {"Retry-After": "1"})
        return web.json_response({})

    async with serve_api(handle_request) as api:
        await api.create(CONFIG_MAP)
    first_time, second_time = request_times
    assert second_time - first_time >= 1 - TIMER_RESOLUTION_SECONDS


@pytest.mark.parametrize(("retry_after", "expected_count"), [("0", MAX_ATTEMPTS), ("3600", 1)])
async def test_request_limits_retries(retry_after, expected_count):
    requests = []

    async def handle_request(request):
        requests.append(request)
        return build_status_response(429, "TooManyRequests", {"Retry-After": retry_after})

    async with serve_api(handle_request) as api:
        with pytest.raises(ApiError) as error:
            await api.create(CONFIG_MAP)
    assert (error.value.code, error.value.reason) == (429, "TooManyRequests")
    assert len(requests) == expected_count


@pytest.mark.parametrize(
    "last_line", ['{"type": "ERROR", "object": {"code": 410}}', '{"type": "ADD', "{}"]
)
async def test_watch_yields_large_event_then_raises_on_invalid_event(last_line):
    config_map = {"data": {"key": "\u2028" + "x" * 1_500_000}}
    first_line = json.dumps({"type": "ADDED", "object": config_map}, ensure_ascii=False)

    async def handle_request(request):
        return web.Response(text=f"{first_line}\n{last_line}")

    async with serve_api(handle_request) as api:
        events = api.watch("ConfigMap", "team", 5)
        assert await anext(events) == ("ADDED", config_map)
        with pytest.raises(ApiError):
            await anext(events)


async def test_watch_reports_status_of_missing_resource_type():
    async def handle_request(request):
        return web.Response(status=404, text="404 page not found")

    async with serve_api(handle_request) as api:
        with pytest.raises(ApiError) as error:
            await anext(api.watch("InferenceService", None, 5))
    assert error.value.code == 404


async def test_create_accepts_already_exists_and_raises_on_conflict():
    reasons = ["Conflict", "AlreadyExists"]

    async def handle_request(request):
        return build_status_response(409, reasons.pop(0))

    async with serve_api(handle_request) as api:
        with pytest.raises(ApiError, match="Conflict"):
            await api.create(CONFIG_MAP)
        await api.create(CONFIG_MAP)
    assert reasons == []


@pytest.mark.parametrize(
    ("code", "body"),
    [
        (503, '{"error": "upstream"}'),
        (502, '["upstream"]'),
        (503, '{"kind": "Status", "message": null}'),
        (504, "<html>"),
        (409, "{}"),
        (200, "<html>"),
    ],
)
async def test_proxy_response_raises_retryable_error(code, body):
    async def handle_request(request):
        return web.Response(status=code, body=body.encode(), content_type="application/json")

    async with serve_api(handle_request) as api:
        with pytest.raises(ApiError):
            await api.create(CONFIG_MAP)


async def test_run_starts_after_proxy_error_and_quota_conflict():
    task, _ = make_task()
    task["metadata"]["resourceVersion"] = "1"
    failures = [
        web.json_response({"error": "upstream"}, status=503),
        build_status_response(409, "Conflict"),
    ]
    created_names = []
    admission_event = asyncio.Event()

    async def handle_request(request):
        if request.method == "PUT":
            task["status"] = (await request.json())["status"]
            if task["status"].get("admitted"):
                admission_event.set()
        elif request.method == "POST" and request.path.endswith("/configmaps"):
            if failures:
                return failures.pop(0)
            created_names.append((await request.json())["metadata"]["name"])
        return web.json_response(task if "/benchmarktasks/" in request.path else {"items": []})

    async with serve_api(handle_request) as api:
        work_queue = WorkQueue(api, Settings(image="benchtask"))
        work_queue.update_task(task)
        await asyncio.wait_for(admission_event.wait(), 30)
        work_queue.stop()
    assert created_names == [f"task-{task['status']['run']}-orders"]
