"""Describes the SLO and the replicas over time as text."""

from collections.abc import Iterator, Sequence

from benchtask.reports.formatting import format_step_ranges
from benchtask.results.over_time import Outage, OutageCause, SloOverTime
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import format_metric


def format_outages(step_result: StepResult) -> str:
    outages = step_result.slo_over_time.outages if step_result.slo_over_time else None
    return "; ".join(map(_format_outage, outages or ()))


def format_over_time_lines(step_results: Sequence[StepResult]) -> list[str]:
    """Describe the outages and the scaling of each step, except for a search's probes."""
    results = [result for result in step_results if not result.probe]
    lines = [line for result in results for line in _iter_step_lines(result)]
    if steps_without_outage := [
        result.step
        for result in results
        if result.slo_over_time and not result.slo_over_time.outage_count and result.slo_met
    ]:
        lines.append(f"{format_step_ranges(steps_without_outage)}: no outage")
    return lines


def _iter_step_lines(result: StepResult) -> Iterator[str]:
    for row in (result, *(result.classes or ())):
        if row.slo_over_time and row.slo_over_time.outage_count:
            prefix = f"Step {row.step}" + (f", class {row.name}" if row.name else "")
            yield f"{prefix}: {_format_total(row.slo_over_time)}"
            if not row.name:
                for outage in row.slo_over_time.outages or ():
                    yield f"{prefix}: outage {_format_outage(outage)}"
    if (usage := result.replica_usage) and usage.min < usage.max:
        yield (
            f"Step {result.step}: {usage.min} to {usage.max} ready replicas, "
            f"{usage.replica_seconds:,.0f} replica-seconds"
        )


def _format_total(summary: SloOverTime) -> str:
    noun = "outage" if summary.outage_count == 1 else "outages"
    text = f"{summary.seconds_out_of_slo:,.0f} s out of SLO in {summary.outage_count} {noun}"
    listed_count = len(summary.outages or ())
    return f"{text} ({listed_count} listed)" if listed_count < summary.outage_count else text


def _format_outage(outage: Outage) -> str:
    causes = ", ".join(
        cause if cause in OutageCause else format_metric(cause) for cause in outage.causes
    )
    recovery = "not recovered"
    if outage.recovered_at_seconds is not None:
        recovery = f"recovered at {outage.recovered_at_seconds:,.0f} s"
    return (
        f"at {outage.start_seconds:,.0f} s for {outage.duration_seconds:,.0f} s ({causes}), "
        f"{recovery}"
    )
