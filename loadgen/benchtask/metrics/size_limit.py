"""Bounds the stored size of step metrics, which grows with the classes and the latency spread."""

import math
from typing import Any

from benchtask.metrics.histogram import BUCKET_COUNT, Histogram
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.spec.model import Model

MAX_METRICS_BYTES = 900_000  # A ConfigMap has 1 MiB, which includes the step and its result.
MAX_SLO_TIMELINE_BYTES = 400_000  # The step and its classes share this part of the above.


def limit_metrics_size(metrics: StepMetrics) -> StepMetrics:
    """Return `metrics`, with adjacent histogram buckets merged if its JSON would be too large.

    Counts, sums, extremes and the counts against SLO limits stay exact.
    """
    metrics = _limit_slo_timelines(
        metrics, MAX_SLO_TIMELINE_BYTES // (1 + len(metrics.classes or ()))
    )
    group_size = 1
    while group_size < BUCKET_COUNT:
        size_ratio = len(metrics.model_dump_json(exclude_none=True).encode()) / MAX_METRICS_BYTES
        if size_ratio <= 1:
            break
        # Powers of two make each group consist of whole earlier groups.
        group_size *= 2 ** math.ceil(math.log2(size_ratio))
        metrics = _merge_all_buckets(metrics, group_size).replace(
            bucket_group_size=max(group_size, metrics.bucket_group_size or 1)
        )
    return metrics


def _limit_slo_timelines(metrics: StepMetrics, max_bytes: int) -> StepMetrics:
    classes = {
        name: _limit_slo_timelines(class_metrics, max_bytes)
        for name, class_metrics in (metrics.classes or {}).items()
    }
    timeline = metrics.slo_timeline and metrics.slo_timeline.limit_size(max_bytes)
    return metrics.replace(slo_timeline=timeline, classes=classes or None)


def _merge_all_buckets(value: Any, group_size: int) -> Any:
    match value:
        case Histogram():
            return value.merge_buckets(group_size)
        case Model():
            return value.replace(**_merge_all_buckets(dict(value), group_size))
        case dict():
            return {key: _merge_all_buckets(item, group_size) for key, item in value.items()}
    return value
