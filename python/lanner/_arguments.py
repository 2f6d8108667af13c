"""Holds each call to its function's annotations, so that a mistake is named before any work starts."""

import collections.abc
import functools
import importlib
import inspect
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, ParamSpec, TypeVar

from ._call import is_list, turn
from ._errors import ArgumentError, argument_error
from ._reports import MODEL_KEYS
from ._wording import in_python

_P = ParamSpec("_P")
_T = TypeVar("_T")

_SCALARS: dict[Any, tuple[Any, str]] = {
    bool: (numbers.Integral, "bool"),
    int: (numbers.Integral, "int"),
    float: (numbers.Real, "a number"),
    str: (str, "str"),
    os.PathLike: (os.PathLike, "a path"),
    collections.abc.Callable: (collections.abc.Callable, "a function"),
    collections.abc.Iterable: (collections.abc.Iterable, "an iterable"),
    types.NoneType: (types.NoneType, "None"),
}


def _alternatives(hint: Any) -> Iterator[Any]:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        for one in typing.get_args(hint):
            yield from _alternatives(one)
    else:
        yield hint


def _is_plain(value: object) -> bool:
    return isinstance(value, str | numbers.Real)


def _fits_one(value: Any, hint: Any) -> bool:
    kind = typing.get_origin(hint) or hint
    if kind in (Any, object):
        return True
    if kind is Literal:
        return isinstance(value, str) or (isinstance(value, bool) and "on" in typing.get_args(hint))
    if kind is collections.abc.Sequence:
        return is_list(value) and all(_fits(item, typing.get_args(hint)[0]) for item in list(value))
    if kind is collections.abc.Mapping:
        return isinstance(value, Mapping) and all(_is_plain(one) or one is None for one in (*value, *value.values()))
    if typing.is_typeddict(kind):
        return isinstance(value, Mapping) and isinstance(value.get(MODEL_KEYS[kind]), str)
    if isinstance(value, bool) and kind is not bool:
        return False
    return isinstance(value, _SCALARS.get(kind, (kind,))[0])


def _fits(value: object, hint: Any) -> bool:
    return any(_fits_one(value, one) for one in _alternatives(hint))


def _fits_option(value: object, hint: Any) -> bool:
    """Any option may also be as the command line has it, and None leaves it out. The library judges a text's form."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    takes_any_text = str in _alternatives(hint) and not _takes_paths(hint)
    return value is None or isinstance(value, str) or (is_number and takes_any_text) or _fits(value, hint)


def _takes_paths(hint: Any) -> bool:
    return any(typing.get_origin(one) == os.PathLike for one in _alternatives(hint))


def _name_of(hint: Any) -> str:
    kind = typing.get_origin(hint) or hint
    if kind is Literal:
        return "one of " + ", ".join(f'"{one}"' for one in typing.get_args(hint))
    if kind is collections.abc.Sequence:
        return f"a list of {_listed(typing.get_args(hint)[0])}"
    if kind is collections.abc.Mapping:
        return "a dict"
    if typing.is_typeddict(kind):
        return f"what `{kind.__name__.removesuffix('Report').lower()}` returns"
    return str(_SCALARS.get(kind, (kind, kind.__name__))[1])


def _listed(hint: Any) -> str:
    kinds = [
        one for one in _alternatives(hint) if one is not types.NoneType and not (one is str and _takes_paths(hint))
    ]
    return " or ".join(dict.fromkeys(map(_name_of, kinds))).replace("list of a path", "list of paths")


def type_name(value: object) -> str:
    """With the types of what a list holds."""
    if isinstance(value, list | tuple) and value:
        return f"{type(value).__name__} of {', '.join(dict.fromkeys(type(one).__name__ for one in value))}"
    return "None" if value is None else type(value).__name__


@dataclass
class _Checked:
    title: str
    command: str
    function: Callable[..., Any]

    @functools.cached_property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function, eval_str=True).parameters.values())

    @functools.cached_property
    def named(self) -> dict[str, Any]:
        kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
        return {one.name: one.annotation for one in self.parameters if one.kind in kinds and one.name != "self"}

    @functools.cached_property
    def options(self) -> dict[str, Any]:
        last = self.parameters[-1]
        return typing.get_type_hints(typing.get_args(last.annotation)[0]) if last.kind is last.VAR_KEYWORD else {}

    def require(self, positional: tuple[Any, ...], keywords: Mapping[str, Any]) -> None:
        slots = [one for one in self.parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.VAR_POSITIONAL)]
        if slots[-1].kind is inspect.Parameter.VAR_POSITIONAL:
            slots += slots[-1:] * len(positional)
        given = [(one.name, value, one.annotation, _fits) for one, value in zip(slots, positional, strict=False)]
        for name, value in keywords.items():
            if name not in self.named and name not in self.options:
                raise self._unknown(name)
            hints, fits = (self.named, _fits) if name in self.named else (self.options, _fits_option)
            given.append((name, value, hints[name], fits))
        for name, value, hint, fits in given:
            if name != "self" and not fits(value, hint):
                message = f"`{name}` of {self.title}() cannot be {type_name(value)}"
                raise argument_error("bad-value", message, f"give {_listed(hint)}")

    def _unknown(self, name: str) -> ArgumentError:
        importlib.import_module("._model", __package__)
        with turn():
            from . import _core

            advice = in_python(_core.advice_on_peer_option(self.command, name))
            likely = _core.likely_name(name, [*self.named, *self.options])
        owners = [one for one in _ALL if name in one.named or name in one.options]
        # Of the functions that take it, those that do the same work are probably meant.
        owners = [one for one in owners if one.command == self.command] or owners
        if name == "stream" and self.command == "predict":
            advice = "Model.stream() gives each frame's objects as they come"
        elif not advice and owners:
            advice = "give it to " + " or ".join(f"{one.title}()" for one in owners)
        elif not advice:
            listed = "its keywords are " + ", ".join([*self.named, *self.options])
            advice = f"the nearest is `{likely}`" if likely else listed
        return argument_error("unknown-option", f"{self.title}() takes no keyword `{name}`", advice)


_ALL: list[_Checked] = []


def checked(command: str = "") -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """Raises ArgumentError for a keyword or a type that the function does not declare. It does this command's work."""

    def decorate(function: Callable[_P, _T]) -> Callable[_P, _T]:
        name = function.__qualname__.removesuffix(".__init__")
        own = _Checked(name if "." in name else f"lanner.{name}", command, function)
        if command:
            _ALL.append(own)

        @functools.wraps(function)
        def call(*positional: _P.args, **keywords: _P.kwargs) -> _T:
            own.require(positional, keywords)
            return function(*positional, **keywords)

        return call

    return decorate
