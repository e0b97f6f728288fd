"""Validates the output paths of a run before any load is sent."""

from pathlib import Path

from benchtask.errors import InvalidInputError
from benchtask.local.input_paths import find_input_paths
from benchtask.local.output_writer import OutputPaths
from benchtask.spec.manifest import Manifest
from benchtask.storage.files import is_stream
from benchtask.storage.output_paths import check_output_paths, has_content


def check_outputs(
    outputs: OutputPaths, manifest: Manifest, input_paths: list[Path], allow_download: bool = False
) -> None:
    """Reject outputs that are not writable, or would replace `input_paths` or the task's files."""
    if outputs.records and is_stream(outputs.records):
        raise InvalidInputError(
            f"--records requires a regular file, because it is sorted in place: {outputs.records}"
        )
    if outputs.paths:
        may_replace_data = any(map(has_content, outputs.paths))
        task_paths = find_input_paths(manifest, allow_download and may_replace_data)
        check_output_paths(outputs.paths, [*input_paths, *task_paths])
