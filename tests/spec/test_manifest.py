import functools
import json
import operator
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchtask.codegen.reference import list_nested_models
from benchtask.errors import InvalidInputError
from benchtask.results.run_result import build_result
from benchtask.results.status import Status
from benchtask.spec.manifest import load_manifest, parse_spec
from benchtask.spec.task import Spec
from benchtask.spec.yaml_loader import MAX_DOCUMENT_BYTES, load_single_document
from benchtask.storage.result_file import write_result
from tests.support.manifests import (
    AMBIGUOUS_MANIFESTS,
    INVALID_MANIFESTS,
    RULE_VIOLATIONS,
    SECRET,
    VALID_MANIFESTS,
    make_task,
    write_manifest,
)


def get_load_error(path):
    with pytest.raises(InvalidInputError) as raised:
        load_manifest(path)
    message = str(raised.value)
    assert message.startswith(str(path))
    assert SECRET not in message
    return message


@pytest.mark.parametrize("name", VALID_MANIFESTS)
def test_load_manifest_parses_valid_manifest(name, tmp_path):
    text, keys, value = VALID_MANIFESTS[name]
    manifest = load_manifest(write_manifest(text, tmp_path))
    assert functools.reduce(operator.getitem, keys, manifest.spec.to_dict()) == value
    assert manifest.metadata["name"] in ("t", "sweep")
    assert manifest.base_directory == tmp_path
    assert parse_spec(manifest.spec.to_dict()) == manifest.spec


@pytest.mark.parametrize("name", INVALID_MANIFESTS | AMBIGUOUS_MANIFESTS)
def test_invalid_manifest_error_is_one_line_with_location_and_hint(name, tmp_path):
    text, expected_message = (INVALID_MANIFESTS | AMBIGUOUS_MANIFESTS)[name]
    message = get_load_error(write_manifest(text, tmp_path))
    assert expected_message in message
    assert "\n" not in message


def test_every_validation_rule_has_a_violating_manifest(tmp_path):
    violated_rules = set()
    for text, expected_message in RULE_VIOLATIONS:
        message = get_load_error(write_manifest(text, tmp_path))
        assert expected_message in message
        violated_rules.add(message.split(": ", 2)[2])
    assert violated_rules == {
        rule.message for model in list_nested_models(Spec) for rule in model.rules
    }


def test_errors_are_reported_in_file_order(tmp_path):
    message = get_load_error(
        write_manifest(make_task(seed=-1, memory=8, warmupRequests="x"), tmp_path)
    )
    assert [line.split(": ")[1] for line in message.splitlines()] == [
        "spec.seed",
        "spec.memory",
        "spec.warmupRequests",
    ]


def test_load_manifest_rejects_result_file(tmp_path):
    manifest = load_manifest(write_manifest(make_task(), tmp_path))
    write_result(tmp_path / "r.json", build_result(manifest.metadata, manifest.spec, Status(), []))
    assert "is a result, not a task" in get_load_error(tmp_path / "r.json")


def test_load_manifest_rejects_missing_file_and_directory(tmp_path):
    assert "No such file" in get_load_error(tmp_path / "absent.yaml")
    assert "directory" in get_load_error(tmp_path)


EXPONENTIAL_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{level + 1}: &a{level + 1} [*a{level}, *a{level}]\n" for level in range(40)
)
EXPONENTIAL_MERGES = "a: {<<: [&a0 {x: 1}" + "".join(
    f", &a{level + 1} {{<<: [*a{level}, *a{level}]}}" for level in range(40)
)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("#" * (MAX_DOCUMENT_BYTES + 1), "size limit of 3 MiB"),
        ("[" * 5000, "nest"),
        ("&a [*a]", "an alias refers to itself"),
        (EXPONENTIAL_ALIASES, "use fewer aliases"),
        (EXPONENTIAL_MERGES + "]}", "use fewer aliases"),
    ],
    ids=["oversized", "deep", "cyclic", "aliases", "merges"],
)
def test_load_manifest_limits_size_depth_and_aliases(text, expected_message, tmp_path):
    assert expected_message in get_load_error(write_manifest(text, tmp_path))


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, len(make_task())),
    st.integers(0, 9),
    st.text(" \n\t:-{}[],'\"&*!<?#|0n", max_size=4),
)
def test_random_edit_raises_only_input_error(tmp_path, start, length, inserted_text):
    text = make_task()[:start] + inserted_text + make_task()[start + length :]
    with suppress(InvalidInputError):
        assert load_manifest(write_manifest(text, tmp_path)).spec.all_targets


def test_parse_spec_error_contains_field_path():
    with pytest.raises(
        InvalidInputError, match=r"^spec\.work_load: unknown field. Did you mean workl"
    ):
        parse_spec(json.loads('{"work_load": {}}'))


def test_load_single_document_rejects_second_document():
    with pytest.raises(InvalidInputError, match="f, line 3: a second document"):
        load_single_document("load: []\n---\nload: []", "f")
