"""Runs kubectl, so that the plugin authenticates exactly as the user's kubectl commands do."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from benchtask.errors import InvalidInputError, Reason, RunError
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.task import GROUP, PLURAL
from benchtask_operator.kube.objects import KubernetesObject

TASK_RESOURCE = f"{PLURAL}.{GROUP}"
DEFAULT_TIMEOUT_SECONDS = 90
_MAX_MESSAGE_LENGTH = 1000
_LOG_LINE_PATTERN = re.compile(r"[IWEF]\d{4} ")


@dataclass(frozen=True, kw_only=True)
class Kubectl:
    namespace: str | None = None
    context: str | None = None
    kubeconfig: Path | None = None

    def run_command(
        self,
        *args: str,
        stdin: KubernetesObject | IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    ) -> bytes:
        """Run kubectl and return its output. A dict as `stdin` is sent as JSON."""
        flags = [f"--{name}={value}" for name, value in vars(self).items() if value]
        input_options: dict[str, Any] = (
            {"input": json.dumps(stdin).encode()} if isinstance(stdin, dict) else {"stdin": stdin}
        )
        try:
            process: subprocess.CompletedProcess[bytes] = subprocess.run(
                ["kubectl", *flags, *args],
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE,
                # The --request-timeout flag would disable in-cluster authentication.
                timeout=timeout_seconds,
                **input_options,
            )
        except FileNotFoundError:
            raise InvalidInputError("kubectl is not on the PATH. Install it") from None
        except subprocess.TimeoutExpired:
            message = f"kubectl {args[0]} timed out after {timeout_seconds:g} s. Check your login"
            raise RunError(Reason.KUBECTL_FAILED, message) from None
        if process.returncode:
            raise _parse_error(args[0], process.stderr.decode(errors="replace"))
        return process.stdout

    def run_json(self, *args: str, stdin: KubernetesObject | None = None) -> KubernetesObject:
        """Return kubectl's JSON output, or {} if it prints nothing, as with --ignore-not-found."""
        output: KubernetesObject = json.loads(
            self.run_command(*args, "--output=json", stdin=stdin) or "{}"
        )
        return output

    def list_objects(self, kind: str, selector: str, *args: str) -> list[KubernetesObject]:
        return list(self.run_json("get", kind, f"--selector={selector}", *args)["items"])

    def get_task(self, name: str) -> KubernetesObject:
        return self.run_json("get", f"{TASK_RESOURCE}/{name}", "--ignore-not-found")


def _parse_error(command: str, stderr: str) -> RunError:
    if "doesn't have a resource type" in stderr or "no matches for kind" in stderr:
        message = "This cluster has no BenchmarkTask type. Check the context, or install the chart"
        return RunError(Reason.NOT_INSTALLED, message)
    # kubectl's log lines, such as "E0104 ...", only repeat its final error message.
    lines = [line for line in stderr.splitlines() if not _LOG_LINE_PATTERN.match(line)]
    message = sanitize_message(f"kubectl {command}: {' '.join(lines)}", _MAX_MESSAGE_LENGTH)
    if any(marker in stderr for marker in (" is invalid", "(NotFound)", "(BadRequest)")):
        return InvalidInputError(message)
    return RunError(Reason.KUBECTL_FAILED, message)
