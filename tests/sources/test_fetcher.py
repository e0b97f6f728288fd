import gzip
import json
import os
import subprocess
import sys
import threading

import pytest

from benchtask.errors import InvalidInputError
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.source import Source, SourceKind
from tests.support import cli
from tests.support.http_server import run_http_server

FIELD_PATH = "spec.example"


@pytest.fixture
def fetch_source(tmp_path):
    def fetch_source(source, kind=SourceKind.DATASET, **limits):
        fetcher = SourceFetcher(tmp_path, tmp_path / "downloads", **limits)
        return fetcher.fetch(Source.model_validate(source), FIELD_PATH, kind)

    return fetch_source


def test_fetch_resolves_path_against_base_directory(fetch_source, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/tokenizer.json").write_text("{}")
    assert (
        fetch_source({"path": "model"}, SourceKind.TOKENIZER) == tmp_path / "model/tokenizer.json"
    )
    with pytest.raises(InvalidInputError, match="model is not a regular file"):
        fetch_source({"path": "model"}, SourceKind.FILE)
    with pytest.raises(InvalidInputError, match=rf"{FIELD_PATH}: .*missing\.csv does not exist"):
        fetch_source({"path": "missing.csv"})


def test_fetch_writes_each_inline_source_to_a_new_file(fetch_source):
    first_path, second_path = fetch_source({"inline": "é\r\n"}), fetch_source({"inline": ""})
    assert (first_path.read_bytes(), second_path.read_bytes()) == ("é\r\n".encode(), b"")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        ("\n<!DOCTYPE html>\n<html>", "web page"),
    ],
)
def test_fetch_rejects_lfs_pointer_and_html(fetch_source, text, message):
    with pytest.raises(InvalidInputError, match=message):
        fetch_source({"inline": text})


def test_download_follows_redirect_without_query(fetch_source):
    received_requests = []

    def handle_request(request):
        received_requests.append(f"{request.path} {request.headers}")
        return 200, {"content-encoding": "gzip"}, gzip.compress(b"prompt\nhi\n")

    with (
        run_http_server(handle_request) as destination_url,
        run_http_server(lambda _: (302, {"location": destination_url}, b"")) as redirect_url,
    ):
        file = fetch_source({"url": f"{redirect_url}/data/p.csv?signature=fake-secret"})
    assert (file.name, file.read_bytes()) == ("p.csv", b"prompt\nhi\n")
    assert "fake-secret" not in received_requests[0]


@pytest.mark.parametrize(
    ("response", "limits", "message"),
    [
        ((403, {}, b"fake-secret"), {}, "returned HTTP 403"),
        ((200, {"content-length": "99"}, b"truncated"), {}, "cannot download"),
        ((302, {"location": "/again?signature=fake-secret"}, b""), {}, "redirects"),
        ((200, {"content-length": "101"}, b""), {"max_bytes": 100}, "limit of 100 bytes"),
        ((200, {}, b"x" * 101), {"max_bytes": 100}, "limit of 100 bytes"),
        ((200, {}, b"x"), {"download_timeout_seconds": 0}, "timed out after 0 s"),
    ],
)
def test_download_error_states_cause_and_redacts_query(fetch_source, response, limits, message):
    with (
        run_http_server(lambda _: response) as url,
        pytest.raises(InvalidInputError, match=message) as raised,
    ):
        fetch_source({"url": f"{url}/p.csv?signature=fake-secret"}, **limits)
    assert "fake-secret" not in str(raised.value)


def test_download_read_timeout(fetch_source):
    test_finished = threading.Event()
    with run_http_server(lambda _: test_finished.wait() and (200, {}, b"")) as url:
        try:
            with pytest.raises(InvalidInputError, match="timed out"):
                fetch_source({"url": url}, read_timeout_seconds=0.05)
        finally:
            test_finished.set()


# This runs in a subprocess, because huggingface_hub reads its settings at import time.
HUB_FETCH_SCRIPT = """
import pathlib, sys
from benchtask.errors import InvalidInputError
from benchtask.spec.source import Source, SourceKind
from benchtask.sources.fetcher import SourceFetcher
for model in ("team/model", "team/missing"):
    source = Source.model_validate({"hub": {"model": model, "token": {"env": "HUB_KEY"}}})
    try:
        fetcher = SourceFetcher(None, pathlib.Path(sys.argv[1]))
        print(fetcher.fetch(source, "spec.tokenizer", SourceKind.TOKENIZER).read_text())
    except InvalidInputError as error:
        print(error)
"""


def test_hub_fetch_downloads_only_tokenizer_without_home_directory(tmp_path):
    received_requests = set()
    truncated_statuses = [200]

    def handle_request(request):
        if request.command == "GET" and "/team/model/" in request.path and truncated_statuses:
            # The library retries a truncated download, with a warning that contains the URL.
            return truncated_statuses.pop(), {"content-length": "2"}, b""
        if "/team/model/" not in request.path:
            return 404, {"x-error-code": "RepoNotFound", "content-length": "0"}, b""
        received_requests.add((request.path.rpartition("/")[2], request.headers["authorization"]))
        return 200, {"etag": '"1"', "x-repo-commit": "a" * 40, "content-length": "2"}, b"{}"

    with run_http_server(handle_request) as url:
        variables = {"HF_ENDPOINT": url, "HOME": f"{tmp_path}/home", "HUB_KEY": "fake-secret-key"}
        process = subprocess.run(
            [sys.executable, "-c", HUB_FETCH_SCRIPT, tmp_path / "downloads"],
            env={"PATH": os.environ["PATH"]} | variables,
            capture_output=True,
            text=True,
        )
    content, error_message = process.stdout.splitlines()
    assert (content, process.stderr, truncated_statuses) == ("{}", "", [])
    assert error_message.startswith(
        "spec.tokenizer.hub: cannot download tokenizer.json of team/missing"
    )
    assert "fake-secret-key" not in error_message
    assert received_requests == {("tokenizer.json", "Bearer fake-secret-key")}
    assert not (tmp_path / "home").exists()


def test_hub_dataset_file_is_fetched_at_its_revision_with_its_token(tmp_path):
    content = gzip.compress(b'{"prompt": "a"}\n{"prompt": "b"}\n')
    authorizations = set()

    def handle_request(request):
        if request.path != "/datasets/team/prompts/resolve/v2/data/train.jsonl.gz":
            return 404, {"x-error-code": "EntryNotFound", "content-length": "0"}, b""
        authorizations.add(request.headers["authorization"])
        headers = {"etag": '"1"', "x-repo-commit": "a" * 40, "content-length": str(len(content))}
        return 200, headers, content

    hub = {"dataset": "team/prompts", "path": "data/train.jsonl.gz", "revision": "v2"}
    source = {"hub": hub | {"token": {"env": "HUB_KEY"}}}
    with run_http_server(handle_request) as url:
        task = cli.write_task(tmp_path, url, workload={"dataset": {"source": source}})
        variables = {"HF_ENDPOINT": url, "HF_HOME": f"{tmp_path}/hub", "HUB_KEY": "fake-secret-key"}
        command = [*cli.BENCHTASK_COMMAND, "plan", task]
        process = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert ", 2 rows" in process.stdout, process.stderr
    assert authorizations == {"Bearer fake-secret-key"}


HUB_LIMITS_SCRIPT = """
import json, pathlib, sys
from benchtask.errors import InvalidInputError
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.source import Source

source = Source(hub={"dataset": "a/b", "path": "c.txt"})
for limits in json.loads(sys.argv[2]):
    fetcher = SourceFetcher(None, pathlib.Path(sys.argv[1]), **limits)
    try:
        print(fetcher.fetch(source, "source").stat().st_size, "bytes")
    except InvalidInputError as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("variables", "limits_by_output"),
    [
        (
            {},
            {
                "100 bytes": {"max_bytes": 100},
                "source.hub: the download exceeds the limit of 99 bytes": {"max_bytes": 99},
                "source.hub: the download timed out after 0 s": {"download_timeout_seconds": 0},
            },
        ),
        ({"HF_HUB_ETAG_TIMEOUT": "1500000000"}, {"HF_HUB_ETAG_TIMEOUT or": {}}),
    ],
)
def test_hub_fetch_enforces_limits(tmp_path, variables, limits_by_output):
    limits = list(limits_by_output.values())
    headers = {"etag": '"1"', "x-repo-commit": "a" * 40, "content-length": "100"}
    with run_http_server(lambda _: (200, headers, b"x" * 100)) as url:
        process = subprocess.run(
            [sys.executable, "-c", HUB_LIMITS_SCRIPT, tmp_path, json.dumps(limits)],
            env={"HF_ENDPOINT": url, "HOME": str(tmp_path)} | variables,
            capture_output=True,
            text=True,
        )
    for expected_output, line in zip(limits_by_output, process.stdout.splitlines(), strict=True):
        assert expected_output in line
    assert process.stderr == ""
