"""Round-robin address selection, so that a headless Service's pods receive equal load."""

import asyncio
import socket

import httpx

Address = tuple[str, int]
HTTP_PORT = 80
HTTPS_PORT = 443


class RoundRobinResolver:
    def __init__(self, url: httpx.URL, start_index: int) -> None:
        """`start_index` is the number of connections that workers with a lower index open."""
        self._url = url
        self._index = start_index
        self._addresses_by_family: list[list[Address]] = []

    @property
    def is_resolved(self) -> bool:
        return bool(self._addresses_by_family)

    async def resolve_host(self) -> None:
        port = self._url.port or (HTTPS_PORT if self._url.scheme == "https" else HTTP_PORT)
        loop = asyncio.get_running_loop()
        entries = await loop.getaddrinfo(self._url.raw_host, port, type=socket.SOCK_STREAM)
        families: dict[int, set[Address]] = {}
        for family, _, _, _, socket_address in entries:
            families.setdefault(family, set()).add((str(socket_address[0]), port))
        # DNS shuffles its records for each query, so sorting gives all workers the same order.
        self._addresses_by_family = [sorted(addresses) for addresses in families.values()]

    def get_next_address(self) -> Address:
        """Rotate within one address family, because IPv4 and IPv6 reach the same servers."""
        self._index += 1
        addresses = self._addresses_by_family[0]
        return addresses[self._index % len(addresses)]

    def remove_address(self, failed_address: Address) -> bool:
        """Remove `failed_address` unless it is the only one. Return whether another remains."""
        remaining_families = []
        for addresses in self._addresses_by_family:
            remaining_addresses = [address for address in addresses if address != failed_address]
            if remaining_addresses:
                remaining_families.append(remaining_addresses)
        if not remaining_families:
            return False
        self._addresses_by_family = remaining_families
        return True
