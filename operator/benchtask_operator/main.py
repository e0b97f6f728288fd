"""`benchtask-operator`: the commands that the operator's pod and the instance pods run."""

import argparse
import asyncio
import logging
import sys
from pathlib import Path

# Each command imports only its own modules, because an instance can have as little as 50m of CPU.
lazy from benchtask_operator.ca_bundle import install_ca_bundle
lazy from benchtask_operator.controller.manager import run_operator
lazy from benchtask_operator.instance.exporter import run_exporter
lazy from benchtask_operator.instance.logs import TERMINATION_LOG_PATH
lazy from benchtask_operator.instance.runner import run_pod
lazy from benchtask_operator.protocol.export_state import EXPORT_MOUNT_PATH, STEPS_MOUNT_ROOT


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchtask-operator", description=__doc__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    subparsers.add_parser("run", help="Run the operator.")
    subparsers.add_parser("check", help="Check that the CRD and the operator's roles exist.")
    subparsers.add_parser("export", help="Upload a run that has ended.")
    instance_parser = subparsers.add_parser("instance", help="Run one load generator of a run.")
    for name in ("namespace", "task", "run"):
        instance_parser.add_argument(name)
    instance_parser.add_argument("heartbeat_timeout_seconds", type=int)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("benchtask_operator").setLevel(logging.INFO)
    install_ca_bundle()

    if arguments.command == "export":
        sys.exit(
            run_exporter(Path(EXPORT_MOUNT_PATH), Path(STEPS_MOUNT_ROOT), TERMINATION_LOG_PATH)
        )
    if arguments.command == "instance":
        exit_code = run_pod(
            arguments.namespace, arguments.task, arguments.run, arguments.heartbeat_timeout_seconds
        )
        sys.exit(exit_code)
    sys.exit(asyncio.run(run_operator(check_only=arguments.command == "check")))
