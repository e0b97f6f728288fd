"""What servers report in their responses, summed over a step's measured requests."""

from enum import StrEnum
from typing import Annotated

from benchtask.metrics.merging import MergeableModel, add_by_key
from benchtask.metrics.server_metrics import compute_ratio


class ReportedValue(StrEnum):
    """The values are stored keys. Each is an integer, so that sums merge exactly."""

    QUEUE_US = "queueUs"
    PREFILL_US = "prefillUs"
    DECODE_US = "decodeUs"
    DRAFT_TOKENS = "draftTokens"
    ACCEPTED_TOKENS = "acceptedTokens"


class ServerReports(MergeableModel):
    sums: Annotated[dict[str, int], add_by_key] = {}
    """The sum of each ReportedValue over the successful responses."""
    counts: Annotated[dict[str, int], add_by_key] = {}
    """The number of successful responses that had each ReportedValue."""
    drop_counts: Annotated[dict[str, int], add_by_key] = {}
    """The number of requests that llm-d dropped, by reason."""

    def compute_mean_ms(self, value: ReportedValue, min_count: float) -> float | None:
        """Return the mean of a duration, or None if fewer than `min_count` responses had it."""
        count = self.counts.get(value, 0)
        if count < min_count:
            return None
        return compute_ratio(self.sums.get(value), count, scale=1e-3)
