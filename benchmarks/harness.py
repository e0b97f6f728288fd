"""Runs a load generator on core 1 against the ground-truth server on core 0, and measures it."""

import contextlib
import os
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import trustme
from numpy.typing import NDArray

SERVER_SOURCE_PATH = Path(__file__).with_name("truth_server.c")
TTFT_MS = 50
SAMPLE_INTERVAL_SECONDS = 0.02
CPU_SAMPLES_PER_MEMORY_SAMPLE = 10
CLIENT_TIMEOUT_SECONDS = 900
SERVER_STARTUP_DELAY_SECONDS = 0.3
SERVER_CORE = 0
CLIENT_CORE = 1
ON_CLIENT_CORE = ["taskset", "-c", str(CLIENT_CORE)]

type FloatArray = NDArray[np.float64]


class CpuSample(NamedTuple):
    timestamp: float
    total_cpu_seconds: float


class TruthLog(NamedTuple):
    """What the server logged for each request of the load. Times are monotonic seconds."""

    arrival_times: FloatArray
    first_token_times: FloatArray
    last_token_times: FloatArray
    token_counts: FloatArray

    def compute_latencies_ms(self) -> dict[str, FloatArray]:
        decode_seconds = self.last_token_times - self.first_token_times
        return {
            "ttft": (self.first_token_times - self.arrival_times) * 1e3,
            "tpot": decode_seconds / np.maximum(self.token_counts - 1, 1) * 1e3,
            "e2e": (self.last_token_times - self.arrival_times) * 1e3,
        }


def read_truth_log(directory: Path) -> TruthLog:
    rows = np.loadtxt(directory / "truth.csv", delimiter=",", ndmin=2)
    return TruthLog(*rows.T[: len(TruthLog._fields)])


def compute_percentile(values: FloatArray, percentile: float) -> float:
    """Return the percentile by nearest rank, as benchtask does."""
    return float(np.percentile(values, percentile, method="inverted_cdf"))


@contextlib.contextmanager
def run_truth_server(directory: Path, itl_ms: float, *, logs_gaps: bool = False) -> Iterator[str]:
    """Yield the server's URL. Its log, `truth.csv` in `directory`, is complete after the block.

    With `logs_gaps`, so is `gaps.csv`. The server and the calling process move to SERVER_CORE.
    """
    os.sched_setaffinity(0, {SERVER_CORE})
    binary_path = directory / "truth_server"
    subprocess.run(["cc", "-O2", "-o", binary_path, SERVER_SOURCE_PATH], check=True)
    port = _find_free_port()
    log_paths = [directory / "truth.csv"]
    if logs_gaps:
        log_paths.append(directory / "gaps.csv")
    with _run_server([binary_path, *map(str, (port, TTFT_MS, itl_ms)), *log_paths]):
        yield f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def run_nginx(directory: Path, upstream_url: str, use_tls: bool) -> Iterator[str]:
    """Yield the URL of an nginx that terminates TLS or, without `use_tls`, is an HTTP proxy."""
    port = _find_free_port()
    authority = trustme.CA()
    authority.cert_pem.write_to_path(directory / "ca.pem")
    pem_path = directory / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem_path)
    upstream_address = upstream_url.removeprefix("http://")
    (directory / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {directory}/pid; events {{ worker_connections 4096; }}
        http {{ access_log off; upstream truth {{ server {upstream_address}; keepalive 1024; }}
          server {{ listen 127.0.0.1:{port} {"ssl" if use_tls else ""};
            ssl_certificate {pem_path}; ssl_certificate_key {pem_path};
            location / {{ proxy_pass http://truth; proxy_buffering off;
              proxy_http_version 1.1; proxy_set_header Connection ""; }} }} }}""")
    with _run_server(["nginx", "-e", "stderr", "-c", directory / "nginx.conf"]):
        yield f"{'https' if use_tls else 'http'}://127.0.0.1:{port}"


def _find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def _run_server(command: list[str | Path]) -> Iterator[None]:
    with subprocess.Popen(command) as server:
        time.sleep(SERVER_STARTUP_DELAY_SECONDS)
        try:
            yield
        finally:
            server.terminate()


def _get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def monitor_process_tree(client: psutil.Popen) -> tuple[list[CpuSample], int]:
    """Sample the process tree until `client` exits. Return the CPU samples and the peak PSS."""
    cpu_seconds_by_pid: dict[int, float] = {}
    initial_cpu_seconds = _get_children_cpu_seconds()
    deadline = time.monotonic() + CLIENT_TIMEOUT_SECONDS
    samples = [CpuSample(time.monotonic(), 0.0)]
    peak_memory_bytes = 0
    processes: list[psutil.Process] = [client]
    while client.poll() is None:
        memory_bytes = 0
        is_memory_sample = len(samples) % CPU_SAMPLES_PER_MEMORY_SAMPLE == 1
        if is_memory_sample:
            with contextlib.suppress(psutil.Error):
                processes = [client, *client.children(recursive=True)]
        for process in processes:
            with contextlib.suppress(psutil.Error):
                cpu_times = process.cpu_times()
                cpu_seconds_by_pid[process.pid] = cpu_times.user + cpu_times.system
                if is_memory_sample:
                    memory_bytes += process.memory_full_info().pss
                if time.monotonic() > deadline:
                    process.kill()
        peak_memory_bytes = max(peak_memory_bytes, memory_bytes)
        samples.append(CpuSample(time.monotonic(), sum(cpu_seconds_by_pid.values())))
        time.sleep(SAMPLE_INTERVAL_SECONDS)
    # The kernel's total includes the CPU time after the last sample.
    kernel_cpu_seconds = _get_children_cpu_seconds() - initial_cpu_seconds
    total_cpu_seconds = max(kernel_cpu_seconds, samples[-1].total_cpu_seconds)
    samples.append(CpuSample(time.monotonic(), total_cpu_seconds))
    return samples, peak_memory_bytes


def measure_client(
    build_command: Callable[[str], Sequence[str]],
    directory: Path,
    itl_ms: float,
    *,
    request_count: int,
    nginx_mode: str | None = None,
    has_cpu_contention: bool = False,
) -> dict[str, float]:
    """Run `build_command(server_url)`, with its output in `client.log` in `directory`.

    Returns the client's resource use, and the load and latencies that the server logged.
    Exits if the server did not complete exactly `request_count` requests.
    """
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(run_truth_server(directory, itl_ms))
        if nginx_mode:
            url = stack.enter_context(run_nginx(directory, url, use_tls=nginx_mode == "https"))
        if has_cpu_contention:
            stack.enter_context(_run_server([*ON_CLIENT_CORE, sys.executable, "-c", "while 1: 0"]))
        log_file = stack.enter_context((directory / "client.log").open("w"))
        command = [*ON_CLIENT_CORE, *build_command(url)]
        launch_time = time.monotonic()
        client = psutil.Popen(command, stdout=log_file, stderr=log_file)
        samples, peak_memory_bytes = monitor_process_tree(client)
    actual_count = (directory / "truth.csv").read_text().count("\n")
    if actual_count != request_count:
        client_log = (directory / "client.log").read_text()
        sys.exit(f"The server logged {actual_count} of {request_count} requests:\n{client_log}")
    truth = read_truth_log(directory)
    load_start_time = truth.arrival_times.min()
    token_count = truth.token_counts.sum()
    startup_cpu_seconds = max(
        sample.total_cpu_seconds for sample in samples if sample.timestamp <= load_start_time
    )
    # CPU time counts until exit, so that it includes work that is deferred until after the load.
    load_cpu_seconds = samples[-1].total_cpu_seconds - startup_cpu_seconds
    metrics = {
        "total_cpu_seconds": samples[-1].total_cpu_seconds,
        "tokens_per_second": token_count / (truth.last_token_times.max() - load_start_time),
        "cpu_us_per_token": load_cpu_seconds / token_count * 1e6,
        "peak_mib": peak_memory_bytes / 2**20,
        "startup_seconds": load_start_time - launch_time,
    }
    for metric, latencies_ms in truth.compute_latencies_ms().items():
        for percentile in (50, 99):
            metrics[f"{metric}_p{percentile}"] = compute_percentile(latencies_ms, percentile)
    return {name: float(value) for name, value in metrics.items()}
