"""Chooses an instance's worker count from its plan and the available CPU and memory."""

import math
import os
import re
import sys

from benchtask.collectors.cgroups import iter_cpu_quotas, list_cpu_directories
from benchtask.coordinator.messages import WorkerConfig
from benchtask.planning.plan import Plan
from benchtask.planning.workers import estimate_worker_count, list_peak_steps
from benchtask.spec.limits import MAX_WORKERS

# This covers a pod's Kubernetes client, its instance process and the scraper.
RESERVED_MEMORY_BYTES = 256 * 2**20
# This covers a worker's streams, prefetched requests and cached prefixes.
WORKER_MEMORY_BYTES = 192 * 2**20
_UNIT_FACTORS = {"": 1, "m": 0.001, "M": 10**6, "G": 10**9, "Mi": 2**20, "Gi": 2**30}


def choose_worker_count(config: WorkerConfig, plan: Plan, available_cores: float) -> int:
    """Return `spec.workers`, or else what the plan's highest load needs and the resources allow."""
    spec = config.spec
    if sys.platform != "linux":  # Workers are forked, which is safe only on Linux.
        return 1
    if spec.workers:
        return spec.workers
    needed_count = max(estimate_worker_count(plan, step, 0) for step in list_peak_steps(plan))
    limits: list[float] = [needed_count, MAX_WORKERS]
    if config.base_directory is not None:  # The instances of a local run share one machine.
        limits.append(available_cores / spec.parallel_instances)
    else:
        worker_memory_bytes = _parse_quantity(spec.memory) - RESERVED_MEMORY_BYTES
        limits += [available_cores, worker_memory_bytes / WORKER_MEMORY_BYTES]
        if spec.pod and spec.pod.cpu_limit:  # A sandboxed runtime can hide the cgroup's quota.
            limits.append(_parse_quantity(spec.pod.cpu_limit))
    return max(math.floor(min(limits)), 1)


def read_available_cores() -> float:
    """Return the number of cores that this process's affinity and cgroup quotas allow."""
    return min([os.process_cpu_count() or 1, *iter_cpu_quotas(list_cpu_directories())])


def _parse_quantity(quantity: str) -> float:
    """Parse a Kubernetes quantity that the spec has validated, such as 500m or 2Gi."""
    unit = re.sub(r"[0-9.]", "", quantity)
    return float(quantity.removesuffix(unit)) * _UNIT_FACTORS[unit]
