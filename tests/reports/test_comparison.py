"""Tests that every view of a comparison has the same figures, and names the runs."""

import html
import json
import re

import pytest

from benchtask.analysis.comparison.runs import compare_runs, detect_regression
from benchtask.coordinator.conditions import set_conditions
from benchtask.reports.comparison import render_comparison_markdown
from benchtask.reports.comparison_json import render_comparison_json
from benchtask.reports.comparison_summary import summarize_comparison
from benchtask.reports.html import render_comparison_html, render_html
from benchtask.reports.junit import render_junit
from benchtask.reports.run_names import build_run_names
from benchtask.results.status import DeploymentInfo, TargetInfo
from benchtask.spec.sizing import Sizing
from benchtask.spec.slo import LatencyLimit, Slo, UserSpeedLimit
from tests.support.results import (
    SEARCH,
    STAGES,
    make_result,
    make_result_with_markup,
    make_scaled_result,
    replace_status,
    simulate_step,
)

SLO = Slo(ttft=LatencyLimit(max_ms=200.0, percentile=97.5))


def make_tuned_result(replica_count, slowdown=1.0, **options):
    deployment = DeploymentInfo(kind="Service", replicas=replica_count, generation=replica_count)
    return make_result(
        lambda step: simulate_step(step, slowdown * (1 + step.number / 200), replica_count),
        name="tune",
        targets=[TargetInfo(name="llama", model="m", deployment=deployment)],
        slo=SLO,
        **options,
    )


def extract_text(page):
    body = re.sub(r"(?s)<(script|style).*?</\1>", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())


@pytest.mark.parametrize("repetitions", [None, 3])
def test_every_view_shows_the_same_changes(benchtask, tmp_path, repetitions):
    # At a concurrency of 64, the steady throughput is far from that of the whole step.
    baseline, candidate = (
        make_tuned_result(replica_count, slowdown, stages=STAGES[2:], repetitions=repetitions)
        for replica_count, slowdown in ((4, 0.4), (1, 2.5))
    )
    exit_code, terminal_output = benchtask(
        "compare", baseline, candidate, "--html", "page.html", "--json", "data.json"
    )
    document = json.loads((tmp_path / "data.json").read_text())
    page_text = extract_text((tmp_path / "page.html").read_text())
    assert (exit_code, document["regressed"]) == (3, True)
    changes = {change["metric"]: change for change in document["changes"]}
    percents = {name: f"{change['change']:+,.1f}%" for name, change in changes.items()}
    assert changes["TTFT p97.5"]["inSlo"]
    side_by_side_texts = [
        page_text[page_text.index("Side by side") :],
        " ".join(benchtask("report", baseline, candidate)[1].split()),
    ]
    for name in ("Throughput", "TTFT p97.5", "User speed p50", "E2E p99"):
        label = re.escape(f"{name} {changes[name]['unit']}")
        pattern = rf"{label}(?: \(SLO\))? [\d,.]+ [\d,.]+ \(?([-+][\d,.]+%)"
        for text in (" ".join(terminal_output.split()), page_text, *side_by_side_texts):
            assert set(re.findall(pattern, text)) == {percents[name]}
    assert document["summary"] in page_text
    assert document["summary"] in " ".join(terminal_output.split())
    assert document["summary"] in extract_text(render_html([baseline, candidate]))
    status_message = detect_regression(baseline, candidate, "old", 5).message
    assert status_message.startswith(document["message"])
    name, percent = re.match(r"(.+?) changed by (\S+)", status_message).groups()
    assert percent == percents[name]
    assert ("WORSE in this run" in terminal_output) is (repetitions is None)
    assert ("confidence" in terminal_output) is (repetitions is not None)
    assert document["confidence"] == (0.95 if repetitions else None)
    assert ("one run" in document["summary"]) is (repetitions is None)
    assert ("one run" in document["message"]) is (repetitions is None)


@pytest.mark.parametrize("slowdown", [1, 2])
def test_every_view_of_single_runs_says_how_to_include_run_variation(slowdown):
    baseline = make_result(stages=STAGES[:1])
    candidate = make_scaled_result(slowdown, stages=STAGES[:1])
    comparison = compare_runs(baseline, candidate)
    status = candidate.status.replace(regression=detect_regression(baseline, candidate, "old", 5))
    status = set_conditions(status, None, 0)
    stored_result = candidate.replace(status=status)
    assert comparison.regressed is (slowdown > 1)
    for text in (
        render_comparison_html(comparison),
        render_comparison_markdown(comparison),
        render_comparison_json(comparison),
        render_html([baseline, candidate]),
        render_html([stored_result]),
        render_junit([stored_result]),
        status.get_condition("Regressed").message,
    ):
        assert "Each side has one run" in text
        assert "spec.repetitions" in text


def replace_labels(result, labels):
    return result.replace(metadata=result.metadata | {"labels": labels})


def test_summary_starts_with_labels_of_user():
    baseline, candidate = (make_tuned_result(count, stages=STAGES[:1]) for count in (1, 4))
    comparison = compare_runs(
        replace_labels(baseline, {"helm.sh/chart": "a", "max-num-seqs": "32", "team": "x"}),
        replace_labels(candidate, {"max-num-seqs": "64", "team": "x"}),
    )
    assert summarize_comparison(comparison).startswith(
        'With labels.max-num-seqs changed from "32" to "64", '
        "target.deployment.replicas changed from 1 to 4 "
        'and labels.helm.sh/chart changed from "a" to unset, '
    )
    assert comparison.regressed is False


def test_label_that_varies_within_side_has_all_its_values():
    baseline, candidate = (
        [
            replace_labels(
                make_scaled_result(1, seed, stages=STAGES[:1]),
                {"attempt": str(seed % 2), "build": build},
            )
            for seed, build in side
        ]
        for side in ([(0, "old"), (1, "old")], [(3, "new"), (2, "old")])
    )
    differences = compare_runs(baseline, candidate).differences
    assert list(map(str, differences)) == ['labels.build: "old" -> ["new", "old"]']


def test_credential_in_label_is_hidden():
    result = make_result(stages=STAGES[:1])
    comparison = compare_runs(result, replace_labels(result, {"note": "sk-Zx81qLm4Tn92KdP07vBc"}))
    assert 'labels.note changed from unset to "[hidden' in summarize_comparison(comparison)


def test_summary_states_settings_capacity_latency_and_verdict():
    summary = summarize_comparison(compare_runs(make_tuned_result(1), make_tuned_result(4, 0.4)))
    change = r"by [-+][\d.]+% \([-+][\d.]+ to [-+][\d.]+%\)"
    assert re.fullmatch(
        "With target.deployment.replicas changed from 1 to 4, in one run of each side: "
        "capacity went from concurrency 8 to at least concurrency 64; "
        f"at 128 in, 17 out, concurrency 64, throughput changed {change} and TTFT p97.5 {change}; "
        'the verdict went from "SLO missed" to "SLO met".',
        summary,
    ), summary


def test_summary_of_searches_has_interval_of_capacity():
    comparison = compare_runs(make_result(search=SEARCH), make_scaled_result(2, search=SEARCH))
    (change,) = comparison.step_comparisons[0].changes
    expected_text = f"{change.formatted_difference} ({change.lower_bound:+.1f} to "
    assert expected_text in summarize_comparison(comparison)
    assert "Compare the files of 5 searches" in comparison.message


def test_summary_has_cost_and_limited_user_speed():
    slo = Slo(tokens_per_second_per_user=UserSpeedLimit(min=5, percentile=90))
    baseline, candidate = (
        make_scaled_result(
            slowdown,
            seed,
            stages=STAGES[1:2],
            slo=slo,
            sizing=Sizing(concurrency=80, replicas=replica_count, price_per_replica_hour=2),
        )
        for slowdown, seed, replica_count in ((1, 1, 1), (0.5, 2, 4))
    )
    comparison = compare_runs(baseline, candidate)
    changes = {item.name: item for step in comparison.step_comparisons for item in step.changes}
    # Four times the replicas at twice the speed double both figures.
    for name in ("Cost", "User speed p90"):
        assert 80 < changes[name].lower_bound < 100 < changes[name].upper_bound < 120
    assert comparison.regressed is False
    summary = summarize_comparison(comparison)
    assert f"cost per million tokens changed by {changes['Cost'].formatted_difference} (" in summary
    assert f"user speed p90 by {changes['User speed p90'].formatted_difference} (" in summary
    assert "the replicas needed went from 10 to 40" in summary


def test_json_on_standard_output_is_the_only_output(benchtask):
    _, output = benchtask(
        "compare", make_result(search=SEARCH), make_result(search=SEARCH), "--json", "-"
    )
    document = json.loads(output)
    assert (document["baseline"]["name"], document["candidate"]["name"]) == (
        "sweep (base)",
        "sweep (new)",
    )


def test_output_cannot_replace_input(benchtask):
    assert benchtask("compare", make_result(), make_result(), "--json", "1.json")[0] == 2


def test_page_escapes_names_and_settings():
    page = render_comparison_html(
        compare_runs(make_result_with_markup(), make_result_with_markup())
    )
    assert "<b id=bold>" not in page
    assert "&lt;b id=bold&gt;" in page


def test_run_names_state_what_differs():
    first, second = (make_tuned_result(count, stages=STAGES[:1]) for count in (1, 4))
    labeled = second.replace(metadata={"name": "tune", "labels": {"build": "fp8"}})
    later = replace_status(first, start_time="2027-01-02T03:04:05Z")
    assert build_run_names([first, second]) == ["tune (replicas=1)", "tune (replicas=4)"]
    assert build_run_names([first, labeled]) == ["tune (build=unset)", "tune (build=fp8)"]
    assert build_run_names([first, later])[1] == "tune (2027-01-02T03:04:05Z)"
    assert build_run_names([first, second.replace(metadata={"name": "after"})]) == ["tune", "after"]
    assert len(set(build_run_names([first, first, second, labeled, later]))) == 5
