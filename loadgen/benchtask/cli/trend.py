"""The `benchtask trend` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from benchtask.cli.compare import EXIT_CODES, ToleranceOption
lazy from benchtask.local.trend import analyze_exported_runs
lazy from benchtask.reports.trend.html import render_trend_html
lazy from benchtask.reports.trend.terminal import print_trends
lazy from benchtask.storage.files import STANDARD_OUTPUT, write_atomically
lazy from benchtask.storage.output_paths import check_output_paths


def show_trend(
    location: Annotated[
        str,
        Argument(
            metavar="DIRECTORY",
            help="The destination of spec.export, or a part of it: a path or an s3:// URL.",
        ),
    ],
    html_path: Annotated[
        Path | None, Option("--html", help="Write one page that opens offline.")
    ] = None,
    run_limit: Annotated[
        int | None, Option("--last", min=1, help="Read only this many runs of each task.")
    ] = None,
    tolerance_percent: ToleranceOption = 5.0,
) -> None:
    """Show exported runs over time, and where a metric shifted or drifted.

    Exits 3 if a task got worse, and 1 for no verdict, as when it has too few runs.
    """
    check_output_paths([html_path] if html_path else [], [])
    trends = analyze_exported_runs(location, run_limit, tolerance_percent)
    if html_path:
        write_atomically(html_path, render_trend_html(trends))
    if html_path != STANDARD_OUTPUT:
        print_trends(trends)
    raise Exit(max(EXIT_CODES[trend.regressed] for trend in trends))
