import json

import pytest
import yaml

from benchtask.errors import InvalidInputError
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.manifest import parse_spec
from benchtask.spec.source import Source
from benchtask.workloads.inference_perf.data import resolve_relative_source
from benchtask.workloads.inference_perf.translate import translate_spec
from benchtask.workloads.resolve import resolve_task
from benchtask.workloads.text_generator import TextGenerator
from tests.support.cli import run_task
from tests.support.workloads import DEFAULT_CONTEXT, take_requests

pytestmark = pytest.mark.without_server_metrics

TARGET = {"url": "http://127.0.0.1:1"}
LOAD = {"stages": [{"rate": 2.5, "duration": 3}]}
SECRET = "hf_abcdef123456"


def translate_config(task=None, **config):
    task = {"target": TARGET, "workload": {"inferencePerf": {"inline": ""}}} | (task or {})
    spec, notices = translate_spec(
        parse_spec(task), yaml.safe_dump({"load": LOAD} | config), "f.yaml"
    )
    return spec.model_dump(exclude_defaults=True), notices


def get_translation_error(task=None, **config):
    with pytest.raises(InvalidInputError) as raised:
        translate_config(task, **config)
    return str(raised.value)


def make_random_data(distribution):
    return {"type": "random", "input_distribution": distribution, "output_distribution": {}}


def test_translate_applies_inference_perf_defaults():
    spec, _ = translate_config()
    assert spec["target"] == TARGET | {"api": "completions", "stream": False, "ignoreEos": True}
    assert spec["limits"] == {"requestSeconds": 300, "stallSeconds": 300}
    assert spec["stages"] == [
        {"rate": 2.5, "arrivals": "scattered", "requests": 7, "durationSeconds": 3}
    ]


def test_translate_turns_lora_split_into_mix():
    splits = {"movie": 0.5, "org/sql": 0.25, "org:sql": 0.25, "unused": 0}
    lora_splits = [{"name": name, "split": split} for name, split in splits.items()]
    spec, _ = translate_config(load=LOAD | {"lora_traffic_split": lora_splits})
    plain_spec, _ = translate_config()
    assert spec["workload"]["mix"] == [
        {"name": name, "model": model, "weight": splits[model], "workload": plain_spec["workload"]}
        for name, model in [("movie", "movie"), ("adapter-2", "org/sql"), ("adapter-3", "org:sql")]
    ]
    message = get_translation_error(load=LOAD | {"lora_traffic_split": lora_splits[1:]})
    assert "lora_traffic_split: must add up to 1, not 0.5" in message


def test_translate_supports_poisson_concurrent_and_sweep_loads():
    spec, _ = translate_config(
        load={"type": "poisson", "interval": 4, "stages": LOAD["stages"] * 2}
    )
    stage = {"rate": 2.5, "arrivals": "poisson", "requests": 7}
    assert spec["stages"] == [stage | {"pauseSeconds": 4}, stage]
    closed_loop_stage = {"concurrency_level": 3, "num_requests": 9, "rate": None}
    spec, _ = translate_config(load={"type": "concurrent", "stages": [closed_loop_stage]})
    assert spec["stages"] == [{"concurrency": 3, "requests": 9}]
    spec, _ = translate_config(load={"sweep": {"type": "linear", "stage_duration": 20}})
    assert spec["search"] == {"rate": {"max": 400}, "arrivals": "scattered", "durationSeconds": 20}


@pytest.mark.parametrize(
    ("distribution", "expected_random", "expected_shared_prefix"),
    [
        ({"type": "lognormal"}, {"shift": 10, "mean": 512}, {"shift": None, "mean": 512}),
        ({"type": "lognormal", "mean": 5}, {"mean": 11}, {"mean": 5}),
        ({"type": "uniform"}, {"shift": None, "max": 1024}, {"shift": 0.5, "max": 1024}),
        ({"std_dev": 0, "variance": 9}, {"stdDev": 3}, {"stdDev": 3}),
    ],
)
def test_random_data_has_different_sampling_rules(
    distribution, expected_random, expected_shared_prefix
):
    [point] = translate_config(data=make_random_data(distribution))[0]["workload"]["fixedLength"]
    assert {key: point["inputDistribution"].get(key) for key in expected_random} == expected_random
    data = {"type": "shared_prefix", "shared_prefix": {"question_len": distribution}}
    unique_distribution = translate_config(data=data)[0]["workload"]["sharedPrefix"][
        "uniqueDistribution"
    ]
    assert {
        key: unique_distribution.get(key) for key in expected_shared_prefix
    } == expected_shared_prefix


def test_fixed_length_is_truncated_and_not_clamped():
    spec, _ = translate_config(data=make_random_data({"type": "fixed", "mean": 2000.9}))
    assert spec["workload"]["fixedLength"][0]["inputTokens"] == 2000


def test_shared_prefixes_repeat_and_send_completions():
    settings = {"num_unique_system_prompts": 2, "enable_multi_turn_chat": True, "seed": 0}
    settings |= {"output_len": 9, "output_distribution": {"type": "fixed", "mean": 7}}
    data = {"type": "shared_prefix", "shared_prefix": settings}
    spec, _ = translate_config(data=data, api={"type": "chat"})
    lengths = {"prefixTokens": 100, "uniqueTokens": 50, "outputTokens": 7}
    flags = {"repeatPrompts": True, "reuseHistory": True, "resendPrefix": True}
    assert (
        spec["workload"]["sharedPrefix"] == {"groups": 2, "promptsPerGroup": 10} | lengths | flags
    )
    assert (spec["target"]["api"], spec["seed"]) == ("completions", 0)


def test_goodput_is_in_seconds_and_headers_override_it():
    config = {
        "report": {"goodput": {"constraints": {"ttft": 9, "itl": 0.018, "ntpot": 0.1}}},
        "api": {"headers": {"X-SLO-TTFT-ms": 250}},
    }
    goodput = {"ttftMs": 250, "meanItlMs": 18, "e2ePerTokenMs": 100}
    assert translate_config(**config)[0]["goodput"] == goodput
    assert "goodput" not in translate_config({"slo": {"minSuccessPercent": 99}}, **config)[0]


def test_task_fields_override_config_placeholders():
    overrides = {"api": "chat", "stream": True, "headers": [{"name": "x-team", "value": "ours"}]}
    task = {"target": TARGET | overrides, "seed": 5, "search": {"concurrency": {"max": 8}}}
    config = {
        "server": {"base_url": "REPLACE_ENV_URL", "model_name": "${MODEL}", "ignore_eos": False},
        "load": {"base_seed": "${SEED}", "stages": [{"concurrency_level": "${CONCURRENCY}"}]},
        "api": {"headers": {"X-Team": "theirs", "x-lane": "a", "Authorization": "Bearer <key>"}},
        "tokenizer": {"pretrained_model_name_or_path": "some/model", "token": "<your-hf-token>"},
    }
    spec, notices = translate_config(task, **config)
    headers = [*overrides["headers"], {"name": "x-lane", "value": "a"}]
    assert spec["target"] == TARGET | overrides | {"ignoreEos": False, "headers": headers}
    assert (spec["seed"], spec["search"]) == (5, task["search"])
    assert spec.keys().isdisjoint({"tokenizer", "stages"})
    assert "tokenizer is not downloaded" in notices[0]


def test_target_defaults_to_config_server():
    server = {"base_url": TARGET["url"], "model_name": "m"}
    target = translate_config({"target": None}, server=server)[0]["target"]
    assert (target["url"], target["model"]) == (TARGET["url"], "m")
    placeholder_server = server | {"model_name": "REPLACE_ENV_MODEL"}
    assert "server.model_name: is missing or a placeholder" in get_translation_error(
        {"target": None}, server=placeholder_server
    )


@pytest.mark.parametrize(
    ("config", "expected_message"),
    [
        ({"data": make_random_data({"std": 3})}, "std: unknown field. Did you mean std_dev?"),
        ({"data": make_random_data({"mean": 5})}, "mean (5) must lie between min (10)"),
        (
            {"data": make_random_data({"type": "poisson"})},
            "input_distribution.type: must be normal",
        ),
        ({"data": make_random_data({"variance": 4})}, "variance needs `std_dev: 0`"),
        ({"data": {"type": "shared_prefix"}}, "data.shared_prefix: is missing"),
        ({"data": {"shared_prefix": {"question_len": "${N}"}}}, "question_len: must be an integer"),
        ({"data": {"shared_prefix": {"output_len": {}, "output_distribution": {}}}}, "set either"),
        ({"report": {"goodput": {"constraints": {"ttf": 1}}}}, "Did you mean ttft?"),
        ({"load": {"stages": [{"rate": 0.1, "duration": 3}]}}, "stages[0]: sends nothing"),
        ({"load": {"stages": [{"num_requests": 3}]}}, "unless load.type is concurrent"),
        ({"load": {"stages": LOAD["stages"] * 65}}, "at most 64"),
        ({"load": [1], "api": "chat"}, "must be a mapping"),
    ],
)
def test_invalid_config_error_states_cause(config, expected_message):
    assert expected_message in get_translation_error(**config)


def test_unsupported_features_are_reported_together():
    message = get_translation_error(
        load=LOAD | {"request_retries": 2},
        api={"type": "chat", "session_id_header_key": "x-session"},
        data={"type": "random", "corpus_file_path": "a.txt"},
    )
    names = ("request_retries", "session_id_header_key", "corpus_file_path", "random with chat")
    assert all(name in message for name in names)
    assert translate_config(load=LOAD | {"circuit_breakers": [], "request_retries": 0})


@pytest.mark.parametrize(
    "config",
    [
        {"server": {"api_key": SECRET}},
        {"server": {"base_url": f"http://me:{SECRET}@127.0.0.1:1"}},
        {"tokenizer": {"token": SECRET}},
        {"api": {"headers": {"Authorization": f"Bearer {SECRET}"}}},
        {"api": {"headers": {"x-api-key": SECRET}}},
    ],
)
def test_credential_is_rejected_without_being_printed(config):
    message = get_translation_error(**config)
    assert ("holds a credential" in message, SECRET in message) == (True, False)


@pytest.mark.parametrize(
    ("source", "expected_source"),
    [
        ({"path": "a/f.yaml"}, {"path": "a/d.json"}),
        ({"url": "http://127.0.0.1/a/f.yaml?x"}, {"url": "http://127.0.0.1/a/d.json"}),
        (
            {"hub": {"dataset": "t/d", "path": "a/f.yaml"}},
            {"hub": {"dataset": "t/d", "path": "a/d.json"}},
        ),
        (
            {"pvc": {"claimName": "c", "path": "a/f.yaml"}},
            {"pvc": {"claimName": "c", "path": "a/d.json"}},
        ),
    ],
)
def test_relative_path_resolves_against_config_source(source, expected_source):
    assert resolve_relative_source(Source(**source), "./d.json") == expected_source


@pytest.mark.parametrize("api", ["completion", "chat"])
def test_share_gpt_rows_follow_inference_perf_rules(api, tmp_path, tokenizer_file):
    conversations = [["one", "a b"], ["alone"], ["two", "a b c", "more"], ["three", "a b c d e f"]]
    rows = [
        {
            "conversations": [
                {"from": "gpt" if index % 2 else "x", "value": text}
                for index, text in enumerate(turns)
            ]
        }
        for turns in conversations
    ]
    (tmp_path / "conversations.json").write_text(json.dumps(rows))
    config = {
        "load": LOAD,
        "api": {"type": api},
        "tokenizer": {"pretrained_model_name_or_path": str(tokenizer_file.parent)},
        "data": {
            "type": "shareGPT",
            "path": "conversations.json",
            "output_distribution": {"min": 1, "max": 5},
        },
    }
    spec = parse_spec(
        {"target": TARGET, "workload": {"inferencePerf": {"inline": json.dumps(config)}}}
    )
    [resolved_task] = resolve_task(spec, SourceFetcher(tmp_path, tmp_path / "downloads")).classes
    requests = take_requests(
        resolved_task.workload.create_source(TextGenerator.from_tokenizer(None), DEFAULT_CONTEXT), 3
    )
    assert resolved_task.tokenizer
    if api == "completion":
        assert [(request.prompt, request.output_tokens) for request in requests] == [
            ("two", 3),
            ("one", 2),
            ("two", 3),
        ]
    else:
        assert [[message["content"] for message in request.prompt] for request in requests] == [
            *conversations[2:],
            conversations[0],
        ]
        assert [message["role"] for message in requests[0].prompt] == ["user", "assistant", "user"]
        assert {request.output_tokens for request in requests} == {30}
    with pytest.raises(InvalidInputError, match=r"a pod cannot read its data\.path"):
        resolve_task(spec, SourceFetcher(None, tmp_path / "downloads"))


def test_conversation_replay_run_sends_configured_prompts(simulator, tmp_path):
    server = simulator()
    lengths = {"input_tokens_per_turn": 5, "output_tokens_per_turn": 3, "turns_per_conversation": 2}
    replay = {key: {"type": "fixed", "mean": mean} for key, mean in lengths.items()}
    replay |= {"num_conversations": 2, "shared_system_prompt_len": 20}
    stages = [{"concurrency_level": 4, "num_requests": 8}] * 2
    config = {
        "load": {"type": "concurrent", "interval": 0, "stages": stages},
        "server": {"base_url": server.url},
        "data": {"type": "conversation_replay", "conversation_replay": replay},
    }
    workload = {"inferencePerf": {"inline": json.dumps(config)}}
    cli_result = run_task(tmp_path, workload=workload, stages=None, warmupRequests=0)
    assert (cli_result.exit_code, cli_result.status["seed"]) == (0, 42), cli_result.output
    prompts = [body["prompt"] for _, body in server.requests if body["max_tokens"] == 3]
    for stage in prompts[:8], prompts[8:]:
        assert sorted(len(prompt.split()) for prompt in stage) == [25] * 4 + [33] * 4
        assert len(set(stage)) == 4
    assert len({tuple(prompt.split()[:20]) for prompt in prompts}) == 2


def test_translate_maps_client_certificate_paths():
    server = {"base_url": "https://llama", "cert_path": "client.crt"}
    assert "both cert_path and key_path" in get_translation_error({"target": None}, server=server)
    spec, _ = translate_config({"target": None}, server=server | {"key_path": "/keys/client.key"})
    assert spec["target"]["tls"]["clientCertificate"] == {
        "certificate": {"path": "client.crt"},
        "key": {"path": "/keys/client.key"},
    }
