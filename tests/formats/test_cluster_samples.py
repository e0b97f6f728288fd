"""The objects that an operator stored must keep their meaning under their original UIDs."""

import json
from pathlib import Path

import pytest

from benchtask.planning.completed_step import CompletedStep
from benchtask.results.status import Status
from benchtask.spec.manifest import parse_spec
from benchtask_operator.controller.baseline import SPEC_KEY, SUMMARY_KEY
from benchtask_operator.protocol import runs, step_store
from benchtask_operator.protocol.export_state import (
    REQUEST_KEY,
    STATUS_KEY,
    ExportRequest,
    decompress_text,
)
from tests.formats.json_values import assert_values_preserved

pytestmark = pytest.mark.parametrize(
    "release_directory", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name
)

MODELS_BY_KEY_PREFIX = {
    step_store.STEP_KEY_PREFIX: CompletedStep,
    SUMMARY_KEY: Status,
    STATUS_KEY: Status,
    REQUEST_KEY: ExportRequest,
}


def load_objects(path):
    objects = json.loads(path.read_text())["items"]
    assert objects
    return objects


def test_stored_run_name_matches_its_spec(release_directory):
    for task in load_objects(release_directory / "cluster_tasks.json"):
        spec = parse_spec(task["spec"])
        status = Status.model_validate(task["status"], extra="forbid")
        assert runs.matches_spec(status.run, task, spec)
        assert not runs.is_new_run_requested(task, spec, status)


def test_task_survives_load_and_dump(release_directory):
    for task in load_objects(release_directory / "cluster_tasks.json"):
        assert_values_preserved(task["spec"], parse_spec(task["spec"]).to_dict())
        assert_values_preserved(task["status"], runs.parse_status(task).to_dict())


def test_config_map_data_survives_load_and_dump(release_directory):
    for config_map in load_objects(release_directory / "cluster_config_maps.json"):
        data = config_map["data"]
        if REQUEST_KEY in data:
            data[STATUS_KEY] = decompress_text(data[STATUS_KEY])
        for key, text in data.items():
            stored_data = json.loads(text)
            if key == SPEC_KEY:
                loaded_model = parse_spec(stored_data)
            else:
                model = MODELS_BY_KEY_PREFIX[key.partition("-")[0]]
                loaded_model = model.model_validate_json(text, extra="forbid")
            assert_values_preserved(stored_data, loaded_model.to_dict())


def test_step_config_maps_hold_the_rows_of_the_status(release_directory):
    config_maps = load_objects(release_directory / "cluster_config_maps.json")
    for task in load_objects(release_directory / "cluster_tasks.json"):
        status = runs.parse_status(task)
        steps = step_store.parse_completed_steps(task, status.run, config_maps)
        assert steps
        assert [step.result for step in steps] == status.results
