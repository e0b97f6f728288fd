"""Tests of the exports in vLLM's and llm-d's formats. llm-d's own package reads both."""

import json

import llmd_benchmark_report
import pytest
from llmd_benchmark_report.native_to_br0_2 import import_vllm_benchmark

from benchtask.cli.report import report_results
from benchtask.errors import InvalidInputError
from benchtask.reports.interchange.llm_d import write_llm_d_reports
from benchtask.reports.interchange.vllm import render_vllm_json
from benchtask.results.status import DeploymentInfo, TargetInfo
from benchtask.spec.load import Stage
from benchtask.storage.result_file import write_result
from tests.support.mixes import make_class, make_mix_result, make_mix_spec, simulate_class
from tests.support.results import (
    make_result,
    make_result_with_markup,
    replace_status,
    simulate_saturated_step,
    simulate_step,
)

TARGET = TargetInfo(
    name="llama",
    model="m",
    api="chat",
    deployment=DeploymentInfo(kind="I", replicas=2, accelerators=8, tensor_parallel=4),
)


@pytest.fixture(scope="module")
def result():
    return make_result(
        lambda step: simulate_step(step, failed_count=1).replace(
            earliest_start=1.8e9, latest_start=1.8e9
        ),
        targets=[TARGET],
        stages=[Stage(concurrency=8, requests=200), Stage(rate=4.0, requests=200)],
        instance_count=2,
    )


def parse_vllm_records(result):
    return [json.loads(line) for line in render_vllm_json([result]).splitlines()]


def load_llm_d_reports(directory):
    paths = sorted(directory.glob("benchmark_report_v0.2*.yaml"))
    return [llmd_benchmark_report.import_benchmark_report(str(path)) for path in paths]


def test_vllm_record_has_totals_and_latencies_in_milliseconds(result, tmp_path):
    closed_loop, open_loop = parse_vllm_records(result)
    row = result.status.results[0]
    expected_values = {
        "backend": "openai-chat",
        "request_rate": "inf",
        "max_concurrency": 16,
        "num_prompts": 201,
        "completed": 200,
        "failed": 1,
        "total_input_tokens": 200 * 128,
        "total_output_tokens": 200 * 17,
        "median_ttft_ms": row.ttft_ms.p50,
        "p99_e2el_ms": row.e2e_ms.p99,
    }
    assert {key: closed_loop[key] for key in expected_values} == expected_values
    assert closed_loop["total_token_throughput"] == pytest.approx(
        200 * (128 + 17) / closed_loop["duration"], rel=1e-4
    )
    assert closed_loop["std_ttft_ms"] == pytest.approx(0.05 * row.ttft_ms.mean, rel=0.2)
    assert (open_loop["request_rate"], open_loop["burstiness"]) == (8, 1)
    assert "max_concurrency" not in open_loop

    path = tmp_path / "vllm.json"
    path.write_text(json.dumps(open_loop))
    latency = import_vllm_benchmark(str(path)).results.request_performance.aggregate.latency
    assert latency.time_per_output_token.p99p9 == result.status.results[1].tpot_ms.max


def test_llm_d_reports_are_valid_and_in_seconds(result, tmp_path):
    write_llm_d_reports(tmp_path, [result])
    closed_loop, open_loop = load_llm_d_reports(tmp_path)
    ttft = closed_loop.results.request_performance.aggregate.latency.time_to_first_token
    engine = closed_loop.scenario.stack[0].standardized
    assert (ttft.units, ttft.p99) == (
        "s",
        pytest.approx(result.status.results[0].ttft_ms.p99 / 1e3),
    )
    assert (engine.replicas, engine.accelerator.count, engine.model.name) == (2, 4, "m")
    assert closed_loop.scenario.load.standardized.concurrency == 16
    assert open_loop.scenario.load.standardized.rate_qps == 8
    assert closed_loop.run.eid == open_loop.run.eid
    assert closed_loop.run.time.start.timestamp() == 1.8e9


def test_unknown_values_are_absent(tmp_path):
    result = make_result().replace(step_metrics=[])
    record = parse_vllm_records(result)[0]
    assert None not in record.values()
    assert not {"date", "backend", "std_ttft_ms", "p75_ttft_ms", "total_input_tokens"} & set(record)
    write_llm_d_reports(tmp_path, [result])
    report = load_llm_d_reports(tmp_path)[0]
    assert (report.scenario.stack, report.run.time) == (None, None)


def test_exports_mark_outcome_and_omit_partial_step():
    result = make_result(simulate_saturated_step)
    first_row, *other_rows = result.status.results
    result = replace_status(result, results=[first_row.replace(partial=True), *other_rows])
    outcomes = [record["benchtask_outcome"] for record in parse_vllm_records(result)]
    assert outcomes == ["met", "saturated"]


def test_mix_has_record_for_each_class():
    spec = make_mix_spec([make_class("chat"), make_class("batch", concurrency=2)])
    result = make_mix_result(
        spec, lambda step: {"chat": simulate_class(4), "batch": simulate_class(2)}
    )
    records = parse_vllm_records(result)
    assert [(record["max_concurrency"], record["completed"]) for record in records] == [
        (4, 160),
        (2, 80),
    ]


def test_report_command_writes_both_formats(tmp_path):
    result_path = tmp_path / "result.json"
    write_result(result_path, make_result_with_markup())
    report_results(
        [str(result_path)], vllm_json_path=tmp_path / "v.json", llm_d_directory=tmp_path / "llm-d"
    )
    assert len((tmp_path / "v.json").read_text().splitlines()) == 6
    assert len(load_llm_d_reports(tmp_path / "llm-d")) == 6
    with pytest.raises(InvalidInputError, match="Can't create directory"):
        report_results([str(result_path)], llm_d_directory=result_path)
