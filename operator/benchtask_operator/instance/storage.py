"""An instance pod's access to stored results: the write check, the baseline and its records."""

import asyncio
import logging
import os
import signal
import tempfile
from pathlib import Path

from benchtask.errors import InvalidInputError, StorageError
from benchtask.spec.source import Source
from benchtask.spec.task import Spec
from benchtask.storage.output_paths import has_content
from benchtask_operator.protocol.export_state import (
    BASELINE_KEY,
    INSTANCE_EXPORT_VARIABLE,
    RECORDS_UPLOAD_TIMEOUT_SECONDS,
    InstanceExport,
    compress_text,
)
from benchtask_operator.protocol.step_store import MAX_CONFIG_MAP_BYTES
lazy from benchtask.sources.baseline import SOURCE_FIELD_PATH, fetch_baseline
lazy from benchtask.sources.fetcher import SourceFetcher
lazy from benchtask.storage import exports
lazy from benchtask_operator.instance.channel import ConfigMapChannel

logger = logging.getLogger(__name__)


class InstanceStorage:
    """Used only by the pod's parent process, because obstore does not survive a fork."""

    def __init__(self) -> None:
        export_json = os.environ.get(INSTANCE_EXPORT_VARIABLE)
        self._settings = InstanceExport.model_validate_json(export_json) if export_json else None
        self._records_directory: Path | None = None
        self._instance_index = 0

    def select_records_directory(self, claim_directory: str | None, index: int) -> str | None:
        """Return where the instance writes records: its claim, or else the pod's own disk."""
        if not self._settings or not (claim_directory or self._settings.export.records):
            return claim_directory
        directory = claim_directory or tempfile.mkdtemp(prefix="benchtask-records-")
        self._records_directory = Path(directory)
        self._instance_index = index
        return directory

    async def prepare_run(self, spec: Spec, channel: ConfigMapChannel, baseline_name: str) -> None:
        """Check write access, and store a pinned baseline for the operator. Raises RunError."""
        if settings := self._settings:
            await asyncio.to_thread(exports.check_write_access, settings.export, settings.directory)
        if spec.baseline and spec.baseline.source:
            value = await asyncio.to_thread(_fetch_compressed_baseline, spec.baseline.source)
            await channel.write_config_map(baseline_name, {BASELINE_KEY: value})

    def upload_records(self) -> None:
        """Upload the records of the instance, which has exited. Retries until the pod is killed."""
        settings = self._settings
        if not settings or not self._records_directory:
            return
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        prefix = f"instance-{self._instance_index}"
        # The first worker's file is last, because the export pod takes it as proof of all.
        paths = [
            *self._records_directory.glob(f"{prefix}-worker-*.jsonl"),
            *self._records_directory.glob(f"{prefix}.jsonl"),
        ]

        def upload_files() -> None:
            for path in paths:
                name = exports.get_records_name(settings.directory, path.name)
                exports.open_destination(settings.export).upload_file(name, path)

        timeout_seconds = RECORDS_UPLOAD_TIMEOUT_SECONDS if any(map(has_content, paths)) else 0
        try:
            exports.retry_storage_operation(upload_files, timeout_seconds)
        except StorageError as error:
            logger.error("The records were not exported: %s", error)


def _fetch_compressed_baseline(source: Source) -> str:
    with tempfile.TemporaryDirectory(prefix="benchtask-") as directory:
        baseline = fetch_baseline(source, SourceFetcher(None, Path(directory)))
    value = compress_text(baseline.model_dump_json(exclude_none=True))
    if len(BASELINE_KEY + value) > MAX_CONFIG_MAP_BYTES:
        raise InvalidInputError(
            f"{SOURCE_FIELD_PATH}: the result has {len(value):,} bytes when compressed, and the "
            f"limit in a cluster is {MAX_CONFIG_MAP_BYTES:,}. Split the task into several"
        )
    return value
