import json
import os
import socket

import pytest

from benchtask.errors import InvalidInputError, StorageError
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.source import S3Location, Source, SourceKind
from benchtask.storage import s3
from benchtask.storage.directories import open_directory
from benchtask.storage.s3 import S3Directory
from tests.support.http_server import run_http_server
from tests.support.s3_server import CREDENTIALS

WRONG_KEY = "Xq7Lm2Vt9Rb4Nz6Hc1Wd8Kp3"


def fetch_source(tmp_path, url, kind=SourceKind.FILE, **limits):
    fetcher = SourceFetcher(tmp_path, tmp_path, **limits)
    return fetcher.fetch(Source(s3=S3Location(url=url)), "source", kind)


def test_secret_replaces_the_environments_credentials(s3_url, monkeypatch):
    location = S3Location(url=s3_url, secret_name="results")
    for key, value in CREDENTIALS.items():
        monkeypatch.setenv(location.credentials[key].secret_env_name, f"{value}\n")
        monkeypatch.setenv(key, WRONG_KEY)
    S3Directory(location).create_file("a b+é.txt", b"a")
    assert S3Directory(location).list_names() == ["a b+é.txt"]


def test_endpoint_replaces_the_environments_endpoint(s3_url, s3_endpoint, monkeypatch):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed_port.getsockname()[1]}")
        assert S3Directory(S3Location(url=s3_url, endpoint=s3_endpoint)).list_names() == []
        with pytest.raises(StorageError, match=r"the connection failed \(ConnectionRefused\)"):
            open_directory(s3_url).list_names()


@pytest.mark.parametrize("key", CREDENTIALS)
def test_wrong_key_is_reported_without_its_value(s3_url, monkeypatch, key):
    monkeypatch.setenv(key, WRONG_KEY)
    for operation in (S3Directory.list_names, S3Directory.read_bytes):
        with pytest.raises(StorageError, match="Check the credentials") as raised:
            operation(open_directory(s3_url), "a")
        assert WRONG_KEY not in str(raised.value)


@pytest.mark.parametrize(
    "variables", [{}, {"AWS_ROLE_ARN": "a"}, {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "a"}]
)
def test_incomplete_identity_is_rejected_before_a_client_exists(monkeypatch, variables):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(s3, "S3Store", None)
    with pytest.raises(StorageError, match="There are no credentials for s3://a"):
        open_directory("s3://a")


@pytest.mark.parametrize("url", ["s3://", "s3://a//b", "s3://user:password@a/b"])
def test_malformed_url_is_rejected(url):
    with pytest.raises(InvalidInputError, match="expected s3://bucket/path"):
        s3.parse_s3_url(url)


def test_source_selects_an_object_a_tokenizer_or_the_data_files(s3_url, tmp_path):
    bucket = open_directory(s3_url)
    for name in ("data/a.jsonl", "data/more/b.csv", "data/README.md", "data-old/c.jsonl"):
        bucket.create_file(name, name.encode())
    bucket.create_file("model/tokenizer.json", b"{}")

    assert fetch_source(tmp_path, f"{s3_url}/data/a.jsonl").read_text() == "data/a.jsonl"
    assert fetch_source(tmp_path, f"{s3_url}/model/", SourceKind.TOKENIZER).read_text() == "{}"
    directory = fetch_source(tmp_path, f"{s3_url}/data/", SourceKind.DATASET)
    assert sorted(path.name for path in directory.rglob("*.*")) == ["a.jsonl", "b.csv"]


@pytest.mark.parametrize(
    ("name", "kind", "expected_message"),
    [
        ("missing.jsonl", SourceKind.DATASET, "source.s3: Can't read .*missing.jsonl: not found"),
        ("missing/", SourceKind.DATASET, "contains no data file"),
        ("data/", SourceKind.FILE, "is a directory"),
        ("data/", SourceKind.DATASET, "exceeds the limit of 10 bytes"),
    ],
)
def test_source_error_names_the_cause(s3_url, tmp_path, name, kind, expected_message):
    for filename in ("a.txt", "b.txt"):
        open_directory(s3_url).create_file(f"data/{filename}", b"6bytes")
    with pytest.raises(InvalidInputError, match=expected_message):
        fetch_source(tmp_path, f"{s3_url}/{name}", kind, max_bytes=10)


def test_pod_identity_gets_credentials_from_its_agent(s3_url, monkeypatch, tmp_path):
    received_tokens = []

    def issue_credentials(request):
        received_tokens.append(request.headers["Authorization"])
        credentials = {
            "AccessKeyId": CREDENTIALS["AWS_ACCESS_KEY_ID"],
            "SecretAccessKey": CREDENTIALS["AWS_SECRET_ACCESS_KEY"],
            "Token": "",
            "Expiration": "2100-01-01T00:00:00Z",
        }
        return 200, {}, json.dumps(credentials).encode()

    (tmp_path / "token").write_text("pod-token")
    with run_http_server(issue_credentials) as agent_url:
        # No fallback can then reach the real metadata address.
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", agent_url)
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent_url)
        monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(tmp_path / "token"))
        for key in CREDENTIALS:
            monkeypatch.delenv(key)
        assert open_directory(s3_url).list_names() == []
    assert received_tokens == ["pod-token"]
