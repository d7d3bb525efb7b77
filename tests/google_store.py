"""As much of Google Cloud Storage's JSON API as Arrow's client needs, for one bucket named shop.

Run it with a port on loopback. It needs a process of its own, because Arrow makes some requests with the GIL held.
"""

import itertools
import json
import re
import sys
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

objects, uploads, numbers = {}, {}, itertools.count(1)  # an object is its description and its bytes


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def handle_expect_100(self):
        return super().handle_expect_100() and not self.wfile.flush()

    def answer(self, status, body=b"", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def serve(self):
        url = urlsplit(self.path)
        query, name = dict(parse_qsl(url.query)), unquote(url.path.partition("/o/")[2])
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "POST":
            uploads[upload := f"/uploads/{next(numbers)}"] = query.get("name") or json.loads(body)["name"]
            self.answer(200, Location=f"http://127.0.0.1:{self.server.server_port}{upload}")
        elif self.command == "PUT":  # a small file comes in one piece
            name, now = uploads.pop(url.path), datetime.now(UTC).isoformat()
            about = {"bucket": "shop", "name": name, "size": len(body), "generation": next(numbers), "timeCreated": now}
            objects[name] = about, body
            self.answer(200, about)
        elif url.path.endswith("/b/shop"):
            self.answer(200, {"name": "shop"})
        elif url.path.endswith("/b/shop/o"):
            self.answer(200, self.listing(query.get("prefix", ""), "delimiter" in query))
        elif name not in objects:
            self.answer(404, {"error": {"code": 404, "message": "No such object"}})
        elif self.command == "DELETE":
            objects.pop(name)
            self.answer(204)
        elif query.get("alt") == "media":
            start = re.search(r"\d+", self.headers.get("Range", "0"))[0]
            self.answer(200, objects[name][1][int(start) :])
        else:
            self.answer(200, objects[name][0])

    def listing(self, prefix, one_level):
        """Folders come apart from the objects, as prefixes, and Arrow ignores those."""
        rests = [name.removeprefix(prefix) for name in sorted(objects) if name.startswith(prefix)]
        deeper = [rest for rest in rests if one_level and "/" in rest]
        return {
            "items": [objects[prefix + rest][0] for rest in rests if rest not in deeper],
            "prefixes": sorted({f"{prefix}{rest.partition('/')[0]}/" for rest in deeper}),
        }

    do_GET = do_PUT = do_POST = do_DELETE = serve


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Api).serve_forever()
