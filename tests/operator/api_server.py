"""A local HTTP server that replaces the API server in tests."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer
from kubernetes.aio.client import Configuration

from benchtask_operator.kube.client import KubernetesClient


@asynccontextmanager
async def serve_api(handler) -> AsyncIterator[KubernetesClient]:
    """Yield a client whose requests all go to `handler`."""
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    async with TestServer(app) as server:
        configuration = Configuration(
            host=str(server.make_url("")),
            api_key={"BearerToken": "bearer test-token"},
        )
        async with KubernetesClient(configuration) as client:
            yield client


def build_status_response(code, reason, headers=None):
    status = {"kind": "Status", "reason": reason, "message": reason}
    return web.json_response(status, status=code, headers=headers)
