"""A task's runs, as its status records them: whether the status is current, and the history."""

from benchtask.analysis.headline import build_headline_figures
from benchtask.analysis.outcome import can_serve_as_baseline, get_measured_outcome
from benchtask.errors import Reason
from benchtask.results.status import Phase, Progress, RunSummary, Status, format_timestamp
from benchtask.results.step_result import RequestCounts
from benchtask.spec.task import Spec
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol.run_id import RunId, compute_rerun_hash, compute_spec_hash

MAX_HISTORY_LENGTH = 10
MAX_EMPTY_HISTORY_LENGTH = 3
"""Runs that sent no request have their own limit, so they never displace a measurement."""


def parse_status(task: KubernetesObject) -> Status:
    """Parse the task's status, ignoring any fields from a later release."""
    status = Status.model_validate(task.get("status", {}), extra="ignore")
    # Release 0.1 had no status.admitted, and recorded an admission by writing status.seed.
    if status.admitted is None and status.seed is not None and not status.has_ended:
        return status.replace(admitted=True)
    return status


def matches_spec(run: str, task: KubernetesObject, spec: Spec | None) -> bool:
    """Return whether `run` was created for this task and `spec`."""
    original_uid = task.get("status", {}).get("originalUid")
    return RunId.parse(run).spec_hash == compute_spec_hash(task, spec, original_uid)


def is_rerun_pending(task: KubernetesObject, status: Status) -> bool:
    """Return whether spec.rerun or the rerun annotation has changed since the run was created.

    Flux removes values that are not in Git, so a removed value does not request a run.
    """
    run_rerun_hash = RunId.parse(status.run).rerun_hash if status.run else None
    is_field_new = task.get("spec", {}).get("rerun") not in (None, status.rerun)
    is_annotation_new = compute_rerun_hash(task) not in (None, run_rerun_hash)
    return is_field_new or is_annotation_new


def is_new_run_requested(task: KubernetesObject, spec: Spec | None, status: Status) -> bool:
    """Return whether the task requests a run other than `status.run`. An invalid `spec` is None."""
    if not status.run or is_rerun_pending(task, status):
        return True
    is_edited = status.observed_generation != task["metadata"]["generation"]
    return is_edited and not matches_spec(status.run, task, spec)


def get_current_status(task: KubernetesObject) -> Status | None:
    """Return the status, or None until the operator has observed the spec and rerun annotation."""
    status = parse_status(task)
    is_observed = status.observed_generation == task["metadata"]["generation"]
    return status if is_observed and not is_new_run_requested(task, None, status) else None


def is_active(status: Status) -> bool:
    """Return whether the run has been admitted and has not ended.

    The phase cannot show this: a run is Pending both before admission and while its pods start.
    """
    return bool(status.admitted) and not status.has_ended


def create_run_status(task: KubernetesObject, spec: Spec | None, status: Status) -> Status:
    """Return the initial status of the run that follows `status.run`."""
    run_id = RunId(
        serial=RunId.parse(status.run).serial + 1 if status.run else 1,
        spec_hash=compute_spec_hash(task, spec),
        rerun_hash=compute_rerun_hash(task),
    )
    history = [_build_history_entry(status), *status.history] if status.run else []
    return Status(
        observed_uid=task["metadata"]["uid"],
        run=str(run_id),
        rerun=task.get("spec", {}).get("rerun"),
        reason=Reason.ACCEPTED,
        message="The run is waiting for admission",
        history=_limit_history(history),
    )


def _limit_history(history: list[RunSummary]) -> list[RunSummary]:
    """Keep the latest runs of each kind, and the last that passed."""
    empty_runs = [run for run in history if run.is_empty]
    measured_runs = [run for run in history if not run.is_empty][:MAX_HISTORY_LENGTH]
    last_passing_run = find_last_passing_run(history)
    if last_passing_run and last_passing_run not in measured_runs:
        measured_runs[-1] = last_passing_run
    kept_runs = [*measured_runs, *empty_runs[:MAX_EMPTY_HISTORY_LENGTH]]
    return [run for run in history if run in kept_runs]


def _count_requests(status: Status) -> RequestCounts:
    """Sum the finished steps and, for a superseded run, the step in progress."""
    counts: list[RequestCounts | Progress] = [result.requests for result in status.results]
    if status.progress:
        counts.append(status.progress)
    return RequestCounts(
        sent=sum(count.sent for count in counts),
        succeeded=sum(count.succeeded for count in counts),
        failed=sum(count.failed for count in counts),
    )


def _build_history_entry(status: Status) -> RunSummary:
    """Record the measured outcome, since a run stays a valid baseline after its target changes."""
    regression = status.regression
    return RunSummary(
        run=status.run or "",
        generation=status.observed_generation,
        phase=status.phase if status.has_ended else Phase.CANCELLED,
        reason=get_measured_outcome(status).reason if status.has_ended else Reason.SUPERSEDED,
        slo_met=status.slo_met,
        regressed=regression.regressed if regression else None,
        inconclusive=regression.inconclusive if regression else None,
        completion_time=status.completion_time,
        requests=_count_requests(status),
        figures=build_headline_figures(status) or None,
        export=status.export,
    )


def find_last_passing_run(history: list[RunSummary]) -> RunSummary | None:
    """Return the latest run that can serve as the lastPassing baseline.

    A run that had no baseline qualifies, or there could never be a first baseline. A run whose
    comparison was inconclusive does not, or its rerun would be compared with it and pass.
    """
    return next(filter(can_serve_as_baseline, history), None)


def list_retained_runs(status: Status) -> list[str]:
    """Return the runs whose step ConfigMaps are kept: latest, unexported and last passing."""
    retained_runs = [status.run] if status.run else []
    retained_runs += [export.run for export in status.pending_exports or ()]
    if last_passing_run := find_last_passing_run([_build_history_entry(status), *status.history]):
        retained_runs.append(last_passing_run.run)
    return retained_runs


def mark_run_failed(status: Status, reason: str, message: str, now: float) -> Status:
    """End the run without the coordinator. The results of its completed steps are kept."""
    return status.replace(
        phase=Phase.FAILED,
        reason=reason,
        message=message,
        progress=None,
        completion_time=format_timestamp(now),
    )
