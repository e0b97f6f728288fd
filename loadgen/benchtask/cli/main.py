"""The `benchtask` entry point. The commands import lazily, so that --help starts quickly."""

import os
import sys
from types import TracebackType
from typing import Annotated

import typer

from benchtask import __version__
from benchtask.cli.compare import compare_result_files
from benchtask.cli.init import write_initial_task
from benchtask.cli.plan import plan_task
from benchtask.cli.records import merge_record_shards
from benchtask.cli.report import report_results
from benchtask.cli.run import run_local_task
from benchtask.cli.schema import print_schema
from benchtask.cli.simulate import run_simulator
from benchtask.cli.trend import show_trend
from benchtask.errors import InvalidInputError, RunError, describe_disk_full
lazy from benchtask.spec.credentials import redact_secrets

_EXIT_FAILURE = 1
_EXIT_INVALID_INPUT = 2


def create_app(help_text: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=help_text,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


app = create_app()
app.command("init")(write_initial_task)
app.command("plan")(plan_task)
app.command("run")(run_local_task)
app.command("report")(report_results)
app.command("compare")(compare_result_files)
app.command("trend")(show_trend)
app.command("records")(merge_record_shards)
app.command("simulate")(run_simulator)
app.command("schema")(print_schema)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"benchtask {__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find how much load a language model deployment holds within its latency targets.

    Exit codes: 0 passed, 1 the run failed or has no verdict, 2 bad input, 3 an SLO was missed
    or a regression was found.
    """


def _report_uncaught_error(
    error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    if message := describe_disk_full(error):
        print(f"Error: {message}", file=sys.stderr)
    else:
        sys.__excepthook__(error_type, error, traceback)


def _report_unraisable_error(details: sys.UnraisableHookArgs) -> None:
    # After a write fails on a full disk, which is reported, closing the file fails again.
    if not describe_disk_full(details.exc_value):
        sys.__unraisablehook__(details)


def run_app(application: typer.Typer) -> None:
    """Run `application`, and report a RunError as a message and an exit code."""
    sys.unraisablehook = _report_unraisable_error
    # By default, NumPy starts a thread for each core for linear algebra, which is not used here.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        application()
    except RunError as error:
        print(f"Error: {redact_secrets(str(error))}", file=sys.stderr)
        sys.exit(_EXIT_INVALID_INPUT if isinstance(error, InvalidInputError) else _EXIT_FAILURE)
    finally:
        sys.excepthook = _report_uncaught_error  # Typer replaces the hook when it starts.


def main() -> None:
    run_app(app)
