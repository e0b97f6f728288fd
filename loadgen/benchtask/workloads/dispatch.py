"""Selects the implementation of a task's workload."""

from collections.abc import Callable
from typing import Any

from benchtask.workloads.canary import CanaryWorkload
from benchtask.workloads.conversations import ConversationsWorkload
from benchtask.workloads.dataset.workload import DatasetWorkload
from benchtask.workloads.fixed_length import FixedLengthWorkload
from benchtask.workloads.shared_prefix import SharedPrefixWorkload
from benchtask.workloads.trace.workload import TraceWorkload
from benchtask.workloads.workload import Workload, WorkloadEnvironment

WORKLOAD_TYPES: dict[str, Callable[[Any, WorkloadEnvironment], Workload]] = {
    "fixed_length": FixedLengthWorkload,
    "shared_prefix": SharedPrefixWorkload,
    "conversations": ConversationsWorkload,
    "dataset": DatasetWorkload,
    "canary": CanaryWorkload,
    "trace": TraceWorkload.load,
}
"""Maps an attribute of `spec.workload` to the constructor that takes its value.

`inference_perf` is first translated to one of these types, and each class of a `mix` has one.
"""


def load_workload(environment: WorkloadEnvironment) -> Workload:
    """Load the one workload that `environment.spec.workload` sets."""
    workload = environment.spec.workload
    return WORKLOAD_TYPES[workload.type_name](getattr(workload, workload.type_name), environment)
