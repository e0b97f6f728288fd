import json
import ssl

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from benchtask.errors import InvalidInputError
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.environment import validate_for_environment
from benchtask.spec.manifest import parse_spec
from benchtask.spec.target import ApiType, Target
from benchtask.worker.target_config import build_client_config
from tests.support.cli import run_task
from tests.support.executor_harness import send_completion
from tests.support.scripted_server import run_server, wrap_load_handler

CERTIFICATE = {"certificate": {"path": "client.crt"}, "key": {"path": "client.key"}}
TLS_VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    write_client_files(tmp_path, authority)
    return authority


def write_client_files(directory, authority):
    certificate = authority.issue_cert("client.example")
    certificate.cert_chain_pems[0].write_to_path(directory / "client.crt")
    certificate.private_key_pem.write_to_path(directory / "client.key")


def run_against_mutual_tls(directory, authority, version, client_certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = version
    context.verify_mode = ssl.CERT_REQUIRED
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    tls = {"ca": {"path": "ca.pem"}, "clientCertificate": client_certificate}
    with run_server(wrap_load_handler(send_completion)) as server:

        def accept_tls():
            connection, address = server.socket.accept()
            return context.wrap_socket(connection, server_side=True), address

        server.get_request = accept_tls
        url = server.url.replace("http", "https")
        cli_result = run_task(directory, url, target={"model": "m", "tls": tls})
        return cli_result, {request.path for request in server.received_requests}


def build_config(directory):
    url = "https://llama.example"
    target = Target.model_validate({"url": url, "tls": {"clientCertificate": CERTIFICATE}})
    return build_client_config(target, ApiType.CHAT, url, SourceFetcher(directory, directory))


def test_certificate_is_used_for_all_requests_and_key_is_in_no_output(tmp_path, authority):
    cli_result, paths = run_against_mutual_tls(
        tmp_path, authority, ssl.TLSVersion.TLSv1_3, CERTIFICATE
    )
    assert cli_result.step_results[0]["requests"]["succeeded"] == 6
    assert {"/v1/models", "/v1/completions", "/metrics"} <= paths
    key_line = (tmp_path / "client.key").read_text().splitlines()[1]
    assert key_line not in cli_result.output + json.dumps([cli_result.result, cli_result.records])


@pytest.mark.parametrize("version", TLS_VERSIONS)
def test_missing_certificate_is_named(tmp_path, authority, version):
    cli_result, _ = run_against_mutual_tls(tmp_path, authority, version, None)
    assert cli_result.status["reason"] == "Certificate"
    assert "requires a client certificate" in cli_result.status["message"]


@pytest.mark.parametrize("version", TLS_VERSIONS)
def test_certificate_of_other_issuer_is_named(tmp_path, authority, version):
    write_client_files(tmp_path, trustme.CA())
    cli_result, _ = run_against_mutual_tls(tmp_path, authority, version, CERTIFICATE)
    assert cli_result.status["reason"] == "Certificate"
    assert "rejected the client certificate" in cli_result.status["message"]


def encrypt_key(pem):
    return serialization.load_pem_private_key(pem, None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"password"),
    )


@pytest.mark.parametrize(
    ("filename", "transform", "expected_message"),
    [
        ("client.crt", lambda _: b"text", "certificate contains no PEM certificate"),
        ("client.key", lambda pem: pem[:80], "key contains no PEM private key"),
        ("client.key", encrypt_key, "key is encrypted"),
        ("client.key", lambda _: trustme.CA().private_key_pem.bytes(), "does not match"),
        (
            "client.key",
            lambda _: trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.bytes(),
            "does not match",
        ),
    ],
)
@pytest.mark.usefixtures("authority")
def test_invalid_file_is_named(tmp_path, filename, transform, expected_message):
    path = tmp_path / filename
    path.write_bytes(transform(path.read_bytes()))
    with pytest.raises(InvalidInputError, match=expected_message):
        build_config(tmp_path)


@pytest.mark.usefixtures("authority")
def test_certificate_is_not_presented_to_other_host(tmp_path):
    config = build_config(tmp_path)
    assert config.scope_to_url("https://llama.example:9090/metrics").client_certificate
    assert config.scope_to_url("https://other.example/metrics").client_certificate is None


def parse_spec_with_file(file):
    tls = {"clientCertificate": {"certificate": file, "key": file}}
    return parse_spec(
        {
            "target": {"url": "https://llama.example", "tls": tls},
            "workload": {"fixedLength": [{"inputTokens": 8, "outputTokens": 8}]},
            "stages": [{"concurrency": 1, "requests": 1}],
        }
    )


def test_each_environment_requires_its_own_field():
    path = {"path": "client.pem"}
    secret = {"secret": {"name": "client", "key": "tls.pem"}}
    for in_cluster, other_field in (True, path), (False, secret):
        validate_for_environment(parse_spec_with_file(path | secret), in_cluster)
        with pytest.raises(InvalidInputError, match=r"clientCertificate\.key\.\w+: works only"):
            validate_for_environment(parse_spec_with_file(other_field), in_cluster)


def test_key_content_in_path_is_rejected_and_not_printed():
    key = trustme.CA().private_key_pem.bytes().decode()
    with pytest.raises(InvalidInputError, match="not its content") as raised:
        parse_spec_with_file({"path": key})
    assert key.splitlines()[1][:16] not in str(raised.value)
