"""The configuration and the commands that a worker sends to its scraper process."""

from dataclasses import dataclass
from enum import Enum, auto

from benchtask.spec.metrics_endpoint import MetricsRole
from benchtask.transport.config import ClientConfig


@dataclass(frozen=True, kw_only=True)
class ScrapeTarget:
    url: str
    client_config: ClientConfig
    role: MetricsRole = MetricsRole.SERVER
    gpu_ids: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ScraperConfig:
    targets: list[ScrapeTarget]
    models: frozenset[str]
    """The models whose series are summed."""
    pods: tuple[str, ...] = ()
    """The NAMESPACE/NAME of each pod that loads the model, if known."""


class ScraperAction(Enum):
    PING = auto()
    START_STEP = auto()
    FINISH_STEP = auto()


@dataclass(frozen=True, kw_only=True)
class ScraperCommand:
    sequence_number: int
    """The response repeats it, so that a late response is not matched to a later command."""
    action: ScraperAction
    ramp_seconds: float = 0
    drain_timeout_seconds: float = 0
    expected_request_count: int = 0
