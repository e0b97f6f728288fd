"""The largest mix must fit in a status and in ConfigMaps."""

from typing import get_args

import numpy as np
import pytest

from benchtask.analysis.mix import evaluate_mix_step, trim_class_result
from benchtask.analysis.outages import MAX_OUTAGES_PER_RUN
from benchtask.metrics.latency_bounds import LatencyBounds
from benchtask.metrics.step_metrics import ErrorSummary, StepMetrics
from benchtask.metrics.timeline import MAX_INTERVAL_COUNT, SERIES_NAMES, Timeline
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.workers import list_peak_steps
from benchtask.results.findings import Finding, WarningCode
from benchtask.results.over_time import Outage, ReplicaChange
from benchtask.results.status import Status
from benchtask.results.step_result import ErrorCount, SloMissDetail, StepResult
from benchtask.spec.latency import LatencyMetric
from benchtask.spec.limits import MAX_CLASSES, MAX_MIX_SIZE, MIX_STEP_SIZE
from benchtask.spec.load import Stage
from benchtask.spec.mix import MAX_CLASS_NAME_LENGTH
from benchtask.spec.model import find_model_class
from benchtask_operator.controller.status_writer import MAX_STATUS_BYTES
from benchtask_operator.protocol.replica_history import MAX_CHANGES_PER_RUN
from benchtask_operator.protocol.step_store import MAX_CONFIG_MAP_BYTES, build_step_data
from tests.support.mixes import TTFT_SLO, make_class, make_mix_plan, make_mix_spec, simulate_class
from tests.support.results import make_histogram

WIDE_VALUES = {bool: False, int: 1_234_567, float: 12_345.6, str: "x" * 20}
MISS = "E2E p99.9 is 123456.7 ms, over the limit of 123456 ms"


def fill_model(model, /, **fields):
    """Return `model` with `fields`, and a wide value in every other field that is no list."""
    for name, field in model.model_fields.items():
        value_type, *_ = get_args(field.annotation) or [field.annotation]
        if name in fields or "list[" in str(field.annotation):
            continue
        nested_model = find_model_class(value_type)
        fields[name] = fill_model(nested_model) if nested_model else WIDE_VALUES.get(value_type)
    return model.model_construct(**fields)


def make_full_result(misses, **fields):
    """Return a result with every measurement, and five causes of errors."""
    return fill_model(
        StepResult,
        stage=Stage(rate=12.3456, arrivals="scattered", duration_seconds=600, ramp_seconds=60),
        target="t" * 63,
        workload="w" * 100,
        errors=[ErrorCount(cause="ConnectionReset", count=1234, message="e" * 300)] * 5,
        slo_misses=misses,
        slo_miss_details=[SloMissDetail(code="Latency", metric="ttft")] * len(misses),
        slo_percentiles={metric.value: {"p99.9": 12_345.6} for metric in LatencyMetric},
        no_verdict=None,  # A result has either misses or this.
        no_verdict_code=None,
        **fields,
    )


@pytest.mark.parametrize("class_count", [1, 2, 4, MAX_CLASSES])
def test_largest_allowed_mix_fits_in_status(class_count):
    name = "n" * MAX_CLASS_NAME_LENGTH
    misses = [MISS] * len(LatencyMetric)
    class_result = make_full_result(
        misses, name=name, model="m" * 100, server=None, diagnosis=None, diagnosis_code=None
    )
    class_misses = [f"class {name}: {miss}" for miss in misses * class_count][:MAX_CLASSES]
    result = make_full_result(
        misses + class_misses, classes=[trim_class_result(class_result)] * class_count
    ).replace_warnings([Finding(code, "x" * 160) for code in list(WarningCode)[:12]])
    step_count = MAX_MIX_SIZE // (class_count + MIX_STEP_SIZE)
    status = Status(results=[result] * step_count)
    outage = fill_model(Outage, causes=["ttft", "stall"])
    # A row lists at least one outage, even if the rows outnumber the run's quota.
    outage_count = max(MAX_OUTAGES_PER_RUN, step_count * (1 + class_count))
    items = [status, *[outage] * outage_count, *[fill_model(ReplicaChange)] * MAX_CHANGES_PER_RUN]
    size_bytes = sum(len(item.model_dump_json(exclude_none=True).encode()) for item in items)
    assert size_bytes < MAX_STATUS_BYTES


def test_step_of_largest_mix_fits_in_config_map_and_keeps_counts():
    """Every latency has 200,000 inexact samples, from 10 microseconds to 10 minutes."""
    rng = np.random.default_rng(0)
    histogram = make_histogram(np.exp(rng.uniform(np.log(1e-5), np.log(600), 200_000)))
    bounds = LatencyBounds(reported=histogram, lower=histogram, upper=histogram)
    series = rng.integers(10**13, size=(len(SERIES_NAMES), MAX_INTERVAL_COUNT))
    class_metrics = simulate_class(1).replace(
        **dict.fromkeys(("ttft", "tpot", "itl", "e2e", "connect", "schedule_delay"), histogram),
        latency_bounds={metric.value: bounds for metric in LatencyMetric},
        timeline=Timeline.from_array(series, 10**9),
        errors={
            f"HTTP{code}": ErrorSummary(count=1, message="e" * 300) for code in range(400, 432)
        },
    )
    names = [f"class{index}" for index in range(MAX_CLASSES)]
    spec = make_mix_spec(
        [make_class(name, slo=TTFT_SLO) for name in names],
        stages=[{"concurrency": MAX_CLASSES, "durationSeconds": 10}],
    )
    plan = make_mix_plan(spec)
    [step] = list_peak_steps(plan)
    metrics = class_metrics.replace(classes=dict.fromkeys(names, class_metrics))
    small_metrics = StepMetrics.from_classes(dict.fromkeys(names, simulate_class(1)))
    result = evaluate_mix_step(plan, step, small_metrics)

    [text] = build_step_data(CompletedStep(step=step, metrics=metrics, result=result)).values()

    assert len(text.encode()) < MAX_CONFIG_MAP_BYTES
    stored_metrics = CompletedStep.model_validate_json(text).metrics
    stored_histogram = stored_metrics.classes["class0"].ttft
    assert stored_histogram.decode_buckets()[1].sum() == histogram.count
    assert (stored_histogram.sum_ns, stored_histogram.max_ns) == (
        histogram.sum_ns,
        histogram.max_ns,
    )
    assert stored_histogram.get_percentile_ms(99) == pytest.approx(
        histogram.get_percentile_ms(99), rel=0.02
    )
    small_metrics = small_metrics.replace(bucket_group_size=stored_metrics.bucket_group_size)
    stored_result = evaluate_mix_step(plan, step, small_metrics)
    assert WarningCode.COARSE_PERCENTILES in stored_result.warning_codes
