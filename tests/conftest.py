import asyncio
import gc
import json
import secrets
import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress

import hypothesis
import pytest
import uvloop
from aiohttp import web

from benchtask.cli.main import main
from benchtask.results.run_result import RunResult
from benchtask.simulator.routes import build_app
from benchtask.simulator.server import run_server
from benchtask.simulator.settings import Settings
from benchtask.storage.result_file import write_result
from benchtask.workloads.text_generator import COMMON_WORDS
from tests.support.s3_server import (
    BUCKET,
    WEED_PATH,
    run_s3_server,
    set_s3_environment,
    wait_for_bucket,
)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None)
hypothesis.settings.load_profile("seeded")

FAST_SIMULATOR_SETTINGS = {"ttft_ms": 2, "itl_ms": 1, "slowdown": 0, "prefill_ms_per_1k": 0}


def pytest_addoption(parser):
    parser.addoption(
        "--update-snapshots", action="store_true", help="Rewrite tests/formats/snapshots/."
    )


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "without_server_metrics: the simulator serves /metrics only if a test asks"
    )


@pytest.fixture(autouse=True)
def unfreeze_objects():
    """Undo a run's gc.freeze(), which hides objects from Hypothesis's gc.get_referrers() check."""
    yield
    gc.unfreeze()


class Simulator(str):
    """A running simulator's URL. `requests` has the (headers, JSON body) of each POST to it.

    YAML and msgspec reject a subclass of str, so pass them `url`.
    """

    requests: list

    @property
    def url(self):
        return str(self)


@pytest.fixture
def simulator(request):
    """Return a function that starts a simulator with the given settings and returns its URL.

    Without `serves_metrics`, a run starts no scraper process, which halves a short run's time.
    """
    has_marker = bool(request.node.get_closest_marker("without_server_metrics"))

    def start_simulator(*, serves_metrics=not has_marker, **fields):
        settings = Settings(**FAST_SIMULATOR_SETTINGS | fields)
        return servers.enter_context(_run_simulator_in_thread(settings, serves_metrics))

    with ExitStack() as servers:
        yield start_simulator


@pytest.fixture
def benchtask(tmp_path, monkeypatch, capsys):
    """Return a function that runs the CLI in this process, and returns its exit code and output.

    An argument that is a result object is written to `tmp_path` and replaced by its filename.
    """

    def invoke_cli(*arguments):
        argv = ["benchtask"]
        for index, argument in enumerate(arguments):
            if isinstance(argument, RunResult):
                write_result(tmp_path / f"{index}.json", argument)
                argument = f"{index}.json"
            argv.append(str(argument))
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", argv)
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, "".join(capsys.readouterr())

    return invoke_cli


@pytest.fixture(scope="session")
def tokenizer_file(tmp_path_factory):
    """Return a small tokenizer.json, in which each word or punctuation sequence is one token."""
    vocabulary = {word: token_id for token_id, word in enumerate(["[UNK]", *COMMON_WORDS])}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    path = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    path.write_text(json.dumps(tokenizer))
    return path


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    with run_s3_server(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture(scope="session", autouse=True)
def prestart_s3_server(request):
    """SeaweedFS delays writes for its first 15 s, so other tests run during that time."""
    if WEED_PATH and any("s3_url" in item.fixturenames for item in request.session.items):
        request.getfixturevalue("s3_endpoint")


@pytest.fixture
def s3_url(s3_endpoint, monkeypatch):
    """Return an empty prefix on a real S3 server, and set the AWS_* variables for that server."""
    wait_for_bucket(s3_endpoint)
    set_s3_environment(monkeypatch, s3_endpoint)
    return f"s3://{BUCKET}/{secrets.token_hex(2)}"


@contextmanager
def _run_simulator_in_thread(settings, serves_metrics):
    """Run the simulator on a separate event loop, so that it responds while a test blocks."""
    requests = []
    start_future = Future()
    stop = Future()

    @web.middleware
    async def intercept_request(request, handler):
        if request.path == "/metrics" and not serves_metrics:
            return web.Response(status=404)
        if request.method == "POST":
            with suppress(ValueError, web.HTTPClientError):
                requests.append((request.headers, await request.json()))
        return await handler(request)

    async def serve_until_stopped():
        try:
            app = build_app(settings)
            app.middlewares.insert(0, intercept_request)
            async with run_server(app, settings, "127.0.0.1", 0) as url:
                start_future.set_result(url)
                await asyncio.wrap_future(stop)
        except Exception as error:
            start_future.set_exception(error)

    thread = threading.Thread(target=lambda: uvloop.run(serve_until_stopped()), daemon=True)
    thread.start()
    try:
        running_simulator = Simulator(start_future.result())
        running_simulator.requests = requests
        yield running_simulator
    finally:
        stop.set_result(None)
        thread.join()
