"""The destination of each run's result file, report and records."""

from benchtask.spec.limits import NonEmptyString, Url
from benchtask.spec.model import Model
from benchtask.spec.rules import require_at_most_one
from benchtask.spec.source import PvcFile, S3Location, require_http_url


class Export(Model):
    """Stores each run outside the task. With no destination, the chart's default is used."""

    rules = (require_at_most_one("s3", "pvc", "path"), require_http_url("publicUrl"))

    s3: S3Location | None = None
    """A bucket, and a prefix in it."""
    pvc: PvcFile | None = None
    """A directory on a volume. Only in a cluster."""
    path: NonEmptyString | None = None
    """A local directory, relative to the manifest's directory. Not in a cluster."""
    public_url: Url | None = None
    """The URL at which a web server serves the destination, for status.export.reportUrl."""
    records: bool = False
    """Also export every request's timings and response. It needs no spec.records volume."""

    @property
    def has_destination(self) -> bool:
        return bool(self.s3 or self.pvc or self.path)
