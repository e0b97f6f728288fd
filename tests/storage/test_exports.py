import pytest

from benchtask.errors import StorageError
from benchtask.results.run_result import RunResult
from benchtask.results.status import ExportState, Phase, Status
from benchtask.spec.export import Export
from benchtask.spec.source import S3Location
from benchtask.storage.directories import open_directory
from benchtask.storage.exports import (
    build_export_status,
    check_write_access,
    iter_exported_files,
    list_exported_runs,
    open_destination,
    read_result_at,
    write_exported_run,
)
from benchtask.storage.result_file import parse_result

METADATA = {"name": "llama", "namespace": "team"}


@pytest.fixture(params=["path", "s3"])
def export(request, tmp_path):
    if request.param == "path":
        return Export(path=str(tmp_path))
    return Export(s3=S3Location(url=request.getfixturevalue("s3_url")))


def export_run(export, run, creation_time, message="first"):
    export_status = build_export_status(export, METADATA, run, creation_time)
    status = Status(phase=Phase.FAILED, run=run, message=message, export=export_status)
    result = RunResult(metadata=METADATA, spec={}, status=status)
    write_exported_run(open_destination(export), result, "<html>")
    return export_status


def test_runs_are_listed_by_time_and_incomplete_runs_are_omitted(export):
    export_run(export, "10-aa", 2_000_000_000)
    export_run(export, "9-bb", 1_000_000_000)
    destination = open_destination(export)
    destination.create_file("team/llama/20400101T000000Z-11-cc/report.html", b"<html>")
    destination.create_file("notes/result.json", b"{}")

    runs = list_exported_runs(destination)

    assert [(run.task, run.run, run.creation_time.timestamp()) for run in runs] == [
        ("team/llama", "9-bb", 1_000_000_000),
        ("team/llama", "10-aa", 2_000_000_000),
    ]
    results = [parse_result(content, "") for content in iter_exported_files(destination, runs)]
    assert [result.status.run for result in results] == ["9-bb", "10-aa"]
    task_directory = open_directory(f"{destination.location}/team/llama")
    assert [run.task for run in list_exported_runs(task_directory)] == ["", ""]


def test_second_export_does_not_replace_the_result(export):
    export_run(export, "1-aa", 0)
    export_status = export_run(export, "1-aa", 0, message="second")

    status = read_result_at(export_status.location).status

    assert (status.message, status.export.state) == ("first", ExportState.EXPORTED)


def test_write_check_leaves_no_file(export):
    check_write_access(export, "team/llama/run")
    assert open_destination(export).list_names() == []


def test_task_name_cannot_leave_the_destination():
    export = Export(path="out", public_url="https://results.example/")
    export_status = build_export_status(export, {"name": "../a b", "namespace": ".."}, "1-aa", 0)
    assert export_status.location == "out/_./_._a_b/19700101T000000Z-1-aa"
    assert export_status.report_url == (
        "https://results.example/_./_._a_b/19700101T000000Z-1-aa/report.html"
    )


def test_missing_directory_is_an_error(tmp_path):
    with pytest.raises(StorageError, match="No such file"):
        list_exported_runs(open_directory(str(tmp_path / "missing")))
