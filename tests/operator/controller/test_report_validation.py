import base64
import json
import zlib

import numpy as np
import pytest

from benchtask.coordinator.messages import TargetEndpoint, WorkerReport
from benchtask.errors import RunError
from benchtask.metrics.histogram import BUCKET_COUNT, HistogramBuilder, get_bucket_midpoints
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.results.status import DeploymentInfo
from benchtask_operator.controller.report_validation import MAX_STRING_LENGTH, read_reports
from benchtask_operator.protocol import names
from benchtask_operator.protocol.control_state import ControlState
from benchtask_operator.protocol.step_store import parse_completed_steps
from tests.operator.factories import make_task

TASK, SPEC = make_task()
MAX_TEST_ID_LENGTH = 36
EXCLUDED_BUCKET_COUNT = 12_000
STAGE = {"concurrency": 1, "requests": 1}
PLAN = {"instances": 1, "points": [{"label": "p"}], "stages": [STAGE], "targets": [{"name": "sim"}]}
OVERSIZED_BUCKETS = base64.b64encode(zlib.compress(bytes(2_000_000))).decode()


def parse_report(text, addresses=None):
    config_map = {
        "metadata": {"name": names.get_report_name(TASK, "1-a", 0)},
        "data": {"report": text},
    }
    return read_reports(TASK, SPEC, "1-a", addresses or {}, [config_map])[0]


def make_report_json(state, **fields):
    return json.dumps({"run": "1-a", "state": state, **fields})


@pytest.mark.parametrize(
    "text",
    [
        "{",
        pytest.param("[" * 100_000, id="deep"),
        make_report_json("ready"),
        make_report_json("done"),
        make_report_json("ready", plan=PLAN | {"stages": [STAGE] * 201}),
        make_report_json("ready", plan=PLAN | {"instances": 2}),
        make_report_json("ready", plan=PLAN | {"targets": []}),
        make_report_json("failed", failure={"reason": "not a word", "message": ""}),
        make_report_json("done", tally={"failures": {"x": {"count": 1, "message": "x" * 10_000}}}),
        make_report_json("done", tally={"ttft": {"count": 1, "buckets": OVERSIZED_BUCKETS}}),
    ],
    ids=lambda text: text.removeprefix('{"run": "1-a", ')[:MAX_TEST_ID_LENGTH],
)
def test_read_reports_rejects_invalid_report(text):
    with pytest.raises(RunError) as error_info:
        parse_report(text)
    assert error_info.value.reason == "BadReport"


def test_read_reports_accepts_fully_populated_histograms():
    bucket_count = BUCKET_COUNT - EXCLUDED_BUCKET_COUNT
    values = get_bucket_midpoints(np.arange(bucket_count)).astype(np.int64)
    builder = HistogramBuilder()
    builder.add(np.repeat(values, np.random.default_rng(0).integers(1, 50, len(values))))
    fields = ("ttft", "tpot", "itl", "e2e", "connect", "late", "lag")
    report = WorkerReport(
        run="1-a", state="done", metrics=StepMetrics(**dict.fromkeys(fields, builder.build()))
    )
    assert parse_report(report.model_dump_json(exclude_defaults=True)) == report


def test_read_reports_truncates_long_failure_message():
    failure = parse_report(
        make_report_json("failed", failure={"reason": "BadInput", "message": "x" * 50_000})
    ).failure
    assert (failure.reason, len(failure.message)) == ("BadInput", MAX_STRING_LENGTH)


def test_read_reports_replaces_reported_deployment_with_resolved_deployment():
    resolved_deployment = DeploymentInfo(kind="InferenceService", generation=1)
    reported_targets = [
        {"name": "other", "deployment": {"kind": "InferenceService", "generation": 2}}
    ]
    addresses = {"sim": TargetEndpoint(url="http://sim", deployment=resolved_deployment)}
    (target_info,) = parse_report(
        make_report_json("ready", plan=PLAN | {"targets": reported_targets}), addresses
    ).plan.targets
    assert (target_info.name, target_info.deployment) == ("sim", resolved_deployment)


def test_step_parser_ignores_report_with_step_labels():
    metadata = {
        "name": names.get_report_name(TASK, "1-a", 0),
        "labels": names.build_labels(TASK, "1-a", "step"),
    }
    assert parse_completed_steps(TASK, "1-a", [{"metadata": metadata, "data": {}}]) == []


@pytest.mark.parametrize("config_map", [None, {}, {"data": {"record": "{}"}}])
def test_invalid_control_config_map_raises_state_lost(config_map):
    with pytest.raises(RunError) as error_info:
        ControlState.from_config_map(config_map)
    assert error_info.value.reason == "StateLost"
