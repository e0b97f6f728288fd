"""Checks completed responses, and counts the results."""

from collections import Counter

from benchtask.apis.request_context import RequestContext
from benchtask.apis.response_checks import check_answer, check_for_leak
from benchtask.checks.answers import Mismatch
from benchtask.metrics.step_metrics import CorrectnessMetrics


class AnswerChecker:
    def __init__(self, *, detects_leaks: bool) -> None:
        """`detects_leaks` is true for every class of a step that has a canary."""
        self._detects_leaks = detects_leaks
        self._has_checks = False
        self._checked_count = 0
        self._leak_count = 0
        self._incorrect_counts: Counter[str] = Counter()

    def needs_check(self, context: RequestContext) -> bool:
        return self._detects_leaks or (context.has_checks and context.is_measured)

    def check_request(self, context: RequestContext) -> Mismatch | None:
        """Return why the response is incorrect, or None if it is correct or was not checked."""
        self._has_checks |= context.has_checks
        mismatch = check_for_leak(context) if self._detects_leaks else None
        if mismatch:
            self._leak_count += 1
        if context.is_answer_checked:
            self._checked_count += 1
            if mismatch := mismatch or check_answer(context):
                self._incorrect_counts[mismatch.reason.value] += 1
        return mismatch

    def build_metrics(self) -> CorrectnessMetrics | None:
        if not self._has_checks and not self._leak_count:
            return None
        return CorrectnessMetrics(
            checked_count=self._checked_count,
            incorrect_counts=dict(sorted(self._incorrect_counts.items())),
            leak_count=self._leak_count,
        )
