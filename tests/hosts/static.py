"""A plain file server on loopback, which notes what it sends. The site's benchmark uses this too."""

import contextlib
import functools
import http.server
import threading
from pathlib import Path
from typing import NamedTuple


class Sent(NamedTuple):
    method: str
    path: str
    status: int
    size: int


class _Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, code="-", size="-"):
        file = Path(self.translate_path(self.path))
        size = file.stat().st_size if code == 200 and file.is_file() else 0
        self.server.sent.append(Sent(self.command, self.path, int(code), size))

    def log_message(self, *message):
        pass


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64


@contextlib.contextmanager
def serving_files(folder):
    """Gives the address, and the growing list of what was sent."""
    with _Server(("127.0.0.1", 0), functools.partial(_Handler, directory=folder)) as server:
        server.sent = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.sent
        finally:
            server.shutdown()
