"""Sums what servers report in their responses."""

from collections import Counter

from benchtask.apis.response import Response
from benchtask.metrics.server_reports import ServerReports

MAX_DROP_REASONS = 16


class ServerReportAggregator:
    def __init__(self) -> None:
        self._sums: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()
        self._drop_counts: Counter[str] = Counter()

    def add_response(self, response: Response) -> None:
        if reason := response.drop_reason:
            if reason not in self._drop_counts and len(self._drop_counts) >= MAX_DROP_REASONS:
                reason = "other"
            self._drop_counts[reason] += 1
        elif response.server_report and not response.error_cause:
            self._sums.update(response.server_report)
            self._counts.update(response.server_report.keys())

    def build_reports(self) -> ServerReports | None:
        if not self._counts and not self._drop_counts:
            return None
        return ServerReports(
            sums=dict(self._sums), counts=dict(self._counts), drop_counts=dict(self._drop_counts)
        )
