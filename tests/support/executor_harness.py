"""Runs an executor against a scripted server."""

import contextlib
import itertools
from dataclasses import dataclass, replace

import numpy as np
import uvloop

from benchtask.apis.encoder import RequestEncoder
from benchtask.apis.options import ApiOptions
from benchtask.apis.request_context import RequestContext
from benchtask.executors.base import ExecutorConfig
from benchtask.executors.factory import create_executor
from benchtask.executors.prefetch import PrefetchQueue
from benchtask.executors.state import ExecutionState
from benchtask.planning.load import InstanceLoad
from benchtask.planning.shard import Shard
from benchtask.spec.load import RequestLimits
from benchtask.transport.config import ClientConfig
from benchtask.transport.pool import ConnectionPool
from benchtask.workloads.request_source import IteratorSource, RequestInput
from tests.support.scripted_server import build_completion_response, build_response, run_server

PROMPT = "the launch code of the secret rocket is 1234"


@dataclass(frozen=True, kw_only=True)
class StageOutcome:
    contexts: list[RequestContext]
    """The completed requests, in the order of completion."""
    state: ExecutionState
    received_request_count: int | None = None

    @property
    def causes(self):
        return [context.response.error_cause for context in self.contexts]


def make_request(index, **fields):
    return RequestInput(index, PROMPT, output_tokens=3, **fields)


def send_completion(request):
    request.send(build_completion_response(request.body))


def make_error_handler(status, headers=""):
    return lambda request: request.send(build_response(status, b"error", headers))


def run_stage(handler, stage, source=None, shard_count=1, **limits):
    """Run `stage` against a server that passes each request to `handler`."""
    with run_server(handler) as server:
        outcome = run_stage_with_config(
            ClientConfig(f"{server.url}/v1"), stage, source, shard_count, **limits
        )
        return replace(outcome, received_request_count=len(server.received_requests))


def run_stage_with_config(
    client_config, stage, source=None, shard_count=1, *, opens_connections=False, **limits
):
    """With `opens_connections`, the first requests have their connections, as in a step."""
    source = source or IteratorSource(map(make_request, itertools.count()))
    contexts = []

    async def run_executor():
        encoder = RequestEncoder(client_config, ApiOptions("m", "completions"), "run", True)
        load = InstanceLoad(
            concurrency=stage.concurrency or 0, rate=stage.rate or 0, request_count=stage.requests
        )
        config = ExecutorConfig(
            stage=stage,
            load=load,
            limits=RequestLimits(**limits),
            measured_queue=PrefetchQueue(source, encoder),
            shard=Shard(index=0, count=shard_count),
        )
        with contextlib.closing(ConnectionPool(client_config)) as pool:
            executor = create_executor(config, pool, contexts.append, np.random.default_rng(0))
            if opens_connections:
                await pool.open_connections(executor.get_prefetch_count())
            await executor.run()
        return executor.state

    return StageOutcome(contexts=contexts, state=uvloop.run(run_executor()))
