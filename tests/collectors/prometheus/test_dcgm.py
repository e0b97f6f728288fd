import pytest

from benchtask.collectors.prometheus.dcgm import PowerAggregator, parse_energy

ENERGY_METRIC = "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"
TARGET_PODS = ["ml/llama"]
# Each GPU's labels and watts. The first GPU has two MIG instances.
GPUS = [
    ('gpu="0",UUID="GPU-a",GPU_I_ID="1",namespace="ml",pod="llama"', 300),
    ('gpu="0",UUID="GPU-a",GPU_I_ID="2",namespace="ml",pod="llama"', 300),
    ('gpu="1",UUID="GPU-b",namespace="other",pod="llama"', 500),
    ('gpu="2",UUID="GPU-c",namespace="",pod=""', 50),
]


def measure_power(duration_seconds, interval_seconds=30, pods=TARGET_PODS, gpu_ids=(), urls=("a",)):
    """Scrape once a second. The exporter's readings are one interval old, and load starts at 0."""
    aggregator = PowerAggregator(pods, urls)
    for second in range(duration_seconds):
        reading_second = second - (second + 7) % interval_seconds - interval_seconds
        busy_seconds = max(reading_second, reading_second / 10)
        text = "".join(
            f"{ENERGY_METRIC}{{{labels}}} {1e9 + 1000 * watts * busy_seconds}\n"
            for labels, watts in GPUS
        )
        aggregator.add_samples("a", parse_energy(text), gpu_ids, second)
    return aggregator.build_metrics()


@pytest.mark.parametrize(
    ("arguments", "expected_metrics"),
    [
        ({}, {"count": 1, "selection": "Pods", "watts": 300}),
        ({"pods": []}, {"count": 3, "selection": "All", "watts": 850}),
        ({"gpu_ids": ["1", "GPU-c"]}, {"count": 2, "selection": "Listed", "watts": 550}),
        ({"pods": ["ml/llama", "ml/b"]}, {"count": 1, "selection": "Pods", "partial": True}),
        ({"pods": ["ml/b"]}, {"count": 0, "selection": "Pods", "partial": True}),
        ({"urls": ["a", "b"]}, {"count": 1, "selection": "Pods", "partial": True}),
    ],
)
def test_power_covers_exactly_the_selected_gpus(arguments, expected_metrics):
    assert measure_power(90, **arguments).to_dict() == expected_metrics


@pytest.mark.parametrize(
    ("duration_seconds", "interval_seconds", "expected_watts"),
    [(60, 30, None), (10, 1, None), (30, 1, 300)],
)
def test_power_requires_enough_updates(duration_seconds, interval_seconds, expected_watts):
    assert measure_power(duration_seconds, interval_seconds).watts == expected_watts
