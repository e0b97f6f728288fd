"""The base class of the spec, the status and all stored types."""

from typing import Any, ClassVar, Self, get_args

from pydantic import BaseModel, ConfigDict, model_validator

from benchtask.spec.rules import ValidationRule


def to_camel(name: str) -> str:
    """Convert `name` to camelCase. pydantic's converter would turn e2e_ms into e2EMs."""
    first_word, *other_words = name.split("_")
    return first_word + "".join(word.capitalize() for word in other_words)


def _export_rules(schema: dict[str, Any], model: type[Model]) -> None:
    if model.rules:
        schema["x-kubernetes-validations"] = [
            {"rule": rule.cel, "message": rule.message} for rule in model.rules
        ]


class Model(BaseModel):
    """An immutable model with camelCase JSON keys and the API server's strict type checks."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        allow_inf_nan=False,
        defer_build=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        json_schema_extra=_export_rules,
        serialize_by_alias=True,
        strict=True,
        use_attribute_docstrings=True,
        validate_by_name=True,
    )
    rules: ClassVar[tuple[ValidationRule, ...]] = ()

    @model_validator(mode="after")
    def _validate_rules(self) -> Self:
        for rule in self.rules:
            if not rule.predicate(self):
                raise ValueError(rule.message)
        return self

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form of the model. Fields that are None are omitted."""
        return self.model_dump(mode="json", exclude_none=True)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with `changes`, whose values are not validated.

        Raises TypeError for an unknown field name, which `model_copy` would accept silently.
        """
        fields = self.__pydantic_fields__
        if not changes.keys() <= fields.keys():
            unknown_names = ", ".join(sorted(changes.keys() - fields.keys()))
            raise TypeError(f"{type(self).__name__} has no field named {unknown_names}")
        return self.model_copy(update=changes)


def find_model_class(annotation: Any) -> type[BaseModel] | None:
    """Return the model class within an annotation such as `list[Stage] | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(find_model_class, get_args(annotation))), None)
