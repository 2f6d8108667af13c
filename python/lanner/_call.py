"""Calls into the compiled module: one at a time, with typed values."""

import contextlib
import ctypes
import functools
import importlib.util
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, TypeGuard

from ._events import OnProgress
from ._listener import Listener

# The memory budget and the thread team belong to the process.
_turn = threading.Lock()
_thread = threading.local()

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


@contextlib.contextmanager
def listening(progress: OnProgress = None) -> Iterator[Callable[[str, Any], None]]:
    """A turn, with what the compiled module calls from the thread that does the work."""
    with turn(), Listener(progress) as listener:

        def listen(kind: str, news: Any) -> None:
            _thread.in_callback = True
            listener(kind, news)

        yield listen


def _bytes_of(value: object) -> bytes:
    if isinstance(value, bool):
        return b"true" if value else b"false"
    return os.fsencode(value if isinstance(value, os.PathLike) else str(value))


def is_list(value: object) -> TypeGuard[Iterable[Any]]:
    """Or a set, or an array of one dimension."""
    is_collection = isinstance(value, Sequence | Set) and not isinstance(value, str | bytes | bytearray)
    return is_collection or getattr(value, "ndim", None) == 1


def _value_of(value: object) -> Value:
    if isinstance(value, Mapping):
        return {_bytes_of(key): b"" if item is None else _bytes_of(item) for key, item in value.items()}
    return list(map(_bytes_of, value)) if is_list(value) else _bytes_of(value)


def values_of(paths: Mapping[str, object], options: Mapping[str, object]) -> dict[str, Value]:
    """By the command line's names. Lists and mappings stay what they are, and None leaves one out."""
    named = {**paths, **{f"--{name.replace('_', '-')}": value for name, value in options.items()}}
    return {name: _value_of(value) for name, value in named.items() if value is not None}


def run(command: str, paths: Mapping[str, object], options: Mapping[str, object], progress: OnProgress) -> Any:
    with listening(progress) as listen:
        from . import _core

        return _core.run(command, values_of(paths, options), listen)
