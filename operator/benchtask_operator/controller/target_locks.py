"""The locks that give a task exclusive use of its targets. All functions are pure.

Two tasks that load one server at the same time would distort each other's measurements.
"""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from benchtask.coordinator.messages import TargetEndpoint
from benchtask.spec.task import Spec


@dataclass(frozen=True, kw_only=True)
class TargetLock:
    """A task's exclusive use of its targets, which it holds or waits for."""

    namespace: str
    task_name: str
    target_keys: list[str]
    is_held: bool
    enqueue_time: str = ""
    """The timestamp at which the task began to wait. It is empty for a lock that is held."""
    shares_target: bool = False
    is_suspended: bool = False
    """Whether the Job is suspended. It then keeps its targets, but counts toward no task limit."""
    is_blocked: bool = field(default=False, compare=False)
    """Whether the run's pods cannot start. It is not compared, since no waiting task reads it."""

    @property
    def queue_sort_key(self) -> tuple[str, str, str]:
        return self.enqueue_time, self.task_name, self.namespace


def get_target_keys(spec: Spec, addresses: dict[str, TargetEndpoint], namespace: str) -> list[str]:
    """Return a key for each target. There is none if an inference-perf file defines the target."""
    return [
        _normalize_url(target.url or addresses[target.display_name].url, namespace)
        for target in spec.all_targets
    ]


def _normalize_url(url: str, namespace: str) -> str:
    """Return `host:port/path/`. The path before /v1/ is kept, because a gateway routes by it."""
    url_parts = urlsplit(url)
    host, _, port = url_parts.netloc.lower().rpartition(":")
    if not (host and port.isdigit()):
        host = url_parts.netloc.lower()
        port = "443" if url_parts.scheme == "https" else "80"
    path_prefix, _, _ = f"{url_parts.path.rstrip('/')}/".partition("/v1/")
    return f"{_normalize_host(host, namespace)}:{port}{path_prefix.rstrip('/')}/"


def _normalize_host(host: str, namespace: str) -> str:
    """Map all DNS names of a Service to `service.namespace`."""
    host = host.rstrip(".")
    match host.split("."):
        case [service_name, service_namespace, "svc", *_]:
            return f"{service_name}.{service_namespace}"
        case [service_name] if ":" not in host:  # An IPv6 address has no dot either.
            return f"{service_name}.{namespace}"
    return host


def has_conflict(first_lock: TargetLock, second_lock: TargetLock) -> bool:
    if not first_lock.target_keys or not second_lock.target_keys:
        return first_lock.namespace == second_lock.namespace
    return any(
        first_key.startswith(second_key) or second_key.startswith(first_key)
        for first_key in first_lock.target_keys
        for second_key in second_lock.target_keys
    )
