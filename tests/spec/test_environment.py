import pytest

from benchtask.errors import InvalidInputError
from benchtask.spec.environment import validate_for_environment
from benchtask.spec.task import Spec

KEY_REF = {"name": "x", "key": "k"}
GIT_FILE = {"repository": "https://git.example/r.git", "path": "p.jsonl"}
TARGET = {"url": "http://model"}


def make_spec(source=None, **fields):
    workload = {"dataset": {"source": source or {"inline": "x"}}}
    defaults = {"target": TARGET, "workload": workload, "stages": [{"concurrency": 1}]}
    return Spec.model_validate(defaults | fields)


@pytest.mark.parametrize(
    ("spec", "works_in_cluster", "message"),
    [
        (
            make_spec({"path": "p"}),
            False,
            r"spec.workload.dataset.source.path: .*configMap, pvc or url",
        ),
        (make_spec(tokenizer={"path": "p"}), False, "spec.tokenizer.path: .*hub, pvc or url"),
        (
            make_spec(target=TARGET | {"tls": {"ca": {"path": "p"}}}),
            False,
            "spec.target.tls.ca.path",
        ),
        (
            make_spec(target=TARGET | {"apiKey": {"env": "KEY"}}),
            False,
            "spec.target.apiKey.env: .*secret",
        ),
        (make_spec({"git": GIT_FILE | {"token": {"env": "KEY"}}}), False, "source.git.token.env"),
        (make_spec({"configMap": KEY_REF}), True, "source.configMap: .*Use path"),
        (make_spec(tokenizer={"pvc": {"claimName": "x"}}), True, "spec.tokenizer.pvc: .*Use path"),
        (
            make_spec(target=TARGET | {"serviceAccountToken": True}),
            True,
            "serviceAccountToken: .*--url",
        ),
        (make_spec(target={"inferenceService": {"name": "x"}}), True, "inferenceService: .*--url"),
        (
            make_spec(target={"llmInferenceService": {"name": "x"}}),
            True,
            "llmInferenceService: .*--url",
        ),
    ],
)
def test_field_is_rejected_only_in_unsupported_environment(spec, works_in_cluster, message):
    validate_for_environment(spec, works_in_cluster)
    with pytest.raises(InvalidInputError, match=message):
        validate_for_environment(spec, not works_in_cluster)


@pytest.mark.parametrize("in_cluster", [True, False])
def test_common_rules_apply_in_both_environments(in_cluster):
    target = TARGET | {"apiKey": {"env": "KEY", "secret": KEY_REF}}
    ignored_fields = {"records": {"claimName": "x"}, "pod": {"cpu": "1"}}
    hub = {"hub": {"model": "a/b"}}
    validate_for_environment(
        make_spec({"git": GIT_FILE}, target=target, tokenizer=hub, **ignored_fields), in_cluster
    )
    with pytest.raises(InvalidInputError, match=r"source\.hub: only a tokenizer"):
        validate_for_environment(make_spec(hub), in_cluster)
    validate_for_environment(make_spec({"hub": {"dataset": "a/b", "path": "c.csv"}}), in_cluster)
    with pytest.raises(InvalidInputError, match=r"hub\.path: .*no `\.\.`"):
        validate_for_environment(
            make_spec({"hub": {"dataset": "a/b", "path": "../c.csv"}}), in_cluster
        )
    with pytest.raises(InvalidInputError, match=r"git\.path: .*no `\.\.`"):
        validate_for_environment(make_spec({"git": GIT_FILE | {"path": "a/../../b"}}), in_cluster)


@pytest.mark.parametrize("key", ["model", "stream", "messages", "max_tokens"])
def test_extra_body_rejects_reserved_keys(key):
    spec = make_spec(
        target=TARGET | {"extraBody": {key: 1}},
        workload={"fixedLength": [{"inputTokens": 8, "outputTokens": 8}]},
        stages=[{"concurrency": 1, "requests": 1}],
    )
    with pytest.raises(InvalidInputError, match=rf"spec\.target\.extraBody\.{key}"):
        validate_for_environment(spec, in_cluster=False)


def test_all_errors_are_reported_together():
    spec = make_spec(
        {"path": "p"}, tokenizer={"path": "t"}, records={"claimName": "x", "path": ".."}
    )
    with pytest.raises(InvalidInputError) as raised:
        validate_for_environment(spec, in_cluster=True)
    field_paths = {line.partition(":")[0] for line in str(raised.value).splitlines()}
    assert field_paths == {
        "spec.records.path",
        "spec.tokenizer.path",
        "spec.workload.dataset.source.path",
    }
