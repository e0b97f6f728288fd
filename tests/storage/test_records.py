import json
import random
import tracemalloc

import pytest

from benchtask.errors import InvalidInputError
from benchtask.storage.records import merge_records


def encode_record(step, position, text="a\u2028b"):
    record = {"step": step, "position": position, "text": text}
    return json.dumps(record, ensure_ascii=False).encode() + b"\n"


def write_shards(directory, *shards):
    for instance_index, shard in enumerate(shards):
        (directory / f"instance-{instance_index}.jsonl").write_bytes(shard)


def test_merge_records_sorts_by_step_and_position_in_bounded_memory(tmp_path):
    lines = [
        encode_record(step, position, "é" * 1000) for step in (1, 2, 10) for position in range(1000)
    ]
    shuffled_lines = random.Random(0).sample(lines, len(lines))
    write_shards(tmp_path, b"".join(shuffled_lines[:700]), b"", b"".join(shuffled_lines[700:]))
    tracemalloc.start()
    record_count = merge_records(tmp_path, tmp_path / "out")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (record_count, (tmp_path / "out").read_bytes()) == (3000, b"".join(lines))
    assert peak_bytes < (tmp_path / "out").stat().st_size / 5


def test_merge_records_drops_truncated_last_line(tmp_path):
    last_line = encode_record(1, 0)
    for size in range(len(last_line)):
        write_shards(tmp_path, encode_record(1, 1) + last_line[:size], encode_record(1, 2))
        merge_records(tmp_path, tmp_path / "out")
        expected_last_line = last_line if size == len(last_line) - 1 else b""
        expected = expected_last_line + encode_record(1, 1) + encode_record(1, 2)
        assert (tmp_path / "out").read_bytes() == expected


def test_merge_records_sorts_shared_file_in_place(tmp_path):
    path = tmp_path / "R.jsonl"
    nested_line = encode_record(1, 1, '{"step": 9, "position": 9}')
    path.write_bytes(nested_line + encode_record(1, 2)[:20] + encode_record(1, 0))
    assert merge_records(path, path) == 2
    assert path.read_bytes() == encode_record(1, 0) + nested_line


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_merge_records_accepts_bom_line_ends_and_blank_lines(tmp_path, line_end):
    content = b"\xef\xbb\xbf" + encode_record(1, 1) + b"\n" + encode_record(1.0, 0)
    write_shards(tmp_path, content.replace(b"\n", line_end))
    assert merge_records(tmp_path, tmp_path / "out") == 2
    assert (tmp_path / "out").read_bytes() == encode_record(1.0, 0) + encode_record(1, 1)


def test_merge_records_error_leaves_files_unchanged(tmp_path):
    shard = encode_record(1, 0) + b'{"step": 1, "text": "private"}\n' + encode_record(1, 1)
    write_shards(tmp_path, shard)
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(
        InvalidInputError, match=r"instance-0\.jsonl, line 2: .*position"
    ) as error_info:
        merge_records(tmp_path, tmp_path / "out")
    assert "private" not in str(error_info.value)
    with pytest.raises(InvalidInputError, match="one of the input shards"):
        merge_records(tmp_path, tmp_path / "instance-0.jsonl")
    contents = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert contents == {"out": b"earlier", "instance-0.jsonl": shard}


def test_records_command_merges_shards_and_rejects_empty_directory(benchtask, tmp_path):
    output_path = tmp_path / "new/R.jsonl"
    exit_code, output = benchtask("records", tmp_path, "--output", output_path)
    assert (exit_code, output_path.exists()) == (2, False)
    assert "contains no instance-*.jsonl" in output
    write_shards(tmp_path, encode_record(1, 1), encode_record(1, 0))
    assert "Wrote 2 records" in benchtask("records", tmp_path, "--output", output_path)[1]
    assert output_path.read_bytes() == encode_record(1, 0) + encode_record(1, 1)
