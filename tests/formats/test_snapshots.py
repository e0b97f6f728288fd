"""Pins the names that users, other tools and stored data depend on.

Each file in `snapshots/` lists one interface, one name on each line. After an intended change, run
`pytest tests/formats --update-snapshots` and review the diff. An added line is compatible. A
removed or changed line breaks users or stored data, and needs an upgrade step in CHANGELOG.md.
"""

import json
import re
import sys
import urllib.request
from pathlib import Path

import pytest
import typer
import yaml
from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

from benchtask.cli.main import app as benchtask_app
from benchtask.coordinator.messages import Command, WorkerReport
from benchtask.planning.completed_step import CompletedStep
from benchtask.reports.csv import render_csv
from benchtask.results.run_result import RunResult
from benchtask_operator.controller.metrics import TaskCollector
from benchtask_operator.main import main as operator_main
from benchtask_operator.plugin.main import app as plugin_app
from benchtask_operator.protocol.control_state import ControlState
from tests.support.cli import run_task

REPOSITORY_ROOT = Path(__file__).parents[2]
SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshots"


@pytest.fixture
def assert_snapshot(request):
    def assert_lines_match(name, lines):
        path = SNAPSHOT_DIRECTORY / f"{name}.txt"
        actual_lines = list(lines)
        assert actual_lines
        if request.config.getoption("--update-snapshots"):
            path.write_text("".join(f"{line}\n" for line in actual_lines))
        assert actual_lines == path.read_text().splitlines(), (
            f"{path.name} differs. If that is intended, run pytest tests/formats --update-snapshots"
        )

    return assert_lines_match


def list_schema_fields(schema, definitions, path=""):
    """Yield the path, type and enum values of each field of a JSON Schema."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        schema = definitions[name]
        # A model that contains itself is expanded only once.
        definitions = definitions | {name: {"type": name}}
    for variant in schema.get("anyOf", []):
        if variant.get("type") != "null":
            yield from list_schema_fields(variant, definitions, path)
    if path and "anyOf" not in schema:
        yield f"{path}: {schema.get('type', 'any')}"
    for value in schema.get("enum", []):
        yield f"{path} = {value}"
    for key, field_schema in schema.get("properties", {}).items():
        yield from list_schema_fields(field_schema, definitions, f"{path}.{key}")
    if "items" in schema:
        yield from list_schema_fields(schema["items"], definitions, f"{path}[]")
    if isinstance(schema.get("additionalProperties"), dict):
        yield from list_schema_fields(schema["additionalProperties"], definitions, f"{path}.*")


def list_key_paths(mapping, prefix=""):
    for key, value in mapping.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from list_key_paths(value, f"{prefix}{key}.")


def list_command_options(command, command_line):
    yield command_line
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            yield f"{command_line} <argument>"
        else:
            for flag in [*parameter.opts, *parameter.secondary_opts]:
                yield f"{command_line} {flag}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from list_command_options(subcommand, f"{command_line} {name}")


def test_crd_fields_match_snapshot(assert_snapshot):
    crd = yaml.safe_load((REPOSITORY_ROOT / "crds/benchmarktasks.yaml").read_text())
    (version,) = crd["spec"]["versions"]
    fields = list_schema_fields(version["schema"]["openAPIV3Schema"], {})
    assert_snapshot("crd", sorted(set(fields)))


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("result_file", RunResult),
        ("completed_step", CompletedStep),
        ("control_state", ControlState),
        ("worker_command", Command),
        ("worker_report", WorkerReport),
    ],
)
def test_stored_json_keys_match_snapshot(assert_snapshot, name, model):
    schema = model.model_json_schema(mode="serialization")
    assert_snapshot(name, sorted(set(list_schema_fields(schema, schema["$defs"]))))


def test_record_keys_match_snapshot(assert_snapshot, simulator, tmp_path):
    records = run_task(tmp_path, simulator(itl_ms=30)).records
    key_paths = {path for record in records for path in list_key_paths(record)}
    # A record has connectMs only if its request had to open a connection, and timingErrorMs only
    # if the client was late.
    assert_snapshot("records", sorted(key_paths - {"connectMs", "timingErrorMs"}))


@pytest.mark.parametrize(
    ("program", "app"), [("benchtask", benchtask_app), ("kubectl-benchtask", plugin_app)]
)
def test_commands_and_flags_match_snapshot(assert_snapshot, program, app):
    assert_snapshot(program, sorted(list_command_options(typer.main.get_command(app), program)))


def test_operator_commands_match_snapshot(assert_snapshot, monkeypatch, capsys):
    def get_usage(*arguments):
        monkeypatch.setattr(sys, "argv", ["benchtask-operator", *arguments, "--help"])
        with pytest.raises(SystemExit):
            operator_main()
        usage = capsys.readouterr().out.partition("\n\n")[0]
        return " ".join(usage.split())

    monkeypatch.setenv("PYTHON_COLORS", "0")
    lines = []
    for command in re.search(r"\{(.*?)\}", get_usage())[1].split(","):
        parameters = get_usage(command).partition("[-h]")[2].split()
        # Callers depend on the number of positional arguments, but not on their names.
        parameters = [re.sub(r"^\w+$", "<argument>", parameter) for parameter in parameters]
        lines.append(" ".join([command, *parameters]))
    assert_snapshot("benchtask-operator", sorted(lines))


def test_csv_header_matches_snapshot(assert_snapshot):
    assert_snapshot("csv_header", render_csv([]).strip().split(","))


def test_operator_metric_names_match_snapshot(assert_snapshot):
    families = [*REGISTRY.collect(), *TaskCollector(list).collect()]
    lines = {
        f"{family.name}: {family.type}"
        for family in families
        if family.name.startswith("benchtask_")
    }
    assert_snapshot("operator_metrics", sorted(lines))


def test_simulator_metric_names_match_snapshot(assert_snapshot, simulator):
    with urllib.request.urlopen(f"{simulator()}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    lines = {
        f"{family.name}{{{','.join(sorted(sample.labels))}}}: {family.type}"
        for family in families
        for sample in family.samples
        if not family.name.endswith("_created")
    }
    assert_snapshot("simulator_metrics", sorted(lines))


def test_chart_values_match_snapshot(assert_snapshot):
    chart_directory = REPOSITORY_ROOT / "charts/benchtask"
    values = yaml.safe_load((chart_directory / "values.yaml").read_text())
    schema = json.loads((chart_directory / "values.schema.json").read_text())
    definitions = schema.get("$defs") or schema.get("definitions", {})
    lines = {*list_key_paths(values), *list_schema_fields(schema, definitions)}
    assert_snapshot("chart_values", sorted(lines))
