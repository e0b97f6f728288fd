"""The argument and the options that define a task, for `run`, `plan` and the kubectl plugin."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

from benchtask.cli.presets import PresetName


@dataclass(frozen=True, kw_only=True)
class SpecOptions:
    """The options that build a spec for a URL. Each option has the name of its attribute."""

    model: Annotated[
        str | None, Option(metavar="NAME", help="Default: the only model that the server lists.")
    ] = None
    api: Annotated[
        str | None,
        Option(metavar="NAME", help="completions, chat, responses, messages, embeddings, rerank."),
    ] = None
    api_key_env: Annotated[
        str | None, Option(metavar="VARIABLE", help="The environment variable with the API key.")
    ] = None
    tokenizer: Annotated[
        str | None, Option(metavar="SOURCE", help="A path, a URL or hf://OWNER/MODEL.")
    ] = None
    input_tokens: Annotated[
        str | None, Option(metavar="LIST", help="Workload: prompt lengths. Default: 256.")
    ] = None
    output_tokens: Annotated[
        str | None, Option(metavar="LIST", help="Workload: response lengths. Default: 48 to 80.")
    ] = None
    batch_size: Annotated[
        str | None, Option(metavar="LIST", help="Workload: texts in an embeddings request.")
    ] = None
    preset: Annotated[PresetName | None, Option(help="Workload: a common type of traffic.")] = None
    dataset: Annotated[
        str | None, Option(metavar="SOURCE", help="Workload: a file of prompts.")
    ] = None
    trace: Annotated[
        str | None, Option(metavar="SOURCE", help="Workload: a file of recorded traffic.")
    ] = None
    concurrency: Annotated[
        str | None,
        Option(metavar="LIST", help="Load: requests in flight. Default: 1,4,16. 1..256 searches."),
    ] = None
    rate: Annotated[
        str | None, Option(metavar="LIST", help="Load: requests per second, or MIN..MAX.")
    ] = None
    speedup: Annotated[
        str | None, Option(metavar="LIST", help="Load: speeds of a trace, or MIN..MAX.")
    ] = None
    requests: Annotated[int | None, Option(metavar="COUNT", help="Requests in each stage.")] = None
    duration: Annotated[
        float | None, Option(metavar="SECONDS", help="Sending time of each stage. Default: 20.")
    ] = None
    ramp: Annotated[
        float | None, Option(metavar="SECONDS", help="Unmeasured load before each stage.")
    ] = None
    repetitions: Annotated[
        int | None, Option(metavar="COUNT", help="How many times each stage runs.")
    ] = None
    max_ttft_ms: Annotated[
        float | None, Option(metavar="MS", help="SLO: time to the first token.")
    ] = None
    max_time_to_answer_ms: Annotated[
        float | None, Option(metavar="MS", help="SLO: time to the first token after reasoning.")
    ] = None
    max_tpot_ms: Annotated[
        float | None, Option(metavar="MS", help="SLO: mean time per output token.")
    ] = None
    max_itl_ms: Annotated[
        float | None, Option(metavar="MS", help="SLO: interval between token chunks.")
    ] = None
    max_e2e_ms: Annotated[
        float | None, Option(metavar="MS", help="SLO: time to the last token.")
    ] = None
    min_tokens_per_second_per_user: Annotated[
        float | None, Option(metavar="RATE", help="SLO: a response's output speed.")
    ] = None
    percentile: Annotated[
        float | None, Option(metavar="PERCENT", help="SLO: of the limits above. Default: 99.")
    ] = None
    min_success_percent: Annotated[
        float | None, Option(metavar="PERCENT", help="SLO: the minimum success rate.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class TaskOptions(SpecOptions):
    """Adds the options that apply to a task from any location."""

    location: Annotated[
        str,
        Argument(metavar="TASK.yaml|URL", help="A manifest, - for stdin, or a server's URL."),
    ]
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="PATH=VALUE", help="Set a field, such as spec.seed=1. Repeatable."),
    ] = None
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The task's name in results.")
    ] = None
    labels: Annotated[
        list[str] | None,
        Option("--label", metavar="KEY=VALUE", help="Add a label to the result. Repeatable."),
    ] = None
    print_task: Annotated[
        bool, Option("--print-task", help="Print the task as a manifest, and exit.")
    ] = False


def add_task_options(command: Callable[..., None]) -> Callable[..., None]:
    """Declare the fields of TaskOptions to Typer, and pass them as `command`'s first argument."""
    task_parameters = inspect.signature(TaskOptions).parameters
    _, *command_parameters = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def invoke_command(**arguments: Any) -> None:
        options = TaskOptions(**{name: arguments.pop(name) for name in task_parameters})
        command(options, **arguments)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in (*command_parameters, *task_parameters.values())
    ]
    invoke_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return invoke_command
