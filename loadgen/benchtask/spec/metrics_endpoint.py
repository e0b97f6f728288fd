"""A Prometheus endpoint that describes a target."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field, Strict

from benchtask.spec.limits import Url
from benchtask.spec.model import Model
from benchtask.spec.rules import ValidationRule
from benchtask.spec.source import require_http_url


class MetricsRole(StrEnum):
    SERVER = "server"
    PREFILL = "prefill"
    GATEWAY = "gateway"
    DCGM = "dcgm"


class MetricsEndpoint(Model):
    """A URL that serves Prometheus metrics about the target."""

    rules = (
        require_http_url("url"),
        ValidationRule(
            cel="!has(self.gpus) || (has(self.role) && self.role == 'dcgm')",
            message="gpus requires role: dcgm",
            predicate=lambda endpoint: endpoint.gpus is None or endpoint.role is MetricsRole.DCGM,
        ),
    )

    url: Url
    """The URL of the metrics, including the path."""
    role: Annotated[MetricsRole, Strict(False)] | None = None
    """server, the default, for a replica that completes requests; prefill; gateway; or dcgm."""
    gpus: (
        Annotated[list[Annotated[str, Field(max_length=64)]], Field(min_length=1, max_length=64)]
        | None
    ) = None
    """The indexes or UUIDs of the GPUs to count. The default is those of the target's pods."""
