"""Imported once by the fork server of `run_cli`, so that each command skips this work."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # A process with threads must not fork.

import httpcore  # noqa: F401
import typer.main

import benchtask.cli.main
import benchtask.cli.task_loader
import benchtask.local.run
import benchtask.reports.html
import benchtask.reports.terminal
from benchtask.spec.model import Model


def _build_validators(base):
    for model in base.__subclasses__():
        model.model_rebuild()
        _build_validators(model)


_build_validators(Model)
typer.main.get_command(benchtask.cli.main.app)  # This fills the caches of `re` and `typing`.
