"""An S3 server that is too busy for a while."""

import http.client
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


@contextmanager
def throttled(endpoint, is_busy):
    """An endpoint that answers 503 SlowDown when `is_busy(path)`, and otherwise passes requests on."""

    class Relay(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def body(self):
            """As it was sent, with the lengths of any chunks."""
            if self.headers.get("Transfer-Encoding") != "chunked":
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body, size = b"", None
            while size != 0:
                size = int(line := self.rfile.readline(), 16)
                body += line + self.rfile.read(size + 2)
            return body

        def relay(self):
            body = self.body()
            status, headers, answer = 503, [("Content-Length", len(_SLOW_DOWN))], _SLOW_DOWN
            if not is_busy(self.path):
                with closing(http.client.HTTPConnection(endpoint.removeprefix("http://"))) as server:
                    server.request(self.command, self.path, body, dict(self.headers))
                    response = server.getresponse()
                    status, headers, answer = response.status, response.getheaders(), response.read()
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else answer)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
