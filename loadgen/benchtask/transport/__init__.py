"""Connections, TLS, proxies, HTTP and SSE framing, and timestamps. Independent of any API."""
