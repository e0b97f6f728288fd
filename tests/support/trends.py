"""Writes the runs of a nightly task in the export layout."""

from benchtask.spec.export import Export
from benchtask.storage.exports import build_export_status, write_exported_run
from tests.support.results import replace_status

FIRST_RUN_TIME = 1_798_768_800  # 2027-01-01 02:00 UTC
SECONDS_PER_DAY = 86_400


def export_nightly_runs(destination, results, name="nightly"):
    for index, result in enumerate(results):
        export_status = build_export_status(
            Export(path="results"),
            {"namespace": "team", "name": name},
            f"{index + 1}-5d41402a",
            FIRST_RUN_TIME + index * SECONDS_PER_DAY,
        )
        write_exported_run(destination, replace_status(result, export=export_status), "report")
