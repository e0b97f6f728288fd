"""`compare` matches steps by key or label, so different workloads must differ in these."""

import pytest

from benchtask.planning.canonical_settings import compute_workload_key
from benchtask.spec.workload import FixedLength
from tests.support.workloads import resolve_workload

CONVERSATIONS = {"count": 16, "turns": 3, "inputTokens": 50, "outputTokens": 20}
NORMAL = {"type": "normal", "mean": 50, "stdDev": 5, "min": 1, "max": 200}
SAMPLED_CONVERSATIONS = CONVERSATIONS | {"inputTokens": None, "inputDistribution": NORMAL}
SHARED_PREFIX = {
    "groups": 4,
    "promptsPerGroup": 2,
    "prefixTokens": 9,
    "uniqueTokens": 5,
    "outputTokens": 3,
}
DATASET = {"source": {"inline": '{"prompt": "one"}\n{"prompt": "two"}'}}


@pytest.fixture
def get_label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda workload_type, fields: (
        resolve_workload({workload_type: fields}).plan.points[0].label
    )


@pytest.mark.parametrize(
    ("workload_type", "fields", "change"),
    [
        ("conversations", CONVERSATIONS, {"inputTokens": 500}),
        ("conversations", CONVERSATIONS, {"outputTokens": 200}),
        ("conversations", CONVERSATIONS, {"turns": 9}),
        ("conversations", CONVERSATIONS, {"ownPrefixTokens": 4000}),
        ("conversations", CONVERSATIONS, {"thinkSeconds": 0.5}),
        ("sharedPrefix", SHARED_PREFIX, {"groups": 400}),
        ("sharedPrefix", SHARED_PREFIX, {"repeatPrompts": True}),
        ("sharedPrefix", SHARED_PREFIX | {"reuseHistory": True}, {"promptsPerGroup": 200}),
        ("conversations", SAMPLED_CONVERSATIONS, {"inputDistribution": NORMAL | {"stdDev": 40}}),
        ("conversations", SAMPLED_CONVERSATIONS, {"inputDistribution": NORMAL | {"max": 55}}),
        (
            "conversations",
            SAMPLED_CONVERSATIONS,
            {"inputDistribution": NORMAL | {"type": "lognormal"}},
        ),
        ("dataset", DATASET, {"outputTokens": 8}),
        ("dataset", DATASET, {"source": {"inline": "prompt\none\nsix"}}),
    ],
)
def test_label_changes_with_workload_settings(get_label, workload_type, fields, change):
    assert get_label(workload_type, fields) != get_label(workload_type, fields | change)


def test_dataset_label_is_independent_of_file_format(get_label):
    csv_dataset = {"source": {"inline": "id;Prompt\r\n\r\n7;one\r\n8;two\r\n"}}
    assert get_label("dataset", csv_dataset) == get_label("dataset", DATASET)


def get_key(workload_type, fields):
    return resolve_workload({workload_type: fields}).plan.points[0].key


@pytest.mark.parametrize(
    ("workload_type", "fields", "change"),
    [
        ("conversations", CONVERSATIONS | {"maxPromptTokens": 300}, {"maxPromptTokens": 100_000}),
        ("conversations", CONVERSATIONS, {"newPrefixEachStage": True}),
        (
            "conversations",
            SAMPLED_CONVERSATIONS,
            {"inputDistribution": NORMAL | {"mean": 50.000001}},
        ),
        ("sharedPrefix", SHARED_PREFIX | {"reuseHistory": True}, {"resendPrefix": True}),
        ("sharedPrefix", SHARED_PREFIX | {"reuseHistory": True}, {"maxPromptTokens": 300}),
        ("sharedPrefix", SHARED_PREFIX, {"promptsPerGroup": 200}),
    ],
)
def test_setting_that_label_omits_changes_key(workload_type, fields, change):
    assert get_key(workload_type, fields) != get_key(workload_type, fields | change)


def test_explicit_defaults_do_not_change_key():
    defaults = {"sharedPrefixTokens": 0, "ownPrefixTokens": 0, "thinkSeconds": 0}
    explicit_fields = (
        SAMPLED_CONVERSATIONS | defaults | {"inputDistribution": NORMAL | {"mean": 50.0}}
    )
    assert get_key("conversations", explicit_fields) == get_key(
        "conversations", SAMPLED_CONVERSATIONS
    )


def test_key_is_stable_across_releases():
    class ExtendedFixedLength(FixedLength):
        batch_size: int = 1

    point = {"inputTokens": 32, "outputTokens": 8}
    assert get_key("fixedLength", [point]) == "03d3b6d356e17da3"
    assert compute_workload_key("fixedLength", ExtendedFixedLength(**point)) == "03d3b6d356e17da3"
