"""`kubectl benchtask`. Commands import their modules lazily, so that --help starts quickly."""

import signal
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchtask.cli.main import create_app, run_app
from benchtask.cli.run import HtmlOption, RecordsOption
from benchtask.cli.task_options import TaskOptions, add_task_options
lazy from benchtask.cli.task_loader import load_task
lazy from benchtask.local.output_writer import OutputPaths
lazy from benchtask_operator.plugin import commands, kubectl

NameArgument = Annotated[str, Argument(metavar="NAME", help="The task's name.")]
OutputOption = Annotated[
    Path | None, Option("--output", "-o", help="The result file's path, or - for stdout.")
]
ImageOption = Annotated[
    str | None,
    Option(
        envvar="BENCHTASK_IMAGE",
        help="benchtask's image, for the pod that mounts a volume. The default is the operator's.",
    ),
]
NamespaceOption = Annotated[str | None, Option("--namespace", "-n", help="The task's namespace.")]
ContextOption = Annotated[str | None, Option(help="The kubeconfig context to use.")]
KubeconfigOption = Annotated[Path | None, Option(help="The kubeconfig file's path.")]

app = create_app(
    "Run BenchmarkTasks in a cluster, with the views and exit codes of `benchtask run`."
)


@app.command("run")
@add_task_options
def run_task(
    options: TaskOptions,
    output: OutputOption = None,
    records: RecordsOption = None,
    html: HtmlOption = None,
    pvc: Annotated[
        str | None, Option(help="A claim for files over 1 MB, directories and --records.")
    ] = None,
    image: ImageOption = None,
    namespace: NamespaceOption = None,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
) -> None:
    """Apply a task with its local files, and follow its run. Ctrl-C cancels it."""
    client = kubectl.Kubectl(namespace=namespace, context=context, kubeconfig=kubeconfig)
    outputs = OutputPaths(result=output, records=records, html=html)
    raise typer.Exit(commands.run_task(client, load_task(options), outputs, pvc, image))


@app.command("results")
def show_results(
    name: NameArgument,
    output: OutputOption = None,
    records: RecordsOption = None,
    html: HtmlOption = None,
    wait: Annotated[bool, Option("--wait", help="Wait until the run has ended.")] = False,
    image: ImageOption = None,
    namespace: NamespaceOption = None,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
) -> None:
    """Show a task's latest run."""
    client = kubectl.Kubectl(namespace=namespace, context=context, kubeconfig=kubeconfig)
    outputs = OutputPaths(result=output, records=records, html=html)
    raise typer.Exit(commands.show_results(client, name, outputs, wait, image))


@app.command("cancel")
def cancel_task(
    name: NameArgument,
    namespace: NamespaceOption = None,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
) -> None:
    """Stop a task's load. The measured results are kept."""
    client = kubectl.Kubectl(namespace=namespace, context=context, kubeconfig=kubeconfig)
    raise typer.Exit(commands.cancel_task(client, name))


def main() -> None:
    # A CI job that is stopped must not leave load running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_app(app)
