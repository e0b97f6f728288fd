"""Computes a step's server metrics from scrapes. This module does no I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from statistics import fmean

from benchtask.collectors.prometheus.dialects import Quantity
from benchtask.collectors.prometheus.parser import (
    COUNT_SUFFIX,
    SUM_SUFFIX,
    CounterKey,
    MetricsSnapshot,
)
from benchtask.metrics.server_metrics import (
    MAX_REPLICA_SHARES,
    ComponentMetrics,
    ServerMetrics,
    compute_ratio,
    round_significant,
)
from benchtask.spec.metrics_endpoint import MetricsRole

type _Deltas = dict[CounterKey, float]


class ScrapePhase(Enum):
    """When a scrape happened, relative to the step."""

    BEFORE = auto()
    DURING = auto()
    DRAINING = auto()
    AFTER = auto()


@dataclass(kw_only=True)
class _Replica:
    role: MetricsRole
    first_snapshot: MetricsSnapshot
    last_snapshot: MetricsSnapshot
    phases: set[ScrapePhase] = field(default_factory=set)
    has_counter_reset: bool = False
    """Whether a counter decreased, which means that the snapshots are of different processes."""
    sample_count: int = 0
    trailing_idle_count: int = 0
    running_sum: float = 0
    waiting_sum: float = 0
    kv_usage_sum: float = 0
    peak_kv_usage: float = 0

    def add_snapshot(self, snapshot: MetricsSnapshot, phase: ScrapePhase) -> None:
        self.has_counter_reset |= any(
            snapshot.counters.get(name, 0) < previous_value
            for name, previous_value in self.last_snapshot.counters.items()
        )
        self.last_snapshot = snapshot
        self.phases.add(phase)
        if phase is ScrapePhase.BEFORE:
            self.first_snapshot = snapshot
        elif phase is ScrapePhase.DURING:
            self._add_gauges(snapshot)

    def _add_gauges(self, snapshot: MetricsSnapshot) -> None:
        # Idle samples count only between busy ones, not before the start or after the drain.
        if not snapshot.is_busy:
            self.trailing_idle_count += 1
            return
        if self.sample_count:
            self.sample_count += self.trailing_idle_count
        self.trailing_idle_count = 0
        self.sample_count += 1
        self.running_sum += snapshot.running or 0
        self.waiting_sum += snapshot.waiting or 0
        self.kv_usage_sum += fmean(snapshot.kv_usage or [0])
        self.peak_kv_usage = max([self.peak_kv_usage, *snapshot.kv_usage])

    @property
    def is_complete(self) -> bool:
        return not self.has_counter_reset and {ScrapePhase.BEFORE, ScrapePhase.AFTER} <= self.phases

    def get_counter_deltas(self) -> _Deltas:
        if self.has_counter_reset:
            return {}
        return {
            name: value - self.first_snapshot.counters.get(name, 0)
            for name, value in self.last_snapshot.counters.items()
        }

    def get_request_count(self) -> float:
        return self.get_counter_deltas().get((Quantity.REQUESTS, ""), 0)


class ServerMetricsAggregator:
    """Tracks each replica separately, so that no counter is subtracted from another replica's."""

    def __init__(self, roles_by_url: Mapping[str, MetricsRole]) -> None:
        self._roles_by_url = roles_by_url
        self._replicas: dict[object, _Replica] = {}
        self.replica_keys_by_url: dict[str, set[object]] = {url: set() for url in roles_by_url}

    def add_snapshot(self, url: str, snapshot: MetricsSnapshot, phase: ScrapePhase) -> None:
        role = MetricsRole.GATEWAY if snapshot.dialect.is_gateway else self._roles_by_url[url]
        key = (role, snapshot.start_times or url)
        self.replica_keys_by_url[url].add(key)
        if key not in self._replicas:
            self._replicas[key] = _Replica(
                role=role, first_snapshot=snapshot, last_snapshot=snapshot
            )
        self._replicas[key].add_snapshot(snapshot, phase)

    def has_pending_requests(self, expected_request_count: int) -> bool:
        """Return whether a replica is busy, or fewer requests than expected were counted."""
        servers = self._select_replicas(MetricsRole.SERVER)
        replicas = servers or self._select_replicas(MetricsRole.GATEWAY)
        request_count = _get_count(_sum_counter_deltas(replicas), Quantity.REQUESTS)
        is_busy = any(replica.last_snapshot.is_busy for replica in replicas)
        return is_busy or (request_count is not None and request_count < expected_request_count)

    def build_metrics(self) -> ServerMetrics | None:
        if not self._replicas:
            return None
        servers = self._summarize_replicas(MetricsRole.SERVER)
        gateways = self._summarize_replicas(MetricsRole.GATEWAY)
        if gateways and not servers:
            # A gateway times and counts whole requests, but cannot see the engines' queues.
            servers = gateways.replace(
                queue_ms=None, running=None, waiting=None, replica_percents=None
            )
        metrics = servers or ServerMetrics(replicas=0)
        prefill_servers = self._summarize_replicas(MetricsRole.PREFILL)
        has_one_replica_per_url = all(len(keys) == 1 for keys in self.replica_keys_by_url.values())
        is_complete = all(replica.is_complete for replica in self._replicas.values())
        return metrics.replace(
            prefill_pool=_to_component(prefill_servers),
            gateway=_to_component(gateways),
            partial=not (is_complete and has_one_replica_per_url),
        )

    def _select_replicas(self, role: MetricsRole) -> list[_Replica]:
        replicas = [replica for replica in self._replicas.values() if replica.role is role]
        matching_replicas = [
            replica for replica in replicas if replica.last_snapshot.has_target_model
        ]
        return matching_replicas or replicas

    def _summarize_replicas(self, role: MetricsRole) -> ServerMetrics | None:
        replicas = self._select_replicas(role)
        if not replicas:
            return None
        deltas = _sum_counter_deltas(replicas)
        is_complete = all(replica.is_complete for replica in replicas)
        busy_replicas = [replica for replica in replicas if replica.sample_count]
        running = [
            replica.running_sum / replica.sample_count
            for replica in busy_replicas
            if replica.last_snapshot.running is not None
        ]
        waiting = [
            replica.waiting_sum / replica.sample_count
            for replica in busy_replicas
            if replica.last_snapshot.waiting is not None
        ]
        kv_replicas = [replica for replica in busy_replicas if replica.last_snapshot.kv_usage]
        kv_usage_sum = sum(replica.kv_usage_sum / replica.sample_count for replica in kv_replicas)
        peak_kv_usage = max((replica.peak_kv_usage for replica in kv_replicas), default=None)
        capacities = [size for replica in replicas for size in replica.last_snapshot.kv_capacities]
        return ServerMetrics(
            software=replicas[0].last_snapshot.dialect.name,
            requests=_get_count(deltas, Quantity.REQUESTS),
            input_tokens=_get_count(deltas, Quantity.INPUT_TOKENS),
            output_tokens=_get_count(deltas, Quantity.OUTPUT_TOKENS),
            preemptions=_get_count(deltas, Quantity.PREEMPTIONS),
            queue_ms=_compute_mean_ms(deltas, Quantity.QUEUE_TIME),
            prefill_ms=_compute_mean_ms(deltas, Quantity.PREFILL_TIME),
            decode_ms=_compute_mean_ms(deltas, Quantity.DECODE_TIME),
            ttft_ms=_compute_mean_ms(deltas, Quantity.TTFT),
            e2e_ms=_compute_mean_ms(deltas, Quantity.E2E),
            running=round_significant(sum(running)) if running else None,
            waiting=round_significant(sum(waiting)) if waiting else None,
            kv_cache_percent=compute_ratio(kv_usage_sum, len(kv_replicas), scale=100),
            peak_kv_cache_percent=compute_ratio(peak_kv_usage, 1, scale=100),
            kv_cache_count=len(capacities) or None,
            kv_cache_tokens=round(min(capacities)) if capacities else None,
            prefix_hit_percent=_compute_percent(
                deltas, Quantity.CACHE_HITS, Quantity.CACHE_QUERIES
            ),
            draft_acceptance_percent=_compute_percent(
                deltas, Quantity.ACCEPTED_TOKENS, Quantity.DRAFT_TOKENS
            ),
            acceptance_length=_compute_acceptance_length(deltas),
            replicas=len(replicas),
            replica_percents=_compute_replica_percents(replicas) if is_complete else None,
        )


def _to_component(metrics: ServerMetrics | None) -> ComponentMetrics | None:
    if metrics is None:
        return None
    return ComponentMetrics(**metrics.model_dump(include=set(ComponentMetrics.model_fields)))


def _sum_counter_deltas(replicas: list[_Replica]) -> _Deltas:
    totals: _Deltas = {}
    for replica in replicas:
        for name, delta in replica.get_counter_deltas().items():
            totals[name] = totals.get(name, 0) + delta
    return totals


def _compute_replica_percents(replicas: list[_Replica]) -> list[float] | None:
    """Return the busiest replicas' percentages of the requests, or None for a single replica."""
    request_counts = sorted((replica.get_request_count() for replica in replicas), reverse=True)
    total_count = sum(request_counts)
    if len(replicas) == 1 or not total_count:
        return None
    return [round(100 * count / total_count, 1) for count in request_counts[:MAX_REPLICA_SHARES]]


def _get_count(deltas: _Deltas, quantity: Quantity) -> int | None:
    delta = deltas.get((quantity, ""))
    return None if delta is None else round(delta)


def _compute_mean_ms(deltas: _Deltas, histogram: Quantity) -> float | None:
    sum_seconds = deltas.get((histogram, SUM_SUFFIX))
    return compute_ratio(sum_seconds, deltas.get((histogram, COUNT_SUFFIX)), scale=1000)


def _compute_percent(deltas: _Deltas, part: Quantity, total: Quantity) -> float | None:
    return compute_ratio(_get_count(deltas, part), _get_count(deltas, total), scale=100)


def _compute_acceptance_length(deltas: _Deltas) -> float | None:
    draft_count = _get_count(deltas, Quantity.DRAFTS)
    accepted_count = _get_count(deltas, Quantity.ACCEPTED_TOKENS)
    if draft_count and accepted_count is not None:
        # Each verification also yields one token from the target model.
        return compute_ratio(accepted_count + draft_count, draft_count)
    return compute_ratio(_get_count(deltas, Quantity.OUTPUT_TOKENS), draft_count)
