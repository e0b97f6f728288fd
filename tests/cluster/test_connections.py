import trustme

from tests.cluster.kube import make_pod_spec, make_task

MUTUAL_TLS_SERVER = """
import ssl
from aiohttp import web
from benchtask.simulator.routes import build_app
from benchtask.simulator.settings import Settings

context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="/keys/ca")
context.load_cert_chain("/keys/server")
context.verify_mode = ssl.CERT_REQUIRED
web.run_app(build_app(Settings()), port=8000, ssl_context=context)
"""
ONE_SLOT_OPTIONS = ("--max-running=1", "--ttft-ms=60", "--itl-ms=0")
# A request misses this limit if it waits for another one on its replica.
ONE_SLOT_SLO = {"e2e": {"maxMs": 100, "percentile": 95}}


def test_equal_steps_behind_cluster_ip_have_same_verdict(namespace):
    namespace.deploy_simulator(*ONE_SLOT_OPTIONS, replicas=4)
    stages = [{"concurrency": 4, "requests": 80}] * 10
    namespace.apply(make_task(stages=stages, slo=ONE_SLOT_SLO))
    step_results = namespace.wait_for_completion()["results"]
    assert len(step_results) == len(stages)
    # On a busy node, a step can have no verdict.
    assert {step_result["sloMet"] for step_result in step_results if "sloMet" in step_result} == {
        False
    }
    assert all(max(step_result["server"]["replicaPercents"]) < 50 for step_result in step_results)


def test_client_certificate_is_mounted_from_secret(namespace):
    authority = trustme.CA()
    client = authority.issue_cert("client.example")
    pems = {
        "ca": authority.cert_pem,
        "server": authority.issue_cert(f"sim.{namespace.name}.svc").private_key_and_cert_chain_pem,
        "tls.crt": client.cert_chain_pems[0],
        "tls.key": client.private_key_pem,
    }
    texts = {name: pem.bytes().decode() for name, pem in pems.items()}
    namespace.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": texts}
    )
    volumes = {"/keys": {"secret": {"secretName": "keys"}}}
    namespace.deploy_server("sim", make_pod_spec(["python", "-c", MUTUAL_TLS_SERVER], volumes))

    def make_tls_task(name, key_name):
        tls = {"ca": {"inline": texts["ca"]}}
        if key_name:
            tls["clientCertificate"] = {
                "certificate": {"secret": {"name": "keys", "key": "tls.crt"}},
                "key": {"secret": {"name": "keys", "key": key_name}, "path": "client.key"},
            }
        service = {"name": "sim", "port": 8000, "scheme": "https"}
        return make_task(name, target={"service": service, "tls": tls}, shareTarget=True)

    key_names = {"valid": "tls.key", "absent": None, "misnamed": "other.key"}
    namespace.apply(*(make_tls_task(name, key_name) for name, key_name in key_names.items()))
    statuses = {name: namespace.wait_for_completion(name) for name in key_names}
    assert statuses["valid"]["reason"] == "Measured", statuses["valid"]["message"]
    assert "server" in statuses["valid"]["results"][0]
    assert "requires a client certificate" in statuses["absent"]["message"]
    assert statuses["misnamed"]["reason"] == "MissingSecret"
    objects = namespace.list_objects("benchmarktasks,jobs,pods,configmaps,events")
    assert texts["tls.key"].splitlines()[1] not in str(objects)
