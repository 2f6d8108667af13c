"""The library words its advice for the command line. This says the same for Python: `--size 640` is `size=640`."""

import functools
import re
import shlex
import typing
from typing import Any, Literal

from . import _options

_FUNCTIONS = {name: name for name in ("audit", "check", "compare", "convert", "export", "plan", "predict", "train")}
_FUNCTIONS["eval"] = "evaluate"
# Where an option takes any word, these show that the sentence goes on.
_PLAIN_WORD = re.compile(
    "and|are|asks|can|cannot|chooses|does|give|gives|has|is|must|names|needs|nor|of|or|out|pictures|says|takes|that|to"
    "|unlike|was|which|with|would"
)
_PARTS = re.compile(
    r"""
    "[^"]*"
    | `(?P<code>[^`]*)`
    | (?<![^ (])lanner\ [a-z]+\ .*
    | (?<![^ (])--(?P<option>[a-z][a-z0-9-]*)(?![^ ,;:.)])(?:\ (?P<value>'[^']*'|[^ ]*[^ ,;:.)]))?
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"\d+(\.\d+)?(e-?\d+)?")


@functools.cache
def _keywords() -> dict[str, list[Any]]:
    """The types that each may have, in any function."""
    types: dict[str, list[Any]] = {"out": [_options.PathLike], "to": [_options.Format]}
    for options in filter(typing.is_typeddict, vars(_options).values()):
        for name, hint in typing.get_type_hints(options).items():
            types.setdefault(name, []).append(hint)
    return types


def _is_value(word: str, hints: list[Any]) -> bool:
    """Whether a word that follows an option in a sentence is its value."""
    if word.startswith(("--", "`", "(")):
        return False
    if not re.fullmatch(r"[a-z]+", word):
        return True
    choices = [typing.get_args(hint) for hint in hints if typing.get_origin(hint) is Literal]
    if choices:
        return any(word in own for own in choices)
    return hints[0] not in (int, float, float | str) and not _PLAIN_WORD.fullmatch(word)


def _literal(word: str, hints: list[Any]) -> str:
    is_number = _NUMBER.fullmatch(word) and hints[0] is not str
    is_placeholder = re.fullmatch(r"[A-Z_]+", word)
    return word if is_number or is_placeholder else '"' + word.strip("'").replace("\\", "\\\\") + '"'


def _keyword(option: str, word: str | None) -> tuple[str, bool] | None:
    """As in a call, and whether it has taken `word` for its value. None for an option of another program."""
    name = option.replace("-", "_")
    if (hints := _keywords().get(name)) is None:
        return None
    if hints[0] is bool:
        return f"{name}=True", False
    return (f"{name}={_literal(word, hints)}", True) if word and _is_value(word, hints) else (name, False)


def _code(text: str) -> str:
    """Options, or a command that has a function. Anything else is meant for a shell."""
    try:
        words = shlex.split(text)
    except ValueError:
        return text
    function = _FUNCTIONS.get(words[1]) if words[:1] == ["lanner"] and words[1:] else None
    if not function and not text.startswith("--"):
        return text
    rest, arguments = words[2:] if function else words, []
    while rest:
        word = rest.pop(0)
        if not word.startswith("--"):
            arguments.append(_literal(word, [str]))
            continue
        if (keyword := _keyword(word[2:], rest[0] if rest else None)) is None:
            return text
        arguments.append(keyword[0] + ("=..." if function and "=" not in keyword[0] else ""))
        del rest[: keyword[1]]
    listed = ", ".join(arguments)
    return listed if not function else f"lanner.{function}({listed})" if listed else f"lanner.{function}"


def _part(match: re.Match[str]) -> str:
    if match["code"] is not None:
        return f"`{_code(match['code'])}`"
    if not match["option"] or (keyword := _keyword(match["option"], match["value"])) is None:
        return match[0]
    text, has_value = keyword
    return f"`{text}`" + ("" if has_value or not match["value"] else " " + _PARTS.sub(_part, match["value"]))


def in_python(text: str) -> str:
    """Indented lines, which show the user's own files, stay as they are. So does what stands in quotes."""

    def reworded(line: str) -> str:
        line = line.replace("run the same command again", "make the same call again")
        return _PARTS.sub(_part, line.replace("the same command", "the same call"))

    return "\n".join(line if line.startswith(" ") else reworded(line) for line in text.split("\n"))
