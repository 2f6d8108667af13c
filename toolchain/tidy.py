"""Runs clang-tidy on every unit, or on those with a named file, but for those unchanged since they passed."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
BUILD = CHECKOUT / "build"
# toolchain/run names it. Checkouts share it, wherever they lie.
PASSED = Path(os.environ["LANNER_BUILD_CACHE"], "tidy-passed")
# What decides how a file parses. The rest is GCC's own business.
FLAGS_KEPT = ("-D", "-U", "-I", "-std=", "-m", "-fopenmp")
# A syntax tree of LibTorch's headers is large, so it is built faster on huge pages.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
QUOTED_INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: tuple[str, ...]


@cache
def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def clang_flags(command: str) -> tuple[str, ...]:
    """GCC's command line as clang's, with the same standard library and system headers."""
    compiler, *words = shlex.split(command)
    flags = [
        f"--target={output_of(compiler, '-dumpmachine')}",
        f"--sysroot={output_of(compiler, '-print-sysroot') or '/'}",
        f"--gcc-install-dir={Path(output_of(compiler, '-print-libgcc-file-name')).parent}",
        f"-isystem{Path(compiler).parents[1] / 'include'}",
    ]
    for previous, word in zip(["", *words], words, strict=False):
        if previous == "-isystem":
            flags.append(previous + word)
        elif word.startswith(FLAGS_KEPT):
            flags.append(word)
    return tuple(flags)


def read_units() -> list[Unit]:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    units = [Unit(Path(entry["file"]).resolve(), clang_flags(entry["command"])) for entry in entries]
    return list(dict.fromkeys(units))


def project_files(unit: Unit) -> list[Path]:
    """The source and every header of ours that it includes."""
    folders = [Path(flag[2:]) for flag in unit.flags if flag.startswith("-I")]
    files = [unit.source]
    for file in files:
        for name in QUOTED_INCLUDE.findall(file.read_text()):
            candidates = ((folder / name).resolve() for folder in [file.parent, *folders])
            header = next((path for path in candidates if path.is_file()), None)
            if header and header not in files:
                files.append(header)
    return files


def fingerprint(unit: Unit) -> str:
    libraries = sorted(file.name for file in CHECKOUT.glob(".toolchain/build/conda-meta/*.json"))
    settings = [folder / ".clang-tidy" for folder in unit.source.parents]
    texts = [file.read_text() for file in [*filter(Path.is_file, settings), *project_files(unit)]]
    facts = repr((unit, output_of("clang-tidy", "--version"), libraries, texts))
    return hashlib.sha256(facts.replace(str(CHECKOUT), "").encode()).hexdigest()


def check(unit: Unit) -> bool:
    stamp = PASSED / fingerprint(unit)
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", str(unit.source), "--", *unit.flags]
    result = subprocess.run(command, check=False, capture_output=True, text=True, env=os.environ | HUGE_PAGES)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[CHECKOUT], help="source files or folders")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    paths = [path.resolve() for path in arguments.paths]
    units = [
        unit for unit in read_units() if any(file.is_relative_to(p) for file in project_files(unit) for p in paths)
    ]
    if not units:
        parser.error("no compiled file is among those paths")
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = sum(pool.map(check, units))
    print(f"clang-tidy: {passed} of {len(units)} units pass")
    return 0 if passed == len(units) else 1


if __name__ == "__main__":
    sys.exit(main())
