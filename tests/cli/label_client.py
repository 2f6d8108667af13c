"""Talks to `lanner label` as its page does."""

import http.client
import json
import re
from subprocess import Popen
from typing import Any
from urllib.parse import urlsplit


class Client:
    """Of the server that a process has started. Its standard output must be a pipe of text."""

    def __init__(self, process: Popen[str]) -> None:
        assert process.stdout
        found = next(filter(None, (re.search(r"http://127\S+/", line) for line in process.stdout)), None)
        assert found, process.stderr and process.stderr.read()
        self.process = process
        self.address = found[0]
        self.port = urlsplit(self.address).port
        self.root = urlsplit(self.address).path

    def exchange(
        self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None
    ) -> tuple[int, bytes]:
        """The status and the bytes. A path that starts with a slash is taken without the secret."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        text = body if body is None or isinstance(body, bytes) else json.dumps(body)
        whole = path if path.startswith("/") else self.root + path
        connection.request(method, whole, text, {"Content-Type": "application/json"} | (headers or {}))
        with connection.getresponse() as response:
            result = response.status, response.read()
        connection.close()
        return result

    def __call__(self, method: str, path: str, body: Any = None, expect: int = 200) -> Any:
        status, text = self.exchange(method, path, body)
        assert status == expect, text
        return json.loads(text)

    def state(self) -> Any:
        return self("GET", "state")

    def next(self, tab: str = "tab", **more: Any) -> Any:
        return self("POST", "next", {"tab": tab, **more})

    def save(self, picture: dict[str, Any], objects: list[Any], confirmed: bool = True, expect: int = 200) -> Any:
        body = {"revision": picture["revision"], "objects": objects, "confirmed": confirmed}
        answer = self("PUT", f"pictures/{picture['id']}", body, expect)
        if expect == 200:
            picture |= answer
        return answer
