import json

import pytest

from benchtask.errors import InvalidInputError
from benchtask.workloads.workload import ContextRequirement
from tests.support.datasets import take_dataset_requests

SYSTEM_MESSAGE, USER_MESSAGE, ASSISTANT_MESSAGE = (
    {"role": role, "content": "private"} for role in ("system", "user", "assistant")
)


def make_batch_row(url="/v1/chat/completions", **body):
    prompt = {"messages": [USER_MESSAGE]} if "chat" in url else {"prompt": "private"}
    return {"custom_id": "c", "id": "i", "method": "POST", "url": url, "body": prompt | body}


def make_share_gpt_row(*speakers):
    return {"conversations": [{"from": speaker, "value": "private"} for speaker in speakers]}


def test_conversation_rows_end_with_last_user_message(resolve_dataset):
    resolved_task = resolve_dataset(
        [
            {
                "messages": [
                    SYSTEM_MESSAGE,
                    USER_MESSAGE,
                    ASSISTANT_MESSAGE,
                    USER_MESSAGE,
                    ASSISTANT_MESSAGE,
                    ASSISTANT_MESSAGE | {"role": "Assistant "},
                ]
            },
            make_share_gpt_row("gpt"),
            make_share_gpt_row(),
            make_share_gpt_row("system", "human", "gpt"),
            {"prompt": [SYSTEM_MESSAGE, USER_MESSAGE]},
        ]
    )
    assert [(request.id, request.prompt) for request in take_dataset_requests(resolved_task)] == [
        ("1", [SYSTEM_MESSAGE, USER_MESSAGE, ASSISTANT_MESSAGE, USER_MESSAGE]),
        ("4", [SYSTEM_MESSAGE, USER_MESSAGE]),
        ("5", [SYSTEM_MESSAGE, USER_MESSAGE]),
    ]
    assert resolved_task.plan.warnings == [
        "data: skipped 2 conversations that have no user message."
    ]
    assert resolved_task.default_api == "chat"


def test_messages_are_read_from_csv_cell_or_configured_column(resolve_dataset):
    cell = json.dumps([SYSTEM_MESSAGE, USER_MESSAGE]).replace('"', '""')
    assert take_dataset_requests(resolve_dataset(f'id,messages\n1,"{cell}"\n'))[0].prompt == [
        SYSTEM_MESSAGE,
        USER_MESSAGE,
    ]
    row = {"prompt": "a", "chat": [SYSTEM_MESSAGE, USER_MESSAGE], "body": "12"}
    assert take_dataset_requests(resolve_dataset([row], column="chat"))[0].prompt == [
        SYSTEM_MESSAGE,
        USER_MESSAGE,
    ]
    assert take_dataset_requests(resolve_dataset([row], column="body"))[0].prompt == "12"


def test_completions_api_accepts_only_single_user_message(resolve_dataset):
    single_message_rows = [
        {"messages": [USER_MESSAGE, ASSISTANT_MESSAGE]},
        make_share_gpt_row("human", "gpt"),
    ]
    assert [
        request.prompt
        for request in take_dataset_requests(
            resolve_dataset(single_message_rows, api="completions")
        )
    ] == ["private"] * 2
    with pytest.raises(InvalidInputError, match=r"line 3: .*set `api: chat`"):
        resolve_dataset(
            [*single_message_rows, {"messages": [SYSTEM_MESSAGE, USER_MESSAGE]}], api="completions"
        )


def test_batch_request_keeps_its_parameters(resolve_dataset):
    row = make_batch_row(
        model="m",
        stream=False,
        stream_options={},
        top_p=0.5,
        messages=[USER_MESSAGE, ASSISTANT_MESSAGE],
    )
    (request,) = take_dataset_requests(resolve_dataset([row]), model="target-model")
    assert (request.id, request.prompt, request.extra_body) == (
        "c",
        [USER_MESSAGE, ASSISTANT_MESSAGE],
        {"top_p": 0.5},
    )


def test_batch_request_url_selects_api(resolve_dataset):
    rows = [make_batch_row("/v1/completions"), make_batch_row("/v1/completions", prompt=[5, 6])]
    resolved_task = resolve_dataset(rows)
    assert resolved_task.default_api == "completions"
    assert [request.prompt for request in take_dataset_requests(resolved_task)] == [
        "private",
        [5, 6],
    ]
    with pytest.raises(InvalidInputError, match=r"line 1: .*set `api: completions`"):
        resolve_dataset(rows, api="chat")
    with pytest.raises(InvalidInputError, match=r"line 3: found a chat request, .* on line 1"):
        resolve_dataset([*rows, make_batch_row()])


def test_row_output_length_overrides_max_tokens_and_dataset_default(resolve_dataset):
    rows = [
        {"prompt": "a"},
        {"prompt": "a", "output_tokens": 5},
        make_batch_row(max_tokens=None),
        make_batch_row(max_completion_tokens=7),
        make_batch_row(max_tokens=7) | {"output_tokens": 5},
    ]
    resolved_task = resolve_dataset(rows, outputTokens=9)
    assert [
        (request.output_tokens, request.extra_body)
        for request in take_dataset_requests(resolved_task)
    ] == [
        (9, None),
        (5, None),
        (9, None),
        (None, {"max_completion_tokens": 7}),
        (5, None),
    ]
    assert resolved_task.plan.points[0].output_tokens is None
    assert resolve_dataset(rows[:1], outputTokens=9).plan.points[0].output_tokens == 9


@pytest.mark.parametrize("name", ["output_len", "output_length", "output_tokens_count"])
def test_output_length_column_aliases_are_read(resolve_dataset, name):
    assert resolve_dataset([{"prompt": "a", name: 300}]).plan.points[0].output_tokens == 300
    with pytest.raises(InvalidInputError, match=f"different lengths in output_tokens and {name}"):
        resolve_dataset([{"prompt": "a", name: 300, "output_tokens": 2}])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": 1, "prompt": " "}, "expected a prompt in prompt, found nothing"),
        ({"id": 1, "prompt": None}, "expected a prompt in prompt, found nothing"),
        ({"prompt": 5}, "expected text or a list of messages in prompt, found a number"),
        ({"prompt": "private", "messages": [USER_MESSAGE]}, "found both prompt and messages"),
        ({"prompt": "a", "output_tokens": 0}, "from 1 to .* found 0"),
        ({"prompt": "a", "output_tokens": 2.5}, "found 2.5"),
        ({"prompt": "a", "output_tokens": "private"}, "in output_tokens, found text"),
        ({"prompt": "a", "id": ["private"]}, "in the id, found a list"),
        ({"messages": "private"}, "expected JSON in messages"),
        ({"messages": [SYSTEM_MESSAGE, ASSISTANT_MESSAGE]}, "expected a user message"),
        ({"messages": [USER_MESSAGE, {"role": "user", "text": "private"}]}, "item 2 of messages"),
        (make_share_gpt_row("human", "private"), "in turn 2"),
        (make_batch_row("/v1/embeddings"), "in url, found another API"),
        (make_batch_row(n=2), "n other than 1"),
        (make_batch_row(messages=[]), "in body.messages, found nothing"),
        (make_batch_row(max_tokens=-1), "body.max_tokens, found -1"),
        (make_batch_row("/v1/completions", prompt=["private", "b"]), "expected one text"),
    ],
)
def test_invalid_row_error_omits_row_text(resolve_dataset, row, message):
    with pytest.raises(InvalidInputError, match=f"^data, line 2: .*{message}") as error:
        resolve_dataset([{"prompt": "a"}, row])
    assert "private" not in str(error.value)


def test_context_requirements_identify_longest_rows(resolve_dataset, tokenizer_file):
    rows = [{"prompt": "information " * 5}] * 600
    rows[100] = {"messages": [SYSTEM_MESSAGE, {"role": "user", "content": [{"text": "a " * 40}]}]}
    rows[400] = {"prompt": "cat dog", "output_tokens": 90}
    assert resolve_dataset(rows).context_requirements == []
    assert resolve_dataset(rows, tokenizer=tokenizer_file).context_requirements == [
        ContextRequirement("line 101 of data", 41, 1),
        ContextRequirement("line 401 of data", 2, 90),
    ]


def test_inputs_hash_covers_dataset_and_tokenizer(resolve_dataset, tokenizer_file, tmp_path):
    modified_tokenizer = tmp_path / "tokenizer.json"
    modified_tokenizer.write_text(tokenizer_file.read_text().replace('"cat"', '"kitten"'))
    inputs = [
        ("a", tokenizer_file),
        ("a", tokenizer_file),
        ("b", tokenizer_file),
        ("a", modified_tokenizer),
    ]
    hashes = [
        resolve_dataset([{"prompt": text}], tokenizer=file).plan.inputs_hash
        for text, file in inputs
    ]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 3
