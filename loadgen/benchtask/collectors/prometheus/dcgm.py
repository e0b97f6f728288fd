"""Computes the GPUs' mean power from scrapes of NVIDIA's DCGM exporter. It does no I/O.

The exporter repeats a reading until its next collection, every 30 s by default. So power is the
increase of the energy counter between two moments at which it was seen to change.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from prometheus_client.samples import Sample

from benchtask.collectors.prometheus.parser import parse_samples
from benchtask.metrics.server_metrics import GpuMetrics, GpuSelection, round_significant

_ENERGY_METRIC = "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"
_MILLIJOULES_PER_JOULE = 1000
MAX_DURATION_ERROR_FRACTION = 0.05


@dataclass(frozen=True, kw_only=True)
class _CounterChange:
    joules: float
    time_seconds: float
    error_seconds: float
    """The change happened at most this long before or after `time_seconds`."""


@dataclass(kw_only=True)
class _Gpu:
    joules: float
    scrape_time_seconds: float
    changes: list[_CounterChange] = field(default_factory=list)
    """The first two changes and the latest one."""
    has_counter_reset: bool = False

    def add_reading(self, joules: float, time_seconds: float) -> None:
        self.has_counter_reset |= joules < self.joules
        if joules != self.joules:
            error_seconds = (time_seconds - self.scrape_time_seconds) / 2
            change = _CounterChange(
                joules=joules,
                time_seconds=time_seconds - error_seconds,
                error_seconds=error_seconds,
            )
            self.changes[2:] = [change]
        self.joules = joules
        self.scrape_time_seconds = time_seconds

    def compute_watts(self) -> float | None:
        # The exporter may have read the first changed value from DCGM before the load started.
        match self.changes:
            case [_, first, last] if not self.has_counter_reset:
                duration_seconds = last.time_seconds - first.time_seconds
                error_seconds = first.error_seconds + last.error_seconds
                if error_seconds < MAX_DURATION_ERROR_FRACTION * duration_seconds:
                    return (last.joules - first.joules) / duration_seconds
        return None


def parse_energy(text: str) -> list[Sample]:
    """Return the samples of the energy counters. Raises ValueError if `text` is malformed."""
    return parse_samples(text, [_ENERGY_METRIC])


class PowerAggregator:
    def __init__(self, target_pods: Collection[str], urls: Collection[str]) -> None:
        """`target_pods` has the NAMESPACE/NAME of each pod that loads the model, if known."""
        self._target_pods = set(target_pods)
        self._observed_pods: set[str] = set()
        self._unanswered_urls = set(urls)
        self._selections: set[GpuSelection] = set()
        self._gpus: dict[str, _Gpu] = {}

    def add_samples(
        self, url: str, samples: list[Sample], gpu_ids: Collection[str], time_seconds: float
    ) -> None:
        """Add one scrape. `gpu_ids` has the indexes or UUIDs that the user listed for `url`."""
        if not samples:
            return
        self._unanswered_urls.discard(url)
        if gpu_ids:
            self._selections.add(GpuSelection.LISTED)
            samples = [sample for sample in samples if _has_gpu_id(sample, gpu_ids)]
        elif self._target_pods and any("pod" in sample.labels for sample in samples):
            self._selections.add(GpuSelection.PODS)
            samples = [sample for sample in samples if _get_pod(sample) in self._target_pods]
        else:
            self._selections.add(GpuSelection.ALL)
        self._observed_pods.update(map(_get_pod, samples))
        # A GPU that is partitioned or shared has one series for each of its users.
        readings = {sample.labels.get("UUID", ""): sample.value for sample in samples}
        for uuid, millijoules in readings.items():
            joules = millijoules / _MILLIJOULES_PER_JOULE
            gpu = self._gpus.setdefault(uuid, _Gpu(joules=joules, scrape_time_seconds=time_seconds))
            gpu.add_reading(joules, time_seconds)

    def build_metrics(self) -> GpuMetrics:
        selection = next((value for value in GpuSelection if value in self._selections), None)
        has_missing_pods = (
            selection is GpuSelection.PODS and self._target_pods - self._observed_pods
        )
        is_partial = bool(has_missing_pods or self._unanswered_urls or not self._gpus)
        powers = [gpu.compute_watts() for gpu in self._gpus.values()]
        is_known = not is_partial and None not in powers
        return GpuMetrics(
            count=len(self._gpus),
            selection=selection.value if selection else None,
            partial=is_partial or None,
            watts=round_significant(sum(filter(None, powers))) if is_known else None,
        )


def _get_pod(sample: Sample) -> str:
    return f"{sample.labels.get('namespace')}/{sample.labels.get('pod')}"


def _has_gpu_id(sample: Sample, gpu_ids: Collection[str]) -> bool:
    return any(sample.labels.get(label) in gpu_ids for label in ("gpu", "UUID"))
