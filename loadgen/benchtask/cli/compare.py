"""The `benchtask compare` command."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from benchtask.errors import InvalidInputError
lazy from benchtask.analysis.comparison.runs import compare_runs
lazy from benchtask.reports.comparison import print_comparison, render_comparison_markdown
lazy from benchtask.reports.comparison_json import render_comparison_json
lazy from benchtask.reports.html import render_comparison_html
lazy from benchtask.storage.exports import read_result_at
lazy from benchtask.storage.files import STANDARD_OUTPUT, write_atomically
lazy from benchtask.storage.output_paths import check_output_paths

SIDE_SEPARATOR = "vs"
# The keys are the values of `regressed`, which is None for a comparison with no verdict.
EXIT_CODES = {False: 0, None: 1, True: 3}


def _reject_nan(tolerance_percent: float) -> float:
    """NaN passes the range check, and would hide every regression."""
    if math.isnan(tolerance_percent):
        raise InvalidInputError("--tolerance must be a number, such as 5")
    return tolerance_percent


ToleranceOption = Annotated[
    float,
    Option(
        "--tolerance",
        min=0,
        max=1000,
        callback=_reject_nan,
        help="A change within this percentage is no regression.",
    ),
]


def compare_result_files(
    locations: Annotated[
        list[str],
        Argument(
            metavar="BASE.json... [vs] NEW.json...",
            help="Two results (paths or s3:// URLs), or the results of two sides with vs between.",
        ),
    ],
    tolerance_percent: ToleranceOption = 5.0,
    markdown: Annotated[
        bool, Option("--markdown", help="Print Markdown, for a pull request.")
    ] = False,
    html_path: Annotated[
        Path | None, Option("--html", help="Write the comparison as one page that opens offline.")
    ] = None,
    json_path: Annotated[
        Path | None, Option("--json", help="Write the comparison as JSON. - is standard output.")
    ] = None,
) -> None:
    """Show what changed between two runs, and whether each change exceeds the noise.

    Exits 3 for a regression, and 1 for no verdict, as when the runs had different loads.
    """
    sides = _split_sides(locations)
    output_paths = [path for path in (html_path, json_path) if path]
    if markdown and STANDARD_OUTPUT in output_paths:
        raise InvalidInputError("--markdown uses standard output, so no other output can be -")
    check_output_paths(output_paths, [Path(location) for side in sides for location in side])
    baseline, candidate = ([read_result_at(location) for location in side] for side in sides)
    comparison = compare_runs(baseline, candidate, tolerance_percent)
    if html_path:
        write_atomically(html_path, render_comparison_html(comparison))
    if json_path:
        write_atomically(json_path, render_comparison_json(comparison))
    if markdown:
        print(render_comparison_markdown(comparison), end="")
    elif STANDARD_OUTPUT not in output_paths:
        print_comparison(comparison)
    raise Exit(EXIT_CODES[comparison.regressed])


def _split_sides(locations: list[str]) -> tuple[list[str], list[str]]:
    """Return the locations of the baseline's results, and those of the new run's."""
    match locations:
        case [_, *inner_locations, _] if (
            locations.count(SIDE_SEPARATOR) == 1 and SIDE_SEPARATOR in inner_locations
        ):
            index = locations.index(SIDE_SEPARATOR)
            return locations[:index], locations[index + 1 :]
        case [baseline, candidate] if SIDE_SEPARATOR not in locations:
            return [baseline], [candidate]
    raise InvalidInputError(
        f"Expected two results, or two lists of results with {SIDE_SEPARATOR} between them, "
        f"such as: benchtask compare before/*.json {SIDE_SEPARATOR} after/*.json"
    )
