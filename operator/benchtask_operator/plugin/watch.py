"""Polls one run of a task, and ignores the status of any other spec or run."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from benchtask.errors import Reason, RunError
from benchtask.reports.formatting import sanitize_text
from benchtask.results.status import ExportState, Status
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.plugin.kubectl import Kubectl
from benchtask_operator.protocol import runs
from benchtask_operator.protocol.names import RERUN_ANNOTATION
from benchtask_operator.protocol.run_id import strip_run_controls

POLL_INTERVAL_SECONDS = 1.0
NOTICE_DELAY_SECONDS = 10
OPERATOR_TIMEOUT_SECONDS = 120
EXPORT_TIMEOUT_SECONDS = 120


def _get_rerun_values(task: KubernetesObject) -> tuple[str | None, str | None]:
    return task["spec"].get("rerun"), task["metadata"].get("annotations", {}).get(RERUN_ANNOTATION)


def is_same_run(requested_task: KubernetesObject, current_task: KubernetesObject) -> bool:
    """Return whether `current_task` requests the same run as `requested_task`.

    Setting spec.cancel or removing a rerun value, as Flux does, does not request a new run.
    """
    if not current_task or current_task["metadata"]["uid"] != requested_task["metadata"]["uid"]:
        return False
    rerun_values = zip(
        _get_rerun_values(requested_task), _get_rerun_values(current_task), strict=True
    )
    if any(new_value not in (None, old_value) for old_value, new_value in rerun_values):
        return False
    return strip_run_controls(requested_task["spec"]) == strip_run_controls(current_task["spec"])


def watch_run(
    kubectl: Kubectl, requested_task: KubernetesObject
) -> Iterator[tuple[KubernetesObject, Status]]:
    """Yield the task and its status at each poll, until the run of `requested_task` has ended.

    Raises RunError after OPERATOR_TIMEOUT_SECONDS with no new status. The operator renews
    status.heartbeatTime well within that time.
    """
    name = requested_task["metadata"]["name"]
    task = requested_task
    resume_command = f"`kubectl benchtask results {name} --wait`"
    last_status = None
    last_update_time = time.monotonic()
    is_notice_printed = False
    while True:
        if status := runs.get_current_status(task):
            if runs.is_rerun_pending(requested_task, status):
                message = f"The rerun request was removed from {name}, so this run has no result"
                raise RunError(Reason.SUPERSEDED, message)
            if status != last_status:
                last_status = status
                last_update_time = time.monotonic()
            yield task, status
            if status.has_ended:
                return
        idle_seconds = time.monotonic() - last_update_time
        if not status and idle_seconds > NOTICE_DELAY_SECONDS and not is_notice_printed:
            print(f"Waiting for the operator to observe {name}", file=sys.stderr)
            is_notice_printed = True
        time.sleep(POLL_INTERVAL_SECONDS)
        previous_task = task
        try:
            task = kubectl.get_task(name)
        except RunError as error:
            if idle_seconds > OPERATOR_TIMEOUT_SECONDS:
                message = f"{error}. The run continues: try {resume_command}"
                raise RunError(error.reason, message) from None
            continue
        if not is_same_run(requested_task, task):
            change = "changed or rerun" if task else "deleted"
            message = f"{name} was {change} during the run, so this run has no result"
            raise RunError(Reason.SUPERSEDED, message)
        is_status_unchanged = task.get("status") == previous_task.get("status")
        if idle_seconds > OPERATOR_TIMEOUT_SECONDS and is_status_unchanged:
            raise RunError(
                Reason.NO_OPERATOR,
                f"No operator has updated {name} in {OPERATOR_TIMEOUT_SECONDS} s. The task is "
                f"kept. When an operator serves its namespace, try {resume_command}",
            )


def wait_for_export(kubectl: Kubectl, name: str, status: Status) -> None:
    """Wait until the rows of the ended run are exported. Raises RunError if they are not."""
    export = status.export
    if export is None or not status.results:
        return
    deadline = time.monotonic() + EXPORT_TIMEOUT_SECONDS
    while not export.has_ended and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL_SECONDS)
        with suppress(RunError):
            current_status = runs.parse_status(kubectl.get_task(name))
            exports = [current_status.export, *(entry.export for entry in current_status.history)]
            export = next((item for item in exports if item and item.run == status.run), export)
    if export.state != ExportState.EXPORTED:
        cause = export.message or f"no upload ended in {EXPORT_TIMEOUT_SECONDS} s"
        hint = "" if export.has_ended else ". The operator keeps retrying"
        message = f"The run was not exported to {export.location}: {cause}{hint}"
        raise RunError(Reason.EXPORT_FAILED, message)
    print(sanitize_text(f"Exported to {export.report_url or export.location}"), file=sys.stderr)
