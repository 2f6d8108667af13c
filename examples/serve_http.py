"""Serves a model over HTTP. usage: python serve_http.py MODEL [--host 127.0.0.1] [--port 8000]

    curl --data-binary @photo.jpg 'http://127.0.0.1:8000/detect?threshold=0.3'

It has no passwords and no TLS. To serve other machines, put it behind a proxy that has them.
"""

import argparse
import contextlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import lanner

MOST_BYTES = 32 << 20


class Handler(BaseHTTPRequestHandler):
    timeout = 30  # seconds, for a client that stops sending
    model: lanner.Model

    def do_GET(self) -> None:
        if urlsplit(self.path).path != "/":
            return self.answer(404, error="ask for /, or post an image to /detect")
        self.answer(200, model=self.model.name, classes=self.model.classes)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            return self.answer(411, error="give a Content-Length")
        if int(length) > MOST_BYTES:
            return self.answer(413, error=f"send at most {MOST_BYTES} bytes")
        image, address = self.rfile.read(int(length)), urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        if address.path != "/detect":
            return self.answer(404, error="post an image to /detect")
        if query.keys() - {"threshold"}:
            return self.answer(400, error="the only parameter is threshold")
        try:
            # Calls from several threads take turns.
            found = self.model.predict(image, threshold=query.get("threshold"))
        except lanner.Error as error:
            is_the_clients = isinstance(error, lanner.RefusedError | lanner.UsageError)
            return self.answer(400 if is_the_clients else 500, error=str(error), code=error.code)
        self.answer(200, objects=found.to_dicts())

    def answer(self, status: int, **document: Any) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves a model over HTTP.")
    parser.add_argument("model", help="a run folder, a weights file or an ONNX file")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any that is free")
    options = parser.parse_args()
    Handler.model = lanner.load(options.model)
    with ThreadingHTTPServer((options.host, options.port), Handler) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"listening at http://{server.server_address[0]!s}:{server.server_port}/", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
