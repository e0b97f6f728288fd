"""The errors that users see, and their reasons. They print as a message, with no traceback."""

import errno
from enum import StrEnum

_NO_SPACE_ERROR_NUMBERS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Reason(StrEnum):
    """The reason of a status, a condition or a `RunError`.

    Stored fields have the type `str`, so that a reason from another release still loads.
    """

    # The run has not ended.
    ACCEPTED = "Accepted"
    QUEUED = "Queued"
    REQUEUED = "Requeued"
    STOPPING = "Stopping"
    WAITING_FOR_BASELINE = "WaitingForBaseline"
    WAITING_FOR_QUOTA = "WaitingForQuota"
    PREPARING = "Preparing"
    RUNNING = "Running"

    # The run ended with a verdict, or was cancelled.
    MEASURED = "Measured"
    SLO_MET = "SLOMet"
    SLO_MISSED = "SLOMissed"
    NO_VERDICT = "NoVerdict"
    REGRESSED = "Regressed"
    NO_REGRESSION = "NoRegression"
    NO_BASELINE = "NoBaseline"
    TARGET_CHANGED = "TargetChanged"
    TARGET_DELETED = "TargetDeleted"
    CANCELLED = "Cancelled"
    SUPERSEDED = "Superseded"

    # The input or the preflight check failed.
    BAD_INPUT = "BadInput"
    CERTIFICATE = "Certificate"
    ANSWER_PROBE_FAILED = "AnswerProbeFailed"
    CONTEXT_TOO_SMALL = "ContextTooSmall"
    REQUEST_REFUSED = "RequestRefused"
    UNAUTHORIZED = "Unauthorized"
    UNKNOWN_MODEL = "UnknownModel"
    UNREACHABLE = "Unreachable"
    WRONG_API = "WrongApi"

    # The load or its output failed.
    ALL_REQUESTS_FAILED = "AllRequestsFailed"
    CANNOT_LISTEN = "CannotListen"
    CLIENT_RESOURCES = "ClientResources"
    INSTANCE_LOST = "InstanceLost"
    INSTANCES_DISAGREE = "InstancesDisagree"
    INTERNAL_ERROR = "InternalError"
    NOTHING_MEASURED = "NothingMeasured"
    OUTPUT_NOT_WRITTEN = "OutputNotWritten"
    RECORDS_NOT_WRITTEN = "RecordsNotWritten"
    SERVER_FAILING = "ServerFailing"
    START_TIMEOUT = "StartTimeout"
    TIMEOUT = "Timeout"

    # The operator or a pod failed.
    BAD_REPORT = "BadReport"
    BASELINE_CYCLE = "BaselineCycle"
    IMAGE_PULL_FAILED = "ImagePullFailed"
    INSTANCE_CRASHED = "InstanceCrashed"
    JOB_LOST = "JobLost"
    MISSING_CONFIG_MAP = "MissingConfigMap"
    MISSING_SECRET = "MissingSecret"
    MISSING_VOLUME = "MissingVolume"
    MOUNT_FAILED = "MountFailed"
    OPERATOR_SILENT = "OperatorSilent"
    OUT_OF_MEMORY = "OutOfMemory"
    POD_EVICTED = "PodEvicted"
    POD_LOST = "PodLost"
    POD_NOT_STARTED = "PodNotStarted"
    REFUSED = "Refused"
    STATE_LOST = "StateLost"
    STATUS_REFUSED = "StatusRefused"
    TARGET_NOT_READY = "TargetNotReady"
    UNSCHEDULABLE = "Unschedulable"

    # The state of a run's export.
    EXPORTED = "Exported"
    EXPORT_FAILED = "ExportFailed"
    EXPORT_PENDING = "ExportPending"

    # The state of a task's schedule.
    INVALID_SCHEDULE = "InvalidSchedule"
    SCHEDULED = "Scheduled"
    SUSPENDED = "Suspended"

    # The kubectl plugin failed.
    KUBECTL_FAILED = "KubectlFailed"
    NO_OPERATOR = "NoOperator"
    NOT_INSTALLED = "NotInstalled"


class RunError(Exception):
    """The run cannot continue. `reason` is a value of `Reason`."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class InvalidInputError(RunError):
    """The user's input is invalid. The message gives the field or file, and a hint."""

    REASON = Reason.BAD_INPUT

    def __init__(self, message: str) -> None:
        super().__init__(self.REASON, message)


class StorageError(InvalidInputError):
    """A bucket or an export directory cannot be read or written."""


def describe_disk_full(error: BaseException | None) -> str | None:
    """Return a message for the user if `error` reports a full disk or quota, or else None."""
    if not isinstance(error, OSError) or error.errno not in _NO_SPACE_ERROR_NUMBERS:
        return None
    return (
        f"Can't write {error.filename or 'a file'}: {error.strerror}. "
        "Free some disk space, or set TMPDIR to a directory with enough space for the dataset"
    )
