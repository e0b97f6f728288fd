"""Writes a task's status, and records an event when its phase or Ready reason changes."""

import logging
from contextlib import suppress
from http import HTTPStatus

from benchtask.errors import Reason, RunError
from benchtask.results.status import ConditionStatus, ConditionType, Status, format_timestamp
from benchtask.spec.task import API_VERSION, KIND
from benchtask_operator.controller import metrics
from benchtask_operator.kube.client import ApiError, KubernetesClient, build_resource_path
from benchtask_operator.kube.objects import KubernetesObject

# etcd limits an object to 1.5 MiB, which includes the spec and kubectl's copy of it.
MAX_STATUS_BYTES = 1_000_000
MAX_EVENT_NAME_PREFIX_LENGTH = 200
MAX_EVENT_MESSAGE_LENGTH = 1000
_INVALID_STATUS_CODES = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONTENT_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_CONTENT,
)
_TYPE_METADATA = {"apiVersion": API_VERSION, "kind": KIND}
logger = logging.getLogger(__name__)


async def write_status(
    api: KubernetesClient, task: KubernetesObject, previous_status: Status, status: Status
) -> None:
    """Raises ApiError on a conflict, and RunError if the API server can never store `status`."""
    size_bytes = len(status.model_dump_json(exclude_none=True).encode())
    if size_bytes > MAX_STATUS_BYTES:
        raise RunError(
            Reason.STATUS_REFUSED,
            f"The status has {size_bytes} bytes, and the limit is {MAX_STATUS_BYTES}. "
            "Split the task into several with fewer steps",
        )
    identity = {key: task["metadata"][key] for key in ("name", "namespace", "uid")}
    metadata = identity | {"resourceVersion": task["metadata"]["resourceVersion"]}
    try:
        await api.send_request(
            "PUT",
            build_resource_path(KIND, metadata["namespace"], metadata["name"], "status"),
            params={"fieldValidation": "Strict"},
            body={**_TYPE_METADATA, "metadata": metadata, "status": status.to_dict()},
        )
    except ApiError as error:
        # etcd's size error arrives as HTTP 500, so only its text identifies it.
        if error.code in _INVALID_STATUS_CODES or "too large" in str(error):
            raise RunError(
                Reason.STATUS_REFUSED,
                f"The API server rejected the status: {error}. "
                "Upgrade the CRD to the operator's version",
            ) from None
        raise
    metrics.STATUS_WRITE_COUNTER.inc()
    await _record_event(api, identity, previous_status, status)


async def _record_event(
    api: KubernetesClient, identity: dict[str, str], previous_status: Status, status: Status
) -> None:
    ready_condition = status.get_condition(ConditionType.READY)
    if ready_condition is None:
        return
    previous_ready = previous_status.get_condition(ConditionType.READY)
    is_same_phase = previous_status.phase == status.phase
    if is_same_phase and previous_ready and previous_ready.reason == ready_condition.reason:
        return
    namespace = identity["namespace"]
    logger.info(
        "%s/%s: %s: %s",
        namespace,
        identity["name"],
        ready_condition.reason,
        ready_condition.message,
    )
    event_time = format_timestamp(api.get_server_time())
    name_prefix = identity["name"][:MAX_EVENT_NAME_PREFIX_LENGTH].rstrip(".-")
    has_ended_unready = status.has_ended and ready_condition.status != ConditionStatus.TRUE
    event = {
        "kind": "Event",
        "metadata": {"generateName": f"{name_prefix}-"},
        "involvedObject": _TYPE_METADATA | identity,
        "type": "Warning" if has_ended_unready else "Normal",
        "reason": ready_condition.reason if is_same_phase else status.phase,
        "message": ready_condition.message[:MAX_EVENT_MESSAGE_LENGTH],
        "source": {"component": "benchtask"},
        "firstTimestamp": event_time,
        "lastTimestamp": event_time,
        "count": 1,
    }
    with suppress(ApiError):  # The event is optional, since the status has the same information.
        await api.send_request("POST", build_resource_path("Event", namespace), body=event)
