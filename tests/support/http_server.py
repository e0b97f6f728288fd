"""A local HTTP server with scripted responses, and a request handler that serves git."""

import os
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def run_http_server(handle_request):
    """Yield the server's URL. `handle_request(request)` returns (status, headers, body)."""

    class Handler(BaseHTTPRequestHandler):
        def write_response(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, headers, body = handle_request(self)
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_POST = write_response

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


def handle_git_request(root, request):
    path, _, query = request.path.partition("?")
    variables = {
        "PATH": os.environ["PATH"],
        "GIT_PROJECT_ROOT": str(root),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
        "REQUEST_METHOD": request.command,
        "CONTENT_TYPE": request.headers.get("content-type", ""),
        "PATH_INFO": path,
        "QUERY_STRING": query,
    }
    process = subprocess.run(
        ["git", "http-backend"], input=request.body, env=variables, capture_output=True
    )
    head, _, body = process.stdout.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    status_code, _, _ = headers.pop("Status", "200").partition(" ")
    return int(status_code), headers, body
