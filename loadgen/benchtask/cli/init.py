"""The `benchtask init` command."""

import json
import shlex
import shutil
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from benchtask.cli.presets import PresetName
from benchtask.cli.schema import SCHEMA_PATH
from benchtask.cli.task_options import SpecOptions
from benchtask.errors import InvalidInputError
lazy from benchtask.cli.spec_builder import build_spec_overrides
lazy from benchtask.spec.overrides import apply_overrides
lazy from benchtask.spec.target import Target
lazy from benchtask.spec.yaml_loader import Document, dump_document
lazy from benchtask.storage.files import STANDARD_OUTPUT

_TASK_TEMPLATE = """\
# yaml-language-server: $schema={schema}
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: first-task
spec:
  target:
    url: {url}
    {model}
    # api: chat  # the default is completions
    # apiKey: {{env: OPENAI_API_KEY}}  # the variable's name, never the key itself
{traffic}\
  # To find the highest load that meets the SLO, replace the stages with:
  # search: {{concurrency: {{min: 1, max: 256}}}}
  slo:  # set your limits here; with none, the task only measures
    minSuccessPercent: 99
    # ttft: {{maxMs: 1000, percentile: 99}}  # time to the first token
    # tpot: {{maxMs: 50, percentile: 99}}  # time for each token after it
"""
_DEFAULT_TRAFFIC = """\
  workload:
    fixedLength:  # random prompts; every line here runs every stage
      - {inputTokens: 256, outputTokens: 64}
  stages:  # run in order, and each gives one row; a ramp of one response time staggers the starts
    - {concurrency: 1, requests: 10}
    - {concurrency: 4, requests: 40, rampSeconds: 2}
    - {concurrency: 16, requests: 160, rampSeconds: 2}
    # - {rate: 5, durationSeconds: 60}  # requests a second, without waiting for responses
"""


def _format_preset_traffic(url: str, preset: PresetName) -> str:
    """Return the workload and the stages of `benchtask run URL --preset`, indented for a spec."""
    document = Document("init")
    apply_overrides(document, build_spec_overrides(url, SpecOptions(preset=preset)))
    traffic = {key: document.value["spec"][key] for key in ("workload", "stages")}
    return textwrap.indent(dump_document(traffic), "  ")


def write_initial_task(
    url: Annotated[str, typer.Argument(help="The server, such as http://localhost:8000.")],
    model: Annotated[
        str | None, typer.Option(help="The model, where the server lists several or none.")
    ] = None,
    preset: Annotated[PresetName | None, typer.Option(help="A common type of traffic.")] = None,
    output_path: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write. - is stdout.")
    ] = Path("task.yaml"),
) -> None:
    """Write an initial task for a server, and a JSON Schema for editors. Sends no request."""
    Document("init", {"url": url, "model": model}).validate(Target)
    if not f"{url}{model}".isprintable():
        raise InvalidInputError("init: the URL and the model must each be one line of text")
    model_line = "# model: my-model  # the default is the one model that the server lists"
    if model:
        model_line = f"model: {json.dumps(model, ensure_ascii=False)}"
    schema_path = output_path.parent / SCHEMA_PATH.name
    text = _TASK_TEMPLATE.format(
        schema=SCHEMA_PATH.name,
        url=json.dumps(url, ensure_ascii=False),
        model=model_line,
        traffic=_format_preset_traffic(url, preset) if preset else _DEFAULT_TRAFFIC,
    )
    if output_path == STANDARD_OUTPUT:
        print(text, end="")
        return
    try:
        with output_path.open("x", encoding="utf-8") as file:
            file.write(text)
        if not schema_path.exists():
            shutil.copyfile(SCHEMA_PATH, schema_path)
    except FileExistsError:
        raise InvalidInputError(
            f"{output_path} already exists. Choose a new file with --output"
        ) from None
    except OSError as error:
        raise InvalidInputError(f"{output_path}: {error.strerror}") from None
    print(f"Wrote {output_path}. Editors complete its fields from {schema_path}.")
    print(f"Run it with: benchtask run {shlex.quote(str(output_path))}")
