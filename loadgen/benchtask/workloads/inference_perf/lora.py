"""Translates `load.lora_traffic_split` to a mix, with a class for each adapter."""

import math
import re
from collections.abc import Sequence

from benchtask.spec.limits import MAX_CLASSES
from benchtask.spec.mix import CLASS_NAME_PATTERN, MAX_CLASS_NAME_LENGTH
from benchtask.spec.yaml_loader import Document
from benchtask.workloads.inference_perf.config import LoraSplit
from benchtask.workloads.inference_perf.data import Fields

_KEYS = ("load", "lora_traffic_split")


def translate_lora_splits(
    splits: Sequence[LoraSplit], workload: Fields, document: Document
) -> Fields:
    """Return the fields of `spec.workload`, in which each adapter gets a share of `workload`."""
    total = sum(entry.split for entry in splits)
    if not math.isclose(total, 1, abs_tol=1e-6):
        raise document.make_error(_KEYS, f"must add up to 1, not {total:g}")
    if "trace" in workload:
        raise document.make_error(
            _KEYS, "cannot divide a trace. Use a mix with a trace per adapter"
        )
    classes = [
        {
            "name": entry.name if _is_class_name(entry.name) else f"adapter-{number}",
            "model": entry.name,
            "weight": entry.split,
            "workload": workload,
        }
        for number, entry in enumerate(splits, 1)
        if entry.split
    ]
    if len(classes) > MAX_CLASSES:
        message = f"has {len(classes)} adapters, and a mix can have {MAX_CLASSES} classes"
        raise document.make_error(_KEYS, message)
    return {"mix": classes}


def _is_class_name(name: str) -> bool:
    return len(name) <= MAX_CLASS_NAME_LENGTH and bool(re.fullmatch(CLASS_NAME_PATTERN, name))
