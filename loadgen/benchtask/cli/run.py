"""The `benchtask run` command."""

import gc
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from benchtask.cli.task_options import TaskOptions, add_task_options

RecordsOption = Annotated[
    Path | None, Option("--records", help="Write a JSON line for each measured request here.")
]
HtmlOption = Annotated[Path | None, Option("--html", help="Write the report here.")]


@add_task_options
def run_local_task(
    options: TaskOptions,
    result_path: Annotated[
        Path | None,
        Option("--output", "-o", help="Write the result here after every step. - is stdout."),
    ] = None,
    records_path: RecordsOption = None,
    html_path: HtmlOption = None,
    baseline_path: Annotated[
        Path | None,
        Option("--baseline", help="An earlier result that this run must not be worse than."),
    ] = None,
    url: Annotated[
        str | None, Option("--url", help="Use this address for the task's one target.")
    ] = None,
    simulate: Annotated[
        bool, Option("--simulate", help="Run against the built-in simulator instead of the target.")
    ] = False,
) -> None:
    """Run a task on this machine.

    With a URL instead of a manifest, the options define the task. The default is a short sweep.
    """
    # Imported objects are never garbage. Freezing them avoids scanning them at start-up, in each
    # forked worker and at exit.
    gc.disable()
    from benchtask.analysis.outcome import get_outcome
    from benchtask.cli.task_loader import load_task
    from benchtask.local.output_writer import OutputPaths
    from benchtask.local.run import run_task

    gc.freeze()
    gc.enable()

    outputs = OutputPaths(result=result_path, records=records_path, html=html_path)
    result = run_task(
        load_task(options), outputs, baseline_path=baseline_path, url=url, simulate=simulate
    )
    raise typer.Exit(get_outcome(result.status).exit_code)
