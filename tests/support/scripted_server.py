"""A TCP server whose responses a test specifies byte for byte, and builders for those bytes."""

import contextlib
import json
import socket
import socketserver
import threading
from collections.abc import Iterator
from typing import NamedTuple

STREAM_HEADERS = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
)
LAST_CHUNK = b"0\r\n\r\n"
DONE_EVENT = b"data: [DONE]\n\n"
DEFAULT_OUTPUT_TOKENS = 3
PROBE_OUTPUT_TOKENS = 1
SHUTDOWN_POLL_INTERVAL_SECONDS = 0.01


def encode_chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def encode_event(**fields):
    return b"data: %s\n\n" % json.dumps(fields).encode()


def encode_token_event(text=" a", finish_reason=None):
    return encode_event(choices=[{"index": 0, "text": text, "finish_reason": finish_reason}])


def build_stream_response(*events):
    return STREAM_HEADERS + b"".join(map(encode_chunk, events)) + LAST_CHUNK


def build_response(status, body, headers=""):
    """Return a non-streaming response. A `body` that is not bytes is encoded as JSON."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return f"HTTP/1.1 {status} X\r\n{headers}content-length: {len(body)}\r\n\r\n".encode() + body


def build_completion_response(body, include_usage=True):
    """Return a valid streaming response to the request `body`. Each word counts as one token."""
    output_tokens = body.get("max_tokens") or DEFAULT_OUTPUT_TOKENS
    prompt = body.get("prompt") or body["messages"][-1]["content"]
    events = [encode_token_event() for _ in range(output_tokens - 1)]
    events.append(encode_token_event(finish_reason="length"))
    if include_usage:
        token_counts = {"prompt_tokens": len(prompt.split()), "completion_tokens": output_tokens}
        events.append(encode_event(choices=[], usage=token_counts))
    return build_stream_response(*events, DONE_EVENT)


class ReceivedRequest(NamedTuple):
    method: str
    path: str
    headers: dict
    body: dict


class _RequestHandler(socketserver.StreamRequestHandler):
    def __init__(self, *arguments):
        self.method = ""
        self.path = ""
        self.headers = {}
        self.body = {}
        super().__init__(*arguments)

    def handle(self):
        with contextlib.suppress(OSError):
            while request_line := self.rfile.readline():
                self._read_request(request_line)
                if self.server.handle_request_callback(self) == "close":
                    return

    def _read_request(self, request_line):
        self.method, self.path, _ = request_line.decode().split()
        header_lines = iter(lambda: self.rfile.readline().decode().strip(), "")
        self.headers = dict(line.lower().split(": ", 1) for line in header_lines)
        content_length = int(self.headers.get("content-length", 0))
        self.body = json.loads(self.rfile.read(content_length) or "{}")
        self.server.received_requests.append(
            ReceivedRequest(
                method=self.method, path=self.path, headers=self.headers, body=self.body
            )
        )

    def send(self, data):
        self.wfile.write(data)

    def wait_for_disconnect(self):
        """Block until the client closes the connection."""
        self.rfile.read()


class ScriptedServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, handle_request, address):
        super().__init__(address, _RequestHandler)
        self.handle_request_callback = handle_request
        self.received_requests = []

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_address[1]}"

    @property
    def load_bodies(self):
        """The bodies of the received requests, except those of the preflight."""
        bodies = [request.body for request in self.received_requests if request.body]
        return [body for body in bodies if body.get("max_tokens") != PROBE_OUTPUT_TOKENS]


@contextlib.contextmanager
def run_server(handle_request, address=("127.0.0.1", 0)) -> Iterator[ScriptedServer]:
    """Call `handle_request` for each request. If it returns "close", close the connection."""
    with ScriptedServer(handle_request, address) as server:
        threading.Thread(
            target=server.serve_forever, args=[SHUTDOWN_POLL_INTERVAL_SECONDS], daemon=True
        ).start()
        try:
            yield server
        finally:
            server.shutdown()


def wrap_load_handler(handle_load_request):
    """Return a handler that passes the preflight, with no /v1/models, and delegates the load."""

    def handle_request(request):
        if request.method == "GET":
            return request.send(build_response(404, {"detail": "Not Found"}))
        if request.body.get("max_tokens") == PROBE_OUTPUT_TOKENS:
            return request.send(build_completion_response(request.body))
        return handle_load_request(request)

    return handle_request
