"""Rejects settings that cannot work in the task's environment, before any file is fetched."""

from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from benchtask.errors import InvalidInputError
from benchtask.spec.field_path import FieldPath
from benchtask.spec.mix import RequestClass
from benchtask.spec.source import (
    Credential,
    GitFile,
    HubModel,
    PvcFile,
    SecretFile,
    Source,
    SourceKind,
)
from benchtask.spec.target import Target
from benchtask.spec.task import Spec, find_models

_CLUSTER_ONLY_TARGET_MESSAGE = "works only in a cluster. Give the server's address with --url"
_RESERVED_BODY_FIELD_HINTS = {
    "model": "use target.model",
    "stream": "use target.stream",
    "prompt": "the workload generates the prompts",
    "messages": "the workload generates the prompts",
}


def validate_for_environment(spec: Spec, in_cluster: bool) -> None:
    """Raise InvalidInputError with one line for each field that cannot work in this environment."""
    if in_cluster:
        errors = [*_find_common_errors(spec), *_find_cluster_errors(spec)]
    else:
        spec = spec.replace(records=None)  # A local run ignores this field.
        errors = [*_find_common_errors(spec), *_find_local_errors(spec)]
    if errors:
        raise InvalidInputError("\n".join(errors))


def _find_common_errors(spec: Spec) -> Iterator[str]:
    for field_path, source in find_models(Source, spec):
        is_tokenizer = spec.get_source_kind(source) is SourceKind.TOKENIZER
        if source.hub and source.hub.model and not is_tokenizer:
            yield f"{field_path}.hub: only a tokenizer can come from a model. Set dataset and path"
    sets_output_length = any(
        workload.always_sets_output_length for workload in spec.workload.class_workloads
    )
    for field_path, target in find_models(Target, spec):
        yield from _find_body_errors(field_path, target.extra_body or {}, sets_output_length)
    for field_path, request_class in find_models(RequestClass, spec):
        yield from _find_body_errors(
            field_path,
            request_class.extra_body or {},
            request_class.workload.always_sets_output_length,
        )
    paths = [(field_path, file.path) for field_path, file in find_models(PvcFile, spec)]
    paths += [(field_path, file.path) for field_path, file in find_models(GitFile, spec)]
    paths += [(field_path, hub.path) for field_path, hub in find_models(HubModel, spec) if hub.path]
    for field_path, path in paths:
        if ".." in PurePosixPath(path).parts or not path.isprintable():
            yield f"{field_path}.path: expected a printable path from the root, with no `..`"


def _find_body_errors(
    field_path: FieldPath, extra_body: Collection[str], sets_output_length: bool
) -> Iterator[str]:
    for key, hint in _RESERVED_BODY_FIELD_HINTS.items():
        if key in extra_body:
            yield f"{field_path}.extraBody.{key}: {hint}"
    for key in ("max_tokens", "max_completion_tokens", "max_output_tokens"):
        if sets_output_length and key in extra_body:
            yield f"{field_path}.extraBody.{key}: the workload's outputTokens sets the length"


def _find_cluster_errors(spec: Spec) -> Iterator[str]:
    if spec.export and spec.export.path:
        yield "spec.export.path: a pod cannot write local files. Use s3 or pvc"
    for field_path, source in find_models(Source, spec):
        if source.path:
            is_tokenizer = spec.get_source_kind(source) is SourceKind.TOKENIZER
            alternatives = "hub, pvc or url" if is_tokenizer else "configMap, pvc or url"
            yield (
                f"{field_path}.path: a pod cannot read local files. Use {alternatives}, "
                "or upload the file with `kubectl benchtask run`"
            )
    for field_path, credential in find_models(Credential, spec):
        if not credential.secret:
            yield (
                f"{field_path}.env: works only in a local run. "
                "Add `secret: {name: ..., key: ...}`"
            )
    for field_path, file in find_models(SecretFile, spec):
        if not file.secret:
            yield (
                f"{field_path}.path: works only in a local run. "
                "Add `secret: {name: ..., key: ...}`"
            )


def _find_local_errors(spec: Spec) -> Iterator[str]:
    if spec.export and spec.export.pvc:
        yield "spec.export.pvc: works only in a cluster. Use s3 or path"
    for field_path, file in find_models(SecretFile, spec):
        if not file.path:
            yield f"{field_path}.secret: works only in a cluster. Add `path: FILE`"
    for field_path, source in find_models(Source, spec):
        if source.config_map or source.pvc:
            field_name = "pvc" if source.pvc else "configMap"
            yield f"{field_path}.{field_name}: works only in a cluster. Use path, url or git"
    for field_path, target in find_models(Target, spec):
        if target.inference_service:
            yield f"{field_path}.inferenceService: {_CLUSTER_ONLY_TARGET_MESSAGE}"
        if target.llm_inference_service:
            yield f"{field_path}.llmInferenceService: {_CLUSTER_ONLY_TARGET_MESSAGE}"
        if target.service_account_token:
            yield (
                f"{field_path}.serviceAccountToken: works only in a cluster. Give the server's "
                "address with --url and, if it requires a token, use `apiKey: {env: VARIABLE}`"
            )
