"""Tests that the side-by-side table and the CSV file agree with the other views of a result."""

from benchtask.reports.csv import build_rows
from benchtask.reports.formatting import format_number
from benchtask.reports.runs import build_report_runs, collect_series
from benchtask.reports.side_by_side import build_comparison_tables
from benchtask.spec.load import Stage
from tests.support.mixes import make_class, make_mix_result, make_mix_spec, simulate_class
from tests.support.results import make_result, replace_status


def test_table_of_a_mix_has_percentile_that_a_class_limits():
    slo = {"ttft": {"maxMs": 500, "percentile": 75}}
    spec = make_mix_spec([make_class("chat", slo=slo), make_class("batch", concurrency=2)])
    results = [
        make_mix_result(
            spec,
            lambda step, seconds=ttft_seconds: {
                "chat": simulate_class(4, seconds),
                "batch": simulate_class(2, 0.2),
            },
        )
        for ttft_seconds in (0.05, 0.1)
    ]
    [table] = build_comparison_tables(collect_series(build_report_runs(results)))
    [row] = [row for row in table.body if row[0] == "  chat: TTFT p75 ms"]
    assert [cell.split()[0] for cell in row[1:]] == [
        format_number(result.status.results[0].classes[0].slo_percentiles["ttft"]["p75"])
        for result in results
    ]


def test_csv_has_max_concurrency_over_all_instances():
    result = make_result(stages=[Stage(rate=8, max_concurrency=16, requests=200)])
    result = replace_status(result, results=[result.status.results[0].replace(instances=3)])
    assert build_rows([result])[0]["max_concurrency"] == 48
