"""The data that the operator exchanges with the pods that read and write stored results."""

import base64
from compression import zstd
from typing import Any

from benchtask.spec.export import Export
from benchtask.spec.model import Model
from benchtask.spec.pod import Pod

# Keys of a run's export ConfigMap. The status is added when the run ends.
REQUEST_KEY = "request"
STATUS_KEY = "status"
# The key of a run's baseline ConfigMap, which instance 0 writes.
BASELINE_KEY = "result"

EXPORT_MOUNT_PATH = "/mnt/export"
STEPS_MOUNT_ROOT = "/mnt/steps"
INSTANCE_EXPORT_VARIABLE = "BENCHTASK_EXPORT"
RECORDS_UPLOAD_TIMEOUT_SECONDS = 3600
MAX_DECOMPRESSED_BYTES = 32 * 2**20


class ExportRequest(Model):
    """The settings of a run's export. They outlive the spec, which an edit can replace."""

    export: Export
    pod: Pod
    metadata: dict[str, Any]
    redacted_spec: dict[str, Any]
    records_instance_count: int
    """The number of instances that upload records, or 0."""


class InstanceExport(Model):
    """The value of INSTANCE_EXPORT_VARIABLE."""

    export: Export
    directory: str


def compress_text(text: str) -> str:
    return base64.b64encode(zstd.compress(text.encode())).decode()


def decompress_text(value: str) -> bytes:
    """Return at most MAX_DECOMPRESSED_BYTES. Raises ValueError if `value` is malformed."""
    try:
        return zstd.ZstdDecompressor().decompress(base64.b64decode(value), MAX_DECOMPRESSED_BYTES)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None
