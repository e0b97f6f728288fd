"""Fetches one file, or a dataset's directory, from a git repository.

There is no checkout, so no hook or filter runs and no symbolic link is created.
"""

import os
import posixpath
import re
import subprocess
import time
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import urlsplit

from benchtask.errors import InvalidInputError
from benchtask.sources.containers.directory import TOKENIZER_FILE, has_data_suffix, is_ignored
from benchtask.spec.credentials import read_credential, sanitize_message
from benchtask.spec.source import GitFile, SourceKind
lazy from benchtask.sources.fetcher import SourceFetcher

# Git must not interpret a ref as an option or a refspec.
_PLAIN_REF = re.compile(r"[^-+\s:*^~?\[\\][^\s:*^~?\[\\]*")
_CREDENTIAL_HELPER = (
    r"""!f() { printf 'username=%s\npassword=%s\n' "$GIT_LOGIN" "$GIT_TOKEN"; }; f"""
)
_INHERITED_VARIABLE_PREFIXES = ("GIT_SSL_", "GIT_PROXY_SSL_", "GIT_EXEC_PATH")
_BLOB_INFO = re.compile(rb"(?P<object_id>[0-9a-f]+) blob (?P<size>\d+)\n")


def fetch_from_git(
    source: GitFile, field_path: str, fetcher: SourceFetcher, kind: SourceKind
) -> Path:
    """Return the fetched file. Of a directory, fetch a tokenizer's file or a dataset's files."""
    ref = source.ref or "HEAD"
    if not (_PLAIN_REF.fullmatch(ref) and ref.isprintable()):
        raise InvalidInputError(f"{field_path}.ref: expected the name of a branch, tag or commit")
    repository = _ShallowRepository(source, ref, field_path, fetcher)
    repository.fetch_commit()
    path = posixpath.normpath(source.path.lstrip("/"))

    def make_not_found_error(missing_path: str) -> InvalidInputError:
        return InvalidInputError(
            f"{field_path}.path: the repository has no file {sanitize_message(missing_path)} "
            f"at {ref}. "
            "Specify a file relative to the repository's root"
        )

    candidate_paths = [path]
    if kind is SourceKind.TOKENIZER:
        candidate_paths.append(posixpath.normpath(f"{path}/{TOKENIZER_FILE}"))
    for candidate_path in candidate_paths:
        destination = repository.directory / posixpath.basename(candidate_path)
        if candidate_path != "." and repository.copy_file(candidate_path, destination):
            return destination

    relative_paths = repository.list_directory(path) if kind is SourceKind.DATASET else []
    if not relative_paths:
        raise make_not_found_error(candidate_paths[-1])
    directory = fetcher.create_temporary_directory() / (PurePosixPath(path).name or "repository")
    for relative_path in relative_paths:
        file_path = posixpath.normpath(f"{path}/{relative_path}")
        destination = directory / relative_path
        if not has_data_suffix(relative_path):
            # With an empty placeholder, the dataset's warning can list the file as not read.
            destination.parent.mkdir(parents=True, exist_ok=True)
            destination.touch()
        elif not repository.copy_file(file_path, destination):
            raise make_not_found_error(file_path)
    return directory


class _ShallowRepository:
    """A temporary bare repository that contains one commit and downloads blobs on demand."""

    def __init__(self, source: GitFile, ref: str, field_path: str, fetcher: SourceFetcher) -> None:
        self.directory = fetcher.create_temporary_directory()
        self._url = source.repository
        self._ref = ref
        self._field_path = field_path
        self._fetcher = fetcher
        self._environment = _build_environment(source, field_path, fetcher.read_timeout_seconds)
        self._environment["GIT_DIR"] = f"{self.directory}/.git"
        self._deadline = time.monotonic() + fetcher.download_timeout_seconds
        self._copied_bytes = 0

    def fetch_commit(self) -> None:
        self._run_git("init", "--quiet", "--bare", "--template=")
        self._run_git("remote", "add", "--", "origin", self._url)
        options = ("--quiet", "--depth=1", "--no-tags", "--filter=blob:none")
        self._run_git("fetch", *options, "--", "origin", self._ref)

    def copy_file(self, path: str, destination: Path) -> bool:
        """Write the file at `path` to `destination`. Return False if there is no such file."""
        object_info = self._run_git(
            "cat-file", "--batch-check", "--follow-symlinks", stdin=f"FETCH_HEAD:{path}\n"
        )
        blob = _BLOB_INFO.fullmatch(object_info)
        if not blob:
            return False
        self._copied_bytes += int(blob["size"])
        self._fetcher.check_size(self._copied_bytes, self._field_path)
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("wb") as output:
            self._run_git("cat-file", "blob", blob["object_id"].decode(), stdout=output)
        return True

    def list_directory(self, path: str) -> list[PurePosixPath]:
        """Return the files under `path`, relative to it. `is_ignored` excludes any with `..`."""
        listing = self._run_git(
            "--literal-pathspecs", "ls-tree", "-rz", "--name-only", "FETCH_HEAD", "--", path
        )
        names = listing.decode(errors="replace").split("\0")
        files = [PurePosixPath(name) for name in names if name]
        relative_files = [file.relative_to(path) for file in files if file.is_relative_to(path)]
        return [file for file in relative_files if file.parts and not is_ignored(file)]

    def _run_git(
        self, *arguments: str, stdin: str = "", stdout: IO[bytes] | int = subprocess.PIPE
    ) -> bytes:
        try:
            process = subprocess.run(
                ["git", *arguments],
                input=stdin.encode(),
                stdout=stdout,
                stderr=subprocess.PIPE,
                cwd=self.directory,
                env=self._environment,
                timeout=self._deadline - time.monotonic(),
            )
        except FileNotFoundError:
            raise InvalidInputError(
                f"{self._field_path}: git is not installed. Install it, or use url"
            ) from None
        except subprocess.TimeoutExpired:
            raise self._fetcher.make_timeout_error(self._field_path) from None
        if process.returncode:
            raise InvalidInputError(
                f"{self._field_path}: cannot fetch "
                f"{sanitize_message(f'{self._ref} of {self._url}')}: "
                f"{sanitize_message(process.stderr.decode(errors='replace'))}. "
                "Check repository and ref (a commit needs its full hash). "
                "A private repository needs a valid token"
            )
        return process.stdout


def _build_environment(
    source: GitFile, field_path: str, read_timeout_seconds: float
) -> dict[str, str]:
    """Return git's environment. It carries the token, because any user can read a command line."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_INHERITED_VARIABLE_PREFIXES)
    }
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "LC_ALL": "C"}
    environment["GIT_ALLOW_PROTOCOL"] = "http:https"
    settings = {
        # The user's credential helper would store the token or open a dialog.
        "credential.helper": "",
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": str(max(round(read_timeout_seconds), 1)),
        "maintenance.auto": "false",
    }
    if source.token:
        # This helper applies to one host. http.extraHeader would follow a redirect to any host.
        url = urlsplit(source.repository)
        settings[f"credential.{url.scheme}://{url.netloc}.helper"] = _CREDENTIAL_HELPER
        environment["GIT_LOGIN"] = source.username or "x-access-token"
        environment["GIT_TOKEN"] = read_credential(source.token, f"{field_path}.token")
    environment["GIT_CONFIG_COUNT"] = str(len(settings))
    for index, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment
