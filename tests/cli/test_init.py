import json
import re

import yaml

from benchtask.codegen.schema import build_editor_schema
from benchtask.spec.manifest import load_manifest
from tests.support.cli import run_cli


def test_initial_task_runs_unchanged(benchtask, simulator, tmp_path):
    url = simulator(itl_ms=0.1)
    assert benchtask("init", url)[0] == 0
    assert url.requests == []
    run_cli("run", "task.yaml", "--output", "result.json", cwd=tmp_path)
    status = json.loads((tmp_path / "result.json").read_text())["status"]
    assert status["phase"] == "Completed"
    assert [step_result["requests"]["succeeded"] for step_result in status["results"]] == [
        10,
        40,
        160,
    ]
    assert [step_result["stage"].get("rampSeconds") for step_result in status["results"]] == [
        None,
        2,
        2,
    ]
    assert status["results"][0]["server"]["requests"] == 10


def test_init_writes_valid_comments_and_schema(benchtask, tmp_path):
    model = 'a: {b} #"é"'
    benchtask("init", "http://sim/v1", "--model", model, "--output", "first.yaml")
    path = tmp_path / "first.yaml"
    text = path.read_text(encoding="utf-8")
    path.write_text(re.sub(r"(?m)^    # ", "    ", text), encoding="utf-8")
    spec = load_manifest(path).spec
    assert (spec.target.model, spec.slo.tpot.max_ms, len(spec.stages)) == (model, 50, 4)
    assert text.startswith("# yaml-language-server: $schema=task.schema.json\n")
    written_schema = json.loads((tmp_path / "task.schema.json").read_text(encoding="utf-8"))
    assert written_schema == json.loads(benchtask("schema")[1])
    assert written_schema["properties"] == build_editor_schema()["properties"]


def test_init_does_not_overwrite_files(benchtask, tmp_path):
    (tmp_path / "task.yaml").write_text("existing")
    exit_code, output = benchtask("init", "http://sim")
    assert (exit_code, (tmp_path / "task.yaml").read_text()) == (2, "existing")
    assert "--output" in output
    (tmp_path / "task.schema.json").write_text("existing")
    assert benchtask("init", "http://sim", "--output", "other.yaml")[0] == 0
    assert (tmp_path / "task.schema.json").read_text() == "existing"


def test_init_writes_no_file_for_standard_output(benchtask, tmp_path):
    exit_code, output = benchtask("init", "http://sim", "-o", "-")
    assert (exit_code, list(tmp_path.iterdir())) == (0, [])
    assert yaml.safe_load(output)["spec"]["target"] == {"url": "http://sim"}


def test_init_rejects_url_password_without_leaking_it(benchtask, tmp_path):
    exit_code, output = benchtask("init", "http://me:hunter22@sim")
    assert (exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "no user or password" in output
    assert "hunter22" not in output
