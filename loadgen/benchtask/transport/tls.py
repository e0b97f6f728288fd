"""TLS in memory, so that an HTTPS connection reads its socket like any other."""

import asyncio
import socket
import ssl

MAX_RECORD_BYTES = 16384


class TlsSession:
    __slots__ = ("_incoming_bio", "_outgoing_bio", "_ssl_object", "has_trailing_bytes", "is_closed")

    def __init__(self, context: ssl.SSLContext, hostname: str) -> None:
        self.has_trailing_bytes = False
        """Whether the last input continued after its last complete record of application data."""
        self.is_closed = False
        """Whether the peer has ended the session, or sent an alert or an invalid record."""
        self._incoming_bio = ssl.MemoryBIO()
        self._outgoing_bio = ssl.MemoryBIO()
        self._ssl_object = context.wrap_bio(
            self._incoming_bio, self._outgoing_bio, server_hostname=hostname
        )

    async def perform_handshake(self, tcp_socket: socket.socket) -> None:
        """Raise OSError if the handshake fails."""
        loop = asyncio.get_running_loop()
        while not self._advance_handshake():
            await loop.sock_sendall(tcp_socket, self._outgoing_bio.read())
            data = await loop.sock_recv(tcp_socket, MAX_RECORD_BYTES)
            if not data:
                raise ConnectionResetError("the connection was closed during the TLS handshake")
            self._incoming_bio.write(data)
        await loop.sock_sendall(tcp_socket, self._outgoing_bio.read())

    def encrypt(self, plaintext: bytes) -> bytes:
        """Return the records of `plaintext`, after any pending response to a key update."""
        self._ssl_object.write(plaintext)
        return self._outgoing_bio.read()

    def decrypt(self, ciphertext: bytes) -> bytes:
        """Return the application data of the records that `ciphertext` completes."""
        self._incoming_bio.write(ciphertext)
        records = []
        try:
            while record := self._ssl_object.read(MAX_RECORD_BYTES):
                records.append(record)
                if not self._incoming_bio.pending:
                    break
            self.is_closed = self.has_trailing_bytes = not record
        except ssl.SSLError as error:
            self.has_trailing_bytes = True
            self.is_closed = not isinstance(error, ssl.SSLWantReadError)
        return b"".join(records)

    def _advance_handshake(self) -> bool:
        """Return whether the handshake is complete."""
        try:
            self._ssl_object.do_handshake()
        except ssl.SSLWantReadError:
            return False
        return True
