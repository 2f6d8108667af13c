"""Writes the manual's reference pages and Python's keywords, from the program's own tables and the docstrings."""

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from python_reference import python_page

CHECKOUT = Path(__file__).resolve().parents[1]
ORIGIN = "`make reference` writes this file from the option tables in src/."

Option = dict[str, Any]

# The options that several commands share: their heading in the manual, and their class in Python.
GROUPS = {
    "recipe": ("The recipe", ""),
    "controls": ("Evaluating, saving and stopping", ""),
    "resources": ("Resources", "Resources"),
    "data": ("Reading data", "DataOptions"),
    "model": ("Using a model", "ModelOptions"),
}
COMMAND_CLASSES = {
    "check": "CheckOptions",
    "train": "TrainOptions",
    "eval": "EvaluateOptions",
    "predict": "PredictOptions",
    "export": "ExportOptions",
    "convert": "ConvertOptions",
    "audit": "AuditOptions",
    "compare": "CompareOptions",
}
PYTHON_TYPES = {
    "text": "str",
    "flag": "bool",
    "integer": "int",
    "number": "float",
    "amount": "float | str",
    "path": "PathLike",
    "paths": "PathLike | Sequence[PathLike]",
    "list": "str | Sequence[float | str]",
    "names": "PathLike | Sequence[str]",
    "map": "str | Mapping[str, str] | Mapping[int, str]",
    "scores": "float | str | Mapping[str, float]",
}
EXIT_CODES = {
    0: "done; there may be warnings",
    1: "the data or a file was refused",
    2: "wrong usage",
    3: "this machine cannot do it",
    4: "training diverged, and recovery failed",
    70: "a bug in Lanner",
    75: "stopped at a checkpoint; run the same command again",
}


def help_of(*words: str) -> Any:
    return json.loads(subprocess.check_output([CHECKOUT / "build" / "bin" / "lanner", *words, "--help", "--json"]))


def read_commands() -> dict[str, list[Option]]:
    names = re.findall(r"^  ([a-z]+)  ", help_of()["help"], re.MULTILINE)
    return {name: [one for one in help_of(name)["options"] if one["name"].startswith("--")] for name in names}


def in_group(commands: dict[str, list[Option]], group: str) -> list[Option]:
    return list({one["name"]: one for own in commands.values() for one in own if one["group"] == group}.values())


def table_of(options: list[Option]) -> str:
    rows = ["| Option | Default | Meaning |", "|---|---|---|"]
    for one in options:
        value = "|".join(one["values"]) if one["type"] == "keyword" else one["value"]
        cells = f"`{one['name']} {value}".rstrip() + "`", "required" if one["required"] else one["default"], one["help"]
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(rows)


def manual_page(commands: dict[str, list[Option]]) -> str:
    parts = [
        f"<!-- {ORIGIN} -->\n\n# Options",
        "Python takes the same options as keywords, with underscores. Every command also takes `--json` and `--help`.",
    ]
    for group, (title, _) in GROUPS.items():
        users = [f"`{name}`" for name, own in commands.items() if any(one["group"] == group for one in own)]
        parts += [f"## {title}", f"For {', '.join(users[:-1])} and {users[-1]}.", table_of(in_group(commands, group))]
    for name, options in commands.items():
        if own := [one for one in options if not one["group"]]:
            parts += [f"## {name}", table_of(own)]
    return "\n\n".join(parts) + "\n"


def diagnostics_page() -> str:
    rows = json.loads(subprocess.check_output([CHECKOUT / "build" / "bin" / "lanner", "explain", "--json"]))["codes"]
    parts = [
        "<!-- `make reference` writes this file from src/cli/diagnostic_table.cpp. -->\n\n# Diagnostics",
        "Every error, warning and note has a code, which stands in its brackets and under `diagnostics` in `--json`.\n"
        "`lanner explain CODE` prints its row.\n"
        "A warning names a repair or a risk, and a note says how something was read.\n"
        "Neither changes the exit code. Warnings that discard data count towards `--max-discard`.",
        "| Exit code | Meaning |\n|---|---|\n" + "\n".join(f"| {code} | {text} |" for code, text in EXIT_CODES.items()),
    ]
    for group, own in itertools.groupby(rows, lambda row: row["group"]):
        lines = ["| `{code}` | {outcome} | {meaning} | {remedy} |".format(**row) for row in own]
        parts += [f"## {group}", "\n".join(["| Code | Outcome | Meaning | Remedy |", "|---|---|---|---|", *lines])]
    return "\n\n".join(parts) + "\n"


def python_type(option: Option) -> str:
    if option["type"] != "keyword":
        return PYTHON_TYPES[option["type"]]
    values = [json.dumps(value) for value in option["values"]]
    # A long list takes a line for each value, as ruff would give it.
    if len(", ".join(values)) > 80:
        return "Literal[\n" + "".join(f"        {value},\n" for value in values) + "    ]"
    return f"Literal[{', '.join(values)}]"


def python_class(name: str, bases: list[str], options: list[Option]) -> str:
    fields = [f"    {one['name'][2:].replace('-', '_')}: {python_type(one)}" for one in options] or ["    pass"]
    return "\n".join([f"class {name}({', '.join(bases) or 'TypedDict'}, total=False):", *fields])


def python_module(commands: dict[str, list[Option]]) -> str:
    formats = next(one for one in commands["convert"] if one["name"] == "--to")
    parts = [
        f'''"""The commands' options as keywords. {ORIGIN}"""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

PathLike = str | os.PathLike[str]
Format = {python_type(formats)}'''
    ]
    shared = {group: name for group, (_, name) in GROUPS.items() if name}
    parts += [python_class(name, [], in_group(commands, group)) for group, name in shared.items()]
    parts.append(python_class("LoadOptions", [shared["resources"], shared["model"]], []))
    for command, name in COMMAND_CLASSES.items():
        bases = [base for group, base in shared.items() if any(one["group"] == group for one in commands[command])]
        own = [one for one in commands[command] if one["group"] not in shared and not one["required"]]
        parts.append(python_class(name, bases, own))
    return "\n\n\n".join(parts) + "\n"


def main() -> int:
    """With --check, it writes nothing, and fails if a file is out of date."""
    commands = read_commands()
    texts = {
        "docs/options.md": manual_page(commands),
        "docs/diagnostics.md": diagnostics_page(),
        "python/lanner/_options.py": (keywords := python_module(commands)),
        "docs/python-reference.md": python_page(keywords),
    }
    stale = [
        name for name, text in texts.items() if not (CHECKOUT / name).exists() or (CHECKOUT / name).read_text() != text
    ]
    for name in stale:
        if "--check" in sys.argv:
            print(f"{name} is out of date: run `make reference`")
        else:
            (CHECKOUT / name).write_text(texts[name])
    return int(bool(stale) and "--check" in sys.argv)


if __name__ == "__main__":
    sys.exit(main())
