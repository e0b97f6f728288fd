"""Evaluates a step of a mix. Each class is evaluated like a step, and the step combines them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from benchtask.analysis.assessment import (
    BACKLOG_VIOLATION,
    StepAssessment,
    assess_overload,
    assess_step,
    check_slo,
)
from benchtask.analysis.bottleneck import add_diagnosis
from benchtask.analysis.evaluation import build_step_result
from benchtask.analysis.evidence import check_limited_metrics
from benchtask.analysis.offered_load import (
    ClientDelay,
    compute_arrival_tolerance,
    compute_measured_send_ns,
)
from benchtask.analysis.outages import summarize_slo_over_time
from benchtask.analysis.summaries import (
    compute_duration_seconds,
    compute_mean_throughput,
    round_value,
)
from benchtask.metrics.step_metrics import TICK_INTERVAL_NS, StepMetrics
from benchtask.planning.mix import ClassStep, combine_rate_classes, list_class_steps
from benchtask.planning.plan import Plan, Step
from benchtask.results.findings import Finding, NoVerdictCode, prefix_class_name
from benchtask.results.step_result import ClientHealth, StepResult, Throughput
from benchtask.spec.limits import MAX_CLASSES

MIN_SUCCESS_PERCENT = 99  # This applies to requests that no SLO limits.
MIN_OVERLAP_FRACTION = 0.8


@dataclass(frozen=True, kw_only=True)
class _EvaluatedClass:
    part: ClassStep
    metrics: StepMetrics
    assessment: StepAssessment

    def name_finding(self, finding: Finding) -> Finding:
        return replace(finding, message=prefix_class_name(self.part.name, finding.message))


def iter_class_metrics(
    plan: Plan, step: Step, metrics: StepMetrics
) -> Iterator[tuple[ClassStep, StepMetrics]]:
    """Yield each class's part of `step` with its metrics. Without a mix, that is the step."""
    for class_step in list_class_steps(plan, step):
        yield class_step, metrics.get_class_metrics(class_step.name)


def has_unlimited_failures(plan: Plan, class_plan: Plan, class_metrics: StepMetrics) -> bool:
    """Return whether too many requests failed in a class that has no SLO of its own."""
    max_failed_percent = 100 - (plan.slo.min_success_percent or MIN_SUCCESS_PERCENT)
    max_failed_count = max_failed_percent / 100 * class_metrics.ended_count
    return not class_plan.slo and class_metrics.failed_count > max_failed_count


def evaluate_mix_step(plan: Plan, step: Step, metrics: StepMetrics) -> StepResult:
    """Return the result of `step`, which passes if all SLOs hold and every class had its load."""
    classes = [
        _EvaluatedClass(
            part=part,
            metrics=class_metrics,
            assessment=assess_step(part.plan, part.step, class_metrics),
        )
        for part, class_metrics in iter_class_metrics(plan, step, metrics)
    ]
    classes = [_add_load_gap(plan, entry, classes) for entry in _add_total_overload(classes)]
    assessment = _assess_mix(plan, step, metrics, classes)
    scopes = [(entry.part.plan.slo, entry.metrics) for entry in classes]
    class_results = [
        build_step_result(
            entry.part.plan,
            entry.part.step,
            entry.metrics,
            # With one divisor, the classes' rates add up to the step's.
            replace(entry.assessment, duration_seconds=assessment.duration_seconds),
        ).replace(
            name=entry.part.name,
            model=entry.part.plan.targets[step.target_index].model,
            slo_over_time=summarize_slo_over_time(plan, step.stage, [scope]),
        )
        for entry, scope in zip(classes, scopes, strict=True)
    ]
    result = _omit_partial_totals(build_step_result(plan, step, metrics, assessment), class_results)
    result = result.replace(
        classes=list(map(trim_class_result, _withhold_passes(class_results))),
        slo_over_time=summarize_slo_over_time(plan, step.stage, [(plan.slo, metrics), *scopes]),
    )
    return add_diagnosis(
        plan, result.replace_warnings(_merge_warnings(result, class_results)), metrics
    )


def _assess_mix(
    plan: Plan, step: Step, metrics: StepMetrics, classes: Sequence[_EvaluatedClass]
) -> StepAssessment:
    client_delay = _merge_client_delays([entry.assessment.client_delay for entry in classes])
    violations, undecided_reason = check_slo(plan, metrics, client_delay, is_overloaded=None)
    if plan.has_slo and not metrics.interrupted_count:
        # Each class's first violation comes first, so that the limit drops no class's name.
        ranks = itertools.zip_longest(*map(_list_class_violations, classes))
        violations += list(filter(None, itertools.chain.from_iterable(ranks)))[:MAX_CLASSES]
    class_gaps = (
        entry.name_finding(gap) for entry in classes if (gap := entry.assessment.evidence_gap)
    )
    overloads = {
        entry.assessment.is_overloaded for entry in classes if entry.part.step.stage.is_open_loop
    }
    is_overloaded = None
    if True in overloads or overloads == {False}:
        is_overloaded = True in overloads
    return StepAssessment(
        duration_seconds=compute_duration_seconds(step.stage, metrics),
        client_delay=client_delay,
        is_overloaded=is_overloaded,
        violations=violations,
        evidence_gap=next(class_gaps, None)
        or check_limited_metrics(plan, metrics)
        or undecided_reason,
        achieved_load=_combine_achieved_loads(classes),
        steady_throughput=None if step.stage.speedup else _sum_steady_throughputs(classes),
    )


def _omit_partial_totals(result: StepResult, class_results: Sequence[StepResult]) -> StepResult:
    """Remove intended values that only some classes have, since the measured ones cover all."""
    for name in ("ideal_cached_percent", "recorded"):
        if any(getattr(class_result, name) is None for class_result in class_results):
            result = result.replace(**{name: None})
    return result


def _merge_client_delays(delays: Sequence[ClientDelay]) -> ClientDelay:
    return ClientDelay(
        saturation=next(filter(None, (delay.saturation for delay in delays)), None),
        max_delay_ns=max(delay.max_delay_ns for delay in delays),
        affected_count=sum(delay.affected_count for delay in delays),
    )


def _list_class_violations(entry: _EvaluatedClass) -> list[Finding]:
    """A growing backlog fails the step even if the class has no SLO."""
    violations = entry.assessment.violations
    if entry.assessment.is_overloaded and not violations:
        violations = [BACKLOG_VIOLATION]
    return [entry.name_finding(violation) for violation in violations]


def _add_total_overload(classes: list[_EvaluatedClass]) -> list[_EvaluatedClass]:
    """Assess the rate classes together too, since each can be too small to show an overload."""
    rate_classes = [entry for entry in classes if entry.part.step.stage.rate]
    # A server with priorities can queue one class alone, so an overloaded class decides by itself.
    if len(rate_classes) <= 1 or any(entry.assessment.is_overloaded for entry in rate_classes):
        return classes
    is_overloaded, gap = assess_overload(
        *combine_rate_classes([entry.part for entry in rate_classes]),
        sum((entry.metrics for entry in rate_classes), StepMetrics()),
        _merge_client_delays([entry.assessment.client_delay for entry in rate_classes]),
    )
    if is_overloaded is False:
        return classes
    return [
        _set_overload(entry, is_overloaded, gap) if entry.part.step.stage.rate else entry
        for entry in classes
    ]


def _set_overload(
    entry: _EvaluatedClass, is_overloaded: bool | None, gap: Finding | None
) -> _EvaluatedClass:
    assessment = entry.assessment
    violations, _ = check_slo(
        entry.part.plan, entry.metrics, assessment.client_delay, is_overloaded
    )
    assessment = replace(
        assessment,
        is_overloaded=is_overloaded,
        violations=violations,
        evidence_gap=assessment.evidence_gap or gap,
    )
    return replace(entry, assessment=assessment)


def _add_load_gap(
    plan: Plan, entry: _EvaluatedClass, classes: Sequence[_EvaluatedClass]
) -> _EvaluatedClass:
    gap = entry.assessment.evidence_gap or _check_class_load(plan, entry, classes)
    return replace(entry, assessment=replace(entry.assessment, evidence_gap=gap))


def _check_class_load(
    plan: Plan, entry: _EvaluatedClass, classes: Sequence[_EvaluatedClass]
) -> Finding | None:
    """Return why the other classes ran beside less of this class's load than was requested."""
    metrics = entry.metrics
    if plan.has_slo and has_unlimited_failures(plan, entry.part.plan, metrics):
        return Finding(
            NoVerdictCode.CLASS_FAILED,
            f"{metrics.failed_count} of {metrics.ended_count} requests failed, so the server did "
            "not carry its load. If that is acceptable, set the class's slo.minSuccessPercent",
        )
    stage = entry.part.step.stage
    if stage.speedup and not entry.part.plan.has_fixed_load:  # It ends when its recording does.
        return None
    sending_ns = compute_measured_send_ns(stage, metrics)
    longest_ns = max(compute_measured_send_ns(stage, other.metrics) for other in classes)
    # Classes with equal loads can stop one response apart, or by the variance of their arrivals.
    margin_ns = metrics.e2e.max_ns + TICK_INTERVAL_NS
    if stage.arrivals == "poisson":
        margin_ns += int(longest_ns * compute_arrival_tolerance(metrics.sent_count))
    if sending_ns + margin_ns < MIN_OVERLAP_FRACTION * longest_ns:
        remedy = (
            "Select a longer window of its trace, or shorten the stage"
            if stage.speedup
            else "End the stage by durationSeconds, not by requests"
        )
        return Finding(
            NoVerdictCode.CLASS_ENDED_EARLY,
            f"it stopped sending after {sending_ns / 1e9:.1f} s of {longest_ns / 1e9:.1f} s, so "
            f"the other classes ran without it. {remedy}",
        )
    return None


def _combine_achieved_loads(classes: Sequence[_EvaluatedClass]) -> float | None:
    """Return the load of the weighted classes, which is the load that the stage sets."""
    weighted_classes = [entry for entry in classes if not entry.part.plan.has_fixed_load]
    loads = [
        load for entry in weighted_classes if (load := entry.assessment.achieved_load) is not None
    ]
    if len(loads) < len(weighted_classes):
        return None
    return min(loads) if weighted_classes[0].part.step.stage.speedup else round_value(sum(loads))


def _sum_steady_throughputs(classes: Sequence[_EvaluatedClass]) -> Throughput | None:
    """A trace with a fixed speedup has no steady state, so its mean throughput counts."""
    throughputs = [
        compute_mean_throughput(entry.metrics, entry.assessment.duration_seconds)
        if entry.part.step.stage.speedup
        else entry.assessment.steady_throughput
        for entry in classes
    ]
    if not all(throughputs):
        return None

    def sum_rates(name: str) -> float:
        return round_value(sum(getattr(item, name) or 0 for item in throughputs))

    return Throughput(
        requests_per_second=sum_rates("requests_per_second"),
        output_tokens_per_second=sum_rates("output_tokens_per_second") or None,
        input_tokens_per_second=sum_rates("input_tokens_per_second") or None,
        inputs_per_second=sum_rates("inputs_per_second") or None,
    )


def _merge_warnings(result: StepResult, class_results: Sequence[StepResult]) -> list[Finding]:
    """Return a warning for each code, with the first class that has it and the others' count."""
    warnings_by_code: dict[str, list[Finding]] = defaultdict(list)
    for class_result in class_results:
        for warning in class_result.get_warnings():
            message = prefix_class_name(class_result.name, warning.message)
            warnings_by_code[warning.code].append(replace(warning, message=message))
    warnings = {warning.code: warning for warning in result.get_warnings()}
    for code, (warning, *other_warnings) in warnings_by_code.items():
        suffix = f" (And {len(other_warnings)} more like it.)" if other_warnings else ""
        warnings[code] = replace(warning, message=warning.message + suffix)
    return list(warnings.values())


def _withhold_passes(class_results: Sequence[StepResult]) -> Sequence[StepResult]:
    """A class cannot pass beside a class that may not have applied its load."""
    undecided_result = next((result for result in class_results if result.no_verdict), None)
    if undecided_result is None:
        return class_results
    return [
        result.replace(
            slo_met=None,
            no_verdict=f"class {undecided_result.name} has no verdict",
            no_verdict_code=undecided_result.no_verdict_code,
        )
        if result.slo_met
        else result
        for result in class_results
    ]


def trim_class_result(result: StepResult) -> StepResult:
    """Remove the details that the step's result has, to bound the size of a status."""
    return result.replace(
        errors=[error.replace(message="") for error in result.errors],
        connect_ms=None,
        load=result.load.replace(late_ms=None),
        client=ClientHealth(
            saturated=result.client.saturated,
            cpu_percent=result.client.cpu_percent,
            itl_sample_percent=result.client.itl_sample_percent,
        ),
    ).replace_warnings([])
