"""Leader election on a Lease.

The library's elector is not used. A slow request extends its renew deadline, and it ends the
leadership in an API server outage, after which the pod would restart with a backoff.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from benchtask_operator.kube.client import ApiError, KubernetesClient, build_resource_path
from benchtask_operator.kube.objects import KubernetesObject, get_nested_field

LEASE_DURATION_SECONDS = 30
# The remainder of the lease duration lets the leader's last writes finish.
RENEW_DEADLINE_SECONDS = 20
RENEW_INTERVAL_SECONDS = 4.0
ACQUIRE_INTERVAL_SECONDS = 1.0
logger = logging.getLogger(__name__)


class LeadershipLostError(Exception):
    """Another replica has acquired the Lease, so this process's state is outdated."""


class LeaderElector:
    """Measures every duration on `clock`, so the replicas' clocks need not agree."""

    def __init__(
        self,
        api: KubernetesClient,
        *,
        namespace: str,
        lease_name: str,
        identity: str,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`identity` is the pod's name, so a restarted container resumes its own Lease."""
        self._api = api
        self._namespace = namespace
        self._lease_name = lease_name
        self._identity = identity
        self._clock = clock
        self._renew_time = -math.inf
        self._observed_version: str | None = None
        self._observed_time = -math.inf

    def is_leader(self) -> bool:
        """Return whether no other replica can have acquired the Lease, so writes are safe."""
        return self._clock() < self._renew_time + RENEW_DEADLINE_SECONDS

    async def read_lease(self) -> KubernetesObject | None:
        return await self._api.get("Lease", self._namespace, self._lease_name)

    async def acquire_lease(self) -> None:
        """Return when this replica is the leader."""
        while True:
            try:
                if await self.try_acquire_lease():
                    return
            except ApiError as error:
                logger.warning("Cannot acquire the Lease %s: %s", self._lease_name, error)
            await asyncio.sleep(ACQUIRE_INTERVAL_SECONDS)

    async def try_acquire_lease(self) -> bool:
        lease = await self.read_lease()
        version = get_nested_field(lease, "metadata", "resourceVersion")
        if version != self._observed_version:  # A deletion counts as a renewal.
            self._observed_version = version
            self._observed_time = self._clock()
        is_available = lease is not None and _get_holder(lease) in (None, self._identity)
        if not is_available and self._clock() < self._observed_time + LEASE_DURATION_SECONDS:
            return False
        await self._write_lease(lease)
        return True

    async def maintain_lease(self) -> None:
        """Renew the Lease until it is lost. An API server outage only makes `is_leader` false."""
        while True:
            await asyncio.sleep(RENEW_INTERVAL_SECONDS)
            try:
                await self.renew_lease()
            except ApiError as error:
                logger.warning("Cannot renew the Lease %s: %s", self._lease_name, error)

    async def renew_lease(self) -> None:
        """Raises LeadershipLostError unless this replica is still the holder."""
        lease = await self.read_lease()
        if (holder := _get_holder(lease)) != self._identity:
            self._renew_time = -math.inf
            raise LeadershipLostError(
                f"Lost the Lease {self._lease_name}, whose holder is now {holder or 'unset'}"
            )
        await self._write_lease(lease)

    async def release_lease(self) -> None:
        """Let a standby replica acquire the Lease without waiting for its expiry."""
        self._renew_time = -math.inf
        with suppress(ApiError):
            lease = await self.read_lease()
            if lease and _get_holder(lease) == self._identity:
                await self._update_lease(lease, {"holderIdentity": None})

    async def _write_lease(self, lease: KubernetesObject | None) -> None:
        send_time = self._clock()
        timestamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": LEASE_DURATION_SECONDS,
            "renewTime": timestamp,
        }
        if lease is None:
            body = {"metadata": {"name": self._lease_name}, "spec": spec}
            path = build_resource_path("Lease", self._namespace)
            await self._api.send_request("POST", path, body=body)
        else:
            await self._update_lease(lease, spec)
        self._renew_time = send_time

    async def _update_lease(self, lease: KubernetesObject, spec: KubernetesObject) -> None:
        """The request has the resourceVersion of `lease`, so only one replica's update succeeds."""
        path = build_resource_path("Lease", self._namespace, self._lease_name)
        await self._api.send_request("PUT", path, body=lease | {"spec": spec})


def _get_holder(lease: KubernetesObject | None) -> str | None:
    holder: str | None = get_nested_field(lease, "spec", "holderIdentity")
    return holder or None
