import asyncio
import socket
from collections import Counter

import httpx

from benchtask.transport.dns import RoundRobinResolver

IPV4_RECORDS = [(socket.AF_INET, "127.0.0.3"), (socket.AF_INET, "127.0.0.2")]
IPV6_RECORDS = [(socket.AF_INET6, "::1")]


async def create_resolver(monkeypatch, records, start_index=0):
    async def get_address_info(host, port, **_):
        return [(family, 0, 0, "", (address, port)) for family, address in records]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", get_address_info)
    resolver = RoundRobinResolver(httpx.URL("http://service"), start_index)
    await resolver.resolve_host()
    return resolver


async def test_resolver_balances_workers_regardless_of_record_order(monkeypatch):
    connection_counts = Counter()
    for start_index, records in [(0, IPV4_RECORDS), (3, IPV4_RECORDS[::-1])]:
        resolver = await create_resolver(monkeypatch, records + IPV6_RECORDS, start_index)
        connection_counts.update(resolver.get_next_address() for _ in range(3))
    assert connection_counts == {("127.0.0.2", 80): 3, ("127.0.0.3", 80): 3}


async def test_resolver_falls_back_to_other_family_and_keeps_last_address(monkeypatch):
    resolver = await create_resolver(monkeypatch, [*IPV6_RECORDS, IPV4_RECORDS[0]])
    assert resolver.remove_address(resolver.get_next_address())
    assert not resolver.remove_address(resolver.get_next_address())
    assert resolver.get_next_address() == ("127.0.0.3", 80)
