"""The API and the context length that a dataset requires of its targets."""

from collections.abc import Iterator

from tokenizers import CompiledTokenizer

from benchtask.errors import InvalidInputError
from benchtask.spec.target import ApiType, Target
from benchtask.workloads.dataset.loaded_dataset import LoadedDataset
from benchtask.workloads.tokenizer import count_tokens
from benchtask.workloads.workload import ContextRequirement

MAX_TOKENIZED_CHARACTERS = 2_000_000


def select_api(dataset: LoadedDataset, targets: list[Target]) -> ApiType:
    """Return the default API. Raises InvalidInputError if a target's API rejects a row."""
    match list(dataset.first_rows_by_api.values()):
        case [first_row, conflicting_row, *_]:
            raise InvalidInputError(
                f"{dataset.format_error_prefix(conflicting_row)}: "
                f"found a {conflicting_row.api} request, "
                f"expected {first_row.api} as on {dataset.format_location(first_row)}. "
                "A task calls one API, so split the file"
            )
    for api, row in dataset.first_rows_by_api.items():
        for target in targets:
            is_convertible = api is ApiType.CHAT and target.api and target.api.accepts_messages
            if target.api not in (None, api) and not is_convertible:
                raise InvalidInputError(
                    f"{dataset.format_error_prefix(row)}: found a request for the {api} API, but "
                    f"target {target.display_name} has `api: {target.api}`. "
                    f"Remove that field, or set `api: {api}`"
                )
    return next(iter(dataset.first_rows_by_api), ApiType.CHAT)


def find_context_requirements(
    dataset: LoadedDataset, tokenizer: CompiledTokenizer
) -> list[ContextRequirement]:
    """Return the requirements of the rows with the maximum input and total token counts.

    Only the largest rows by bytes are tokenized, so the cost does not grow with the file.
    """
    requirements: dict[int, ContextRequirement] = {}
    remaining_characters = MAX_TOKENIZED_CHARACTERS
    for _, index in sorted(dataset.largest_rows, reverse=True):
        row = dataset.rows[index]
        texts = list(_iter_texts(row.build_prompt()))
        if texts:
            token_count = sum(count_tokens(tokenizer, text) for text in texts)
        else:  # The prompt is a list of token ids.
            token_count = len(row.prompt)
        # A response with no forced length still takes one token of the context.
        output_tokens = row.output_tokens or 1
        history_tokens = output_tokens * (row.turn_count - 1)
        requirements[index] = ContextRequirement(
            dataset.format_location(row), token_count + history_tokens, output_tokens
        )
        remaining_characters -= sum(map(len, texts))
        if remaining_characters < 0:
            break
    max_input_index = max(requirements, key=lambda index: requirements[index].input_tokens)
    max_total_index = max(
        requirements,
        key=lambda index: requirements[index].input_tokens + requirements[index].output_tokens,
    )
    return [requirements[index] for index in sorted({max_input_index, max_total_index})]


def _iter_texts(part: object) -> Iterator[str]:
    match part:
        case str():
            yield part
        case list():
            for item in part:
                yield from _iter_texts(item)
        case {"content": content} | {"text": content}:
            yield from _iter_texts(content)
