"""Builds wheels for a torch from pip, with every other library inside them, and ffmpeg and MPICH."""

import argparse
import json
import os
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

from _libraries import CHECKOUT, SHARED, caption_fonts, copy_licences, libraries_of, output_of
from _pip_torch import PLATFORM, TOOLS, Torch, build, tool, torch_from_pypi

PROGRAMS = ("ffmpeg", "ffprobe", "mpiexec", "hydra_pmi_proxy")
# The program loads it by this name.
MPI = TOOLS / "lib" / "libmpi.so.12"
ASK_PYTHON = """
import importlib.metadata as m, json, sys
found = next(m.distributions(name="torch"), None)
print(json.dumps(["%d.%d" % sys.version_info[:2], found and [str(found.locate_file("torch")), found.version]]))
"""


class Bundle:
    """Each library gets a name of its own, so that it is never taken for another package's, nor that for it."""

    def __init__(self, tree: Path, built: Path) -> None:
        self.tree = tree
        programs = [built / "bin" / "lanner", *(TOOLS / "bin" / name for name in PROGRAMS)]
        self.libraries = {one for one in libraries_of([*programs, MPI], TOOLS) if not one.name.startswith(SHARED)}
        self.names = {one.name: "liblanner-" + one.resolve().name.removeprefix("lib") for one in self.libraries}
        for file in programs:
            self.add(file, Path("bin", file.name))
        for file in self.libraries:
            self.add(file, Path("lib", self.names[file.name]))
        self.add(MPI, Path("lib", MPI.name))
        (tree / "lanner" / "fonts").mkdir()
        for file in caption_fonts(TOOLS):
            shutil.copy(file, tree / "lanner" / "fonts")

    def add(self, file: Path, name: Path) -> Path:
        copy = self.tree / "lanner" / name
        if copy.exists():
            return copy
        copy.parent.mkdir(parents=True, exist_ok=True)
        output_of(tool("strip"), "-o", copy, file)
        copy.chmod(0o755)
        renamed = set(output_of("patchelf", "--print-needed", copy).split()) & self.names.keys()
        if renamed:
            output_of(
                "patchelf", *(word for own in renamed for word in ("--replace-needed", own, self.names[own])), copy
            )
        if copy.parent.name == "lib":
            output_of("patchelf", "--set-soname", copy.name, copy)
        places = self.tree / "lanner" / "lib", self.tree / "torch" / "lib"
        path = ":".join(f"$ORIGIN/{os.path.relpath(place, copy.parent)}" for place in places)
        output_of("patchelf", "--force-rpath", "--set-rpath", path, copy)
        return copy


def describe(tree: Path, torch: Torch, tag: str) -> Path:
    """Writes the wheel's own records from pyproject.toml, and gives their folder."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    info = tree / f"lanner-{project['version']}.dist-info"
    (info / "licenses").mkdir(parents=True, exist_ok=True)
    shutil.copy(CHECKOUT / "LICENSE", info / "licenses")
    fields = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {name}" for name in (f"torch=={torch.version}", *project["dependencies"])),
        "Description-Content-Type: text/markdown",
    ]
    (info / "METADATA").write_text("\n".join(fields) + "\n\n" + (CHECKOUT / project["readme"]).read_text())
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: lanner\nRoot-Is-Purelib: false\nTag: {tag}\n")
    (info / "entry_points.txt").write_text(f"[console_scripts]\nlanner = {project['scripts']['lanner']}\n")
    return info


def write_wheels(torch: Torch, pythons: list[str], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        shutil.copytree(CHECKOUT / "python" / "lanner", tree / "lanner", ignore=shutil.ignore_patterns("__pycache__"))
        bundle = None
        for python in pythons:
            built = build(torch, python)
            digits = python.replace(".", "")
            info = describe(tree, torch, f"cp{digits}-cp{digits}-{PLATFORM}")
            if bundle is None:
                bundle = Bundle(tree, built)
                copy_licences(bundle.libraries | {MPI} | caption_fonts(TOOLS), TOOLS, info / "licenses")
            module = next(built.glob(f"python/lanner/_core.cpython-{digits}-*.so"))
            copy = bundle.add(module, Path(module.name))
            print(output_of("wheel", "pack", "--dest-dir", out, tree))
            copy.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--like", help="a Python, for its version and its torch")
    parser.add_argument("--torch", default="2.11", help="the version on PyPI to take, where there is no such torch")
    parser.add_argument("--pythons", nargs="+", default=["3.11"])
    options = parser.parse_args()
    found = None
    if options.like:
        version, found = json.loads(output_of(options.like, "-c", ASK_PYTHON))
        options.pythons = [version]
    if found and tuple(map(int, found[1].split(".")[:2])) < (2, 10):
        sys.exit(f"error: Lanner needs torch 2.10 or later, and this is {found[1]}\nhelp: pip install --upgrade torch")
    write_wheels(
        Torch(Path(found[0]), found[1]) if found else torch_from_pypi(options.torch), options.pythons, options.out
    )


if __name__ == "__main__":
    main()
