"""Tests against a real cluster, with one node that already has the image:

BENCHTASK_TEST_CONTEXT=kind-kind BENCHTASK_TEST_IMAGE=benchtask:dev pytest tests/cluster

They install the chart, and leave it installed. With BENCHTASK_TEST_INSTALLED=1 they use the
operator that is already installed.
"""

import os
import secrets

import pytest

from tests.cluster.kube import CONTEXT, IMAGE, Namespace, install_operator
from tests.cluster.s3_server import deploy_s3_server
from tests.support.s3_server import set_s3_environment


@pytest.fixture(scope="session", autouse=True)
def require_test_context():
    if not CONTEXT or ":" not in IMAGE:
        pytest.exit(
            "These tests install an operator and delete pods. Name a disposable cluster in "
            "BENCHTASK_TEST_CONTEXT, and the image as repository:tag in BENCHTASK_TEST_IMAGE",
            returncode=2,
        )


@pytest.fixture(scope="session")
def operator(require_test_context):
    """Install the chart for all namespaces."""
    if not os.environ.get("BENCHTASK_TEST_INSTALLED"):
        install_operator()


def _create_temporary_namespace():
    test_namespace = Namespace(f"benchtask-test-{secrets.token_hex(3)}")
    yield test_namespace
    test_namespace.delete()


@pytest.fixture
def namespace(operator):
    yield from _create_temporary_namespace()


@pytest.fixture(scope="module")
def module_namespace(operator):
    """A namespace that a module's tests share, so that their tasks can run concurrently."""
    yield from _create_temporary_namespace()


@pytest.fixture(scope="session")
def session_s3_server(require_test_context):
    for server_namespace in _create_temporary_namespace():
        yield deploy_s3_server(server_namespace)


@pytest.fixture
def s3_server(session_s3_server, monkeypatch):
    """An S3 server outside the task's namespace. This process's AWS_* variables select it."""
    set_s3_environment(monkeypatch, session_s3_server.endpoint)
    yield session_s3_server
    session_s3_server.set_available(True)
