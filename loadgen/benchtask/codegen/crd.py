"""Builds the CustomResourceDefinition from the models."""

from typing import Any

from pydantic import BaseModel

from benchtask.codegen.schema import build_structural_schema, strip_constraints, strip_descriptions
from benchtask.spec.manifest import BenchmarkTask
from benchtask.spec.task import GROUP, KIND, PLURAL, VERSION

_PRINTER_COLUMNS = (
    ("Phase", "string", ".status.phase"),
    ("Ready", "string", '.status.conditions[?(@.type=="Ready")].status'),
    ("Step", "string", ".status.progress.stepOfTotal"),
    ("Percent", "integer", ".status.progress.percent"),
    ("Reason", "string", ".status.reason"),
    ("Result", "string", ".status.headline"),
    ("Age", "date", ".metadata.creationTimestamp"),
)


def build_crd(status_model: type[BaseModel]) -> dict[str, Any]:
    task_schema = build_structural_schema(BenchmarkTask)
    # `kubectl apply` copies the CRD into an annotation, which is limited to 256 KiB.
    mix_schema = task_schema["properties"]["spec"]["properties"]["workload"]["properties"]["mix"]
    class_fields = mix_schema["items"]["properties"]
    class_fields["workload"] = strip_descriptions(class_fields["workload"]) | {
        "description": "As spec.workload, without inferencePerf and mix."
    }
    status_schema = strip_constraints(build_structural_schema(status_model))
    # Flux treats a resource without a status as healthy, so a new task needs a default status.
    status_schema["default"] = {"observedGeneration": -1}
    status_schema["properties"]["observedGeneration"]["default"] = -1
    task_schema["properties"] |= {"metadata": {"type": "object"}, "status": status_schema}
    task_schema["required"] = ["spec"]
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": column_type, "jsonPath": path}
            for name, column_type, path in _PRINTER_COLUMNS
        ],
        "schema": {"openAPIV3Schema": task_schema},
    }
    names = {"kind": KIND, "plural": PLURAL, "singular": KIND.lower(), "shortNames": ["bt"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{PLURAL}.{GROUP}"},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }
