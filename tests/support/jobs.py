"""Pieces of the jobs that tests measure."""

import socketserver
import threading
import time

PYTHON = "/usr/bin/python3"

# For a job's Python code: spin(s) uses that much CPU time, however busy the machine is.
PRELUDE = """
import os, sys, time
def spin(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(20000))
"""


def python(code):
    return [PYTHON, "-S", "-c", PRELUDE + code]


def shell(script):
    return ["sh", "-c", script]


class SlowServer(socketserver.ThreadingTCPServer):
    """Answers each HTTP request on loopback after 0.15 s."""

    daemon_threads = True

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(65536)
            time.sleep(0.15)
            self.request.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok")

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
