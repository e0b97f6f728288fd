"""The rules for which workloads and limits work with which API."""

from collections.abc import Callable, Collection
from typing import Any

from benchtask.spec.latency import USER_SPEED_KEY, LatencyMetric
from benchtask.spec.rules import ValidationRule
from benchtask.spec.target import ApiType

_POOLING_APIS = tuple(api for api in ApiType if not api.generates_tokens)
_OWNER = "OWNER"
"""In a CEL template, the object with the `workload` and the `slo`: the spec or a class."""


def _require_for_apis(
    apis: Collection[ApiType],
    *,
    message: str,
    cel_template: str,
    predicate: Callable[[Any, Any], bool],
    is_negated: bool = False,
) -> ValidationRule:
    """Return a rule for each workload that is sent to one of `apis` or, if negated, to another.

    `predicate` takes the spec and the owner of the workload.
    """

    def build_api_test(name: str) -> str:
        test = f"(has({name}.api) && {name}.api in {[api.value for api in apis]})"
        return f"!{test}" if is_negated else test

    def check_spec(spec: Any) -> bool:
        owners = [(request_class, request_class.api) for request_class in spec.workload.mix or ()]
        return all(
            predicate(spec, owner)
            for owner, class_api in owners or [(spec, None)]
            for target in spec.all_targets
            if ((class_api or target.api) in apis) != is_negated
        )

    target_test = (
        f"(has(self.target) && {build_api_test('self.target')}"
        f" || has(self.targets) && self.targets.exists(t, {build_api_test('t')}))"
    )
    cel = (
        f"has(self.workload.mix) ? self.workload.mix.all(c,"
        f" !(has(c.api) ? {build_api_test('c')} : {target_test})"
        f" || ({cel_template.replace(_OWNER, 'c')}))"
        f" : !{target_test} || ({cel_template.replace(_OWNER, 'self')})"
    )
    return ValidationRule(message, cel, check_spec)


def _build_absence_test(parent: str, names: Collection[str]) -> str:
    return f"!(has({parent}) && ({' || '.join(f'has({parent}.{name})' for name in names)}))"


def _generates_nothing(_spec: Any, owner: Any) -> bool:
    if points := owner.workload.fixed_length:
        return not any(point.has_output_length for point in points)
    dataset = owner.workload.dataset
    return bool(
        dataset
        and not dataset.output_tokens
        and not dataset.sessions
        and not dataset.expected_column
    )


_TOKEN_SLO_FIELDS = [
    *(metric.value for metric in LatencyMetric if metric is not LatencyMetric.E2E),
    USER_SPEED_KEY,
]
_TOKEN_GOODPUT_FIELDS = ["ttftMs", "tpotMs", "meanItlMs", "e2ePerTokenMs"]


def _limits_only_e2e(spec: Any, owner: Any) -> bool:
    limits = (spec.slo, owner.slo, spec.goodput)
    names = {name for limit in limits if limit is not None for name in limit.to_dict()}
    return names.isdisjoint(_TOKEN_SLO_FIELDS + _TOKEN_GOODPUT_FIELDS)


def _has_documents_column(_spec: Any, owner: Any) -> bool:
    return bool(owner.workload.dataset and owner.workload.dataset.documents_column)


API_RULES = (
    _require_for_apis(
        _POOLING_APIS,
        is_negated=True,
        message="unless api is embeddings or rerank, each fixedLength point needs outputTokens or "
        "outputDistribution, and takes no batchSize",
        cel_template="!has(OWNER.workload.fixedLength) || OWNER.workload.fixedLength.all(p,"
        " (has(p.outputTokens) || has(p.outputDistribution)) && !has(p.batchSize))",
        predicate=lambda _spec, owner: all(
            point.has_output_length and not point.batch_size
            for point in owner.workload.fixed_length or ()
        ),
    ),
    _require_for_apis(
        _POOLING_APIS,
        message="embeddings and rerank generate no tokens: use a fixedLength or dataset workload, "
        "with no output length and no sessions or expectedColumn",
        cel_template="has(OWNER.workload.fixedLength) ? OWNER.workload.fixedLength.all(p,"
        " !has(p.outputTokens) && !has(p.outputDistribution))"
        " : has(OWNER.workload.dataset) && !has(OWNER.workload.dataset.outputTokens)"
        " && !has(OWNER.workload.dataset.expectedColumn)"
        " && !(has(OWNER.workload.dataset.sessions) && OWNER.workload.dataset.sessions)",
        predicate=_generates_nothing,
    ),
    _require_for_apis(
        _POOLING_APIS,
        message="embeddings and rerank have only an E2E latency: limit slo.e2e or goodput.e2eMs, "
        "and in a mix put other limits in the slo of another class",
        cel_template=" && ".join(
            (
                _build_absence_test("self.slo", _TOKEN_SLO_FIELDS),
                _build_absence_test("OWNER.slo", _TOKEN_SLO_FIELDS),
                _build_absence_test("self.goodput", _TOKEN_GOODPUT_FIELDS),
            )
        ),
        predicate=_limits_only_e2e,
    ),
    _require_for_apis(
        [api for api in ApiType if not api.accepts_messages],
        message="images work only with the chat, responses and messages APIs",
        cel_template="!has(OWNER.workload.fixedLength)"
        " || OWNER.workload.fixedLength.all(p, !has(p.images))",
        predicate=lambda _spec, owner: not owner.workload.has_generated_images,
    ),
    _require_for_apis(
        [ApiType.RERANK],
        message="for the rerank API, a dataset needs documentsColumn",
        cel_template="!has(OWNER.workload.dataset) || has(OWNER.workload.dataset.documentsColumn)",
        predicate=lambda spec, owner: (
            not owner.workload.dataset or _has_documents_column(spec, owner)
        ),
    ),
    _require_for_apis(
        [ApiType.RERANK],
        is_negated=True,
        message="dataset.documentsColumn works only with the rerank API",
        cel_template="!has(OWNER.workload.dataset) || !has(OWNER.workload.dataset.documentsColumn)",
        predicate=lambda spec, owner: not _has_documents_column(spec, owner),
    ),
)
