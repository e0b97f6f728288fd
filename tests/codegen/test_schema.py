import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from benchtask.codegen.crd import build_crd
from benchtask.codegen.generate import render_generated_files
from benchtask.codegen.schema import build_editor_schema, build_structural_schema
from benchtask.results.status import Status
from benchtask.spec.model import Model
from tests.support.manifests import INVALID_MANIFESTS, VALID_MANIFESTS

REPOSITORY_ROOT = Path(__file__).parents[2]


def iter_nodes(node, field_path=""):
    yield field_path, node
    for name, child in node.get("properties", {}).items():
        yield from iter_nodes(child, f"{field_path}.{name}")
    if "items" in node:
        yield from iter_nodes(node["items"], f"{field_path}[]")


def get_crd_nodes(name):
    version = build_crd(Status)["spec"]["versions"][0]
    return dict(iter_nodes(version["schema"]["openAPIV3Schema"]["properties"][name]))


def test_generated_files_are_up_to_date():
    files = render_generated_files().items()
    stale_paths = [
        name for name, text in files if (REPOSITORY_ROOT / name).read_text(encoding="utf-8") != text
    ]
    assert not stale_paths, "run `make generate`"


def test_every_spec_field_has_a_description():
    fields = {
        field_path: node
        for field_path, node in get_crd_nodes("spec").items()
        if not field_path.endswith("[]") and not field_path.startswith(".workload.mix[].workload.")
    }
    assert [field_path for field_path, node in fields.items() if not node.get("description")] == []


def test_status_schema_has_no_constraints_and_defaults_only_generation():
    status = get_crd_nodes("status")
    assert [field_path for field_path, node in status.items() if "default" in node] == [
        "",
        ".observedGeneration",
    ]
    assert not {"required", "enum", "minimum", "x-kubernetes-validations"} & {
        key for node in status.values() for key in node
    }


def test_crd_fits_in_client_side_apply_annotation():
    """kubectl stores compact JSON, and annotations are limited to 262,144 bytes."""
    assert len(json.dumps(build_crd(Status), separators=(",", ":"))) < 240_000


def test_structural_schema_rejects_union():
    class UnionModel(Model):
        size: int | str

    with pytest.raises(TypeError, match="union"):
        build_structural_schema(UnionModel)


def test_editor_schema_rejects_invalid_manifests():
    Draft7Validator.check_schema(build_editor_schema())
    validator = Draft7Validator(build_editor_schema())
    for name in ("minimal", "a distribution", "conversations", "maximum searches"):
        validator.validate(yaml.safe_load(VALID_MANIFESTS[name].text))
    for name in (
        "a misspelt field",
        "memory without a unit",
        "zero rate",
        "invalid kind",
        "no indent",
    ):
        assert not validator.is_valid(yaml.safe_load(INVALID_MANIFESTS[name][0]))
