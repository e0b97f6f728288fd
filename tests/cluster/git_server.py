"""A git smart HTTP server that runs in a pod. Its repository has one file, from $WORKLOAD."""

import os
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


def run_git(*args, stdin=b""):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *args]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


class UploadPackHandler(BaseHTTPRequestHandler):
    def send_body(self, response_type, body):
        self.send_response(200)
        self.send_header("Content-Type", f"application/x-git-upload-pack-{response_type}")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        refs = run_git("upload-pack", "--stateless-rpc", "--advertise-refs", ".")
        self.send_body("advertisement", b"001e# service=git-upload-pack\n0000" + refs)

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_body("result", run_git("upload-pack", "--stateless-rpc", ".", stdin=request))


os.environ["GIT_PROTOCOL"] = "version=2"
run_git("init", "--initial-branch=main", "repository")
os.chdir("repository")
Path("load.yaml").write_text(os.environ["WORKLOAD"])
run_git("add", ".")
run_git("commit", "--message=Add a workload")
HTTPServer(("", 8000), UploadPackHandler).serve_forever()
