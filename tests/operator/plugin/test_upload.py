import pytest
import trustme

from benchtask.errors import InvalidInputError
from benchtask.spec.manifest import parse_spec
from benchtask.spec.pod import Pod
from benchtask_operator.plugin.upload import MAX_CONFIG_MAP_FILE_BYTES, plan_uploads
from benchtask_operator.plugin.volume import build_copy_pod
from benchtask_operator.protocol.settings import Settings

SPEC = {
    "targets": [{"name": "a", "url": "https://llama", "tls": {"ca": {"path": "ca.pem"}}}],
    "tokenizer": {"path": "llama"},
    "workload": {"fixedLength": [{"inputTokens": 8, "outputTokens": 8}]},
    "stages": [{"concurrency": 1, "requests": 1}],
}


def test_plan_uploads_replaces_paths_with_content_addressed_sources(tmp_path):
    (tmp_path / "llama").mkdir()
    (tmp_path / "llama/weights.safetensors").write_text("weights")

    def plan_source_names(content):
        (tmp_path / "ca.pem").write_text(content)
        (tmp_path / "llama/tokenizer.json").write_text(content * (MAX_CONFIG_MAP_FILE_BYTES + 1))
        spec, uploads = plan_uploads(parse_spec(SPEC), tmp_path, "task", "data")
        assert [upload.file.name for upload in uploads] == ["ca.pem", "tokenizer.json"]
        return spec.targets[0].tls.ca.config_map.name, spec.tokenizer.pvc.path

    assert plan_source_names("a") == plan_source_names("a")
    assert not set(plan_source_names("a")) & set(plan_source_names("b"))


def test_plan_uploads_rejects_api_key_in_inference_perf_file(tmp_path):
    (tmp_path / "load.yaml").write_text(
        "load: {type: constant, stages: [{rate: 2, duration: 2}]}\ndata: {type: mock}\n"
        "server: {type: vllm, base_url: 'http://llama', api_key: sk-test-key}\n"
    )
    spec = parse_spec({"workload": {"inferencePerf": {"path": "load.yaml"}}})
    with pytest.raises(InvalidInputError, match="api_key"):
        plan_uploads(spec, tmp_path, "task", None)


def test_copy_pod_uses_task_pod_settings():
    settings = Settings(image="benchtask", pod=Pod(annotations={"chart": "a"}))
    task_pod = Pod(
        annotations={"task": "b"}, priority_class_name="batch", service_account_name="loader"
    )
    pod = build_copy_pod("data", settings, task_pod, is_writable=True)
    assert pod["metadata"]["annotations"].items() >= {"chart": "a", "task": "b"}.items()
    assert pod["spec"]["priorityClassName"] == "batch"
    assert pod["spec"]["serviceAccountName"] == "loader"


def plan_dataset_upload(directory, path, claim_name):
    workload = {"dataset": {"source": {"path": path}}}
    spec = parse_spec(
        {"target": {"url": "http://a"}, "stages": SPEC["stages"], "workload": workload}
    )
    cluster_spec, uploads = plan_uploads(spec, directory, "task", claim_name)
    return cluster_spec.workload.dataset.source, uploads


def test_plan_uploads_preserves_dataset_directory_layout(tmp_path):
    (tmp_path / "data/train").mkdir(parents=True)
    for name in ("a.jsonl", "train/b.jsonl", ".env", "README.md"):
        (tmp_path / "data" / name).write_text('{"prompt": "hello"}')
    source, uploads = plan_dataset_upload(tmp_path, "data", "claim")
    expected = [f"{source.pvc.path}/{name}" for name in ("a.jsonl", "train/b.jsonl")]
    assert [upload.source.pvc.path for upload in uploads] == expected

    (tmp_path / "data/a.jsonl").rename(tmp_path / "data/c.jsonl")
    assert plan_dataset_upload(tmp_path, "data", "claim")[0] != source
    with pytest.raises(InvalidInputError, match=r"is a directory.*--pvc"):
        plan_dataset_upload(tmp_path, "data", None)


def test_plan_uploads_never_ships_client_key(tmp_path):
    pem = trustme.CA().issue_cert("client.example").private_key_and_cert_chain_pem
    pem.write_to_path(tmp_path / "client.pem")
    file = {"path": "client.pem", "secret": {"name": "client", "key": "tls.pem"}}

    def plan_tls_uploads(**tls):
        tls["clientCertificate"] = {"certificate": file, "key": file}
        targets = [{"name": "a", "url": "https://llama", "tls": tls}]
        spec = parse_spec(SPEC | {"targets": targets, "tokenizer": None})
        return plan_uploads(spec, tmp_path, "task", None)[1]

    assert plan_tls_uploads() == []
    for source in {"path": "client.pem"}, {"inline": pem.bytes().decode()}:
        with pytest.raises(InvalidInputError, match="contains a private key"):
            plan_tls_uploads(ca=source)


def test_plan_uploads_replaces_the_path_of_a_corpus(tmp_path):
    (tmp_path / "corpus.txt").write_text("word " * 300)
    workload = SPEC["workload"] | {"corpus": {"path": "corpus.txt"}}
    task = {"target": {"url": "http://llama"}, "workload": workload, "stages": SPEC["stages"]}
    spec, [upload] = plan_uploads(parse_spec(task), tmp_path, "task", None)
    assert upload.file.name == "corpus.txt"
    assert spec.workload.corpus.config_map == upload.source.config_map is not None
