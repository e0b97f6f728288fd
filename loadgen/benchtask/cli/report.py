"""The `benchtask report` command."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from benchtask.errors import InvalidInputError
lazy from benchtask.reports.csv import render_csv
lazy from benchtask.reports.html import render_html
lazy from benchtask.reports.interchange.llm_d import write_llm_d_reports
lazy from benchtask.reports.interchange.vllm import render_vllm_json
lazy from benchtask.reports.junit import render_junit
lazy from benchtask.reports.markdown import render_markdown
lazy from benchtask.reports.records_statistics import summarize_records
lazy from benchtask.reports.records_summary import (
    print_records_summary,
    render_records_csv,
    render_records_markdown,
)
lazy from benchtask.reports.terminal import print_results
lazy from benchtask.results.step_result import StepResult
lazy from benchtask.storage.exports import read_result_at
lazy from benchtask.storage.files import write_atomically
lazy from benchtask.storage.output_paths import check_output_directory, check_output_paths
lazy from benchtask.storage.record_downloads import fetch_record_shards, is_records_url
lazy from benchtask.storage.records import is_records_file, merge_records


def report_results(
    locations: Annotated[
        list[str],
        Argument(
            metavar="R.json...",
            help="Results (paths or s3:// URLs) to show side by side, or one records file.",
        ),
    ],
    html_path: Annotated[
        Path | None, Option("--html", help="Write one page that opens offline.")
    ] = None,
    csv_path: Annotated[Path | None, Option("--csv", help="Write a line for each step.")] = None,
    markdown_path: Annotated[
        Path | None, Option("--markdown", help="Write the verdict and the tables.")
    ] = None,
    junit_path: Annotated[
        Path | None, Option("--junit", help="Write JUnit XML, for a CI server.")
    ] = None,
    vllm_json_path: Annotated[
        Path | None,
        Option("--vllm-json", help="Write a line of `vllm bench serve`'s JSON for each step."),
    ] = None,
    llm_d_directory: Annotated[
        Path | None,
        Option("--llm-d", metavar="DIRECTORY", help="Write an llm-d report for each step."),
    ] = None,
) -> None:
    """Show saved results as a table, or write them to files. A path of - is standard output."""
    input_paths = [Path(location) for location in locations]
    file_paths = (html_path, csv_path, markdown_path, junit_path, vllm_json_path)
    output_paths = [path for path in file_paths if path]
    if llm_d_directory:
        check_output_directory(llm_d_directory)
    check_output_paths(output_paths, input_paths)
    records_location = next(filter(_contains_records, locations), None)
    if records_location:
        if len(input_paths) > 1:
            raise InvalidInputError(
                f"{records_location} contains records. Report it without other files"
            )
        if html_path or junit_path or vllm_json_path or llm_d_directory:
            raise InvalidInputError(
                f"{records_location} contains records, and --html, --junit, --vllm-json and "
                "--llm-d need a result file from `benchtask run --output`. "
                "For records, use --csv, --markdown or no option"
            )
        summary = _summarize_records_at(records_location)
        if not output_paths:
            print_records_summary(summary)
        _write_reports(
            summary, [(csv_path, render_records_csv), (markdown_path, render_records_markdown)]
        )
        return
    results = [read_result_at(location) for location in locations]
    if llm_d_directory:
        write_llm_d_reports(llm_d_directory, results)
    elif not output_paths:
        print_results(results)
    _write_reports(
        results,
        [
            (html_path, render_html),
            (csv_path, render_csv),
            (markdown_path, render_markdown),
            (junit_path, render_junit),
            (vllm_json_path, render_vllm_json),
        ],
    )


def _contains_records(location: str) -> bool:
    return is_records_url(location) or is_records_file(Path(location))


def _summarize_records_at(location: str) -> list[StepResult]:
    if not is_records_url(location):
        return summarize_records(Path(location))
    with fetch_record_shards(location) as directory:
        merged_path = directory / "merged.jsonl"
        merge_records(directory, merged_path)
        return summarize_records(merged_path)


def _write_reports[Content](
    content: Content, formats: Iterable[tuple[Path | None, Callable[[Content], str]]]
) -> None:
    """Write each format that has a path."""
    for path, render in formats:
        if path:
            write_atomically(path, render(content))
