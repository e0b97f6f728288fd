"""Fields of a spec that a local run cannot apply."""

from tests.support.cli import run_cli, write_task


def test_local_run_names_the_fields_that_it_ignores(tmp_path):
    fields = {"schedule": {"cron": "0 2 * * *"}, "records": {"claimName": "results"}}
    process = run_cli("run", write_task(tmp_path, "http://server", **fields), "--simulate")
    assert process.returncode == 0
    assert "spec.schedule applies only in a cluster: running once" in process.stderr
    assert "spec.records applies only in a cluster: use --records" in process.stderr
