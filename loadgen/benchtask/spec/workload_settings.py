"""The base class of the settings of each workload type."""

from collections.abc import Mapping
from typing import Any, ClassVar

from benchtask.spec.model import Model


class WorkloadSettings(Model):
    """The base of each workload type's settings. It declares what other layers need to know."""

    always_sets_output_length: ClassVar[bool] = True
    """Whether `target.extraBody` must not set a maximum output length."""
    label_omits_settings: ClassVar[bool] = False
    """Whether different loads can have one label, so that only the workload key separates them."""
    load_fields: ClassVar[tuple[str, ...]] = ()
    """The JSON keys of the fields that change the load even if two workloads match."""

    @classmethod
    def has_history(cls, _stored_settings: Mapping[str, Any]) -> bool:
        """Return whether prompts have a history that is truncated to the context limit.

        The settings are in their JSON form, because a stored spec may be invalid in this release.
        """
        return False
