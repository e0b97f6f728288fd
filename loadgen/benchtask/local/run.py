"""Implements `benchtask run`: runs a task and writes its outputs."""

import contextlib
import secrets
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchtask.analysis.comparison.runs import detect_regression
from benchtask.coordinator.conditions import set_conditions
from benchtask.coordinator.messages import TargetEndpoint, WorkerConfig
from benchtask.coordinator.state_machine import choose_seed
from benchtask.errors import InvalidInputError, RunError
from benchtask.local.coordinator_loop import run_coordinator
from benchtask.local.export import export_run, start_export
from benchtask.local.output_validation import check_outputs
from benchtask.local.output_writer import OutputPaths, OutputWriter
from benchtask.local.signals import restore_signal_handlers
from benchtask.local.target_overrides import (
    override_target_url,
    start_simulator,
    use_simulator_targets,
)
from benchtask.planning.completed_step import CompletedStep
from benchtask.reports.progress import ProgressView
from benchtask.results.findings import Finding, WarningCode
from benchtask.results.run_result import RunResult, build_result
from benchtask.results.status import ExportStatus, Phase, Regression, Status
from benchtask.sources.baseline import check_step_metrics, fetch_baseline
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.environment import validate_for_environment
from benchtask.spec.manifest import Manifest
from benchtask.spec.redaction import register_withheld_values
from benchtask.spec.slo import TOLERANCE_PERCENT
from benchtask.spec.task import Spec
from benchtask.storage.result_file import read_result

SIMULATOR_WARNING = Finding(
    WarningCode.SIMULATED,
    "These are the simulator's numbers, which say nothing of any real server.",
)


def run_task(
    manifest: Manifest,
    outputs: OutputPaths,
    *,
    baseline_path: Path | None,
    url: str | None,
    simulate: bool,
) -> RunResult:
    """Run the task on this machine, and write `outputs`."""
    baseline = _read_baseline(baseline_path) if baseline_path else None
    if url and simulate:
        raise InvalidInputError("--url and --simulate are mutually exclusive")
    input_paths = [baseline_path] if baseline_path else []
    check_outputs(outputs, manifest, input_paths, allow_download=True)
    spec = override_target_url(manifest.spec, url) if url else manifest.spec
    warnings = []
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="benchtask-")))
        if simulate:
            spec = use_simulator_targets(spec, stack.enter_context(start_simulator()))
            warnings.append(SIMULATOR_WARNING)
        register_withheld_values(spec)  # --url can add a credential to the spec.
        validate_for_environment(spec, in_cluster=False)
        if spec.cancel:
            raise InvalidInputError("spec.cancel is true. Remove it to run the task")
        if spec.schedule:
            spec.schedule.compute_next_time(time.time())  # Reject what `plan` rejects.
            print("spec.schedule applies only in a cluster: running once", file=sys.stderr)
        if spec.records and not outputs.records:
            print("spec.records applies only in a cluster: use --records", file=sys.stderr)
        if spec.baseline and spec.baseline.source and not baseline:
            fetcher = SourceFetcher(manifest.base_directory, directory)
            baseline = fetch_baseline(spec.baseline.source, fetcher)
        if spec.export and spec.export.records and not outputs.records:
            outputs = replace(outputs, records=directory / "records.jsonl")
        return _run_and_store(manifest, spec, OutputWriter(outputs), warnings, baseline)


def _run_and_store(
    manifest: Manifest,
    spec: Spec,
    writer: OutputWriter,
    warnings: list[Finding],
    baseline: RunResult | None,
) -> RunResult:
    """Run the task. The result is exported even if an output file can't be written."""
    config = _build_worker_config(manifest, spec, writer.records_path)
    export_status = start_export(spec.export, manifest, config.run)
    with contextlib.ExitStack() as stack, restore_signal_handlers():
        result = _execute_run(manifest, config, writer, warnings, baseline, export_status)
        if spec.export and export_status:
            stack.callback(export_run, spec.export, manifest.base_directory, result, writer)
        writer.write_final(result)
    return result


def _read_baseline(path: Path) -> RunResult:
    baseline = read_result(path)
    check_step_metrics(baseline, path)
    return baseline


def _execute_run(
    manifest: Manifest,
    config: WorkerConfig,
    writer: OutputWriter,
    warnings: list[Finding],
    baseline: RunResult | None,
    export_status: ExportStatus | None,
) -> RunResult:
    spec = config.spec
    result = build_result(manifest.metadata, spec, Status(), [])

    def handle_status(status: Status, completed_steps: Sequence[CompletedStep]) -> None:
        nonlocal result
        previous_status = result.status
        status = status.replace_warnings([*warnings, *status.get_warnings()])
        status = status.replace(export=export_status)
        result = result.replace(
            status=status, step_metrics=[step.metrics for step in completed_steps]
        )
        if status.phase == Phase.COMPLETED:
            status = status.replace(regression=_compare_with_baseline(spec, baseline, result))
        result = result.replace(status=set_conditions(status, previous_status, time.time()))
        if status.phase == Phase.RUNNING:
            writer.start_records()
        has_new_phase = status.phase != previous_status.phase
        has_new_step = len(completed_steps) != len(previous_status.results)
        # The run must continue if standard error is closed. rich then raises SystemExit.
        with contextlib.suppress(OSError, SystemExit):
            if has_new_phase or has_new_step:
                _try_write_checkpoint(writer, result)
            progress_view.show_status(status)

    with ProgressView() as progress_view:
        run_coordinator(config, handle_status)
    return result


def _build_worker_config(manifest: Manifest, spec: Spec, records_path: Path | None) -> WorkerConfig:
    namespace = manifest.metadata.get("namespace")
    return WorkerConfig(
        run=secrets.token_hex(6),
        instance_index=0,
        seed=choose_seed(spec),
        spec=spec,
        endpoints={
            target.display_name: TargetEndpoint(url=target.service.build_url(namespace))
            for target in spec.all_targets
            if target.service
        },
        base_directory=str(manifest.base_directory.resolve()),
        records_file=str(records_path) if records_path else None,
    )


def _try_write_checkpoint(writer: OutputWriter, result: RunResult) -> None:
    try:
        writer.write_checkpoint(result)
    except RunError as error:
        print(f"{error}. The write will be retried", file=sys.stderr)


def _compare_with_baseline(
    spec: Spec, baseline: RunResult | None, result: RunResult
) -> Regression | None:
    if baseline:
        tolerance_percent = spec.baseline.tolerance_percent if spec.baseline else TOLERANCE_PERCENT
        return detect_regression(baseline, result, baseline.name, tolerance_percent)
    if spec.baseline:
        message = "spec.baseline names a run in a cluster. For a local run, pass --baseline FILE"
        return Regression(baseline=spec.baseline.task or "the last passing run", message=message)
    return None
