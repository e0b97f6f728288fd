"""The images, audio and video of a dataset."""

import pytest
from arro3.core import Array, DataType, Field, Table, struct_array
from arro3.io import write_parquet

from benchtask.errors import InvalidInputError
from benchtask.workloads.images.parts import build_image_part, encode_data_url
from tests.support.cli import run_task
from tests.support.datasets import format_json_lines, take_dataset_requests
from tests.support.images import decode_pixels, get_image_files, make_image_file
from tests.support.workloads import resolve_workload

RED_IMAGE = make_image_file()
TEXT_PART = {"type": "text", "text": "What?"}
AUDIO_PART = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}


def make_row(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


@pytest.fixture
def resolve_rows(tmp_path):
    directory = tmp_path / "data"
    (directory / "images").mkdir(parents=True)
    (directory / "images/a.png").write_bytes(RED_IMAGE)
    (directory / "notes.md").write_text("text")
    (tmp_path / "outside.png").write_bytes(RED_IMAGE)
    (directory / "link.png").symlink_to(tmp_path / "outside.png")

    def resolve(*rows, **settings):
        path = directory / "rows.jsonl"
        path.write_text(format_json_lines(rows))
        return resolve_workload({"dataset": {"source": {"path": str(path)}} | settings})

    return resolve


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "What?", "image": "images/a.png"},
        {"prompt": "What?", "Images": '["images/a.png"]'},
        {"conversations": [{"from": "human", "value": "<image>\nWhat?"}], "image": "images/a.png"},
        make_row(build_image_part("images/a.png"), TEXT_PART),
        make_row({"type": "image", "image": "images/a.png"}, TEXT_PART),
        make_row({"type": "image"}, TEXT_PART) | {"images": ["images/a.png"]},
    ],
)
def test_each_row_format_gives_same_message(resolve_rows, row):
    task = resolve_rows(row, cacheSalt=False)
    [request] = take_dataset_requests(task)
    image_part = build_image_part(encode_data_url(RED_IMAGE, "image/png"))
    assert request.prompt == make_row(image_part, TEXT_PART)["messages"]
    assert not task.plan.warnings


def test_parquet_bytes_are_sent(tmp_path):
    path = tmp_path / "rows.parquet"
    image_bytes = Array([RED_IMAGE], DataType.binary())
    photos = struct_array([image_bytes], fields=[Field("bytes", DataType.binary())])
    columns = {"question": Array(["What?"], DataType.string()), "photo": photos}
    write_parquet(Table.from_pydict(columns), path)
    settings = {"source": {"path": str(path)}, "imageColumns": ["photo"], "cacheSalt": False}
    [request] = take_dataset_requests(resolve_workload({"dataset": settings}))
    assert get_image_files(request) == [RED_IMAGE]


@pytest.mark.parametrize(
    ("options", "expected_color"),
    [
        ({"color": "white", "size": (100, 9)}, (255, 255, 255)),
        ({"color": (0, 0, 0, 0), "mode": "RGBA"}, (255, 255, 255)),
        ({"color": 0, "mode": "L", "image_format": "JPEG", "size": (255, 17)}, (0, 0, 0)),
        ({"color": (200, 100, 50), "size": (640, 480), "image_format": "BMP"}, (200, 100, 50)),
    ],
)
def test_pixels_change_slightly_in_each_pass_step_and_run(resolve_rows, options, expected_color):
    file = make_image_file(**options)
    row = {"prompt": "What?", "image": encode_data_url(file, "image/png")}
    task = resolve_rows(row, row)
    requests = [
        *take_dataset_requests(task, 4),
        *take_dataset_requests(task, step_number=2),
        *take_dataset_requests(task, run_id="second"),
    ]
    images = [decode_pixels(*get_image_files(request)) for request in requests]
    pixels = [image.tobytes() for image in images]
    assert pixels[::2] == pixels[1::2], "rows that share an image share it within a pass"
    assert len(set(pixels)) == 4
    for image in images:
        assert image.shape[:2] == decode_pixels(file).shape[:2]
        assert abs(image - expected_color).max() <= 16
    assert not task.plan.repeats_media


def test_image_content_is_part_of_label_and_key(resolve_rows, tmp_path):
    row = {"prompt": "What?", "image": "images/a.png"}
    [red_point] = resolve_rows(row).plan.points
    (tmp_path / "data/images/a.png").write_bytes(make_image_file("blue"))
    [blue_point] = resolve_rows(row).plan.points
    assert red_point.label != blue_point.label
    assert red_point.key != blue_point.key


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ("../outside.png", "outside the dataset's directory"),
        ("link.png", "outside the dataset's directory"),
        ("missing.png", "missing.png is missing or empty"),
        ("notes.md", "corrupt or unknown image"),
        (encode_data_url(RED_IMAGE[:60], "image/png"), "corrupt or unknown image"),
        (7, "expected a path, a URL or bytes"),
    ],
)
def test_invalid_image_is_rejected_with_its_line(resolve_rows, image, message):
    with pytest.raises(InvalidInputError, match=f"rows.jsonl, line 1: .*{message}"):
        resolve_rows({"prompt": "What?", "image": image})


def test_empty_image_columns_sends_text_only(resolve_rows):
    task = resolve_rows({"prompt": "What?", "image": "missing.png"}, imageColumns=[])
    assert [request.prompt for request in take_dataset_requests(task)] == ["What?"]


@pytest.mark.parametrize(
    "part",
    [
        AUDIO_PART,
        {"type": "video_url", "video_url": {"url": "data:video/mp4;base64,AAAA"}},
        build_image_part("https://images.example.com/a.png"),
    ],
)
def test_other_media_passes_through_unchanged(resolve_rows, part):
    task = resolve_rows(make_row(part, TEXT_PART))
    [request] = take_dataset_requests(task)
    assert request.prompt == make_row(part, TEXT_PART)["messages"]
    assert task.plan.repeats_media


def test_media_uuid_is_new_in_each_pass_step_and_run(resolve_rows):
    other_part = {"type": "audio_url", "audio_url": {"url": "https://example.com/a.wav"}}
    task = resolve_rows(
        *(make_row(part, TEXT_PART) for part in (AUDIO_PART, AUDIO_PART, other_part))
    )
    requests = [
        request
        for count, fields in ((6, {}), (3, {"step_number": 2}), (3, {"run_id": "second"}))
        for request in take_dataset_requests(task, count, honors_media_uuid=True, **fields)
    ]
    uuids = [request.prompt[0]["content"][0].pop("uuid") for request in requests]
    assert uuids[::3] == uuids[1::3], "rows that share a part share its uuid within a pass"
    assert len(set(uuids)) == 8
    assert requests[0].prompt == make_row(AUDIO_PART, TEXT_PART)["messages"]


def test_unchanged_media_has_no_verdict_without_uuid_support(simulator, tmp_path):
    rows = format_json_lines([make_row(AUDIO_PART, TEXT_PART)] * 2)
    run = run_task(
        tmp_path,
        simulator(),
        workload={"dataset": {"source": {"inline": rows}, "outputTokens": 2}},
        stages=[{"concurrency": 1}],
        slo={"e2e": {"maxMs": 60_000}},
    )
    [row] = run.step_results
    assert (row.get("sloMet"), row["noVerdictCode"]) == (None, "CachedRows")
