"""Tests of the scraper process, through its client."""

import asyncio
import itertools
import sys
from contextlib import asynccontextmanager, suppress

import httpx
import psutil
import pytest
import uvloop
from aiohttp import web
from aiohttp.test_utils import TestServer

from benchtask.collectors.prometheus.client import start_scraper
from benchtask.collectors.prometheus.protocol import ScraperConfig, ScrapeTarget
from benchtask.collectors.prometheus.scraper import MAX_RESPONSE_BYTES
from benchtask.transport.config import ClientConfig
from tests.support.vllm_metrics import make_metrics_text


def make_config(url, model="m", headers=None):
    target = ScrapeTarget(url=f"{url}/metrics", client_config=ClientConfig(url, headers or {}))
    return ScraperConfig(targets=[target], models=frozenset([model]))


@asynccontextmanager
async def run_scraper(url, model="m", headers=None):
    scraper = await start_scraper(make_config(url, model, headers))
    try:
        yield scraper
    finally:
        await scraper.close()


@asynccontextmanager
async def serve_metrics(handler, path="/metrics"):
    app = web.Application()
    app.router.add_get(path, handler)
    async with TestServer(app, host="127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.port}"


async def send_completions(url, request_count, max_tokens):
    body = {"model": "simulated", "prompt": "one two three", "max_tokens": max_tokens}
    async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
        requests = (
            client.post(f"{url}/v1/completions", json=body | {"ignore_eos": True})
            for _ in range(request_count)
        )
        return [response.json()["usage"] for response in await asyncio.gather(*requests)]


async def test_scraper_reports_each_step_separately(simulator):
    url = simulator(max_running=2, itl_ms=2).url
    async with run_scraper(url, "simulated") as scraper:
        await send_completions(url, 1, 2)
        await scraper.start_step()
        usages = await send_completions(url, 8, 50)
        queued_step = await scraper.finish_step()
        await scraper.start_step()
        await send_completions(url, 1, 3)
        single_request_step = await scraper.finish_step()
    assert (queued_step.requests, queued_step.output_tokens, queued_step.partial) == (8, 400, False)
    assert queued_step.input_tokens == sum(usage["prompt_tokens"] for usage in usages)
    assert queued_step.queue_ms > queued_step.prefill_ms
    assert (
        single_request_step.requests,
        single_request_step.output_tokens,
        single_request_step.queue_ms,
    ) == (1, 3, 0)


async def test_scraper_finds_replicas_behind_authenticated_load_balancer():
    request_counts = [1000, 10]
    replica_indexes = itertools.cycle([0, 1])

    async def handle_metrics(request):
        assert request.headers["authorization"] == "Bearer key"
        index = next(replica_indexes)
        return web.Response(text=make_metrics_text(request_counts[index], start_time=index + 1))

    headers = {"authorization": "Bearer key"}
    async with serve_metrics(handle_metrics) as url, run_scraper(url, headers=headers) as scraper:
        await scraper.start_step()
        request_counts[:] = 1010, 40
        metrics = await scraper.finish_step()
    assert (metrics.requests, metrics.replica_percents, metrics.partial) == (40, [75, 25], True)


async def test_scraper_samples_gauges_periodically_during_step():
    running_count = 0
    sample_event = asyncio.Event()

    async def handle_metrics(_):
        if running_count:
            sample_event.set()
        return web.Response(text=make_metrics_text(running_count=running_count))

    async with serve_metrics(handle_metrics) as url, run_scraper(url) as scraper:
        await scraper.start_step()
        running_count = 3
        await sample_event.wait()
        running_count = 0
        assert (await scraper.finish_step()).running == 3


async def test_finish_step_waits_for_pending_requests_and_tolerates_malformed_text():
    response_texts = []

    async def handle_metrics(_):
        return web.Response(
            text=response_texts.pop(0) if len(response_texts) > 1 else response_texts[0]
        )

    response_texts[:] = [make_metrics_text(1)]
    async with serve_metrics(handle_metrics) as url, run_scraper(url) as scraper:
        await scraper.start_step()
        response_texts[:] = [*[make_metrics_text(2, running_count=1)] * 5, make_metrics_text(7)]
        assert (await scraper.finish_step(drain_timeout_seconds=60)).requests == 6

        await scraper.start_step()
        response_texts[:] = [*[make_metrics_text(8)] * 3, make_metrics_text(9)]
        assert (await scraper.finish_step(60, expected_request_count=2)).requests == 2

        await scraper.start_step()
        response_texts[:] = ["vllm:num_requests_running{ oops"]
        assert (await scraper.finish_step()).partial


@pytest.mark.parametrize("run_coroutine", [asyncio.run, uvloop.run])
def test_client_returns_none_if_scraper_process_is_killed(run_coroutine, simulator):
    async def scrape_step(url):
        async with run_scraper(url, "simulated") as scraper:
            scraper.process.kill()
            await scraper.start_step()
            return await scraper.finish_step()

    assert run_coroutine(scrape_step(simulator().url)) is None


@pytest.mark.parametrize("response_type", ["absent", "unknown", "oversized", "endless"])
async def test_start_scraper_starts_no_process_without_known_metrics(response_type):
    async def handle_metrics(request):
        if response_type == "endless":
            response = web.StreamResponse()
            await response.prepare(request)
            with suppress(ConnectionError):
                while True:
                    await response.write(make_metrics_text().encode())
                    await asyncio.sleep(0.1)
            return response
        text = "other:tokens 1\n" if response_type == "unknown" else make_metrics_text()
        if response_type == "oversized":
            text += "#" * MAX_RESPONSE_BYTES
        return web.Response(status=404 if response_type == "absent" else 200, text=text)

    children = psutil.Process().children()
    async with serve_metrics(handle_metrics) as url:
        assert await start_scraper(make_config(url)) is None
    assert set(psutil.Process().children()) <= set(children)


async def test_scraper_finds_metrics_path_of_tensorrt_llm():
    async def handle_metrics(_):
        return web.Response(text='trtllm_num_requests_running{model_name="m"} 0\n')

    async with (
        serve_metrics(handle_metrics, "/prometheus/metrics") as url,
        run_scraper(url) as scraper,
    ):
        await scraper.start_step()
        assert (await scraper.finish_step()).software == "TensorRT-LLM"


PARENT_SCRIPT = """
import asyncio, os, signal, sys
from benchtask.transport.config import ClientConfig
from benchtask.collectors.prometheus.client import start_scraper
from benchtask.collectors.prometheus.protocol import ScraperConfig, ScrapeTarget

async def main(url):
    target = ScrapeTarget(url=url + "/metrics", client_config=ClientConfig(url))
    scraper = await start_scraper(ScraperConfig(targets=[target], models=frozenset(["simulated"])))
    await scraper.start_step()
    print("sampling", flush=True)
    os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(main(sys.argv[1]))
"""


async def test_scraper_process_exits_with_parent(simulator):
    pipe = asyncio.subprocess.PIPE
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", PARENT_SCRIPT, simulator().url, stdout=pipe, stderr=pipe
    )
    # The child shares stderr, so the pipe closes only when both processes have exited.
    assert await asyncio.wait_for(parent.communicate(), 60) == (b"sampling\n", b"")
