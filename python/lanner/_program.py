"""Runs training in the `lanner` program, so that its supervisor restarts it, and no crash reaches this process."""

import contextlib
import importlib.util
import json
import os
import re
import runpy
import select
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._call import Value, values_of
from ._errors import StoppedError, error_for
from ._listener import Listener

PROGRAM = Path(__file__).with_name("bin") / "lanner"


def _library_folders() -> list[Path]:
    """Of this Python's torch, and of NVIDIA's packages for its CUDA.

    Those libraries open each other by bare names, long after the start: cuDNN opens its engines and NVRTC, and NVRTC
    its builtins. `import torch` loads them beforehand, and the program must be told where they are. They come first,
    since one of another version, from a toolkit on the machine, does not work with the rest.
    """
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return []
    torch = Path(spec.origin).parent
    folders = [torch / "lib"]
    if cuda := runpy.run_path(str(torch / "version.py"))["cuda"]:
        # From CUDA 13 on, most share a folder that is named for it. Another CUDA's may be left over.
        for pattern in f"cu{cuda.partition('.')[0]}/lib", "*[!0-9]/lib":
            folders += [
                one
                for site in (str(torch.parent), *sys.path)
                for one in sorted(Path(site, "nvidia").absolute().glob(pattern))
            ]
    return list(dict.fromkeys(folders))


def environment() -> dict[str, str]:
    """The program's. Its children and its ranks inherit it."""
    variables = dict(os.environ)
    if folders := [*map(str, _library_folders()), *filter(None, [variables.get("LD_LIBRARY_PATH")])]:
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(folders)
    # pip's torch has GNU's OpenMP, whose waiting threads would otherwise spin for milliseconds beside other programs.
    if "OMP_WAIT_POLICY" not in variables:
        variables.setdefault("GOMP_SPINCOUNT", "5000")
    return variables


def _text_of(value: Value) -> bytes:
    if isinstance(value, dict):
        return b",".join(b"=".join(re.sub(rb"[,=\\]", rb"\\\g<0>", name) for name in pair) for pair in value.items())
    return b",".join(value) if isinstance(value, list) else value


def _words_of(data: object, options: Mapping[str, object]) -> list[bytes]:
    values = values_of({"DATA": data}, options)
    paths = values.pop("DATA", [])
    words = [b"--json"]
    for name, value in values.items():
        # A path may hold a comma, so each has a word of its own.
        for text in value if name == "--unlabelled" and isinstance(value, list) else [_text_of(value)]:
            words += [name.encode() + b"=" + text] if text else [name.encode(), b""]
    return [*words, b"--", *(paths if isinstance(paths, list) else [_text_of(paths)])]


class _Conversation:
    """The program's processes connect, and wait for an answer to each line of news: to go on, or to stop."""

    def __init__(self, server: socket.socket, process: subprocess.Popen[bytes], listener: Listener) -> None:
        self.server = server
        self.process = process
        self.listener = listener
        self.unread: dict[socket.socket, bytes] = {}
        self.owed: set[socket.socket] = set()
        self.is_stopping = False

    def follow(self) -> None:
        """To the program's end. The first exception stops it at a checkpoint, and is raised then; a second, at once."""
        try:
            self._listen()
        except BaseException:
            self.is_stopping = True
            self.process.terminate()
            self._listen()
            raise
        finally:
            self.process.kill()
            for connection in self.unread:
                connection.close()

    def _listen(self) -> None:
        while self.process.poll() is None:
            while self.owed:
                with contextlib.suppress(ConnectionError):
                    self.owed.pop().send(b"s" if self.is_stopping else b"g", socket.MSG_NOSIGNAL)
            waiting = select.poll()
            for one in self.server, *self.unread:
                waiting.register(one, select.POLLIN)
            ready = dict(waiting.poll(20))
            if self.server.fileno() in ready:
                self.unread[self.server.accept()[0]] = b""
            for connection in [one for one in self.unread if one.fileno() in ready]:
                self._read(connection)

    def _read(self, connection: socket.socket) -> None:
        self.owed.add(connection)  # first, so that Ctrl-C never leaves the program waiting
        try:
            more = connection.recv(1 << 16)
        except ConnectionError:
            more = b""
        line = self.unread[connection] = self.unread[connection] + more
        if not line.endswith(b"\n"):
            self.owed.remove(connection)
        if not more:
            del self.unread[connection]
            connection.close()
        elif line.endswith(b"\n"):
            self.unread[connection] = b""
            if not self.is_stopping:
                self.listener(*json.loads(line))


def run_apart(command: str, data: object, options: Mapping[str, object], listener: Listener) -> Any:
    with (
        listener,
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as log,
        socket.socket(socket.AF_UNIX) as server,
        contextlib.ExitStack() as stack,
    ):
        # A socket's path must be short, however deep the temporary folder lies.
        handle = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, handle)
        address = f"/proc/{os.getpid()}/fd/{handle}/news"
        server.bind(address)
        server.listen()
        with subprocess.Popen(
            [PROGRAM, command, *_words_of(data, options)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=log,
            env=environment() | {"LANNER_CALLER": address},
            process_group=0,  # Ctrl-C reaches it through this process
        ) as process:
            _Conversation(server, process, listener).follow()
        output.seek(0)
        log.seek(0)
        text, complaints = output.read(), log.read().decode(errors="replace")
        if process.returncode < 0:
            raise StoppedError(f"signal {-process.returncode} ended the run; the same call resumes it\n{complaints}")
        document = json.loads(text) if text else None
        if process.returncode != 0:
            raise error_for(process.returncode, listener.errors + complaints, document)
        if complaints:
            listener("warning", complaints)
        return document
