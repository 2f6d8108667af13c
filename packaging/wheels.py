"""Builds wheels for a torch from pip, with every other library inside them, and ffmpeg and MPICH."""

import argparse
import json
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

from _libraries import CHECKOUT, caption_fonts, copy_licences, output_of
from _package import Package
from _pip_torch import PLATFORM, TOOLS, Torch, build, torch_from_pypi

PROGRAMS = ("ffmpeg", "ffprobe", "mpiexec", "hydra_pmi_proxy")
# The program loads it by this name.
MPI = TOOLS / "lib" / "libmpi.so.12"
ASK_PYTHON = """
import importlib.metadata as m, json, sys
found = next(m.distributions(name="torch"), None)
print(json.dumps(["%d.%d" % sys.version_info[:2], found and [str(found.locate_file("torch")), found.version]]))
"""


def describe(tree: Path, torch: Torch, tag: str) -> Path:
    """Writes the wheel's own records from pyproject.toml, and gives their folder."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    info = tree / f"lanner-{project['version']}.dist-info"
    (info / "licenses").mkdir(parents=True, exist_ok=True)
    shutil.copy(CHECKOUT / "LICENSE", info / "licenses")
    # Without a label such as +cu126, every build of that version satisfies it.
    any_build = f"torch=={torch.version.partition('+')[0]}"
    fields = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {name}" for name in (any_build, *project["dependencies"])),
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
        package = None
        for python in pythons:
            built = build(torch, python)
            digits = python.replace(".", "")
            info = describe(tree, torch, f"cp{digits}-cp{digits}-{PLATFORM}")
            if package is None:
                package = Package(tree, [built / "bin" / "lanner", *(TOOLS / "bin" / name for name in PROGRAMS)], [MPI])
                (tree / "lanner" / "fonts").mkdir()
                for file in caption_fonts(TOOLS):
                    shutil.copy(file, tree / "lanner" / "fonts")
                copy_licences(package.libraries | {MPI} | caption_fonts(TOOLS), TOOLS, info / "licenses")
            module = next(built.glob(f"python/lanner/_core.cpython-{digits}-*.so"))
            copy = package.add(module, Path(module.name))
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
