"""References to files and credentials."""

import hashlib
import re
from enum import Enum, auto
from typing import Annotated

from pydantic import Field
from pydantic.alias_generators import to_snake

from benchtask.spec.limits import MAX_INLINE_CHARACTERS, DataKey, NonEmptyString, ResourceName, Url
from benchtask.spec.model import Model
from benchtask.spec.rules import ValidationRule, require_at_least_one, require_exactly_one

CONFIG_MAP_MOUNT_ROOT = "/mnt/configmap"
PVC_MOUNT_ROOT = "/mnt/pvc"
SECRET_VARIABLE_PREFIX = "BENCHTASK_SECRET_"
SECRET_MOUNT_ROOT = "/mnt/secret"
ACCESS_KEY_ID = "AWS_ACCESS_KEY_ID"
SECRET_ACCESS_KEY = "AWS_SECRET_ACCESS_KEY"
SESSION_TOKEN = "AWS_SESSION_TOKEN"
S3_URL_PATTERN = "^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$"
# The start of a PEM file, as text and in base64.
_PEM_HEADER = "-----BEGIN|LS0tLS1CRUdJT"


class SourceKind(Enum):
    """What a source is used for, which determines how a directory is handled."""

    FILE = auto()
    """A directory is an error."""
    TOKENIZER = auto()
    """A directory resolves to the tokenizer.json in it."""
    DATASET = auto()
    """A directory resolves to all of its data files."""


def require_http_url(field: str) -> ValidationRule:
    """Return a rule for the parent model. A field-level error would print the URL's password."""
    pattern = "^https?://[^/?#@ ]+([/?#][^ ]*)?$"
    return ValidationRule(
        f"{field} must look like http://host:port/path or https://..., with no user or password",
        f"!has(self.{field}) || self.{field}.matches('{pattern}')",
        lambda model: (
            (url := getattr(model, to_snake(field))) is None or bool(re.fullmatch(pattern, url))
        ),
    )


class KeyRef(Model):
    name: ResourceName
    """The object's name, in the task's namespace."""
    key: DataKey
    """The key that contains the value."""


class Credential(Model):
    """A secret value. With both fields, one manifest works in a cluster and in a local run."""

    rules = (require_at_least_one("secret", "env"),)

    secret: KeyRef | None = None
    """The Secret that contains the value, in a cluster."""
    env: Annotated[str, Field(max_length=253, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = None
    """The environment variable that contains the value, in a local run."""

    @property
    def secret_env_name(self) -> str:
        """The pod's environment variable for `secret`, so that the operator reads no Secret."""
        reference = f"{self.secret.name}/{self.secret.key}" if self.secret else ""
        digest = hashlib.sha256(reference.encode()).hexdigest()
        return f"{SECRET_VARIABLE_PREFIX}{digest[:12].upper()}"


class SecretFile(Model):
    """A secret file. With both fields, one manifest works in a cluster and in a local run."""

    rules = (
        require_at_least_one("secret", "path"),
        ValidationRule(
            "path takes a file's path, not its content",
            f"!has(self.path) || !self.path.matches('{_PEM_HEADER}')",
            lambda file: not re.search(_PEM_HEADER, file.path or ""),
        ),
    )

    secret: KeyRef | None = None
    """The Secret that contains the file, in a cluster."""
    path: NonEmptyString | None = None
    """The file in a local run, relative to the manifest's directory. It is never uploaded."""

    @property
    def mount_path(self) -> str:
        """The path of `secret` in a pod. The kubelet mounts it, so the operator reads no Secret."""
        assert self.secret
        return f"{SECRET_MOUNT_ROOT}/{self.secret.name}/{self.secret.key}"


class PvcFile(Model):
    claim_name: ResourceName
    """The PersistentVolumeClaim, in the task's namespace."""
    path: NonEmptyString = "."
    """The file or directory, relative to the volume's root."""


class GitFile(Model):
    rules = (require_http_url("repository"),)

    repository: Url
    """The repository's http or https URL."""
    ref: NonEmptyString | None = None
    """A branch, tag or commit. The default is the repository's default branch."""
    path: NonEmptyString
    """The file or directory, relative to the repository's root."""
    username: NonEmptyString | None = None
    """The user name to send with the token, if the host requires one."""
    token: Credential | None = None
    """A token or password, for a private repository."""


class S3Location(Model):
    """An object or a prefix in S3-compatible storage."""

    rules = (require_http_url("endpoint"),)

    url: Annotated[str, Field(max_length=1024, pattern=S3_URL_PATTERN)]
    """The bucket and the path, as s3://bucket/path."""
    endpoint: Url | None = None
    """The server's URL. The default is AWS_ENDPOINT_URL, or else Amazon S3."""
    region: Annotated[str, Field(max_length=64, pattern=r"^[-_a-zA-Z0-9]+$")] | None = None
    """The bucket's region. The default is AWS_REGION, or else us-east-1."""
    secret_name: ResourceName | None = None
    """A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: the pod's identity."""

    @property
    def credentials(self) -> dict[str, Credential]:
        """The Secret's keys, of which SESSION_TOKEN is optional. A local run ignores them."""
        if not self.secret_name:
            return {}
        return {
            key: Credential(secret=KeyRef(name=self.secret_name, key=key))
            for key in (ACCESS_KEY_ID, SECRET_ACCESS_KEY, SESSION_TOKEN)
        }


class HubModel(Model):
    """A model's tokenizer, or a file of a dataset, on Hugging Face."""

    rules = (
        require_exactly_one("model", "dataset"),
        ValidationRule(
            "set path with dataset, and not with model",
            "has(self.dataset) == has(self.path)",
            lambda hub: (hub.dataset is None) == (hub.path is None),
        ),
    )

    model: NonEmptyString | None = None
    """The model's name, such as Qwen/Qwen3-8B. Only for a tokenizer."""
    dataset: NonEmptyString | None = None
    """The dataset's name, such as openai/gsm8k."""
    path: NonEmptyString | None = None
    """The dataset's file, relative to the repository's root."""
    revision: NonEmptyString | None = None
    """A branch, tag or commit."""
    token: Credential | None = None
    """A token, for a gated or private repository."""


class Source(Model):
    """The location of a file. Set exactly one field."""

    rules = (
        require_exactly_one("path", "inline", "url", "configMap", "pvc", "git", "hub", "s3"),
        require_http_url("url"),
    )

    path: NonEmptyString | None = None
    """A local file or directory, relative to the manifest's directory. Not in a cluster."""
    inline: Annotated[str, Field(max_length=MAX_INLINE_CHARACTERS)] | None = None
    """The file's content."""
    url: Url | None = None
    """An http or https URL to download."""
    config_map: KeyRef | None = None
    """A key of a ConfigMap. Only in a cluster."""
    pvc: PvcFile | None = None
    """A file on a volume. Only in a cluster."""
    git: GitFile | None = None
    """A file in a git repository."""
    hub: HubModel | None = None
    """A tokenizer or a dataset file on Hugging Face."""
    s3: S3Location | None = None
    """An object in a bucket. A URL that ends with a slash is a directory."""

    @property
    def mount_path(self) -> str | None:
        """The path at which the operator mounts a `configMap` or `pvc` source."""
        if self.config_map:
            return f"{CONFIG_MAP_MOUNT_ROOT}/{self.config_map.name}/{self.config_map.key}"
        return f"{PVC_MOUNT_ROOT}/{self.pvc.claim_name}/{self.pvc.path}" if self.pvc else None
