"""Every container gives the same requests as the equivalent JSON Lines file."""

import gzip
import json
import tracemalloc
from compression import zstd

import pytest

from benchtask.errors import InvalidInputError
from benchtask.sources.containers import compression, xlsx_reader
from tests.support.dataset_writers import format_csv, write_parquet, write_xlsx
from tests.support.datasets import format_json_lines, take_dataset_requests

ROWS = [
    {"id": 7, "prompt": 'Say "hé",\nthen stop', "max_tokens": 8, "temperature": 0.5, "stop": "\n"},
    {"id": 8, "prompt": " b ", "max_tokens": None, "temperature": 1.0, "stop": None},
]
CELLS = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
JSON_LINES = format_json_lines(ROWS).encode()
CONTAINERS = {
    "a.jsonl.gz": gzip.compress(JSON_LINES),
    "concatenated.gz": b"".join(map(gzip.compress, JSON_LINES.splitlines(keepends=True))),
    "a.jsonl.zst": zstd.compress(JSON_LINES),
    "a.csv.gz": gzip.compress(format_csv(ROWS).encode()),
    "table.txt": format_csv(ROWS, delimiter="\t"),
    "title.txt": "My prompts\n" + format_csv(ROWS),
    "a.parquet": write_parquet(ROWS),
    "parquet-without-suffix": write_parquet(ROWS),
    "a.xlsx": write_xlsx(Prompts=CELLS),
    "title.xlsx": write_xlsx(Empty=[], Prompts=[[], ["Prompt"], *CELLS[:2], [], CELLS[2]]),
    "wrapped.json": json.dumps({"data": ROWS}, indent=1),
    "wrapped.json.zst": zstd.compress(json.dumps({"version": 1, "rows": ROWS, "z": {}}).encode()),
}


def get_prompts(resolved_task):
    return [request.prompt for request in take_dataset_requests(resolved_task)]


@pytest.mark.parametrize("name", CONTAINERS)
def test_container_matches_json_lines(resolve_dataset, name):
    expected, actual = resolve_dataset(ROWS), resolve_dataset(CONTAINERS[name], name)
    assert take_dataset_requests(expected)[0].extra_body == {
        "max_tokens": 8,
        "temperature": 0.5,
        "stop": "\n",
    }
    assert take_dataset_requests(actual) == take_dataset_requests(expected)
    assert actual.plan.points == expected.plan.points


def test_parquet_omits_null_fields_of_messages(resolve_dataset):
    messages = [{"role": "system", "content": "a"}, {"role": "user", "content": "b", "name": "c"}]
    assert get_prompts(resolve_dataset(write_parquet([{"messages": messages}]))) == [messages]


@pytest.mark.parametrize("name", ["a.txt", "inline"])
@pytest.mark.parametrize(
    "lines",
    [
        ["[INST] a [/INST]", "Write a poem, prompt, and title", "Question"],
        ["Hello, world", ' "b"; c '],
        ["[1] first", "[2] second"],
        ["Hello", "Goodbye"],
        ["Fix this code.", "input;print(x + 1)"],
    ],
)
def test_plain_text_has_one_prompt_per_line(resolve_dataset, name, lines):
    assert get_prompts(resolve_dataset("\ufeff" + "\r\n\r\n".join(lines), name)) == lines


def test_format_overrides_detection(resolve_dataset):
    lines = ["prompt", '{"a": 1}']
    assert get_prompts(resolve_dataset("\n".join(lines), "a.csv", format="text")) == lines


@pytest.mark.parametrize(
    "value", [["a", "b"], {"texts": ["a", "b"]}, {"version": 1, "prompts": ["a", "b"]}]
)
def test_list_of_strings_has_one_prompt_per_item(resolve_dataset, value):
    assert get_prompts(resolve_dataset(json.dumps(value))) == ["a", "b"]


def test_single_row_with_a_list_is_not_a_wrapper(resolve_dataset):
    assert get_prompts(resolve_dataset('{"examples": [{"prompt": "a"}], "prompt": "b"}')) == ["b"]


def test_unread_keys_and_sheets_are_reported(resolve_dataset):
    wrapped_rows_task = resolve_dataset(json.dumps({"system": "a", "data": ROWS}))
    assert wrapped_rows_task.plan.warnings == [
        "data: keys beside the list of rows are not read: system."
    ]
    workbook = resolve_dataset(write_xlsx(Notes=[["a"]], First=CELLS, Second=CELLS))
    assert workbook.plan.row_count == len(ROWS)
    assert workbook.plan.warnings == ["data: only one sheet is read. Not read: Notes, Second."]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8"])
def test_encoding_setting_decodes_the_file(resolve_dataset, encoding):
    content = gzip.compress(format_csv(ROWS).encode(encoding))
    assert take_dataset_requests(
        resolve_dataset(content, "a.csv.gz", encoding=encoding)
    ) == take_dataset_requests(resolve_dataset(ROWS))


@pytest.mark.parametrize("encoding", ["private", "base64"])
def test_unknown_encoding_is_rejected(resolve_dataset, encoding):
    with pytest.raises(InvalidInputError, match=r"dataset\.encoding: found an unknown name"):
        resolve_dataset(ROWS, encoding=encoding)


def test_directory_is_read_in_natural_order(resolve_dataset, tmp_path):
    files = {
        "part-10.txt": b"d",
        "part-2.parquet": write_parquet([{"prompt": "b"}, {"prompt": "c"}]),
        "nested/part-1.jsonl.gz": gzip.compress(b'{"prompt": "a"}'),
        "README.txt": b"ignored",
        "requirements.txt": b"ignored",
        ".cache/a.txt": b"ignored",
        "convert.py": b"ignored",
    }
    for name, content in files.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_bytes(content)
    resolved_task = resolve_dataset(None)
    assert [
        (request.id, request.prompt) for request in take_dataset_requests(resolved_task)
    ] == list(zip("1234", "abcd", strict=True))
    assert resolved_task.plan.warnings == ["data: files of other types are not read: convert.py."]
    (tmp_path / "data/part-10.txt").write_text("e")
    assert resolve_dataset(None).plan.inputs_hash != resolved_task.plan.inputs_hash
    (tmp_path / "data/nested/z.csv").write_text("id,prompt\n1,\n")
    with pytest.raises(InvalidInputError, match=r"^nested/z\.csv, line 2: expected a prompt"):
        resolve_dataset(None)


def test_directory_without_data_files_is_rejected(resolve_dataset, tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(InvalidInputError, match="found no data file in the directory"):
        resolve_dataset(None)


MALFORMED_FILES = {
    "truncated.gz": (gzip.compress(JSON_LINES)[:-9], ": found truncated or corrupt"),
    "truncated.zst": (zstd.compress(JSON_LINES)[:-9], ": found truncated or corrupt"),
    "truncated.parquet": (write_parquet(ROWS)[:-9], ", row 1: found truncated"),
    "null.parquet": (write_parquet([*ROWS, {"id": 9}]), ", row 3: expected a prompt in prompt"),
    "truncated.xlsx": (write_xlsx(A=CELLS)[:-30], ": found a ZIP archive that is corrupt"),
    "error.xlsx": (write_xlsx(A=[[], [], *CELLS, [9, "#NAME?"]]), ", row 6: found a formula error"),
    "header.xlsx": (
        write_xlsx(A=[["a", "b"], ["input", 2], [1, 2]]),
        ", row 1: expected one of .*found a, b",
    ),
}


@pytest.mark.parametrize("name", MALFORMED_FILES)
def test_malformed_container_is_rejected_with_its_name_and_row(resolve_dataset, name):
    content, message = MALFORMED_FILES[name]
    with pytest.raises(InvalidInputError, match=f"^{name}{message}"):
        resolve_dataset(content, name)


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_expansion_limit_is_checked_before_any_row(resolve_dataset, monkeypatch, compress):
    monkeypatch.setattr(compression, "ALWAYS_ALLOWED_BYTES", 4 * 2**20)
    content = compress(b'{"prompt": 5}\n' * 400_000)
    with pytest.raises(InvalidInputError, match="expands past the limit of 4,194,304 bytes"):
        resolve_dataset(content)


def test_expansion_limit_applies_to_parquet_and_xlsx(resolve_dataset, monkeypatch):
    monkeypatch.setattr(compression, "ALWAYS_ALLOWED_BYTES", 1000)
    monkeypatch.setattr(xlsx_reader, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(InvalidInputError, match="expands past the limit"):
        resolve_dataset(write_parquet([{"prompt": "a" * 1000}] * 1000))
    with pytest.raises(InvalidInputError, match="expected 100 at most"):
        resolve_dataset(write_xlsx(A=CELLS))


@pytest.mark.parametrize(
    "serialize",
    [
        write_parquet,
        lambda rows: gzip.compress(format_json_lines(rows).encode(), compresslevel=1),
        lambda rows: json.dumps({"data": rows}).encode(),
    ],
    ids=["parquet", "gzip", "wrapped"],
)
def test_python_memory_is_a_fraction_of_the_data(resolve_dataset, serialize):
    row_count, row_bytes = 5000, 10_000
    content = serialize([{"prompt": "word " * (row_bytes // 5)}] * row_count)
    tracemalloc.start()
    try:
        resolved_task = resolve_dataset(content)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert resolved_task.plan.row_count == row_count
    assert peak_bytes < row_count * row_bytes / 4


@pytest.mark.parametrize(
    "prompts", [["a" * 1000] * 1000, [f"{index:01000}" for index in range(1000)]]
)
def test_parquet_expansion_limit_is_checked_before_any_row(resolve_dataset, monkeypatch, prompts):
    rows = [{"prompt": prompt} for prompt in ["", *prompts]]
    monkeypatch.setattr(compression, "ALWAYS_ALLOWED_BYTES", 900_000)
    monkeypatch.setattr(compression, "MAX_EXPANSION_RATIO", 1)
    with pytest.raises(InvalidInputError, match="expands past the limit of 900,000 bytes"):
        resolve_dataset(write_parquet(rows))
