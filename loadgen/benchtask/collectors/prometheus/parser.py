"""Parses one scrape of any supported server into the quantities of `dialects`."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from benchtask.collectors.prometheus.dialects import DIALECTS, GAUGES, HISTOGRAMS, Dialect, Quantity

SUM_SUFFIX = "_sum"
COUNT_SUFFIX = "_count"
_PROCESS_START_TIME = "process_start_time_seconds"

type CounterKey = tuple[Quantity, str]
"""A quantity, with SUM_SUFFIX or COUNT_SUFFIX for a histogram and "" for a counter."""


@dataclass(frozen=True, kw_only=True)
class MetricsSnapshot:
    """One scrape of one server process, summed over its engines."""

    dialect: Dialect
    start_times: tuple[float, ...]
    """These identify the process. Many servers report none."""
    has_target_model: bool
    counters: dict[CounterKey, float]
    running: float | None
    waiting: float | None
    kv_usage: list[float]
    kv_capacities: list[float]

    @property
    def is_busy(self) -> bool:
        return bool(self.running or self.waiting)


def parse_samples(text: str, names: Iterable[str]) -> list[Sample]:
    """Return the finite samples of the metrics in `names`. Raises ValueError if malformed."""
    # Histogram buckets are most of the text, so filtering the lines first saves most of the work.
    lines = re.findall(rf"^(?:{'|'.join(names)})[{{ ].*", text, re.MULTILINE)
    families = text_string_to_metric_families("\n".join(lines))
    return [
        sample for family in families for sample in family.samples if math.isfinite(sample.value)
    ]


def parse_metrics(text: str, models: Set[str]) -> MetricsSnapshot | None:
    """Return None if `text` has no known metrics for `models`. Raises ValueError if malformed."""
    for dialect in DIALECTS:
        if dialect.prefix in text and (samples := parse_samples(text, _list_all_names(dialect))):
            start_times = [sample.value for sample in parse_samples(text, [_PROCESS_START_TIME])]
            return _build_snapshot(dialect, samples, models, start_times)
    return None


@functools.cache
def _get_sample_names(dialect: Dialect) -> dict[CounterKey, list[str]]:
    """Return the sample names of each quantity, with the current name before the legacy one."""
    sample_names = defaultdict(list)
    for quantity, name in (*dialect.metric_names.items(), *dialect.legacy_names.items()):
        for suffix in (SUM_SUFFIX, COUNT_SUFFIX) if quantity in HISTOGRAMS else ("",):
            sample_names[quantity, suffix].append(dialect.prefix + name + suffix)
    return sample_names


def _list_all_names(dialect: Dialect) -> list[str]:
    return [name for names in _get_sample_names(dialect).values() for name in names]


def _build_snapshot(
    dialect: Dialect, samples: list[Sample], models: Set[str], process_start_times: list[float]
) -> MetricsSnapshot | None:
    labeled_models = {sample.labels.get(dialect.model_label) for sample in samples} - {None}
    other_models = labeled_models - models
    has_target_model = other_models != labeled_models or not labeled_models
    if has_target_model:
        samples = [
            sample
            for sample in samples
            if sample.labels.get(dialect.model_label) not in other_models
        ]
    elif len(other_models) > 1:  # An alias is counted under the only model.
        return None
    required_labels = dialect.required_labels
    samples_by_name = defaultdict(list)
    for sample in samples:
        if all(sample.labels.get(key, value) == value for key, value in required_labels.items()):
            samples_by_name[sample.name].append(sample)
    values = {
        key: _deduplicate_series(dialect, key[0], samples_by_name[name])
        for key, names in _get_sample_names(dialect).items()
        for name in reversed(names)
        if name in samples_by_name
    }
    gauges = {quantity: values.pop((quantity, ""), []) for quantity in GAUGES}
    running, waiting = gauges[Quantity.RUNNING], gauges[Quantity.WAITING]
    start_times = (process_start_times, gauges[Quantity.START_TIME])
    return MetricsSnapshot(
        dialect=dialect,
        start_times=tuple(min(times) for times in start_times if times),
        has_target_model=has_target_model,
        counters={key: sum(series_values) for key, series_values in values.items()},
        running=sum(running) if running else None,
        waiting=sum(waiting) if waiting else None,
        kv_usage=gauges[Quantity.KV_USAGE],
        kv_capacities=gauges[Quantity.KV_CAPACITY],
    )


def _deduplicate_series(dialect: Dialect, quantity: Quantity, samples: list[Sample]) -> list[float]:
    """Return values that can be summed: the maximum of each group of overlapping series."""
    ignored_labels = dialect.rank_labels
    if quantity in GAUGES:
        ignored_labels |= dialect.gauge_breakdown_labels
    value_label = dialect.value_labels.get(quantity)
    groups = defaultdict(list)
    for sample in samples:
        labels = frozenset(item for item in sample.labels.items() if item[0] not in ignored_labels)
        if value_label is None:
            groups[labels].append(sample.value)
        elif sample.labels.get(value_label, "").isdecimal():
            groups[labels].append(float(sample.labels[value_label]))
    return [max(group) for group in groups.values()]
