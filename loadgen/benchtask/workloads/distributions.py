"""Seeded random number generators, and sampling from the distributions of a spec.

A spec sets each quantity by a pair of fields, such as `inputTokens` and `inputDistribution`.
The `constant` and `distribution` parameters take the values of such a pair.
"""

import hashlib
import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from benchtask.spec.workload import Distribution

SAMPLE_BATCH_SIZE = 64

_REPETITION_SEED_LIMIT = 2**53


def create_rng(*seed_key: object) -> np.random.Generator:
    """Return a generator seeded by `repr(seed_key)`, which is the same in every process."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(seed_key).encode()).digest()))


def derive_repetition_seed(run_seed: int, repetition: int | None) -> int:
    """Return a seed that is unique to `repetition`. The first repetition uses `run_seed`."""
    if repetition in (None, 1):
        return run_seed
    return int(create_rng("repetition", run_seed, repetition).integers(_REPETITION_SEED_LIMIT))


def sample_distribution(
    distribution: Distribution, rng: np.random.Generator, count: int, as_integers: bool = True
) -> NDArray[np.float64]:
    """Return `count` samples, clipped to the `min` and `max` of `distribution`."""
    mean = distribution.mean or 0.0
    std_dev = distribution.std_dev or 0.0
    shift = distribution.shift or 0.0
    match distribution.type:
        case "uniform":
            # The margin gives the bounds the same probability as other integers after rounding.
            margin = 0.5 if as_integers else 0.0
            lower_bound, upper_bound = distribution.min - margin, distribution.max + margin
            samples = shift + rng.uniform(lower_bound, upper_bound, count)
        case "normal":
            samples = rng.normal(mean, std_dev, count)
        case "poisson":
            samples = rng.poisson(mean, count).astype(float)
        case "lognormal":
            log_variance = math.log1p((std_dev / (mean - shift)) ** 2)
            log_mean = math.log(mean - shift) - log_variance / 2
            samples = shift + rng.lognormal(log_mean, math.sqrt(log_variance), count)
        case "skewNormal":
            skew = distribution.skew or 0.0
            correlation = skew / math.hypot(1, skew)
            first_normal, second_normal = rng.standard_normal((count, 2)).T
            samples = mean + std_dev * (
                correlation * np.abs(first_normal) + math.sqrt(1 - correlation**2) * second_normal
            )
    samples = samples.clip(distribution.min, distribution.max)
    return np.rint(samples) if as_integers else samples


def iter_lengths(
    constant: int | None, distribution: Distribution | None, *seed_key: object
) -> Iterator[int]:
    """Return an infinite sequence of lengths. A sampled length is at least 1."""
    if distribution is None:
        return itertools.repeat(constant or 0)
    rng = create_rng(*seed_key)
    batches = (
        sample_distribution(distribution, rng, SAMPLE_BATCH_SIZE).astype(int).tolist()
        for _ in itertools.count()
    )
    return (max(length, 1) for batch in batches for length in batch)


def sample_length(
    constant: int | None, distribution: Distribution | None, *seed_key: object, minimum: int = 1
) -> int:
    """Return one length that depends only on `seed_key`, and not on the order of the calls."""
    if distribution is None:
        return constant or 0
    return max(int(sample_distribution(distribution, create_rng(*seed_key), 1)[0]), minimum)


def sample_seconds(
    constant: float | None, distribution: Distribution | None, *seed_key: object
) -> float:
    if distribution is None:
        return constant or 0.0
    return float(sample_distribution(distribution, create_rng(*seed_key), 1, as_integers=False)[0])


def estimate_mean_length(constant: int | None, distribution: Distribution | None) -> int:
    if distribution is None:
        return constant or 0
    if distribution.type == "uniform":
        return round((distribution.min + distribution.max) / 2)
    return round(min(max(distribution.mean or 0, distribution.min), distribution.max))


def get_max_length(constant: int | None, distribution: Distribution | None) -> int:
    if distribution is None:
        return constant or 0
    return round(distribution.max)


def format_distribution(constant: float | None, distribution: Distribution | None) -> str:
    """Return the text for a workload label. It must not change: 0.1 baselines match by label."""
    if distribution is None:
        return f"{constant or 0:.10g}"
    bounds = f"{distribution.min:g}-{distribution.max:g}"
    if distribution.type == "uniform":
        return bounds
    parameters = {
        "sd": distribution.std_dev,
        "skew": distribution.skew,
        "shift": distribution.shift,
    }
    details = [f"{name} {value:g}" for name, value in parameters.items() if value]
    return f"~{distribution.mean:g} ({', '.join([distribution.type, *details, bounds])})"
