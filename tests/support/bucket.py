"""A server on loopback that answers as Google Cloud Storage does, and misbehaves when told to."""

import base64
import contextlib
import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import google_crc32c


class Bucket:
    """Each request takes the next of `faults`: a status, a function to call first, or a name that `_Handler` knows."""

    def __init__(self, url):
        self.url = url
        self.objects = {}
        self.faults = []
        self.requests = []
        self.is_google = True
        self.stores_gzip = False

    def put(self, name, content):
        self.objects[name] = (content, str(self.objects.get(name, (b"", "1"))[1] + "0"))


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        bucket, name = self.server.bucket, unquote(urlsplit(self.path).path).removeprefix("/bucket/")
        bucket.requests.append((name, self.headers.get("Range")))
        fault = bucket.faults.pop(0) if bucket.faults else None
        if callable(fault):
            fault = fault()
        if isinstance(fault, int) or name not in bucket.objects:
            return self._answer(fault or 404, {}, b"<Error>no</Error>")
        if fault == "login page":
            return self._answer(200, {}, b"<html>Please sign in</html>")
        content, generation = bucket.objects[name]
        headers = {"ETag": f'"{generation}"'}
        if bucket.is_google:
            if self.headers.get("x-goog-if-generation-match", generation) != generation:
                return self._answer(412, {}, b"")
            crc = google_crc32c.value(content) ^ (fault == "wrong checksum")
            headers["x-goog-hash"] = f"crc32c={base64.b64encode(crc.to_bytes(4, 'big')).decode()}, md5=AAAA"
            headers["x-goog-generation"] = generation
        if bucket.stores_gzip:
            headers["x-goog-stored-content-encoding"] = "gzip"
            if "gzip" not in self.headers["Accept-Encoding"]:
                return self._answer(200, headers, gzip.decompress(content))
            headers["Content-Encoding"] = "gzip"
        if "Range" not in self.headers or fault == "ignore range":
            return self._answer(200, headers, content, fault)
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if start >= len(content):
            return self._answer(416, {}, b"")
        headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        return self._answer(206, headers, content[start:], fault)

    def _answer(self, status, headers, body, fault=None):
        self.send_response(status)
        if fault != "drop without length":
            self.send_header("Content-Length", str(len(body)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body[: len(body) // 2] if fault in ("drop", "drop without length") else body)


@contextlib.contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.bucket = Bucket(f"http://127.0.0.1:{server.server_port}/bucket")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.bucket
        finally:
            server.shutdown()
