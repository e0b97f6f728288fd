"""Connection rotation, against servers that balance, limit or close connections."""

import contextlib
import itertools
import random
import socket
import socketserver
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchtask.spec.load import Stage
from benchtask.transport.config import ClientConfig
from benchtask.transport.keep_alive import KeepAlivePolicy
from benchtask.transport.rotation import CONNECT_INTERVAL_SECONDS, MAX_SPARE_COUNT
from tests.support.cli import run_task
from tests.support.executor_harness import run_stage_with_config, send_completion
from tests.support.scripted_server import run_server, wrap_load_handler

REPLICA_COUNT = 4
SERVICE_SECONDS = 0.04


@contextlib.contextmanager
def run_recording_server(service_seconds=SERVICE_SECONDS):
    """Yield a server whose `connections` has the client and server address of each request."""

    def handle_request(request):
        server.connections.append((request.client_address, request.connection.getsockname()))
        time.sleep(service_seconds)
        send_completion(request)

    with run_server(wrap_load_handler(handle_request)) as server:
        server.connections = []
        yield server


def run_rotating_stage(url, *, is_kept_alive=True, **stage_fields):
    """`is_kept_alive` is the result of the preflight's keep-alive detection."""
    keep_alive = KeepAlivePolicy()
    if is_kept_alive:
        keep_alive.record_kept_open()
    config = ClientConfig(f"{url}/v1", rotates_connections=True, keep_alive=keep_alive)
    outcome = run_stage_with_config(config, Stage(**stage_fields), opens_connections=True)
    assert set(outcome.causes) == {None}
    return outcome


def count_connect_waits(outcome):
    return sum(context.connect_duration_ns > 0 for context in outcome.contexts)


def test_each_step_samples_a_random_balancer_many_times(tmp_path):
    rng = random.Random(0)
    replica_slots = [threading.Lock() for _ in range(REPLICA_COUNT)]

    connections_by_step = defaultdict(set)

    def respond_from_replica(request):
        step_name = request.headers["x-request-id"].rpartition("-")[0]
        connections_by_step[step_name].add(request)
        # The handler object belongs to one connection.
        if not hasattr(request, "replica_slot"):
            request.replica_slot = rng.choice(replica_slots)
        with request.replica_slot:
            time.sleep(SERVICE_SECONDS)
            send_completion(request)

    # A request misses this limit if it waits for another one on its replica.
    slo = {"e2e": {"maxMs": 1.5 * SERVICE_SECONDS * 1000, "percentile": 95}}
    stages = [{"concurrency": REPLICA_COUNT, "requests": 100}] * 3
    with run_server(wrap_load_handler(respond_from_replica)) as server:
        cli_result = run_task(
            tmp_path, server.url, target={"model": "m"}, stages=stages, slo=slo, warmupRequests=0
        )
    assert not any(step_result.get("sloMet") for step_result in cli_result.step_results)
    assert len(connections_by_step) == len(stages)
    assert min(map(len, connections_by_step.values())) > 3 * REPLICA_COUNT


def test_persistent_policy_keeps_connections(tmp_path):
    target = {"model": "m", "connectionPolicy": "persistent"}
    stages = [{"concurrency": 2, "requests": 20}]
    with run_recording_server() as server:
        cli_result = run_task(tmp_path, server.url, target=target, stages=stages, warmupRequests=0)
    assert len(set(server.connections)) == 2
    assert cli_result.status["targets"][0]["connectionPolicy"] == "persistent"


def test_rotation_is_rate_limited_and_no_request_waits():
    with run_recording_server(service_seconds=0.005) as server:
        start_time = time.monotonic()
        outcome = run_rotating_stage(server.url, concurrency=16, duration_seconds=1)
        max_spare_count = (time.monotonic() - start_time) / CONNECT_INTERVAL_SECONDS
    assert 16 < len(set(server.connections)) <= 16 + max_spare_count
    assert count_connect_waits(outcome) == 0


def test_open_loop_rotates_connections():
    with run_recording_server(service_seconds=0) as server:
        outcome = run_rotating_stage(server.url, rate=20, requests=20)
    assert len(set(server.connections)) - count_connect_waits(outcome) > 6


def test_rotation_keeps_concurrency_even_across_addresses(monkeypatch):
    active_counts = Counter()
    peak_counts = Counter()
    client_addresses = set()

    def handle_request(request):
        host, _ = request.connection.getsockname()
        client_addresses.add(request.client_address)
        active_counts[host] += 1
        peak_counts[host] = max(peak_counts[host], active_counts[host])
        time.sleep(SERVICE_SECONDS * int(host[-1]))
        active_counts[host] -= 1
        send_completion(request)

    hosts = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(run_server(handle_request)).server_address[1]
        for host in hosts[1:]:
            stack.enter_context(run_server(handle_request, (host, port)))

        async def get_address_info(_loop, host, port, **_):
            addresses = [host] if host in hosts else hosts
            return [(socket.AF_INET, 0, 0, "", (address, port)) for address in addresses]

        monkeypatch.setattr("uvloop.Loop.getaddrinfo", get_address_info)
        run_rotating_stage(f"http://localhost:{port}", concurrency=3, requests=40)
    assert peak_counts == dict.fromkeys(hosts, 1)
    assert len(client_addresses) > 2 * len(hosts)


@pytest.mark.parametrize("concurrency", [1, MAX_SPARE_COUNT])
def test_spares_do_not_block_server_with_one_thread_per_slot(concurrency):
    with ThreadPoolExecutor(concurrency) as threads, run_recording_server() as server:
        server.process_request = lambda *arguments: threads.submit(
            server.process_request_thread, *arguments
        )
        outcome = run_rotating_stage(server.url, concurrency=concurrency, duration_seconds=1)
    assert len(set(server.connections)) > concurrency + 2
    # A request behind a spare would wait until the spare expires, after more than a second.
    assert max(context.completed_ns - context.sent_ns for context in outcome.contexts) < 0.7e9


def test_spares_expire_before_idle_timeout_of_server(monkeypatch):
    idle_close_counter = itertools.count()
    original_setup = socketserver.StreamRequestHandler.setup

    def close_when_idle(handler):
        original_setup(handler)
        handler.connection.settimeout(0.4)
        try:
            handler.connection.recv(1, socket.MSG_PEEK)
        except TimeoutError:
            next(idle_close_counter)
            handler.connection.shutdown(socket.SHUT_RDWR)

    monkeypatch.setattr(socketserver.StreamRequestHandler, "setup", close_when_idle)
    with run_recording_server(service_seconds=0.7) as server:
        run_rotating_stage(server.url, concurrency=1, requests=4)
    assert next(idle_close_counter) == 1
    assert len(set(server.connections)) > 1


def test_no_spare_is_opened_to_server_that_closes_after_each_response():
    def respond_and_close(request):
        time.sleep(3 * CONNECT_INTERVAL_SECONDS)
        send_completion(request)
        return "close"

    client_addresses = []
    with run_server(respond_and_close) as server:
        server.verify_request = lambda _, address: client_addresses.append(address) or True
        run_rotating_stage(server.url, is_kept_alive=False, concurrency=1, requests=4)
    assert len(client_addresses) == 4
