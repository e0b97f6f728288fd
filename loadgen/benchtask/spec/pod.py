"""The settings of an instance's pod. A local run ignores them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from benchtask.spec.limits import ResourceName
from benchtask.spec.model import Model

CpuQuantity = Annotated[str, Field(max_length=16, pattern=r"^([0-9]+m|[0-9]+(\.[0-9]+)?)$")]
LabelString = Annotated[str, Field(max_length=317)]
Labels = Annotated[dict[str, LabelString], Field(max_length=32)]
KubernetesFields = dict[str, Any]
"""A part of a pod spec, which the API server validates when the operator creates the Job."""
KubernetesTerms = Annotated[list[KubernetesFields], Field(max_length=8)]


class Toleration(Model):
    key: LabelString | None = None
    """The taint's key. If unset, it matches every key."""
    operator: Literal["Equal", "Exists"] | None = None
    """Whether the value must match."""
    value: LabelString | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect. If unset, it matches every effect."""
    toleration_seconds: int | None = None
    """How long a NoExecute taint is tolerated."""


class PodAffinityRules(Model):
    required_during_scheduling_ignored_during_execution: KubernetesTerms | None = None
    """Pod affinity terms that must hold."""
    preferred_during_scheduling_ignored_during_execution: KubernetesTerms | None = None
    """Weighted pod affinity terms."""


class Affinity(Model):
    node_affinity: KubernetesFields | None = None
    """The nodes to run on."""
    pod_affinity: PodAffinityRules | None = None
    """The pods to run near."""
    pod_anti_affinity: PodAffinityRules | None = None
    """The pods to avoid, such as those of the target."""


class Pod(Model):
    """Each setting falls back to the chart's default."""

    cpu: CpuQuantity | None = None
    """The CPU request, as a string such as 500m or "1". The chart's default is 250m."""
    cpu_limit: CpuQuantity | None = None
    """A CPU limit. There is none by default, because throttling distorts timings."""
    node_selector: Labels | None = None
    """Labels that the node must have."""
    tolerations: Annotated[list[Toleration], Field(max_length=16)] | None = None
    """Taints to tolerate."""
    affinity: Affinity | None = None
    """Affinity rules, as in a pod spec. They are added to the operator's own."""
    topology_spread_constraints: KubernetesTerms | None = None
    """As in a pod spec. The default labelSelector matches the run's instances."""
    labels: Labels | None = None
    """Additional labels."""
    annotations: (
        Annotated[dict[str, Annotated[str, Field(max_length=2048)]], Field(max_length=32)] | None
    ) = None
    """Additional annotations."""
    service_account_name: ResourceName | None = None
    """An existing ServiceAccount. The default is one that the operator creates for the task."""
    image_pull_secrets: Annotated[list[ResourceName], Field(max_length=8)] | None = None
    """Names of Secrets to pull the image with."""
    priority_class_name: ResourceName | None = None
    """The PriorityClass."""
