"""Builds the CRD's structural schema and the JSON Schema for editors from the models."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from benchtask.spec.manifest import BenchmarkTask
from benchtask.spec.task import API_VERSION, KIND

Schema = dict[str, Any]

VALIDATIONS_KEY = "x-kubernetes-validations"
PRESERVE_UNKNOWN_FIELDS_KEY = "x-kubernetes-preserve-unknown-fields"
_ANY_OBJECT: Schema = {"type": "object", "additionalProperties": True}
_UNCONSTRAINED_KEYS = {
    "type",
    "description",
    "properties",
    "items",
    "additionalProperties",
    PRESERVE_UNKNOWN_FIELDS_KEY,
}


def _map_children(node: Schema, transform: Callable[[Schema], Schema]) -> Schema:
    transformed_node = dict(node)
    if "properties" in node:
        transformed_node["properties"] = {
            name: transform(child) for name, child in node["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            transformed_node[key] = transform(node[key])
    return transformed_node


def _build_inlined_schema(model: type[BaseModel]) -> Schema:
    """Return the model's JSON Schema without references, null types or titles."""
    root = model.model_json_schema()
    definitions = root.pop("$defs", {})

    def inline_node(node: Schema, ancestors: frozenset[str] = frozenset()) -> Schema:
        node = dict(node)
        if "anyOf" in node:
            choices = [choice for choice in node.pop("anyOf") if choice != {"type": "null"}]
            if len(choices) > 1:
                raise TypeError(f"a structural schema cannot contain the union {choices}")
            node = choices[0] | node
        if "$ref" in node:
            name = node.pop("$ref").rpartition("/")[2]
            # A structural schema cannot be recursive, so a model within itself is any object.
            node = (_ANY_OBJECT if name in ancestors else definitions[name]) | node
            ancestors |= {name}
        if "const" in node:
            node["enum"] = [node.pop("const")]
        if "description" in node:
            node["description"] = " ".join(node["description"].split())
        filtered_node = {
            key: value for key, value in node.items() if key != "title" and value is not None
        }
        return _map_children(filtered_node, lambda child: inline_node(child, ancestors))

    return inline_node(root)


def _to_structural_schema(node: Schema) -> Schema:
    node = _map_children(node, _to_structural_schema)
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in node:
            node[bound] = node[exclusive]
            node[exclusive] = True
    if isinstance(node.get("additionalProperties"), bool) and node.pop("additionalProperties"):
        node[PRESERVE_UNKNOWN_FIELDS_KEY] = True
    return node


def build_structural_schema(model: type[BaseModel]) -> Schema:
    return _to_structural_schema(_build_inlined_schema(model))


def strip_constraints(node: Schema) -> Schema:
    """Keep only types and descriptions, so that no constraint can reject a measured value."""
    return _map_children(
        {key: value for key, value in node.items() if key in _UNCONSTRAINED_KEYS}, strip_constraints
    )


def strip_descriptions(node: Schema) -> Schema:
    return _map_children(
        {key: value for key, value in node.items() if key != "description"}, strip_descriptions
    )


def _to_editor_schema(node: Schema) -> Schema:
    """Append each rule's message to the description, because editors cannot evaluate CEL."""
    node = _map_children(node, _to_editor_schema)
    if rules := node.pop(VALIDATIONS_KEY, None):
        messages = "; ".join(rule["message"] for rule in rules)
        node["description"] = f"{node.get('description', '')} Rules: {messages}.".strip()
    return node


def build_editor_schema() -> Schema:
    schema = _to_editor_schema(_build_inlined_schema(BenchmarkTask))
    fields = schema["properties"]
    fields |= {"apiVersion": {"enum": [API_VERSION]}, "kind": {"enum": [KIND]}}
    fields["status"] = {"type": "object", "description": "Written by the operator."}
    del fields["metadata"]["additionalProperties"]
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": KIND} | schema
