"""Decides how many workers a load needs, and how they divide a step."""

import math

from benchtask.planning.load import InstanceLoad, get_instance_load
from benchtask.planning.mix import list_class_steps
from benchtask.planning.plan import Plan, Step, WorkloadPoint
from benchtask.planning.shard import WorkerShare
from benchtask.spec.load import Stage

# Each value is about half of what one core holds.
STREAMS_PER_WORKER = 750
REQUESTS_PER_SECOND_PER_WORKER = 1500
TOKENS_PER_SECOND_PER_WORKER = 75_000
INPUTS_PER_SECOND_PER_WORKER = 1000
IMAGES_PER_SECOND_PER_WORKER = 250
MEDIA_BYTES_PER_SECOND_PER_WORKER = 100_000_000
ASSUMED_OUTPUT_TOKENS = 500  # This applies to a workload whose output length varies.
ASSUMED_RESPONSE_SECONDS = 1  # This gives the rate at which a closed loop sends media.
# Each worker estimates its own steady throughput, which needs a sample of this size.
MIN_ARRIVALS_PER_WORKER = 40
MAX_USER_IMBALANCE = 1.02


def list_peak_steps(plan: Plan) -> list[Step]:
    """Return a step for each point and stage or, in a search, for the search's maximum."""
    stages = plan.stages
    if search := plan.search:
        peak_stage = Stage(
            concurrency=search.concurrency.max if search.concurrency else None,
            rate=search.rate.max if search.rate else None,
            speedup=search.speedup.max if search.speedup else None,
            duration_seconds=search.duration_seconds,
        )
        stages = [peak_stage]
    return [
        Step(number=1, target_index=0, point_index=point_index, stage_index=0, stage=stage)
        for point_index in range(len(plan.points))
        for stage in stages
    ]


def count_peak_slots(plan: Plan) -> int:
    """Return the most closed-loop slots that an instance fills in any step."""
    return max(
        sum(
            get_peak_concurrency(get_instance_load(class_step.plan, class_step.step.stage, 0))
            for class_step in list_class_steps(plan, step)
        )
        for step in list_peak_steps(plan)
    )


def get_peak_concurrency(load: InstanceLoad) -> int:
    """Return the number of slots that a closed loop can fill, or 0 for an open loop."""
    return min(load.concurrency, load.request_count or load.concurrency)


def estimate_worker_count(plan: Plan, step: Step, instance_index: int) -> int:
    """Return the number of workers that generate an instance's load in `step` with headroom."""
    fractional_worker_count = sum(
        _estimate_worker_fraction(
            get_instance_load(class_step.plan, class_step.step.stage, instance_index),
            class_step.plan.points[step.point_index],
            class_step.step.stage,
        )
        for class_step in list_class_steps(plan, step)
    )
    return max(math.ceil(fractional_worker_count), 1)


def _estimate_worker_fraction(load: InstanceLoad, point: WorkloadPoint, stage: Stage) -> float:
    peak_rate = load.rate * stage.peak_rate_factor
    if point.input_count:
        payload_fraction = peak_rate * point.input_count / INPUTS_PER_SECOND_PER_WORKER
    else:
        output_tokens = point.output_tokens or ASSUMED_OUTPUT_TOKENS
        payload_fraction = peak_rate * output_tokens / TOKENS_PER_SECOND_PER_WORKER
    concurrency = get_peak_concurrency(load)
    fraction = max(
        concurrency / STREAMS_PER_WORKER,
        peak_rate / REQUESTS_PER_SECOND_PER_WORKER,
        payload_fraction,
    )
    if media := point.media:
        request_rate = peak_rate or concurrency / ASSUMED_RESPONSE_SECONDS
        fraction += request_rate * media.generated_image_count / IMAGES_PER_SECOND_PER_WORKER
        fraction += request_rate * media.encoded_bytes / MEDIA_BYTES_PER_SECOND_PER_WORKER
    return fraction


def divide_step(
    plan: Plan, step: Step, load: InstanceLoad, *, max_worker_count: int, max_in_flight: int
) -> list[WorkerShare]:
    """Return the shares of the most workers that together apply `load` as one worker would."""
    user_count = plan.session_count if plan.sessions_limit_concurrency else None
    limits = [max_worker_count, user_count, load.request_count]
    if step.stage.speedup:
        limits.append(max_in_flight)
    elif not load.rate:
        limits.append(load.concurrency)
    elif step.stage.max_concurrency:
        # With a queue in each worker, requests would wait while another worker has a free slot.
        limits.append(1)
    elif plan.requests_per_instance and load.request_count:
        # The turns of whole dataset rows cannot be matched to a fixed share of the arrivals.
        limits.append(1)
    else:
        expected_count = load.rate * (step.stage.duration_seconds or math.inf)
        arrival_count = min(expected_count, load.request_count or math.inf)
        limits.append(int(min(max_in_flight, arrival_count / MIN_ARRIVALS_PER_WORKER)))
    count = max(min(limit for limit in limits if limit is not None), 1)
    if user_count and load.request_count and 0 < load.concurrency < user_count:
        while not _are_users_balanced(user_count, load.concurrency, count):
            count -= 1
    period = user_count or load.concurrency or count
    return [WorkerShare(index=index, count=count, period=period) for index in range(count)]


def _are_users_balanced(user_count: int, slot_count: int, worker_count: int) -> bool:
    """Return whether all workers have about the same number of users for each slot.

    Otherwise some would finish their requests early, and the concurrency would drop.
    """
    ratios = [
        len(range(index, user_count, worker_count)) / len(range(index, slot_count, worker_count))
        for index in range(worker_count)
    ]
    return max(ratios) <= MAX_USER_IMBALANCE * min(ratios)
