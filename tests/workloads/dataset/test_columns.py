"""Tests row formats, templates, request columns, and the columns that are not sent."""

import json

import pytest

from benchtask.errors import InvalidInputError
from tests.support.dataset_writers import format_csv
from tests.support.datasets import take_dataset_requests

LONG_TEXT = "The pump in bay 2 was replaced."
SYSTEM_MESSAGE = {"role": "system", "content": "s"}
USER_MESSAGE = {"role": "user", "content": "it's\na 'b' \"c\" } {"}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"instruction": "a", "context": "b", "response": "x"}, "a\n\nb"),
        ({"Instruction": "a", "Input": 0}, "a\n\n0"),
        ({"question": "a", "answer": "x", "turns": 3}, "a"),
        ({"question": "b", "context": "a"}, "a\n\nb"),
        ({"prompt": "a", "question": "x"}, "a"),
        ({"input": [SYSTEM_MESSAGE, USER_MESSAGE]}, [SYSTEM_MESSAGE, USER_MESSAGE]),
        ({"conversation": [SYSTEM_MESSAGE, USER_MESSAGE]}, [SYSTEM_MESSAGE, USER_MESSAGE]),
        ({"messages": repr([SYSTEM_MESSAGE, USER_MESSAGE])}, [SYSTEM_MESSAGE, USER_MESSAGE]),
        ({"prompt": f"[{SYSTEM_MESSAGE!r}\n {USER_MESSAGE!r}]"}, [SYSTEM_MESSAGE, USER_MESSAGE]),
        ({"turns": "['a' 'b']"}, [{"role": "user", "content": "a"}]),
    ],
)
def test_row_format_produces_expected_prompt(resolve_dataset, row, expected):
    assert take_dataset_requests(resolve_dataset([row]))[0].prompt == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"instruction": "", "input": "private"}, "expected a prompt in instruction"),
        ({"prompt": "", "question": "private"}, "expected a prompt in prompt"),
        ({"question": "a", "context": ["private"]}, "expected text in context, found a list"),
        ({"messages": "[{'role': 'user', 'content': 'private"}, "truncated or malformed value$"),
        ({"turns": ["private", 5]}, "item 2 of turns"),
        ({"prompt": "a", "tools": "private"}, "tool definitions in tools"),
        ({"prompt": "a", "temperature": "private"}, "a finite number in temperature"),
        ({"prompt": "a", "min_tokens": "0,500"}, "an integer .* in min_tokens, found 0,500"),
        ({"prompt": "a", "max_tokens": 1, "max_new_tokens": 2}, "different values for max_tokens"),
        ({"document": "private", "query": "b"}, "found document, query.*dataset.template"),
    ],
)
def test_invalid_column_error_omits_row_text(resolve_dataset, row, message):
    with pytest.raises(InvalidInputError, match=f"^data, line 1: .*{message}") as error:
        resolve_dataset([row])
    assert "private" not in str(error.value)


def test_parallel_tool_calls_are_paired_with_results(resolve_dataset):
    calls = json.dumps([{"name": "f", "arguments": {"x": number}} for number in (1, 2)])
    turns = [("human", "a"), ("function_call", calls), ("observation", '["b", "c"]'), ("GPT ", "d")]
    row = {"conversations": [{"from": speaker, "value": text} for speaker, text in turns]}
    _, assistant_message, *results = take_dataset_requests(resolve_dataset([row]))[0].prompt
    call_ids = [call["id"] for call in assistant_message["tool_calls"]]
    assert len(set(call_ids)) == 2
    assert [(result["tool_call_id"], result["content"]) for result in results] == list(
        zip(call_ids, "bc", strict=True)
    )


def test_request_columns_are_equal_in_csv_and_json(resolve_dataset):
    params = {"stop": ["a", "b"], "response_format": {"type": "json_object"}, "top_p": 0.5}
    params |= {"seed": 2**53 + 1, "parallel_tool_calls": False, "tool_choice": "auto"}
    row = {"prompt": "a", "System Prompt": "s", "max_new_tokens": 5} | params
    for content in ([row], format_csv([row])):
        (request,) = take_dataset_requests(resolve_dataset(content))
        assert request.extra_body == params | {"max_tokens": 5}
        assert request.prompt == [SYSTEM_MESSAGE, {"role": "user", "content": "a"}]


@pytest.mark.parametrize(
    "text", ["12000", "12000.0", "12,000", "12,000.00", "12 000", "12\u202f000,00", " 12'000 "]
)
def test_integer_columns_accept_thousands_separators(resolve_dataset, text):
    parameters = ("min_tokens", "top_k", "seed")
    row = {"prompt": "a"} | dict.fromkeys(("output_tokens", *parameters), text)
    [request] = take_dataset_requests(resolve_dataset(format_csv([row])))
    assert (request.output_tokens, request.extra_body) == (12000, dict.fromkeys(parameters, 12000))


def test_template_substitutes_each_column_once(resolve_dataset):
    row = {"Doc Text": "{query} \\1", "query": "q", "choices": ["é", "b"], "hint": None}
    template = '{doc_text}|{query}{hint}|{choices}|{{query}}|{"a": {"b": 1}}'
    resolved_task = resolve_dataset([row], template=template)
    assert (
        take_dataset_requests(resolved_task)[0].prompt
        == '{query} \\1|q|["é", "b"]|{query}|{"a": {"b": 1}}'
    )
    assert resolved_task.plan.warnings == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"template": "{{prompt}}"}, "template: found no column"),
        ({"template": "{prompt} {typo}"}, "template: no row of data has a column named typo"),
        ({"template": "{blank}"}, "line 1: expected a value in a column"),
        ({"recordColumns": ["typo"]}, "recordColumns: .* named typo. .* has prompt, blank"),
    ],
)
def test_setting_with_unknown_column_is_rejected(resolve_dataset, settings, message):
    with pytest.raises(InvalidInputError, match=message):
        resolve_dataset([{"prompt": "a", "blank": ""}], **settings)


def test_record_columns_are_attached_to_requests(resolve_dataset):
    rows = [{"prompt": "a"}, {"prompt": "b", "Answer": [2], "topic": "c"}]
    requests = take_dataset_requests(resolve_dataset(rows, recordColumns=["answer"]))
    assert [request.columns for request in requests] == [{}, {"answer": [2]}]


def test_warning_lists_unsent_columns_with_substantial_text(resolve_dataset):
    rows = [
        {"prompt": "a", "topic": "short", "id": LONG_TEXT, "passage": ""},
        {"prompt": "a", "passage": LONG_TEXT, "audio": "a.wav", "seed": LONG_TEXT},
        {"messages": [SYSTEM_MESSAGE, USER_MESSAGE], "system": "other"},
    ]
    (warning,) = resolve_dataset(rows).plan.warnings
    assert "not sent: audio, passage, seed, system." in warning
    (warning,) = resolve_dataset([{"input": "a", "context": "b"}], column="input").plan.warnings
    assert "not sent: context." in warning


def test_row_model_applies_only_without_a_target_model(resolve_dataset):
    rows = [{"prompt": "a", "model": "m2"}, {"body": {"messages": [USER_MESSAGE], "model": "m1"}}]
    resolved_task = resolve_dataset(rows)
    assert (resolved_task.row_models, resolved_task.plan.warnings) == (["m1", "m2"], [])
    assert [request.extra_body for request in take_dataset_requests(resolved_task)] == [
        {"model": "m2"},
        {"model": "m1"},
    ]
    assert [request.extra_body for request in take_dataset_requests(resolved_task, model="m1")] == [
        None,
        None,
    ]
    assert "replaced by the model of target" in resolve_dataset(rows, model="m1").plan.warnings[0]
    assert resolve_dataset(rows[1:], model="m1").plan.warnings == []


def test_key_changes_with_everything_that_affects_the_load(resolve_dataset):
    def get_key(columns=None, **settings):
        return (
            resolve_dataset([{"prompt": "a"} | (columns or {}), {"prompt": "b"}], **settings)
            .plan.points[0]
            .key
        )

    columns = {"prompt": "c", "output_tokens": 8, "max_tokens": 8, "system": "s", "model": "m"}
    keys = [get_key(), get_key(shuffle=True), get_key(cacheSalt=False), get_key(outputTokens=8)]
    keys += [get_key({name: value}) for name, value in columns.items()]
    assert len(set(keys)) == len(keys)
    assert get_key({"id": 5, "note": "x"}, recordColumns=["note"]) == get_key()


LABEL_ROWS = [
    {"prompt": "é", "system": "s", "temperature": 1},
    {"messages": [USER_MESSAGE, USER_MESSAGE]},
    {"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]},
    {"body": {"model": "m", "messages": [SYSTEM_MESSAGE, USER_MESSAGE]}},
]


def test_label_checksum_equals_that_of_release_0_1(resolve_dataset):
    assert (
        resolve_dataset(LABEL_ROWS, outputTokens=9).plan.points[0].label
        == "dataset 49a1439e, 4 rows / 9 out, with request columns, with sessions"
    )


@pytest.mark.parametrize(
    ("columns", "expected_suffix"),
    [
        ({"id": 5, "note": "x"}, ""),
        ({"system": "s"}, ", with request columns"),
        ({"max_tokens": 8}, ", with request columns"),
        ({"model": "other"}, ", with row models"),
    ],
)
def test_label_differs_from_release_0_1_if_load_differs(resolve_dataset, columns, expected_suffix):
    batch_row = {"body": {"model": "m", "messages": [USER_MESSAGE], "top_p": 0.5}}
    [point] = resolve_dataset([{"prompt": "a"} | columns, batch_row]).plan.points
    assert point.label.endswith(f", 2 rows{expected_suffix}")


def test_timestamps_are_reported_as_not_replayed(resolve_dataset):
    plan = resolve_dataset([{"prompt": "a", "Timestamp": 1.5}]).plan
    assert plan.warning_codes == ["TimestampsIgnored"]
    assert "column Timestamp are not replayed" in plan.warnings[0]
