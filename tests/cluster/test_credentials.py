import secrets

import trustme

from tests.cluster.kube import (
    OPERATOR_NAMESPACE,
    OPERATOR_SELECTOR,
    make_task,
    run_kubectl,
    wait_until,
)

KINDS = "benchmarktasks,jobs,pods,configmaps,events"


def test_credentials_do_not_appear_in_objects_or_logs(namespace):
    key, wrong_key, signature = (f"sk-{secrets.token_hex(12)}" for _ in range(3))
    authority = trustme.CA()
    pem = authority.issue_cert(f"sim.{namespace.name}.svc").private_key_and_cert_chain_pem
    literals = {"key": key, "wrong": wrong_key, "pem": pem.bytes().decode()}
    options = [f"--from-literal={name}={value}" for name, value in literals.items()]
    namespace.run_kubectl("create", "secret", "generic", "keys", *options)
    namespace.run_kubectl(
        "create", "configmap", "ca", f"--from-literal=pem={authority.cert_pem.bytes().decode()}"
    )
    secret_reference = {"secretKeyRef": {"name": "keys", "key": "key"}}
    namespace.deploy_simulator(
        *("--tls-cert", "/keys/pem"),
        volumes={"/keys": {"secret": {"secretName": "keys"}}},
        env=[{"name": "BENCHTASK_SIMULATOR_API_KEY", "valueFrom": secret_reference}],
    )
    service = {"service": {"name": "sim", "port": 8000, "scheme": "https"}}
    trusted_ca = {"tls": {"ca": {"configMap": {"name": "ca", "key": "pem"}}}}
    url = {"url": f"https://sim.{namespace.name}.svc:8000/v1?signature={signature}"}
    valid_key = {"apiKey": {"secret": {"name": "keys", "key": "key"}}}
    targets = {
        "Measured": url | trusted_ca | valid_key,
        "Certificate": service | valid_key,
        "Unauthorized": service
        | trusted_ca
        | {"apiKey": {"secret": {"name": "keys", "key": "wrong"}}},
        # The token is mounted and sent, but it is not this server's API key.
        "Unauthorized-token": service | trusted_ca | {"serviceAccountToken": True},
    }
    stages = [{"rate": 5, "requests": 15}]
    namespace.apply(
        *(
            make_task(name.lower(), target=target, stages=stages, shareTarget=True)
            for name, target in targets.items()
        )
    )
    captured_texts = []

    def capture_and_check_completion():
        for item in namespace.list_objects(KINDS):
            # The spec is excluded, because the user wrote the signature in it.
            captured_texts.append(
                str(item.get("status") if item["kind"] == "BenchmarkTask" else item)
            )
        logs = namespace.run_kubectl("logs", "-l", "benchtask.dev/task", "--tail=-1", check=False)
        captured_texts.append(logs.stdout)
        return all(
            "completionTime" in item.get("status", {})
            for item in namespace.list_objects("benchmarktasks")
        )

    wait_until(capture_and_check_completion, "the tasks to end")
    capture_and_check_completion()
    captured_texts.append(
        run_kubectl("-n", OPERATOR_NAMESPACE, "logs", "-l", OPERATOR_SELECTOR, "--tail=-1").stdout
    )
    for name in targets:
        status = namespace.get_status(name.lower())
        assert status["reason"] == name.partition("-")[0], status["message"]
    combined_text = "\n".join(captured_texts)
    assert "-orders" in combined_text
    assert [
        secret for secret in (key, wrong_key, signature, "eyJhbGci") if secret in combined_text
    ] == []
