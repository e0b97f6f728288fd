"""The `benchtask simulate` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from benchtask.simulator.settings import Settings
lazy from benchtask.simulator.server import serve_forever


def run_simulator(
    host: Annotated[str, Option(help="Address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 selects a free port.")] = 8000,
    model: Annotated[str, Option(help="Name of the served model.")] = Settings.model,
    max_model_len: Annotated[int, Option(help="Context limit in tokens.")] = Settings.max_model_len,
    tokenizer: Annotated[
        Path | None, Option(help="A tokenizer.json. Without one, a word is a token.")
    ] = None,
    chat_only: Annotated[bool, Option("--chat-only", help="Serve only the chat API.")] = False,
    reasoning_tokens: Annotated[
        int, Option(help="Tokens of reasoning before each answer.")
    ] = Settings.reasoning_tokens,
    ttft_ms: Annotated[float, Option(help="Base time to the first token.")] = Settings.ttft_ms,
    prefill_ms_per_1k: Annotated[
        float, Option(help="Added to the TTFT for each 1,000 uncached prompt tokens.")
    ] = Settings.prefill_ms_per_1k,
    itl_ms: Annotated[float, Option(help="Base inter-token latency.")] = Settings.itl_ms,
    slowdown: Annotated[
        float, Option(help="Fraction of --itl-ms added for each other running request.")
    ] = Settings.slowdown,
    jitter: Annotated[
        float, Option(help="Maximum random change in a response's speed, from 0 to 1.")
    ] = Settings.jitter,
    max_running: Annotated[
        int, Option(help="Maximum concurrent requests. Further requests are queued.")
    ] = Settings.max_running,
    max_queued: Annotated[
        int | None,
        Option(help="Maximum queue length, above which requests get a 503. Default: none."),
    ] = None,
    cache_tokens: Annotated[
        int, Option(help="Prefix cache size in tokens. 0 disables the cache.")
    ] = Settings.cache_tokens,
    fail_percent: Annotated[
        float, Option(help="Percentage of requests that get a 500, except preflight probes.")
    ] = Settings.fail_percent,
    corrupt_percent: Annotated[
        float, Option(help="Percentage of answers that are replaced by random words.")
    ] = Settings.corrupt_percent,
    swap_percent: Annotated[
        float, Option(help="Percentage of requests that exchange answers with another request.")
    ] = Settings.swap_percent,
    fault_concurrency: Annotated[
        int, Option(help="Corrupt and swap answers only above this many requests in flight.")
    ] = Settings.fault_concurrency,
    seed: Annotated[int, Option(help="Seeds the jitter and the failures.")] = Settings.seed,
    api_key: Annotated[
        str | None, Option(envvar="BENCHTASK_SIMULATOR_API_KEY", help="Bearer token for /v1/*.")
    ] = None,
    tls_cert: Annotated[Path | None, Option(help="Serve HTTPS with this PEM certificate.")] = None,
    tls_key: Annotated[Path | None, Option(help="The certificate's PEM key.")] = None,
) -> None:
    """Run a simulated vLLM server, for demonstrations and tests."""
    settings = Settings(
        model=model,
        max_model_len=max_model_len,
        tokenizer=tokenizer,
        chat_only=chat_only,
        reasoning_tokens=reasoning_tokens,
        ttft_ms=ttft_ms,
        prefill_ms_per_1k=prefill_ms_per_1k,
        itl_ms=itl_ms,
        slowdown=slowdown,
        jitter=jitter,
        max_running=max_running,
        max_queued=max_queued,
        cache_tokens=cache_tokens,
        fail_percent=fail_percent,
        corrupt_percent=corrupt_percent,
        swap_percent=swap_percent,
        fault_concurrency=fault_concurrency,
        seed=seed,
        api_key=api_key,
        tls_cert=tls_cert,
        tls_key=tls_key,
    )
    serve_forever(settings, host, port)
