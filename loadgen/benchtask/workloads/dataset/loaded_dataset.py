"""The stored rows of a dataset, with the totals and hashes that its plan needs."""

import hashlib
import heapq
import zlib
from dataclasses import dataclass, field

import msgspec

from benchtask.results.findings import Finding
from benchtask.spec.target import ApiType
from benchtask.workloads.data_files import DataFile
from benchtask.workloads.dataset.images import convert_to_templates
from benchtask.workloads.dataset.rows import DatasetRow
from benchtask.workloads.dataset.store import RowStore
from benchtask.workloads.images.parts import ContentPart, has_image_data, iter_media_parts

LARGEST_ROW_COUNT = 256
MAX_TRACKED_MODELS = 10_000
_BYTES_PER_TOKEN = 4
_encode_canonical = msgspec.json.Encoder(order="sorted").encode


@dataclass
class LoadedDataset:
    name: str
    rows: RowStore[DatasetRow]
    request_counts: list[int]
    """The request count of each shard in one pass over the rows."""
    files: list[DataFile] = field(default_factory=list)
    request_count: int = 0
    skipped_count: int = 0
    first_rows_by_api: dict[ApiType, DatasetRow] = field(default_factory=dict)
    """For each API, the first row that no other API accepts."""
    largest_rows: list[tuple[int, int]] = field(default_factory=list)
    """A heap of (approximate bytes of prompt and response, row index)."""
    largest_prompt: tuple[int, int] = (0, 0)
    """The (approximate bytes, row index) of the largest prompt."""
    common_output_tokens: int | None = None
    """The forced output length, if it is equal for all rows."""
    models: set[str] = field(default_factory=set)
    has_request_columns: bool = False
    has_expected_texts: bool = False
    has_constraints: bool = False
    first_media_parts: dict[str, ContentPart] = field(default_factory=dict)
    """The first part of each media type."""
    varied_image_count: int = 0
    media_bytes: int = 0
    """The encoded size of the prompts that have media."""
    has_unchanged_media: bool = False
    """Whether a row has audio, video or an image that is the same in every pass."""
    label_checksum: int = 0
    """Covers only `DatasetRow.prompt`. It must not change: 0.1 baselines are matched by label."""
    load_digest: hashlib._Hash = field(default_factory=hashlib.sha256)
    """Covers every field of a row that affects its requests."""
    warnings: list[Finding] = field(default_factory=list)

    @property
    def has_sessions(self) -> bool:
        return self.request_count > len(self.rows)

    @property
    def has_varied_images(self) -> bool:
        return self.varied_image_count > 0

    def add_row(self, row: DatasetRow, *, varies_images: bool) -> None:
        index = len(self.rows)
        row.file_index = len(self.files) - 1
        row.first_request_index = self.request_count
        # The hashes cover the original images, whose bytes depend on no encoder version.
        prompt = _encode_canonical(row.prompt)
        if any(iter_media_parts(row.prompt)):
            self.media_bytes += len(prompt)
        for part in iter_media_parts(row.prompt):
            self.first_media_parts.setdefault(part["type"], part)
            if varies_images and has_image_data(part):
                self.varied_image_count += 1
            else:
                self.has_unchanged_media = True
        if varies_images:
            convert_to_templates(row)
        self.rows.add_row(row)
        self.request_count += row.turn_count
        self.request_counts[index % len(self.request_counts)] += row.turn_count
        self.has_request_columns |= row.has_request_columns
        self.has_expected_texts |= bool(row.expected_texts)
        if row.api:
            self.first_rows_by_api.setdefault(row.api, row)
        if row.model and len(self.models) < MAX_TRACKED_MODELS:
            self.models.add(row.model)
        is_common = index == 0 or row.output_tokens == self.common_output_tokens
        self.common_output_tokens = row.output_tokens if is_common else None

        settings = _encode_canonical(
            (row.system, row.extra_body, row.output_tokens, row.model, row.turn_count)
        )
        self.label_checksum = zlib.crc32(prompt, self.label_checksum)
        self.load_digest.update(prompt + settings)

        input_bytes = len(prompt) + len(settings)
        self.largest_prompt = max(self.largest_prompt, (input_bytes, index))
        output_bytes = _BYTES_PER_TOKEN * (row.output_tokens or 0) * row.turn_count
        heap_entry = (input_bytes + output_bytes, index)
        if len(self.largest_rows) < LARGEST_ROW_COUNT:
            heapq.heappush(self.largest_rows, heap_entry)
        else:
            heapq.heappushpop(self.largest_rows, heap_entry)

    def format_location(self, row: DatasetRow) -> str:
        file = self.files[row.file_index]
        return f"{file.row_unit} {row.line_number} of {file.name}"

    def format_error_prefix(self, row: DatasetRow) -> str:
        file = self.files[row.file_index]
        return f"{file.name}, {file.row_unit} {row.line_number}"
