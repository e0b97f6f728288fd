"""Selects the executor for a stage."""

import numpy as np

from benchtask.executors.base import Executor, ExecutorConfig
from benchtask.executors.closed_loop import ClosedLoopExecutor
from benchtask.executors.dispatcher import CompletionCallback
from benchtask.executors.open_loop import OpenLoopExecutor
from benchtask.executors.pacers import generate_arrival_times, select_worker_arrivals
from benchtask.executors.trace_replay import TraceReplayExecutor
from benchtask.transport.pool import ConnectionPool


def create_executor(
    config: ExecutorConfig,
    pool: ConnectionPool,
    on_complete: CompletionCallback,
    arrival_rng: np.random.Generator,
    class_phase: float = 0,
) -> Executor:
    """Return the executor for `config.load`. It needs exclusive use of `pool` while it runs.

    `class_phase`, from 0 to 1, keeps the classes of a mix from sending at the same time.
    """
    if schedule := config.measured_queue.source.properties.schedule:
        return TraceReplayExecutor(config, pool, on_complete, schedule)
    if not config.load.rate:
        return ClosedLoopExecutor(config, pool, on_complete)
    phase_offset = (config.shard.index + class_phase) / config.shard.count
    arrival_times = generate_arrival_times(config.stage, config.load, phase_offset, arrival_rng)
    arrival_times = select_worker_arrivals(
        arrival_times, config.shard.worker, config.load.request_count
    )
    return OpenLoopExecutor(config, pool, on_complete, arrival_times)
