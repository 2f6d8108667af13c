"""Calls into the compiled module: one at a time, with its news passed on and its failures raised."""

import contextlib
import ctypes
import functools
import importlib.util
import json
import logging
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ._errors import BY_EXIT_CODE

_logger = logging.getLogger("lanner")
# The memory budget and the thread team belong to the process.
_turn = threading.Lock()
_thread = threading.local()


@dataclass(frozen=True)
class Progress:
    """How far a task has come. Its last update has a `fraction` of 1."""

    task: str
    fraction: float
    detail: str
    seconds_left: float | None

    def __str__(self) -> str:
        return f"{self.task} {self.fraction:4.0%}  {self.detail}"


OnProgress = Callable[[Progress], object] | None
Value = bytes | list[bytes] | dict[bytes, bytes]


@contextlib.contextmanager
def turn() -> Iterator[None]:
    """Waits for other threads' calls. The compiled module may be imported within it."""
    if getattr(_thread, "in_callback", False):
        raise RuntimeError("a progress callback cannot call lanner")
    with _turn:
        _load_libraries()
        yield


@functools.cache
def _load_libraries() -> None:
    """Where there is a torch, its LibTorch and its C++ runtime must be the only ones in the process."""
    if importlib.util.find_spec("torch") is not None:
        importlib.import_module("torch")
        ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)


def listener(progress: OnProgress = None) -> Callable[[str, str], None]:
    def listen(kind: str, text: str) -> None:
        news = json.loads(text)
        _thread.in_callback = True
        if kind != "progress":
            _logger.log(logging.INFO if kind == "info" else logging.WARNING, "%s", news.rstrip())
        elif progress:
            progress(Progress(*news))

    return listen


def document_of(answer: str) -> Any:
    exit_code, message, document = json.loads(answer)
    if exit_code != 0:
        raise BY_EXIT_CODE[exit_code](message.rstrip(), document)
    return document


def _bytes_of(value: object) -> bytes:
    if isinstance(value, bool):
        return b"true" if value else b"false"
    return os.fsencode(value if isinstance(value, os.PathLike) else str(value))


def _value_of(value: object) -> Value:
    if isinstance(value, Mapping):
        return {_bytes_of(key): b"" if item is None else _bytes_of(item) for key, item in value.items()}
    return list(map(_bytes_of, value)) if isinstance(value, list | tuple) else _bytes_of(value)


def values_of(paths: Mapping[str, object], options: Mapping[str, object]) -> dict[str, Value]:
    """By the command line's names. Lists and mappings stay what they are, and None leaves one out."""
    named = {**paths, **{f"--{name.replace('_', '-')}": value for name, value in options.items()}}
    return {name: _value_of(value) for name, value in named.items() if value is not None}


def run(command: str, paths: Mapping[str, object], options: Mapping[str, object], progress: OnProgress) -> Any:
    with turn():
        from . import _core

        return document_of(_core.run(command, values_of(paths, options), listener(progress)))
