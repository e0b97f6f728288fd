"""Renders a comparison as JSON. docs/compare.md describes the keys."""

import json
import math
from typing import Any

from benchtask.analysis.comparison.change import MetricChange
from benchtask.analysis.comparison.comparison import Comparison
from benchtask.analysis.comparison.runs import CONFIDENCE
from benchtask.reports.comparison_summary import summarize_comparison
from benchtask.reports.run_names import COMPARISON_SIDES, build_run_names


def render_comparison_json(comparison: Comparison) -> str:
    results = [comparison.baseline, comparison.candidate]
    names = build_run_names(results, COMPARISON_SIDES)
    baseline, candidate = (
        {"name": name, "runs": run_count, "sloMet": result.status.slo_met}
        for name, run_count, result in zip(names, comparison.run_counts, results, strict=True)
    )
    document = {
        "summary": summarize_comparison(comparison),
        "regressed": comparison.regressed,
        "message": comparison.message,
        "baseline": baseline,
        "candidate": candidate,
        "confidence": CONFIDENCE if comparison.includes_run_variation else None,
        "tolerancePercent": comparison.tolerance_percent,
        "includesRunVariation": comparison.includes_run_variation,
        "differences": [
            dict(zip(("setting", "baseline", "candidate"), item.format_parts(), strict=True))
            for item in comparison.differences
        ],
        "changes": [
            _serialize_change(step.label, change)
            for step in comparison.step_comparisons
            for change in step.changes
        ],
        "skippedSteps": comparison.skipped_steps,
        "blockers": comparison.blockers,
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _serialize_change(step_label: str, change: MetricChange) -> dict[str, Any]:
    return {
        "step": step_label,
        "metric": change.name,
        "unit": change.unit,
        "baseline": change.baseline,
        "candidate": change.candidate,
        "change": change.difference,
        "changeUnit": "points" if change.is_in_points else "percent",
        "lowerBound": change.lower_bound,
        "upperBound": None if math.isinf(change.upper_bound) else change.upper_bound,
        "outcome": change.outcome,
        "inSlo": change.is_in_slo,
    }
