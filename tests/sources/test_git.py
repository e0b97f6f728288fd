import base64
import os
import subprocess

import pytest

from benchtask.errors import InvalidInputError
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.source import Source, SourceKind
from tests.support.http_server import handle_git_request, run_http_server

TOKEN = "fake-secret $token\\n'"
AUTHORIZATION = "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()


def run_git(directory, *arguments):
    identity_options = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(
        ["git", *identity_options, *arguments],
        cwd=directory,
        env={"PATH": os.environ["PATH"]},
        text=True,
    ).strip()


@pytest.fixture(scope="module")
def git_root(tmp_path_factory):
    """Create the repository `data`, in which a/p.csv contains "old" at v1 and at team/old."""
    git_root = tmp_path_factory.mktemp("git")
    directory = git_root / "data"
    (directory / "a").mkdir(parents=True)
    run_git(directory, "init", "-q", "-b", "trunk")
    run_git(directory, "config", "uploadpack.allowFilter", "true")
    (directory / "a/p.csv").write_text("old")
    run_git(directory, "add", ".")
    run_git(directory, "commit", "-qm", "old")
    run_git(directory, "tag", "-am", "v1", "v1")
    run_git(directory, "branch", "team/old")
    (directory / "a/p.csv").write_text("new")
    (directory / "tokenizer.json").write_text("{}")
    (directory / "big.csv").write_text("version https://git-lfs.github.com/spec/v1\n")
    (git_root / "outside").write_text("not in the repository")
    (directory / "internal-link").symlink_to("a/p.csv")
    (directory / "external-link").symlink_to(git_root / "outside")
    run_git(directory, "add", ".")
    run_git(directory, "commit", "-qm", "new")
    return git_root


@pytest.fixture(scope="module")
def public_url(git_root):
    with run_http_server(lambda request: handle_git_request(git_root, request)) as url:
        yield f"{url}/data"


@pytest.fixture
def fetch_text(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "no-home"))
    monkeypatch.setenv("REPO_TOKEN", TOKEN)

    def fetch_text(repository, path="a/p.csv", kind=SourceKind.FILE, limits=None, **fields):
        source = Source.model_validate({"git": {"repository": repository, "path": path} | fields})
        return (
            SourceFetcher(None, tmp_path, **limits or {}).fetch(source, "source", kind).read_text()
        )

    return fetch_text


def make_authenticated_handler(git_root, authorizations):
    def handle_request(request):
        authorizations.append(request.headers["authorization"])
        if authorizations[-1] == AUTHORIZATION:
            return handle_git_request(git_root, request)
        return 401, {"www-authenticate": 'Basic realm="git"', "content-length": "0"}, b""

    return handle_request


def test_git_fetch_resolves_branch_tag_commit_and_head(fetch_text, public_url, git_root):
    for ref in ("team/old", "v1", run_git(git_root / "data", "rev-parse", "HEAD~")):
        assert fetch_text(public_url, ref=ref) == "old"
    assert fetch_text(public_url) == "new"


def test_git_fetch_normalizes_paths(fetch_text, public_url):
    assert [
        fetch_text(public_url, path) for path in ("./a/p.csv", "/a/p.csv", "internal-link")
    ] == ["new"] * 3
    assert fetch_text(public_url, ".", SourceKind.TOKENIZER) == "{}"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"ref": "missing"}, "couldn't find remote ref missing"),
        ({"ref": "--all"}, "source.git.ref: expected the name"),
        ({"ref": "v1:trunk"}, "source.git.ref: expected the name"),
        ({"path": "--help"}, "has no file --help"),
        ({"path": "a"}, "has no file a "),
        ({"path": "external-link"}, "has no file external-link"),
        ({"path": "big.csv"}, "big.csv is a Git LFS pointer"),
        ({"limits": {"max_bytes": 2}}, "limit of 2 bytes"),
        ({"limits": {"download_timeout_seconds": 0}}, "timed out after 0 s"),
    ],
)
def test_git_fetch_rejects_invalid_source(fetch_text, public_url, fields, message):
    with pytest.raises(InvalidInputError, match=message):
        fetch_text(public_url, **fields)


def test_git_fetch_authenticates_without_leaking_token(fetch_text, git_root, tmp_path, monkeypatch):
    with run_http_server(make_authenticated_handler(git_root, [])) as url:
        assert fetch_text(f"{url}/data", token={"env": "REPO_TOKEN"}) == "new"
        with pytest.raises(InvalidInputError, match="needs a valid token"):
            fetch_text(f"{url}/data")
        monkeypatch.setenv("REPO_TOKEN", "fake-secret-wrong")
        with pytest.raises(InvalidInputError, match="Authentication failed") as raised:
            fetch_text(f"{url}/data", token={"env": "REPO_TOKEN"})
    assert "fake-secret" not in str(raised.value)
    assert not any(
        b"fake-secret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize("challenges_first", [False, True])
def test_token_is_not_sent_after_redirect_to_another_host(fetch_text, git_root, challenges_first):
    authorizations = []

    def redirect_request(request):
        if challenges_first and not request.headers["authorization"]:
            return make_authenticated_handler(git_root, [])(request)
        return 302, {"location": destination_url + request.path, "content-length": "0"}, b""

    with (
        run_http_server(make_authenticated_handler(git_root, authorizations)) as destination_url,
        run_http_server(redirect_request) as redirect_url,
    ):
        destination_url = destination_url.replace("127.0.0.1", "localhost")
        with pytest.raises(InvalidInputError, match="cannot fetch"):
            fetch_text(f"{redirect_url}/data", token={"env": "REPO_TOKEN"})
    assert set(authorizations) == {None}


def test_token_is_sent_after_redirect_on_same_host(fetch_text, git_root):
    def handle_request(request):
        if request.path.startswith("/old/"):
            return 301, {"location": request.path.replace("/old/", "/data/")}, b""
        return make_authenticated_handler(git_root, [])(request)

    with run_http_server(handle_request) as url:
        assert fetch_text(f"{url}/old", token={"env": "REPO_TOKEN"}) == "new"


def test_dataset_directory_is_fetched_with_its_files(public_url, tmp_path):
    def fetch_directory(path):
        source = Source.model_validate(
            {"git": {"repository": public_url, "path": path, "ref": "v1"}}
        )
        return SourceFetcher(None, tmp_path).fetch(source, "source", SourceKind.DATASET)

    assert (fetch_directory("a/") / "p.csv").read_text() == "old"
    assert (fetch_directory(".") / "a/p.csv").read_text() == "old"
    with pytest.raises(InvalidInputError, match="has no file missing"):
        fetch_directory("missing")
