"""Sends requests outside a step's load: preflight probes, warm-up and cache priming."""

from benchtask.apis.encoder import RequestEncoder
from benchtask.executors.base import ExecutorConfig
from benchtask.executors.closed_loop import ClosedLoopExecutor
from benchtask.executors.dispatcher import CompletionCallback
from benchtask.executors.prefetch import PrefetchQueue
from benchtask.planning.load import InstanceLoad
from benchtask.spec.load import RequestLimits, Stage
from benchtask.transport.pool import ConnectionPool
from benchtask.workloads.request_source import RequestSource


async def send_requests(
    pool: ConnectionPool,
    source: RequestSource,
    encoder: RequestEncoder,
    limits: RequestLimits,
    *,
    request_count: int,
    max_concurrency: int = 1,
    on_complete: CompletionCallback = lambda _: None,
) -> bool:
    """Send `request_count` requests in a closed loop. Return False if the server kept failing."""
    concurrency = min(max_concurrency, request_count)
    config = ExecutorConfig(
        stage=Stage(concurrency=concurrency),
        load=InstanceLoad(concurrency=concurrency, rate=0, request_count=request_count),
        limits=limits,
        measured_queue=PrefetchQueue(source, encoder),
    )
    executor = ClosedLoopExecutor(config, pool, on_complete)
    await executor.run()
    return not executor.state.is_circuit_open
