"""Exchanges messages between a parent process and its child, as JSON lines on a socket."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from benchtask.spec.model import Model

MAX_MESSAGE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class SocketChannel:
    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter

    @classmethod
    async def open(cls, control_socket: socket.socket) -> Self:
        """Return a channel that owns `control_socket`."""
        return cls(*await asyncio.open_connection(sock=control_socket, limit=MAX_MESSAGE_BYTES))

    async def receive_messages[Message: Model](
        self, message_type: type[Message]
    ) -> AsyncIterator[Message]:
        """Yield messages until the peer exits or calls `send_eof`."""
        with suppress(ConnectionError):
            async for line in self._reader:
                if line.endswith(b"\n"):  # A process that is killed can leave a truncated line.
                    yield message_type.model_validate_json(line)

    def send_message(self, message: Model) -> None:
        """Send `message`, unless the peer has exited."""
        if not self._writer.is_closing():
            self._writer.write(message.model_dump_json(exclude_defaults=True).encode() + b"\n")

    def send_eof(self) -> None:
        """End the peer's message stream. Its remaining messages can still be received."""
        if not self._writer.is_closing():
            with suppress(OSError):
                self._writer.write_eof()

    async def close(self) -> None:
        """Flush the pending messages, and close the socket."""
        self._writer.close()
        with suppress(ConnectionError):
            await self._writer.wait_closed()
