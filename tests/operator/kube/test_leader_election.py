"""Tests two electors against a server that stores one Lease with optimistic concurrency."""

import pytest
from aiohttp import web

from benchtask_operator.kube.client import ApiError
from benchtask_operator.kube.leader_election import (
    LEASE_DURATION_SECONDS,
    RENEW_DEADLINE_SECONDS,
    LeaderElector,
    LeadershipLostError,
)
from tests.operator.api_server import build_status_response, serve_api


class LeaseServer:
    def __init__(self):
        self.lease = None
        self.write_count = 0
        self.now = 0
        self.write_delay_seconds = 0

    async def handle_request(self, request):
        if request.method != "GET":
            lease = await request.json()
            current_version = self.lease["metadata"]["resourceVersion"] if self.lease else None
            if lease["metadata"].get("resourceVersion") != current_version:
                return build_status_response(409, "Conflict")
            self.write_count += 1
            self.now += self.write_delay_seconds
            lease["metadata"]["resourceVersion"] = str(self.write_count)
            self.lease = lease
        return web.json_response(self.lease) if self.lease else build_status_response(404, "Gone")

    def create_elector(self, identity):
        return LeaderElector(
            self.api, namespace="system", lease_name="lease", identity=identity, clock=self.get_time
        )

    def get_time(self):
        return self.now


@pytest.fixture
async def server():
    server = LeaseServer()
    async with serve_api(server.handle_request) as server.api:
        yield server


@pytest.fixture
async def leader(server):
    elector = server.create_elector("first")
    assert await elector.try_acquire_lease()
    return elector


@pytest.fixture
async def standby(server, leader):
    elector = server.create_elector("second")
    assert not await elector.try_acquire_lease()
    return elector


async def test_renewed_lease_is_never_acquired(server, leader, standby):
    for _ in range(4):
        server.now += RENEW_DEADLINE_SECONDS - 1
        assert leader.is_leader()
        await leader.renew_lease()
        assert not await standby.try_acquire_lease()
    assert not standby.is_leader()


async def test_leader_stops_before_standby_can_acquire_lease(server, leader, standby):
    server.now += RENEW_DEADLINE_SECONDS
    assert not leader.is_leader()
    assert not await standby.try_acquire_lease()
    server.now = LEASE_DURATION_SECONDS
    assert await standby.try_acquire_lease()
    with pytest.raises(LeadershipLostError, match="second"):
        await leader.renew_lease()
    await leader.release_lease()
    assert server.lease["spec"]["holderIdentity"] == "second"


async def test_leader_resumes_after_outage_if_lease_is_unchanged(server, leader):
    server.now += 10 * LEASE_DURATION_SECONDS
    await leader.renew_lease()
    assert leader.is_leader()


async def test_slow_renewal_does_not_extend_leadership(server, leader):
    server.write_delay_seconds = RENEW_DEADLINE_SECONDS
    await leader.renew_lease()
    assert not leader.is_leader()


async def test_released_lease_is_acquired_immediately(leader, standby):
    await leader.release_lease()
    assert not leader.is_leader()
    assert await standby.try_acquire_lease()


async def test_restarted_container_resumes_its_lease(server, leader):
    assert await server.create_elector("first").try_acquire_lease()


async def test_deleted_lease_is_acquired_only_after_its_duration(server, standby):
    server.lease = None
    assert not await standby.try_acquire_lease()
    server.now += LEASE_DURATION_SECONDS
    assert await standby.try_acquire_lease()


async def test_client_sends_only_reads_after_renew_deadline(server, leader):
    server.api.can_write = leader.is_leader
    server.now += RENEW_DEADLINE_SECONDS
    lease = await server.api.get("Lease", "system", "lease")
    with pytest.raises(ApiError, match="needs the leader's Lease"):
        await server.api.send_request("PUT", "/lease", body=lease)
    assert server.write_count == 1
