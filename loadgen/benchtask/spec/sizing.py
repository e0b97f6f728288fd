"""The demand, replica count and price that convert a capacity to replicas and cost."""

from typing import Annotated

from pydantic import Field

from benchtask.spec.model import Model
from benchtask.spec.rules import ValidationRule, require_at_most_one

MAX_DEMAND = 1_000_000_000
MAX_COUNT = 100_000
MAX_PRICE = 1_000_000_000


class Sizing(Model):
    rules = (require_at_most_one("concurrency", "rate"),)

    concurrency: Annotated[int, Field(ge=1, le=MAX_DEMAND)] | None = None
    """The demand, as concurrent users."""
    rate: Annotated[float, Field(gt=0, le=MAX_DEMAND)] | None = None
    """The demand, as requests per second."""
    replicas: Annotated[int, Field(ge=1, le=MAX_COUNT)] | None = None
    """The replicas of each measured target, unless the cluster reports them."""
    accelerators_per_replica: Annotated[int, Field(ge=1, le=MAX_COUNT)] | None = None
    """Used unless the cluster reports the accelerators."""
    price_per_replica_hour: Annotated[float, Field(gt=0, le=MAX_PRICE)] | None = None
    """In any currency. Costs are in the same one."""

    @property
    def demand(self) -> float | None:
        return self.concurrency or self.rate

    @property
    def needs_capacity(self) -> bool:
        return bool(self.demand or self.price_per_replica_hour)


SIZING_RULES = (
    ValidationRule(
        "sizing with a demand or a price needs a capacity: set slo or search",
        "!has(self.sizing) || !(has(self.sizing.concurrency) || has(self.sizing.rate)"
        " || has(self.sizing.pricePerReplicaHour)) || has(self.search) || has(self.slo)"
        " || (has(self.workload.mix) && self.workload.mix.exists(c, has(c.slo)))",
        lambda spec: (
            not (spec.sizing and spec.sizing.needs_capacity)
            or spec.search is not None
            or any(owner.slo is not None for owner in [spec, *(spec.workload.mix or ())])
        ),
    ),
    ValidationRule(
        "sizing.rate needs a load by rate or speedup, because a load by concurrency overstates"
        " the rate that meets an SLO",
        "!has(self.sizing) || !has(self.sizing.rate)"
        " || ((!has(self.search) || !has(self.search.concurrency))"
        " && (!has(self.stages) || self.stages.exists(s, !has(s.concurrency))))",
        lambda spec: (
            not (spec.sizing and spec.sizing.rate)
            or not (loads := [spec.search] if spec.search else spec.stages)
            or not all(load.concurrency for load in loads)
        ),
    ),
)
