"""An in-memory API server with scripted instances, for testing complete reconciles."""

import copy
import re
from itertools import count

from benchtask.coordinator.messages import Action, WorkerReport, WorkerState
from benchtask.errors import RunError
from benchtask.planning.plan import Plan, WorkloadPoint
from benchtask.results.status import TargetInfo, format_timestamp
from benchtask.spec.manifest import parse_spec
from benchtask.spec.task import KIND
from benchtask_operator.controller.context import ReconcileContext
from benchtask_operator.controller.reconciler import reconcile
from benchtask_operator.kube.client import (
    NO_RESPONSE,
    ApiError,
    KubernetesClient,
    QuotaExceededError,
)
from benchtask_operator.protocol import names, runs
from benchtask_operator.protocol.control_state import ControlState
from benchtask_operator.protocol.settings import Settings
from tests.operator.factories import make_task
from tests.support.results import simulate_step

MAX_RECONCILES = 50
STAGES = [{"concurrency": 1, "requests": 200}, {"concurrency": 2, "requests": 200}]


def matches_selector(labels, selector):
    for key, value in re.findall(r"([^,]+)=([^,]+)", selector):
        if labels.get(key) != value:
            return False
    exclusions = re.findall(r"([^,]+) notin \((.*)\)", selector)
    return all(labels.get(key) not in values.split(",") for key, values in exclusions)


class FakeCluster(KubernetesClient):
    """Implements the client methods that the reconciler calls, for a single namespace."""

    def __init__(self):
        self.objects = {}
        self.now = 1e9
        self.writes = []
        self.exhausted_quota_kinds = set()
        self.executed_steps = []
        self.rejected_kinds = set()
        self.crash_after_write_count = None
        self.generate_step_metrics = simulate_step
        self._uids = count()
        self.restart_operator()

    def restart_operator(self):
        self.context = ReconcileContext(
            api=self, settings=Settings(image="benchtask"), enqueue_task=lambda task_uid: None
        )

    def get_server_time(self):
        return self.now

    def _record_write(self, verb, kind, name):
        self.writes.append((verb, kind, name))
        if len(self.writes) == self.crash_after_write_count:
            self.restart_operator()
            raise ApiError(NO_RESPONSE, "The operator was killed after this write")

    async def get(self, kind, namespace, name):
        return copy.deepcopy(self.objects.get((kind, name)))

    async def list_objects(self, kind, namespace, selector="", **options):
        return [
            copy.deepcopy(body)
            for (object_kind, _), body in self.objects.items()
            if object_kind == kind and matches_selector(body["metadata"]["labels"], selector)
        ]

    async def create(self, body):
        if body["kind"] in self.rejected_kinds:
            raise RunError("Refused", "A policy denied the request")
        if body["kind"] in self.exhausted_quota_kinds:
            raise QuotaExceededError("Refused", "exceeded quota")
        key = (body["kind"], body["metadata"]["name"])
        metadata = body["metadata"] | {
            "uid": str(next(self._uids)),
            "creationTimestamp": format_timestamp(self.now),
        }
        self.objects.setdefault(key, body | {"metadata": metadata})
        self._record_write("create", *key)

    async def delete(self, kind, namespace, name):
        self.objects.pop((kind, name), None)
        self._record_write("delete", kind, name)

    async def patch_config_map(self, config_map, data):
        name = config_map["metadata"]["name"]
        stored_object = self.objects["ConfigMap", name]
        merged_data = stored_object["data"] | data
        stored_object["data"] = {key: value for key, value in merged_data.items() if value}
        self._record_write("patch", "ConfigMap", name)

    async def send_request(self, method, resource_path, headers=None, **options):
        if method == "PATCH":
            name = resource_path.rpartition("/")[2]
            self.objects["ConfigMap", name]["metadata"] |= options["body"]["metadata"]
        if resource_path.endswith("/status"):
            name = options["body"]["metadata"]["name"]
            self.objects[KIND, name]["status"] = copy.deepcopy(options["body"]["status"])
            self._record_write("update", KIND, name)

    def apply_task(self, name="task", **spec_overrides):
        previous_task = self.objects.get((KIND, name), {"metadata": {"generation": 0}})
        metadata = {
            "name": name,
            "uid": f"uid-{name}",
            "resourceVersion": "1",
            "generation": previous_task["metadata"]["generation"] + 1,
        }
        task, _ = make_task(metadata, **{"stages": STAGES} | spec_overrides)
        self.objects[KIND, name] = previous_task | task

    def get_status(self, name="task"):
        return runs.parse_status(self.objects[KIND, name])

    async def reconcile_task(self, name="task"):
        return await reconcile(self.context, self.objects[KIND, name])

    async def run_until_idle(self, name="task", timer_seconds=None):
        """Alternate reconciles and instance reports, and return the final status.

        A task that is requeued after `timer_seconds`, for its schedule, also counts as idle.
        """
        for _ in range(MAX_RECONCILES):
            try:
                if await self.reconcile_task(name) in (None, timer_seconds):
                    return self.get_status(name)
            except ApiError:
                pass
            self.execute_command(self.objects[KIND, name])
        raise AssertionError(f"The task is not idle after {MAX_RECONCILES} reconciles")

    def execute_command(self, task):
        """Write the report with which the run's only instance responds to the current command."""
        run = task.get("status", {}).get("run")
        if ("Job", names.get_job_name(task, run)) not in self.objects:
            return
        command = ControlState.from_config_map(
            self.objects["ConfigMap", names.get_control_name(task, run)]
        ).state.command
        match command.action:
            case Action.PREPARE:
                plan = Plan(
                    instance_count=1,
                    stages=parse_spec(task["spec"]).stages,
                    points=[WorkloadPoint(label="8 in, 4 out")],
                    targets=[TargetInfo(name="sim")],
                )
                report = WorkerReport(run=run, state=WorkerState.READY, plan=plan)
            case Action.SETUP_STEP:
                report = WorkerReport(
                    run=run, state=WorkerState.STEP_READY, step_number=command.step.number
                )
            case Action.RUN:
                metrics = self.generate_step_metrics(command.step)
                step_number = command.step.number
                report = WorkerReport(
                    run=run, state=WorkerState.DONE, step_number=step_number, metrics=metrics
                )
            case _:
                return
        config_map = self.objects["ConfigMap", names.get_report_name(task, run, 0)]
        data = {"report": report.model_dump_json(exclude_defaults=True)}
        if report.state == WorkerState.DONE and config_map.get("data") != data:
            self.executed_steps.append(report.step_number)
        config_map["data"] = data
