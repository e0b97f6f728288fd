"""Findings keep their codes in stored results, and 0.1 results get codes when they are read."""

import json
from pathlib import Path

from benchtask.metrics.server_metrics import ComponentMetrics, GpuMetrics, ServerMetrics
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.results.findings import UNCLASSIFIED_CODE, Finding, WarningCode
from benchtask.results.status import Status
from benchtask.results.step_result import StepResult
from benchtask.spec.limits import MAX_STEPS
from benchtask.storage.result_file import read_result
from benchtask_operator.controller.status_writer import MAX_STATUS_BYTES
from tests.support.cli import run_task
from tests.support.request_factories import evaluate_requests, make_request_context
from tests.support.scripted_server import build_completion_response, run_server, wrap_load_handler

LEGACY_RESULT_PATH = Path(__file__).parents[1] / "formats" / "0.1.0" / "result.json"


def make_step_result(slo, **options):
    return evaluate_requests(
        [make_request_context(150 * index) for index in range(20)], slo, **options
    )


def test_violation_code_and_metric_do_not_depend_on_message():
    stored_result = make_step_result({"ttft": {"maxMs": 1}}).to_dict() | {"sloMisses": ["reworded"]}
    assert StepResult.model_validate(stored_result).get_slo_violations() == [
        Finding("Latency", "reworded", "ttft")
    ]


def test_no_verdict_code_is_also_a_warning_code():
    result = make_step_result(
        {"ttft": {"maxMs": 1000}}, extra_metrics=StepMetrics(lost_slot_ns=10**15)
    )
    assert result.no_verdict_code == result.warning_codes[0] == "ClientSaturated"


def test_legacy_findings_are_classified_without_changing_stored_fields():
    result = read_result(LEGACY_RESULT_PATH).status.results[0]
    assert result.get_warnings()[0].code == WarningCode.TOO_FEW_SAMPLES
    assert "warningCodes" not in result.to_dict()
    message = "ITL p99 is 9.0 ms, over the limit of 5 ms"
    violations = result.replace(slo_misses=[message]).get_slo_violations()
    assert violations == [Finding("Latency", message, "itl")]


def test_run_warnings_without_codes_are_unclassified_and_stored_unchanged():
    status = Status(warnings=["a"])
    assert status.get_warnings() == [Finding(UNCLASSIFIED_CODE, "a")]
    assert status.replace_warnings(status.get_warnings()) == status


def test_run_stores_dataset_and_timeout_warning_codes(tmp_path, simulator):
    data_directory = tmp_path / "data"
    data_directory.mkdir()
    (data_directory / "convert.py").write_text("pass")
    rows = [
        {"messages": [{"role": "user", "content": "a"}], "context": "b", "model": "other"},
        {"conversations": [{"from": "gpt", "value": "a"}]},
    ]
    (data_directory / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    status = run_task(
        tmp_path,
        simulator(model="m"),
        target={"model": "m"},
        workload={"dataset": {"source": {"path": "data"}, "outputTokens": 2}},
        stages=[{"concurrency": 1, "durationSeconds": 100}],
        timeoutSeconds=1,
    ).status
    assert status["warningCodes"] == [
        "ShortTimeout",
        "DatasetRowsSkipped",
        "DatasetContentIgnored",
        "DatasetColumnsIgnored",
        "DatasetModelReplaced",
    ]


def test_run_stores_translation_and_proxy_warning_codes(tmp_path):
    config = {
        "api": {"streaming": True},
        "load": {"type": "concurrent", "stages": [{"concurrency_level": 1, "num_requests": 2}]},
        "storage": {"local_storage": {"path": "reports"}},
    }
    handler = wrap_load_handler(
        lambda request: request.send(build_completion_response(request.body))
    )
    with run_server(handler) as proxy, run_server(handler) as server:
        status = run_task(
            tmp_path,
            server.url,
            target={"model": "m", "proxy": proxy.url},
            workload={"inferencePerf": {"inline": json.dumps(config)}},
            stages=None,
        ).status
    assert set(status["warningCodes"]) == {"InferencePerfTranslation", "Proxy"}


def fill_numeric_fields(model_class, **fields):
    values_by_type = {int: 1_234_567, int | None: 1_234_567, float | None: 123.4}
    numeric_fields = {
        name: values_by_type[field.annotation]
        for name, field in model_class.model_fields.items()
        if field.annotation in values_by_type
    }
    return model_class(**numeric_fields, **fields)


def test_status_with_maximum_step_count_fits_size_limit():
    slo = {metric: {"maxMs": 0.1} for metric in ("ttft", "tpot", "itl", "e2e")}
    result = make_step_result(slo)
    assert len(result.slo_miss_details) == len(slo)
    component = fill_numeric_fields(ComponentMetrics)
    gpus = fill_numeric_fields(GpuMetrics)
    server = fill_numeric_fields(
        ServerMetrics, prefill_pool=component, gateway=component, gpus=gpus
    )
    result = result.replace(server=server)
    warnings = [Finding(code, "x" * 120) for code in list(WarningCode)[:12]]
    status = Status(results=[result.replace_warnings(warnings)] * MAX_STEPS)
    assert len(status.model_dump_json(exclude_none=True).encode()) < MAX_STATUS_BYTES
