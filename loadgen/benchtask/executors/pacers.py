"""Pacers, which generate the arrival times of an open loop. They do no I/O and read no clock."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from benchtask.planning.load import InstanceLoad
from benchtask.planning.shard import WorkerShare
from benchtask.spec.load import DEFAULT_BURSTINESS, Stage

RANDOM_BATCH_SIZE = 256
# A burst at the end of a stage can round to the stage's deadline, at which nothing is sent.
DEADLINE_MARGIN_SECONDS = 1e-6

type Pacer = Callable[[Stage, InstanceLoad, float, np.random.Generator], Iterator[float]]


def generate_arrival_times(
    stage: Stage, load: InstanceLoad, phase_offset: float, rng: np.random.Generator
) -> Iterator[float]:
    """Yield arrival times in seconds from the end of the ramp. Those of the ramp are negative.

    The caller stops at the stage's request count or duration. `phase_offset` is the shard's index
    divided by the shard count, and keeps the shards from sending at the same time.
    """
    pacer = _PACERS[stage.arrival_process]
    if ramp_seconds := stage.ramp_seconds:
        ramp_stage = stage.replace(duration_seconds=ramp_seconds)
        start_rate = load.rate * stage.start_rate_factor
        ramp_load = replace(
            load, rate=start_rate, request_count=math.ceil(start_rate * ramp_seconds)
        )
        for seconds in pacer(ramp_stage, ramp_load, phase_offset, rng):
            if seconds >= ramp_seconds:
                break
            yield seconds - ramp_seconds
    arrival_times = pacer(stage, load, phase_offset, rng)
    if stage.has_changing_rate:
        arrival_times = (_apply_rate_change(stage, seconds) for seconds in arrival_times)
    yield from arrival_times


def _apply_rate_change(stage: Stage, seconds: float) -> float:
    """Return when the changing rate has offered as much as its mean offers in `seconds`."""
    duration_seconds = stage.duration_seconds or 0
    if seconds >= duration_seconds:
        return seconds
    start_factor = stage.start_rate_factor
    slope = 2 * (1 - start_factor) / duration_seconds
    # This solves start_factor * t + slope * t**2 / 2 = seconds, and is stable for a small slope.
    rate_factor = math.sqrt(max(start_factor**2 + 2 * slope * seconds, 0))
    return 2 * seconds / (start_factor + rate_factor)


def select_worker_arrivals(
    arrival_times: Iterator[float], worker: WorkerShare, request_count: int | None
) -> Iterator[float]:
    """Yield the share of `worker` of an instance's `arrival_times`.

    Every worker gets the time that follows the last of `request_count`, which ends the sending.
    """
    ramp_indexes = itertools.count()
    measured_indexes = itertools.count()
    for seconds in arrival_times:
        is_measured = seconds >= 0
        index = next(measured_indexes if is_measured else ramp_indexes)
        if worker.owns_request(index) or (is_measured and index == request_count):
            yield seconds


def _generate_constant_arrivals(
    stage: Stage, load: InstanceLoad, phase_offset: float, rng: np.random.Generator
) -> Iterator[float]:
    return ((index + phase_offset) / load.rate for index in itertools.count())


def _generate_poisson_arrivals(
    stage: Stage, load: InstanceLoad, phase_offset: float, rng: np.random.Generator
) -> Iterator[float]:
    gaps = (
        gap for _ in itertools.count() for gap in rng.exponential(1, RANDOM_BATCH_SIZE).tolist()
    )
    first_gap = next(gaps) if phase_offset else 0.0
    return (total / load.rate for total in itertools.accumulate(gaps, initial=first_gap))


def _generate_uniform_arrivals(
    stage: Stage, load: InstanceLoad, phase_offset: float, rng: np.random.Generator
) -> Iterator[float]:
    """Yield `load.request_count` sorted uniform times, and then the end of their interval."""
    if load.request_count is None:
        yield from _generate_poisson_arrivals(stage, load, phase_offset, rng)
        return
    duration_seconds = min(load.request_count / load.rate, stage.duration_seconds or math.inf)
    seconds = 0.0
    for remaining_count in range(load.request_count, 0, -1):
        # The next time is the minimum of `remaining_count` uniform times in the remaining interval.
        seconds += (duration_seconds - seconds) * (1 - rng.random() ** (1 / remaining_count))
        yield seconds
    yield duration_seconds


def _generate_gamma_arrivals(
    stage: Stage, load: InstanceLoad, phase_offset: float, rng: np.random.Generator
) -> Iterator[float]:
    """Yield times with gamma-distributed gaps, scaled so that the stage offers exactly its rate."""
    shape = stage.burstiness or DEFAULT_BURSTINESS
    seconds = 0.0
    if load.request_count is None:
        while True:
            seconds += rng.gamma(shape, 1 / (shape * load.rate))
            yield seconds
    duration_seconds = min(load.request_count / load.rate, stage.duration_seconds or math.inf)
    last_seconds = max(duration_seconds - DEADLINE_MARGIN_SECONDS, 0)
    for remaining_count in range(load.request_count, 0, -1):
        # One gamma gap's share of its sum with `remaining_count` others has a beta distribution.
        seconds += (last_seconds - seconds) * rng.beta(shape, shape * remaining_count)
        yield seconds
    yield duration_seconds


_PACERS: dict[str | None, Pacer] = {
    "constant": _generate_constant_arrivals,
    "gamma": _generate_gamma_arrivals,
    "poisson": _generate_poisson_arrivals,
    "scattered": _generate_uniform_arrivals,
}
