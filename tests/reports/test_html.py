"""Tests the HTML report, including its charts in a real browser."""

import os
import re
import shlex
import shutil
import subprocess
from datetime import UTC, datetime
from html import escape

import pytest

from benchtask.analysis.comparison.runs import compare_runs
from benchtask.analysis.trend.task_trend import LoadedRun, analyze_task
from benchtask.reports.charts.figure import build_latency_axis
from benchtask.reports.charts.latency_throughput import find_knee
from benchtask.reports.html import render_comparison_html, render_html
from benchtask.reports.trend.html import render_trend_html
from benchtask.spec.load import Stage
from tests.support.results import (
    MARKUP_TEXT,
    SEARCH,
    make_failed_result,
    make_result,
    make_result_with_markup,
    make_scaled_result,
    replace_status,
    simulate_saturated_step,
)

CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
--disable-background-networking --disable-component-update --enable-logging=stderr
--hide-scrollbars"""

# Operates every control, and writes its observations to the page title.
INTERACTION_SCRIPT = """<script>addEventListener("load", () => {
  for (const select of document.querySelectorAll("select:not([hidden])")) {
    select.selectedIndex = select.length - 1;
    select.dispatchEvent(new Event("change"));
  }
  const countLines = () =>
    document.querySelectorAll("[data-views=latency-throughput] .js-line").length;
  const before = countLines();
  document.querySelector("section:has([data-views=latency-throughput]) .legend input").click();
  const plot = document.querySelector("[data-views=latency-throughput] .js-plotly-plot");
  const boxes = [...document.querySelectorAll("[data-views=frontier] .textpoint text")]
    .filter((label) => label.style.visibility !== "hidden")
    .map((label) => label.getBoundingClientRect());
  const overlaps = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  if (!boxes.length || boxes.some((a) => boxes.some((b) => a !== b && overlaps(a, b)))) {
    console.log("labels overlap or are missing");
  }
  const curveNumber = plot.data.findIndex((trace) => trace.meta === 1);
  Plotly.Fx.hover(plot, [{ curveNumber, pointNumber: 0 }]);
  const hoverText = plot.querySelector(".hovertext").textContent;
  document.title = `hid ${before - countLines()}, hover ${hoverText}`;
  document.querySelectorAll("script").forEach((script) => script.remove());
  console.log("read");
})</script>"""

PHONE_WIDTH = 390
# Logs the viewport's width, the chart count, unescaped markup, and content that is cut off.
LAYOUT_SCRIPT = """<script>addEventListener("load", () => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  console.log(`${innerWidth} px, ${document.querySelectorAll(".js-plotly-plot").length} charts`);
  const selector = "html, figure, .card, .scroll:has(.comparison:not(.settings), .changes)";
  for (const element of document.querySelectorAll(selector)) {
    if (element.scrollWidth > element.clientWidth) {
      console.log(`overflow in ${element.tagName}: ${element.textContent.slice(0, 60)}`);
    }
  }
  for (const table of document.querySelectorAll(".changes")) {
    if (table.offsetHeight > table.parentElement.offsetHeight) console.log("hidden rows");
  }
  if (document.getElementById("bold")) console.log("unescaped markup");
})</script>"""


@pytest.fixture
def load_in_browser(tmp_path):
    """Return a function that loads a page, and returns its DOM and its console messages."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        if os.environ.get("CI") == "true":
            pytest.fail("chromium is not on PATH")
        pytest.skip("chromium is not on PATH")

    def open_page(html):
        page = tmp_path / "report.html"
        page.write_text(html, encoding="utf-8")
        flags = shlex.split(CHROMIUM_FLAGS)
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}/profile"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        process = subprocess.run(
            [chromium, *flags, page.as_uri()],
            capture_output=True,
            text=True,
            timeout=180,
            check=True,
        )
        console_messages = re.findall(
            r'CONSOLE[^\]]*\] "(.*?)", source: (\S*)', process.stderr, re.S
        )
        return process.stdout, [
            message for message, source in console_messages if not source.startswith("chrome")
        ]

    return open_page


def test_page_draws_charts_offline_and_escapes_names(load_in_browser):
    runs = [
        make_result_with_markup(),
        make_result(search=SEARCH),
        make_result(simulate_saturated_step).replace(step_metrics=[]),
        make_failed_result(),
    ]
    page, console_messages = load_in_browser(render_html(runs) + INTERACTION_SCRIPT)
    assert console_messages == ["read"]
    assert page.count('js-plotly-plot"') == 1 + 3 + 3 + 4 + 1
    assert "SLO 200 ms at p99" in page
    title = re.search("<title>(.*)</title>", page)[1]
    assert title.startswith("hid 3, hover =1+1")
    assert "&lt;b id=bold&gt;a|b&lt;/b&gt; @all %{x} &amp;amp;" in title
    assert 'id="bold"' not in page


def render_trend_with_markup():
    result = make_result_with_markup()
    failed_result = replace_status(make_failed_result(), message=MARKUP_TEXT)
    results = [failed_result, result.replace(spec={"note": "old"}), *[result] * 5]
    loaded_runs = [
        LoadedRun(name=MARKUP_TEXT, time=datetime(2027, 1, day, tzinfo=UTC), result=item)
        for day, item in enumerate(results, 1)
    ]
    return render_trend_html([analyze_task(MARKUP_TEXT, loaded_runs, 5)])


def test_trend_and_comparison_pages_fit_phone_width_and_escape_names(load_in_browser):
    trend_page = render_trend_with_markup()
    assert '<td class="text">note: &#34;old&#34; -&gt; &#34;=1+1' in trend_page
    results = [
        make_scaled_result(factor, seed, repetitions=2).replace(
            metadata={"name": "nightly", "labels": {"commit": str(seed) * 40}}
        )
        for seed, factor in enumerate([1, 3])
    ]
    # A Chromium window is at least 500 px wide, but a frame has its own viewport.
    frames = [
        f'<iframe width="{PHONE_WIDTH}" height="800" srcdoc="{escape(page + LAYOUT_SCRIPT)}">'
        "</iframe>"
        for page in (trend_page, render_comparison_html(compare_runs(*results)))
    ]
    _, console_messages = load_in_browser("".join(['<meta charset="utf-8">', *frames]))
    assert set(console_messages) == {f"{PHONE_WIDTH} px, {count} charts" for count in (8, 12)}


def test_page_of_one_step_has_no_chart_with_one_point():
    page = render_html([make_result(stages=[Stage(concurrency=8, requests=200)])])
    assert re.findall('<div data-views="(.*)">', page) == ["percentiles", "timeline"]


def test_latency_axis_ignores_values_near_zero():
    assert "type" not in build_latency_axis([{"y": [1e-6, 5, 20]}])
    minimum, maximum = build_latency_axis([{"y": [1e-6, 1, 1000]}])["range"]
    assert -1 < minimum < 0
    assert 3 < maximum < 4


def test_page_starts_with_verdict_frontier_and_capacity():
    page = render_html([make_result()])
    parts = ("SLO missed", "Throughput against user speed", "Concurrency 8", "Latency against")
    offsets = [page.index(part) for part in parts]
    assert offsets == sorted(offsets)


def test_page_without_steps_shows_failure_and_no_charts():
    page = render_html([make_failed_result()])
    assert "Nothing listens there" in page
    assert "<script" not in page


def test_find_knee_maximizes_throughput_per_latency():
    stages = [Stage(concurrency=load, requests=200) for load in (1, 4, 20, 100)]
    step_results = make_result(stages=stages).status.results
    assert find_knee(step_results).load.offered == 20
    assert find_knee(step_results[:3]) is None
