"""Helpers that run kubectl, helm and the plugin against the test context."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

CONTEXT = os.environ.get("BENCHTASK_TEST_CONTEXT", "")
IMAGE = os.environ.get("BENCHTASK_TEST_IMAGE", "")
REPOSITORY_ROOT = Path(__file__).parents[2]
CHART_DIRECTORY = REPOSITORY_ROOT / "charts" / "benchtask"
RELEASE = "benchtask"
OPERATOR_NAMESPACE = "benchtask-system"
OPERATOR_SELECTOR = "app.kubernetes.io/component=operator"
PLUGIN_PATH = Path(sys.executable).with_name("kubectl-benchtask")
# OpenShift assigns UIDs in this range, which have no passwd entry.
OPENSHIFT_UID = 1000680000
COMMAND_TIMEOUT_SECONDS = 400
PLUGIN_TIMEOUT_SECONDS = 240
POLL_INTERVAL_SECONDS = 0.4
RERUN_ANNOTATION = "benchtask.dev/rerun"
# A short stage, followed by a low-rate stage that is longer than any test.
LONG_RUNNING_STAGES = [{"concurrency": 1, "requests": 2}, {"rate": 2, "durationSeconds": 600}]


def _run_command(
    command: list[str], stdin: str | None, check: bool
) -> subprocess.CompletedProcess[str]:
    process = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_SECONDS
    )
    assert not (check and process.returncode), (
        f"{' '.join(command)}\n{process.stdout}{process.stderr}"
    )
    return process


def run_kubectl(
    *args: str, stdin: str | None = None, check: bool = True
) -> subprocess.CompletedProcess[str]:
    return _run_command(["kubectl", "--context", CONTEXT, *args], stdin, check)


def run_helm(*args: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    return _run_command(["helm", "--kube-context", CONTEXT, *args], None, check)


def install_operator(*settings: str, release=RELEASE, namespace=OPERATOR_NAMESPACE):
    """Install or upgrade the chart. Each item of `settings` is passed as --set."""
    repository, _, tag = IMAGE.rpartition(":")
    values = [f"--set={setting}" for setting in (f"image.repository={repository}", *settings)]
    run_helm(
        *("upgrade", "--install", release, str(CHART_DIRECTORY), "--namespace", namespace),
        *("--create-namespace", "--reset-values", "--wait", f"--set-string=image.tag={tag}"),
        *values,
    )


def wait_until(predicate, description, timeout_seconds=120):
    """Return the first true value of `predicate`. `description` is a string or a callable."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := predicate()):
        if time.monotonic() > deadline:
            detail = description() if callable(description) else description
            raise TimeoutError(f"timed out after {timeout_seconds} s: {detail}")
        time.sleep(POLL_INTERVAL_SECONDS)
    return result


@contextmanager
def suspend_operator():
    """Stop the cluster-wide operator for the duration of the block."""
    selection = ("--namespace", OPERATOR_NAMESPACE, "--selector", OPERATOR_SELECTOR)
    run_kubectl("scale", "deployment", *selection, "--replicas=0")
    try:
        wait_until(
            lambda: not run_kubectl("get", "pods", *selection).stdout, "the operator to stop"
        )
        yield
    finally:
        run_kubectl("scale", "deployment", *selection, "--replicas=1")


def run_in_operator_namespace(*args):
    return run_kubectl("--namespace", OPERATOR_NAMESPACE, *args).stdout


def scale_operator(replica_count):
    run_in_operator_namespace("scale", f"deployment/{RELEASE}", f"--replicas={replica_count}")
    run_in_operator_namespace("rollout", "status", f"deployment/{RELEASE}", "--timeout=120s")


def get_lease_holder():
    """Return the name of the operator's leader pod, or "" if the Lease is released."""
    output = "--output=jsonpath={.spec.holderIdentity}"
    return run_kubectl("--namespace", OPERATOR_NAMESPACE, "get", "lease", RELEASE, output).stdout


def set_lease_holder(holder, *, previous_holder):
    """Replace the Lease's holder, unless it is no longer `previous_holder`."""
    path = "/spec/holderIdentity"
    patch = [
        {"op": "test", "path": path, "value": previous_holder},
        {"op": "replace", "path": path, "value": holder or ""},
    ]
    arguments = ("patch", "lease", RELEASE, "--type=json", "-p", json.dumps(patch))
    run_kubectl("--namespace", OPERATOR_NAMESPACE, *arguments, check=False)


def start_plugin(namespace, *args):
    command = [PLUGIN_PATH, *args, "--context", CONTEXT, "-n", namespace.name]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def wait_for_exit(process, expected_exit_code):
    """Return the output of `process` after it exits with `expected_exit_code`."""
    output, _ = process.communicate(timeout=PLUGIN_TIMEOUT_SECONDS)
    assert process.returncode == expected_exit_code, output
    return output


def run_plugin(namespace, *args, expected_exit_code=0):
    return wait_for_exit(start_plugin(namespace, *args), expected_exit_code)


def make_task(name="task", service="sim", **spec):
    """Return a small task for a simulator's Service. A field whose value is None is omitted."""
    spec = {
        "target": {"service": {"name": service, "port": 8000}},
        "workload": {"fixedLength": [{"inputTokens": 16, "outputTokens": 4}]},
        "stages": [{"concurrency": 2, "requests": 6}],
        "warmupRequests": 0,
        "memory": "256Mi",
        "pod": {"cpu": "20m"},
    } | spec
    return {
        "apiVersion": "benchtask.dev/v1alpha1",
        "kind": "BenchmarkTask",
        "metadata": {"name": name},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def make_pod_spec(command, volumes=None, **container):
    """Return a `restricted` pod spec for the test image. `volumes` is keyed by mount path."""
    named_volumes = [
        (f"v{index}", path, volume) for index, (path, volume) in enumerate((volumes or {}).items())
    ]
    return {
        "terminationGracePeriodSeconds": 0,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": [{"name": name, **volume} for name, _, volume in named_volumes],
        "containers": [
            {
                "name": "main",
                "image": IMAGE,
                "imagePullPolicy": "IfNotPresent",
                "command": command,
                "volumeMounts": [
                    {"name": name, "mountPath": path} for name, path, _ in named_volumes
                ],
                "securityContext": {
                    "allowPrivilegeEscalation": False,
                    "capabilities": {"drop": ["ALL"]},
                },
                **container,
            }
        ],
    }


def get_condition(status, condition_type):
    return next(
        (entry for entry in status.get("conditions", []) if entry["type"] == condition_type), {}
    )


class Namespace:
    """A namespace that enforces the `restricted` Pod Security level."""

    def __init__(self, name):
        self.name = name
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": name, "labels": labels}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    def run_kubectl(self, *args, **options):
        return run_kubectl("--namespace", self.name, *args, **options)

    def apply(self, *objects, check=True):
        object_list = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self.run_kubectl("apply", "-f", "-", stdin=object_list, check=check)

    def get(self, kind, name):
        return json.loads(self.run_kubectl("get", kind, name, "-o", "json").stdout)

    def list_objects(self, kinds, selector=""):
        process = self.run_kubectl("get", kinds, "-l", selector, "-o", "json")
        return json.loads(process.stdout)["items"]

    def patch_spec(self, name="task", **spec):
        self.run_kubectl(
            "patch", "benchmarktask", name, "--type=merge", "-p", json.dumps({"spec": spec})
        )

    def get_status(self, name="task"):
        return self.get("benchmarktask", name).get("status", {})

    def wait_for_status(self, predicate, name="task", timeout_seconds=120):
        """Return the task's status when it is for the latest spec and satisfies `predicate`."""

        def get_matching_status():
            task_object = self.get("benchmarktask", name)
            status = task_object.get("status", {})
            is_current = status.get("observedGeneration") == task_object["metadata"]["generation"]
            return is_current and predicate(status) and status

        return wait_until(
            get_matching_status,
            lambda: f"{name} has the status {self.get_status(name)}",
            timeout_seconds,
        )

    def wait_for_completion(self, name="task", timeout_seconds=120):
        return self.wait_for_status(
            lambda status: "completionTime" in status, name, timeout_seconds
        )

    def has_passed(self, name="task", timeout="120s"):
        """Run the two documented `kubectl wait` commands. The first one must succeed."""
        resource = f"benchmarktask/{name}"
        self.run_kubectl(
            "wait", resource, "--for=condition=Reconciling=false", f"--timeout={timeout}"
        )
        result = self.run_kubectl(
            "wait", resource, "--for=condition=Ready", "--timeout=0", check=False
        )
        return result.returncode == 0

    def wait_for_load(self, name="task"):
        """Return the status when the second of LONG_RUNNING_STAGES has sent a request."""

        def is_sending(status):
            assert "completionTime" not in status, status
            return status.get("results") and status["progress"]["sent"]

        return self.wait_for_status(is_sending, name)

    def list_instance_pods(self, name="task"):
        return self.list_objects("pods", f"benchtask.dev/task={name}")

    def wait_for_no_instance_pods(self, name="task"):
        wait_until(lambda: not self.list_instance_pods(name), f"the pods of {name} to be deleted")

    def deploy_server(self, name, pod, replicas=1, labels=None):
        """Create a Deployment and a Service on port 8000, and wait until they are ready."""
        selector = {"app": name}
        metadata = {"name": name, "labels": selector | (labels or {})}
        pod["containers"][0]["readinessProbe"] = {
            "tcpSocket": {"port": 8000},
            "periodSeconds": 1,
            "timeoutSeconds": 10,
        }
        template = {"metadata": {"labels": metadata["labels"]}, "spec": pod}
        deployment_spec = {
            "replicas": replicas,
            "selector": {"matchLabels": selector},
            "template": template,
        }
        service_spec = {"selector": selector, "ports": [{"port": 8000}]}
        self.apply(
            {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "metadata": metadata,
                "spec": deployment_spec,
            },
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service_spec},
        )
        self.run_kubectl("rollout", "status", f"deployment/{name}", "--timeout=120s")

    def deploy_simulator(
        self, *options, name="sim", replicas=1, labels=None, volumes=None, **container
    ):
        """Deploy `benchtask simulate` with the command-line `options`."""
        command = ["benchtask", "simulate", "--host", "0.0.0.0", *options]
        self.deploy_server(name, make_pod_spec(command, volumes, **container), replicas, labels)

    def sum_metric(self, prefix, simulator_name="sim"):
        """Return the sum of a metric over a simulator's replicas."""
        total = 0.0
        for pod in self.list_objects("pods", f"app={simulator_name}"):
            path = f"/api/v1/namespaces/{self.name}/pods/{pod['metadata']['name']}:8000"
            lines = run_kubectl("get", "--raw", f"{path}/proxy/metrics").stdout.splitlines()
            total += sum(float(line.split()[-1]) for line in lines if line.startswith(prefix))
        return total

    def count_load_requests(self, simulator_name="sim"):
        """Return how many requests the simulator received, excluding preflight requests."""
        return self.sum_metric('simulator_requests_total{kind="load"}', simulator_name)

    def create_claim(self, name):
        """Create a writable ReadWriteOnce claim on a hostPath, which needs no StorageClass."""
        volume = f"{self.name}-{name}"
        path = {"path": f"/var/lib/benchtask-tests/{volume}", "type": "DirectoryOrCreate"}
        pod = make_pod_spec(["chmod", "777", "/volume"], {"/volume": {"hostPath": path}})
        pod["securityContext"] = {"runAsUser": 0}
        run_pod("kube-system", volume, pod)
        common_spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        size = {"storage": "1Gi"}
        self.apply(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": volume, "labels": {"benchtask-test": self.name}},
                "spec": {**common_spec, "capacity": size, "hostPath": path},
            },
            {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": {"name": name},
                "spec": {**common_spec, "volumeName": volume, "resources": {"requests": size}},
            },
        )

    def run_script_on_claim(self, claim_name, script):
        """Run a shell script with the claim mounted at /volume, and return its output."""
        volumes = {"/volume": {"persistentVolumeClaim": {"claimName": claim_name}}}
        return run_pod(self.name, "script", make_pod_spec(["sh", "-ec", script], volumes))

    def delete(self):
        run_kubectl("delete", "namespace", self.name, "--wait=false", "--ignore-not-found")
        run_kubectl("delete", "pv", "-l", f"benchtask-test={self.name}", "--wait=false")


def run_pod(namespace, name, spec):
    """Run a pod to completion, and return its log."""
    spec = spec | {"restartPolicy": "Never"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    namespace_flags = ("--namespace", namespace)
    run_kubectl(*namespace_flags, "create", "-f", "-", stdin=json.dumps(pod))

    def get_final_phase():
        phase = run_kubectl(
            *namespace_flags, "get", "pod", name, "-o", "jsonpath={.status.phase}"
        ).stdout
        return phase in ("Succeeded", "Failed") and phase

    phase = wait_until(get_final_phase, f"the pod {name} to end")
    log = run_kubectl(*namespace_flags, "logs", name).stdout
    run_kubectl(*namespace_flags, "delete", "pod", name)
    assert phase == "Succeeded", log
    return log
