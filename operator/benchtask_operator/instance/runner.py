"""The program of a load generator pod.

It forks the instance before it imports the Kubernetes client, so that the processes which measure
do not contain the client.
"""

import asyncio
import functools
import logging
import multiprocessing
import os
import socket
import sys
import traceback
from multiprocessing.connection import Connection

from benchtask.errors import RunError
from benchtask.worker.instance import run_instance
from benchtask.worker.processes import start_processes, stop_processes
from benchtask_operator.instance import logs
from benchtask_operator.instance.storage import InstanceStorage
lazy from benchtask_operator.instance.relay import relay_run

LOG_FLUSH_TIMEOUT_SECONDS = 1


def run_pod(namespace: str, task_name: str, run_id: str, heartbeat_timeout_seconds: int) -> int:
    """Return the exit code. The operator copies the termination log into the task's status."""
    log_reader, log_writer = os.pipe()
    config_receiver, config_sender = multiprocessing.Pipe(duplex=False)
    program = functools.partial(_run_configured_instance, config_receiver, log_writer)
    [instance] = start_processes([program], parent_handles=[config_sender])
    config_receiver.close()
    os.close(log_writer)
    logs.register_secret_variables()
    logging.getLogger().addHandler(logs.TailHandler(logs.TERMINATION_LOG_PATH))
    log_forwarder = logs.start_log_forwarder(log_reader)
    storage = InstanceStorage()
    try:
        return asyncio.run(
            relay_run(
                instance,
                config_sender,
                storage,
                namespace=namespace,
                task_name=task_name,
                run_id=run_id,
                heartbeat_timeout_seconds=heartbeat_timeout_seconds,
            )
        )
    except RunError as error:
        error_text = str(error)
    except Exception:
        error_text = traceback.format_exc()
    finally:
        config_sender.close()
        stop_processes([instance])
        storage.upload_records()
        log_forwarder.join(LOG_FLUSH_TIMEOUT_SECONDS)
    logs.log_lines(error_text)  # The status message quotes the last line.
    return 1


def _run_configured_instance(
    config_receiver: Connection, log_writer: int, control_socket: socket.socket
) -> None:
    os.dup2(log_writer, sys.stderr.fileno())
    try:
        config = config_receiver.recv()
    except EOFError:  # The run ended before the pod had read its task.
        return
    run_instance(config, control_socket)
