import csv
import json
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchtask.errors import InvalidInputError
from benchtask.sources.containers import base, json_reader
from tests.support.dataset_writers import format_csv
from tests.support.datasets import format_json_lines, take_dataset_requests

ROWS = [
    {"id": "007", "prompt": 'Say "hé", then;\nstop', "output_tokens": 8},
    {"id": None, "prompt": " one\u2028two\x85", "output_tokens": None},
]
EXPECTED_REQUESTS = [("007", ROWS[0]["prompt"], 8), ("2", ROWS[1]["prompt"], None)]
JSON_LINES = format_json_lines(ROWS)
HYPOTHESIS_SETTINGS = settings(
    max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def get_request_fields(resolved_task):
    return [
        (request.id, request.prompt, request.output_tokens)
        for request in take_dataset_requests(resolved_task)
    ]


FILE_VARIANTS = {
    "lines.jsonl": JSON_LINES,
    "lines.json": JSON_LINES,
    "lines.csv": JSON_LINES,
    "no-last-newline": JSON_LINES.rstrip("\n"),
    "windows.jsonl": "\ufeff" + JSON_LINES.replace("\n", "\r\n"),
    "joined.jsonl": JSON_LINES.replace("\n", "\n\n \n{}\n\ufeff"),
    "commas.jsonl": JSON_LINES.replace("\n", ",\n"),
    "capitals.jsonl": JSON_LINES.replace("prompt", "Prompt").replace(
        "output_tokens", "outputTokens"
    ),
    "pandas.jsonl": JSON_LINES.replace("8}", "8.0}").replace("null", "NaN"),
    "null-rows.json": json.dumps([ROWS[0], dict.fromkeys(ROWS[0]), ROWS[1]]),
    "array.json": json.dumps(ROWS),
    "array.jsonl": json.dumps(ROWS, indent=2),
    "jq.json": "".join(json.dumps(row, indent=2) + "\n" for row in ROWS),
    "table.csv": format_csv(ROWS),
    "table": format_csv(ROWS, quoting=csv.QUOTE_ALL),
    "windows.csv": "\ufeff" + format_csv(ROWS).replace("\n", "\r\n"),
    "semicolons.csv": "sep=;\n" + format_csv(ROWS, delimiter=";").replace(";8", ";8,00"),
    "tabs.tsv": format_csv(ROWS, delimiter="\t"),
    "title.csv": "[Draft] My prompts,,\n,,\n\n" + format_csv(ROWS),
    "named-title.csv": "Prompt\n\n" + format_csv(ROWS),
    "blank-rows.csv": format_csv(ROWS).replace("8\n", "8\n\n,,\n  \n") + ",,\n",
    "joined.csv": format_csv(ROWS[:1]) + "\ufeff" + format_csv(ROWS[1:]),
    "header.csv": format_csv(ROWS).replace("id,prompt,output_tokens", "ID ,Prompt,Output Tokens,,"),
    "index.csv": format_csv([{"": number} | row for number, row in enumerate(ROWS)]),
}


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_file_variants_give_same_requests(resolve_dataset, name):
    assert get_request_fields(resolve_dataset(FILE_VARIANTS[name], name)) == EXPECTED_REQUESTS


def test_csv_reader_accepts_unquoted_commas_and_spaces(resolve_dataset):
    assert get_request_fields(resolve_dataset("prompt\nHello, world; hi\n")) == [
        ("1", "Hello, world; hi", None)
    ]
    assert get_request_fields(resolve_dataset('id, prompt, output_tokens\na, "b, c"\n')) == [
        ("a", "b, c", None)
    ]
    assert get_request_fields(resolve_dataset("n;Question\n1;Why?\n", column="question")) == [
        ("1", "Why?", None)
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", "", "line 1: found no prompts"),
        ("a.json", "[]", "line 1: found no prompts"),
        ("a.csv", "\n\n", "line 1: found no prompts"),
        ("a.csv", "prompt\n", "line 1: found no prompts"),
        ("a.jsonl", '{"prompt": "a"}\n\n{"prompt": "private\n', "line 3: found malformed JSON"),
        ("a.jsonl", '{"prompt": "private"\n{"prompt": "b"}', r"line 1: .* at line 2\)"),
        ("a.jsonl", '{"prompt": "a"}\n{"prompt": "private', "line 2: .*Unterminated"),
        ("a.jsonl", "private words\n", "line 1: found malformed JSON"),
        ("a.json", '[\n{"prompt": "private"},\n', "line 3: found the end, expected `]`"),
        ("a.json", "[\n5]", "line 2: expected an object .* found a number"),
        ("a.json", '["private",\n{"prompt": "a"}]', "line 2: found both text and objects"),
        ("a.jsonl", '["private", "b"]\n["c"]', "line 2: found a second list of strings"),
        (
            "a.json",
            '{"data": [{"prompt": "a"},\n{"prompt": "private',
            "line 2: found malformed JSON",
        ),
        ("a.json", '{"train": [{"prompt": "a"}], "test": [{}]}', "line 1: .*found train, test"),
        ("a.json", '{"text": "private", "tags": ["a", "b"]}', "line 1: .*found text, tags"),
        ("a.txt", 'Title\n{"prompt": "private"}', "line 2: found a JSON object"),
        ("a.txt", "title\ttext\na\tprivate\n", "line 1: .*found title, text"),
        ("a.csv", "type,text\nquestion,private\nfact,b\n", "line 1: .*found type, text"),
        ("a.yaml", "- private\n- words\n", "line 1: .*needs a header row"),
        ("a.json", "[" * 1_000_000, "line 1: found JSON too deep"),
        (
            "a.jsonl",
            '{"body": {"prompt": "private", "stop": ' + "[" * 100 + "]" * 100 + "}}",
            "line 1: found JSON too deep: over 100 levels",
        ),
        ("a.jsonl", '{"text": "private", "n": 1}', "line 1: .*found text, n. .*dataset.column"),
        ("a.jsonl", '{"private words": "a"}', "line 1: .*found 1 of other names"),
        ("a.jsonl", '{"prompt": "a", "Prompt": "private"}', "line 1: found two columns"),
        ("a.csv", "query,answer\nprivate,b\n", "line 1: .*found query, answer"),
        ("a.csv", "private\nwords\n", "line 1: .*needs a header row"),
        ("a.csv", "prompt\nPrompt, private\na, b\n", "line 2: .*a prompt, or a header"),
        ("a.csv", "prompt,prompt\na,private\n", "line 1: found two columns"),
        ("a.csv", 'T\nid,prompt\n1,"a\nb"\n2,private, c\n', "line 5: found 3 cells, expected 2"),
        ("a.csv", 'id,prompt\n1,a\n2,"private\n3,c\n', "line 3: found malformed CSV"),
        ("a.csv", 'prompt\n"private" he said\n', r"line 2: .*\(the line's end expected"),
        ("a.csv", "id,prompt\n1,a\n2,\n", "line 3: expected a prompt in prompt, found nothing"),
        ("a.csv", "prompt;output_tokens\nprivate;1.000\n", "line 2: .*1.000, whose point may"),
        ("a.csv", "prompt\na\nprivate é\n".encode("cp1252"), "line 3: .*not UTF-8.*`encoding`"),
        ("a.csv", "prompt\nprivate\n".encode("utf-16"), "line 1: .*UTF-16.*`encoding`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed_file_error_contains_name_and_line(resolve_dataset, name, content, message):
    with pytest.raises(InvalidInputError, match=f"^{name}, {message}") as raised:
        resolve_dataset(content, name)
    assert "private" not in str(raised.value)


@pytest.mark.parametrize("content", ['{"prompt": "%s"}', '{"prompt": "%s', "prompt\n%s"])
def test_row_above_size_limit_is_rejected(resolve_dataset, monkeypatch, content):
    monkeypatch.setattr(base, "MAX_ROW_CHARACTERS", 100)
    with pytest.raises(InvalidInputError, match="characters at most"):
        resolve_dataset(content % ("x" * 101))


@HYPOTHESIS_SETTINGS
@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")), min_size=1),
    st.sampled_from(
        [format_json_lines, json.dumps, lambda rows: json.dumps(rows, indent=1), format_csv]
    ),
    st.integers(1, 40),
)
def test_text_round_trips_with_any_read_size(
    resolve_dataset, monkeypatch, texts, serialize, read_size
):
    monkeypatch.setattr(json_reader, "READ_CHARACTERS", read_size)
    rows = [{"id": 10 + index, "prompt": f"x{text}"} for index, text in enumerate(texts)]
    assert get_request_fields(resolve_dataset(serialize(rows))) == [
        (str(row["id"]), row["prompt"], None) for row in rows
    ]


@HYPOTHESIS_SETTINGS
@given(st.sampled_from(list(FILE_VARIANTS.values())), st.integers(0, 99), st.binary(max_size=3))
def test_corrupt_file_raises_only_input_error(resolve_dataset, text, offset, corrupt_bytes):
    try:
        resolved_task = resolve_dataset(
            text.encode()[:offset] + corrupt_bytes + text.encode()[offset + 2 :]
        )
    except InvalidInputError as error:
        message = str(error)
    else:
        assert all(request.prompt for request in take_dataset_requests(resolved_task))
        return
    assert message.startswith("data, line ")


@pytest.mark.parametrize("serialize", [format_json_lines, json.dumps, format_csv])
def test_memory_does_not_grow_with_the_file(resolve_dataset, tmp_path, serialize):
    content = serialize([{"id": index, "prompt": "word " * 4000} for index in range(1000)]).encode()
    tracemalloc.start()
    resolved_task = resolve_dataset(content, shuffle=True)
    take_dataset_requests(resolved_task, 10)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert resolved_task.plan.row_count == 1000
    assert peak_bytes < len(content) / 4


def test_csv_with_truncated_last_row_is_reported(resolve_dataset):
    header = "instruction,input,output\n"
    [warning] = resolve_dataset(f"{header}a,b,c\nTransl", "a.csv").plan.warnings
    assert "may be truncated" in str(warning)
    assert resolve_dataset(f"{header}a\nb", "a.csv").plan.warnings == []
