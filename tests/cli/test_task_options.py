import io
import json
import sys

import pytest
import yaml

from benchtask.cli.presets import PresetName
from benchtask.reports.run_names import build_run_names
from benchtask.results.run_result import build_result_from_redacted_spec
from benchtask.results.status import Status
from tests.support.cli import run_cli, write_task

pytestmark = pytest.mark.without_server_metrics

URL = "http://127.0.0.1:1"
API_KEY = "sk-proj-4f9Xq2LmZ8bT7vR1cW6yN3dK"
HEXADECIMAL_KEY = "9b1e7c40d2a85f63e09b4c7d1a2f8e56b3d07c91"
COMMIT_HASH = "4d8d753a1c9e02b7f6a35d18c0e4b92f7a61d3c5"


@pytest.fixture
def print_task(benchtask):
    def invoke(options, location=URL):
        exit_code, output = benchtask("plan", location, *options.split(), "--print-task")
        assert exit_code == 0, output
        return yaml.safe_load(output)

    return invoke


def test_url_alone_gives_a_sweep_that_is_bounded_in_time(print_task):
    distribution = {"type": "uniform", "min": 48, "max": 80}
    assert print_task("")["spec"] == {
        "target": {"url": URL},
        "workload": {"fixedLength": [{"inputTokens": 256, "outputDistribution": distribution}]},
        "stages": [{"concurrency": load, "durationSeconds": 20} for load in (1, 4, 16)],
    }


@pytest.mark.parametrize(
    ("options", "expected_yaml"),
    [
        (
            "--concurrency 1,4 --requests 100",
            "stages: [{concurrency: 1, requests: 100}, {concurrency: 4, requests: 100}]",
        ),
        (
            "--rate 0.5 --duration 5 --ramp 1",
            "stages: [{rate: 0.5, durationSeconds: 5, rampSeconds: 1}]",
        ),
        ("--repetitions 3", "repetitions: 3"),
        ("--min-tokens-per-second-per-user 30", "slo: {tokensPerSecondPerUser: {min: 30}}"),
        ("--rate 0.5..8", "search: {rate: {min: 0.5, max: 8}}"),
        ("--trace t.csv", "{workload: {trace: {source: {path: t.csv}}}, stages: [{speedup: 1}]}"),
        (
            "--input-tokens 8,16 --output-tokens 4",
            "workload: {fixedLength: [{inputTokens: 8, outputTokens: 4},"
            " {inputTokens: 16, outputTokens: 4}]}",
        ),
        (
            "--api embeddings --batch-size 8",
            "workload: {fixedLength: [{inputTokens: 256, batchSize: 8}]}",
        ),
        (
            "--dataset hf://datasets/team/set/data/train.jsonl --output-tokens 9",
            "workload: {dataset: {outputTokens: 9,"
            " source: {hub: {dataset: team/set, path: data/train.jsonl}}}}",
        ),
        ("--tokenizer hf://team/model", "tokenizer: {hub: {model: team/model}}"),
        (
            "--model 7 --api chat --api-key-env KEY",
            f"target: {{url: '{URL}', model: '7', api: chat, apiKey: {{env: KEY}}}}",
        ),
        (
            "--max-ttft-ms 500 --max-e2e-ms 900 --percentile 95 --min-success-percent 99",
            "slo: {ttft: {maxMs: 500, percentile: 95}, e2e: {maxMs: 900, percentile: 95},"
            " minSuccessPercent: 99}",
        ),
        (
            "--concurrency 1,2 --requests 3 --set spec.stages[0]=null"
            " --set spec.stages[0].requests=1e3 --set spec.stages[1].rate=2"
            " --set spec.stages[1].requests=5",
            "stages: [{concurrency: 2, requests: 1000}, {rate: 2, requests: 5}]",
        ),
    ],
)
def test_options_set_their_spec_fields(print_task, options, expected_yaml):
    spec = print_task(options)["spec"]
    expected_fields = yaml.safe_load(expected_yaml)
    assert {key: spec.get(key) for key in expected_fields} == expected_fields


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--concurrency 1,0", "--concurrency: spec.stages[1].concurrency: must be at least 1"),
        ("--concurrency 1.5", "--concurrency: spec.stages[0].concurrency: must be an integer"),
        ("--concurrency 8..1", "--concurrency: spec.search.concurrency: min"),
        ("--rate nan", "--rate: expected numbers"),
        ("--input-tokens 1,024", "thousands separator"),
        ("--rate 1 --concurrency 1", "--concurrency and --rate are mutually exclusive"),
        ("--preset rag --input-tokens 5", "--preset and --input-tokens are mutually exclusive"),
        ("--rate 1..2 --requests 5", "--requests does not apply to a search"),
        ("--speedup 2", "Error: URL, --speedup: spec: speedup requires a trace"),
        ("--tokenizer team/model", "--tokenizer hf://OWNER/MODEL"),
        ("--api soap", "--api: spec.target.api: must be"),
        ("--max-ttft-ms 0", "--max-ttft-ms: spec.slo.ttft.maxMs: must be above 0"),
        ("--percentile 95", "--percentile requires a limit"),
        ("--name After", "--name: metadata.name: is not valid"),
        ("--label gpu", "--label: expected KEY=VALUE"),
        ("--label gpu=a/b", "--label: metadata.labels.gpu: is not valid. Use up to 63 letters"),
        ("--set spec.seed", "--set: expected PATH=VALUE"),
        ("--set spec.slo=", "--set: spec.slo: the value is empty"),
        ("--set spec.slo=#1", "--set: spec.slo: the value is empty"),
        ("--set spec..seed=1", "--set: expected a path"),
        ("--set spec.sed=1", "--set: spec.sed: unknown field. Did you mean seed?"),
        ("--set seed=1", "--set: seed: unknown here. It belongs under spec\n"),
        ("--set spec.seed=[1", "not valid YAML"),
        ("--set spec.stages.rate=1", "--set: spec.stages: is not a mapping"),
        ("--set spec.target[0].api=chat", "--set: spec.target: is not a list"),
        ("--set spec.stages[4].rate=1", "The next free index is 3"),
        ("--set spec.stages=[{rate:0}]", "--set: spec.stages[0]"),
    ],
)
def test_invalid_option_is_named(benchtask, options, expected_message):
    exit_code, output = benchtask("plan", URL, *options.split())
    assert exit_code == 2
    assert expected_message in output


def test_list_may_have_spaces_but_no_thousands_separator(benchtask):
    assert "step 2: concurrency 4," in benchtask("plan", URL, "--concurrency", "1, 4")[1]
    assert "thousands separator" in benchtask("plan", URL, "--concurrency", "1, 024")[1]


@pytest.mark.parametrize(
    "location", ["localhost", "sim:8000/v1", "[::1]:8000", "http:/sim", "me:hunter22@sim:8000"]
)
def test_url_without_a_scheme_is_explained(benchtask, location):
    exit_code, output = benchtask("plan", location, "--concurrency", "4")
    assert (exit_code, location in output) == (2, False)
    assert "must start with http://" in output


def test_spec_option_is_rejected_with_a_manifest(benchtask, tmp_path):
    exit_code, output = benchtask("plan", write_task(tmp_path, URL), "--rate", "5")
    assert exit_code == 2
    assert "--rate requires a URL" in output


@pytest.mark.parametrize(
    "arguments",
    [
        [f"{URL}?api_key={API_KEY}"],
        [f"http://user:{API_KEY}@127.0.0.1"],
        [URL, "--api-key-env", API_KEY.replace("-", "_")],
        [URL, "--set", f"spec.target.extraBody.token={API_KEY}"],
        [URL, "--set", f"spec.target.headers=[{{name: x-team, value: {API_KEY}}}]"],
        [URL, "--label", f"team={API_KEY}"],
        [URL, "--label", f"commit={API_KEY}"],
        [URL, "--label", f"team={HEXADECIMAL_KEY}"],
        [URL, "--set", f"spec.target.extraBody.user={API_KEY}"],
        [URL, "--set", f"spec.target.extraBody.commit={HEXADECIMAL_KEY}"],
        [URL, "--set", "spec.target.extraBody.auth.value=swordfish"],
        [URL, "--set", "spec.target.extraBody.cache_salt=swordfish"],
    ],
)
def test_print_task_refuses_a_credential(benchtask, arguments):
    exit_code, output = benchtask("plan", *arguments, "--print-task")
    assert exit_code == 2
    assert API_KEY[-12:] not in output


def test_print_task_keeps_ordinary_text_in_extra_body(print_task):
    task = print_task("--set spec.target.extraBody.chat_template_kwargs.persona=librarian")
    assert task["spec"]["target"]["extraBody"] == {"chat_template_kwargs": {"persona": "librarian"}}


@pytest.mark.parametrize("name", ["commit", "git-sha", "app.kubernetes.io/version"])
def test_commit_label_is_printed_stored_and_names_a_run(print_task, name):
    task = print_task(f"--label {name}={COMMIT_HASH}")
    results = [
        build_result_from_redacted_spec(metadata, {}, Status(), [])
        for metadata in (task["metadata"], {"name": "benchmark"})
    ]
    assert build_run_names(results)[0] == f"benchmark ({name}={COMMIT_HASH})"


def test_plan_describes_sizing(benchtask):
    sizing = "spec.sizing={concurrency: 1500, pricePerReplicaHour: 4.5}"
    _, output = benchtask("plan", URL, "--max-ttft-ms", "500", "--set", sizing)
    assert "the replicas for 1,500 users and the cost at 4.5 per replica-hour" in output
    assert "sizing.replicas is not set" in output


def test_printed_task_is_read_unchanged_from_standard_input(benchtask, monkeypatch):
    labels = ["--label=a=y", "--label=b=1e3", "--label=example.com/c=0o7"]
    _, manifest_text = benchtask("plan", URL, "--preset=chat", *labels, "--print-task")
    assert "durationSeconds: 180}" in manifest_text
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(manifest_text.encode())))
    assert benchtask("plan", "-", "--print-task") == (0, manifest_text)


@pytest.mark.parametrize("preset", PresetName)
def test_init_and_run_use_the_same_preset(benchtask, print_task, preset):
    assert benchtask("init", URL, "--preset", preset)[0] == 0
    file_spec = print_task("", location="task.yaml")["spec"]
    del file_spec["slo"]
    assert file_spec == print_task(f"--preset {preset}")["spec"]
    exit_code, output = benchtask("plan", "task.yaml")
    assert (exit_code, "No verdict" in output) == (0, False)


def test_url_run_stores_its_name_and_labels(simulator):
    options = "--concurrency 1,2 --requests 2 --output-tokens 2 --name after --label gpu=h100 -o -"
    result = json.loads(run_cli("run", simulator(), *options.split()).stdout)
    assert result["metadata"] == {"name": "after", "labels": {"gpu": "h100"}}
    assert [step["requests"]["succeeded"] for step in result["status"]["results"]] == [2, 2]
