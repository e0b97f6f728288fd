import csv

from benchtask.coordinator.messages import TargetEndpoint
from benchtask.spec.target import Target
from benchtask.transport.config import ClientConfig
from benchtask.worker.server_monitor import list_scrape_targets
from tests.support.cli import run_cli, run_task
from tests.support.http_server import run_http_server


def test_configured_endpoints_replace_only_their_role_and_receive_no_credentials():
    target = Target.model_validate(
        {"url": "http://gateway", "metricsEndpoints": [{"url": "http://p/m", "role": "prefill"}]}
    )
    address = TargetEndpoint(
        url=target.url, metrics_urls=["http://d/m"], prefill_metrics_urls=["http://old/m"]
    )
    config = ClientConfig(target.url, {"authorization": "Bearer key"})
    assert [
        (scrape_target.url, scrape_target.role, bool(scrape_target.client_config.fixed_headers))
        for scrape_target in list_scrape_targets(target, address, config)
    ] == [("http://p/m", "prefill", False), ("http://d/m", "server", True)]


def test_run_reports_speculation_unscraped_prefill_pool_and_gpus(simulator, tmp_path):
    scrape_count = 0

    def handle_request(request):
        nonlocal scrape_count
        if request.path == "/dcgm":
            return 200, {}, b'DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{gpu="0",UUID="GPU-a"} 5\n'
        if request.path != "/decode":
            return 404, {}, b""
        scrape_count += 1
        text = f"vllm:spec_decode_num_draft_tokens_total {4 * scrape_count}\n"
        text += f"vllm:spec_decode_num_accepted_tokens_total {3 * scrape_count}\n"
        return 200, {}, text.encode()

    with run_http_server(handle_request) as url:
        endpoints = [
            {"url": f"{url}/decode"},
            {"url": f"{url}/prefill", "role": "prefill"},
            {"url": f"{url}/dcgm", "role": "dcgm"},
        ]
        run = run_task(tmp_path, simulator().url, target={"metricsEndpoints": endpoints})
    report_options = ["--csv", tmp_path / "steps.csv", "--html", tmp_path / "report.html"]
    run_cli("report", tmp_path / "result.json", *report_options)
    (result,) = run.step_results
    assert result["server"]["prefillPool"] == {"replicas": 0}
    assert result["server"]["gpus"] == {"count": 1, "selection": "All"}
    assert {"SyntheticSpeculation", "GpuPower"} <= set(result["warningCodes"])
    (row,) = csv.DictReader((tmp_path / "steps.csv").read_text().splitlines())
    assert (row["server_draft_acceptance_percent"], row["server_gpus_watts"]) == ("75.0", "")
    assert "Drafts accepted %" in run.output
    assert "accepted %" in (tmp_path / "report.html").read_text()
