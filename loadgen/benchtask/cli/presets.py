"""Named workloads for common traffic. docs/cli.md gives the source of each length."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class PresetName(StrEnum):
    CHAT = "chat"
    RAG = "rag"
    SUMMARIZATION = "summarization"
    CODING_AGENT = "coding-agent"
    REASONING = "reasoning"


@dataclass(frozen=True, kw_only=True)
class Preset:
    workload: dict[str, Any]
    """spec.workload, without conversations.count, which depends on the load."""
    duration_seconds: int
    """The default duration of a stage. It is longer where requests or pauses are long."""
    concurrency: str | None = None
    """Replaces the default of --concurrency."""


def _build_lognormal(*, mean: int, std_dev: int, bounds: tuple[int, int]) -> dict[str, Any]:
    minimum, maximum = bounds
    return {"type": "lognormal", "mean": mean, "stdDev": std_dev, "min": minimum, "max": maximum}


PRESETS = {
    PresetName.CHAT: Preset(
        workload={
            "conversations": {
                "sharedPrefixTokens": 400,
                "turnsDistribution": {"type": "uniform", "min": 1, "max": 7},
                "inputDistribution": _build_lognormal(mean=50, std_dev=40, bounds=(10, 1000)),
                "outputDistribution": _build_lognormal(mean=265, std_dev=160, bounds=(10, 1000)),
                "thinkDistribution": _build_lognormal(mean=45, std_dev=40, bounds=(5, 300)),
            }
        },
        duration_seconds=180,
        concurrency="16,64,256",  # A user is idle for most of the time.
    ),
    PresetName.RAG: Preset(
        workload={
            "sharedPrefix": {
                "groups": 1,
                "promptsPerGroup": 1000,
                "prefixTokens": 500,
                "uniqueDistribution": {"type": "uniform", "min": 2000, "max": 6000},
                "outputDistribution": _build_lognormal(mean=500, std_dev=300, bounds=(50, 1500)),
            }
        },
        duration_seconds=60,
    ),
    PresetName.SUMMARIZATION: Preset(
        workload={
            "fixedLength": [
                {
                    "inputDistribution": {"type": "uniform", "min": 4000, "max": 12_000},
                    "outputDistribution": {"type": "uniform", "min": 250, "max": 750},
                }
            ]
        },
        duration_seconds=60,
    ),
    PresetName.CODING_AGENT: Preset(
        workload={
            "conversations": {
                "sharedPrefixTokens": 15_000,
                "ownPrefixTokens": 20_000,
                "turnsDistribution": {"type": "uniform", "min": 10, "max": 30},
                "inputDistribution": _build_lognormal(
                    mean=1500, std_dev=1200, bounds=(100, 10_000)
                ),
                "outputDistribution": _build_lognormal(mean=425, std_dev=825, bounds=(50, 10_000)),
                "thinkSeconds": 10,
            }
        },
        duration_seconds=180,
    ),
    PresetName.REASONING: Preset(
        workload={
            "fixedLength": [
                {
                    "inputDistribution": _build_lognormal(
                        mean=1000, std_dev=800, bounds=(100, 5000)
                    ),
                    "outputDistribution": _build_lognormal(
                        mean=8000, std_dev=6500, bounds=(500, 24_000)
                    ),
                }
            ]
        },
        duration_seconds=600,
    ),
}
