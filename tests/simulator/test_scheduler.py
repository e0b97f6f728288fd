import asyncio
import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

LONG_REQUEST = {"prompt": "a", "max_tokens": 100_000, "ignore_eos": True}
PROBE_REQUEST = {"prompt": "a", "max_tokens": 1}


@pytest.fixture
async def client():
    async with httpx.AsyncClient(timeout=60) as client:
        yield client


async def get_metric(client, url, name, **labels):
    families = text_string_to_metric_families((await client.get(url + "/metrics")).text)
    [value] = [
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return value


async def wait_for_request_counts(client, url, *, running_count, waiting_count):
    async with asyncio.timeout(30):
        while [running_count, waiting_count] != [
            await get_metric(client, url, f"vllm:num_requests_{state}")
            for state in ("running", "waiting")
        ]:
            await asyncio.sleep(0.005)


def start_request(client, url, body):
    return asyncio.create_task(client.post(url + "/v1/completions", json=body))


@pytest.mark.parametrize("stream", [True, False])
async def test_scheduler_queues_then_rejects_and_disconnect_releases_slot(
    simulator, client, stream
):
    url = simulator(max_running=1, max_queued=2, itl_ms=60_000)
    request_tasks = []
    for waiting_count, body in enumerate([LONG_REQUEST, LONG_REQUEST, PROBE_REQUEST]):
        request_tasks.append(start_request(client, url, body | {"stream": stream}))
        await wait_for_request_counts(client, url, running_count=1, waiting_count=waiting_count)
    assert (await start_request(client, url, PROBE_REQUEST)).status_code == 503
    assert await get_metric(client, url, "vllm:kv_cache_usage_perc") > 0

    request_tasks[0].cancel()
    await wait_for_request_counts(client, url, running_count=1, waiting_count=1)
    assert not request_tasks[2].done()  # The queue is FIFO.
    request_tasks[1].cancel()
    assert (await request_tasks[2]).is_success
    await wait_for_request_counts(client, url, running_count=0, waiting_count=0)
    assert await get_metric(client, url, "vllm:kv_cache_usage_perc") == 0


async def test_responses_are_not_faster_than_schedule(simulator, client):
    url = simulator(max_running=2, ttft_ms=10, itl_ms=2, prefill_ms_per_1k=10_000)
    body = {"prompt": "a", "max_tokens": 6}
    start_time = time.monotonic()
    await asyncio.gather(*(start_request(client, url, body) for _ in range(6)))
    # A lower bound does not depend on the machine's load.
    assert time.monotonic() - start_time >= 3 * (10 + 10 + 5 * 2) / 1000


async def test_metrics_count_requests_tokens_and_cache_hits(simulator, client):
    url = simulator()
    prompt = {"prompt": list(range(40)), "max_tokens": 4}
    cached_counts = [
        (await start_request(client, url, body)).json()["usage"]["prompt_tokens_details"][
            "cached_tokens"
        ]
        for body in (prompt, prompt, prompt | {"cache_salt": "new"}, PROBE_REQUEST)
    ]
    assert cached_counts == [0, 32, 0, 0]
    expected = {
        "prefix_cache_hits_total": 32,
        "prefix_cache_queries_total": 121,
        "prompt_tokens_total": 121,
        "generation_tokens_total": 13,
        "num_preemptions_total": 0,
        "time_to_first_token_seconds_count": 4,
        "inter_token_latency_seconds_count": 9,
        "e2e_request_latency_seconds_count": 4,
        "request_queue_time_seconds_count": 4,
        "request_prefill_time_seconds_count": 4,
        "request_decode_time_seconds_count": 4,
    }
    labels = {"engine": "0", "model_name": "simulated"}
    actual = {name: await get_metric(client, url, f"vllm:{name}", **labels) for name in expected}
    assert actual == expected
    assert (
        await get_metric(client, url, "vllm:request_success_total", finished_reason="length") == 4
    )
    assert await get_metric(client, url, "simulator_requests_total", kind="probe") == 1
    assert await get_metric(client, url, "simulator_requests_total", kind="load") == 3
