"""The Python package as pip installs it, with the program and a copy of every library but torch's."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from _libraries import CHECKOUT, SHARED, libraries_of, output_of
from _pip_torch import TOOLS, tool


def forget_ucx_modules(library: Path) -> None:
    """UCX looks for modules where it was installed. On the machine that built the package, they would load a second
    UCX beside this one, and MPI would then take all memory as it starts."""
    folder = bytes(TOOLS.resolve() / "lib" / "ucx")
    library.write_bytes(library.read_bytes().replace(folder, b"/dev/null/lib/ucx".rjust(len(folder), b"/")))


class Package:
    """Each library gets a name of its own, so that it is never taken for another package's, nor that for it."""

    def __init__(self, tree: Path, programs: Sequence[Path], opened_by_name: Sequence[Path] = ()) -> None:
        self.tree = tree
        shutil.copytree(CHECKOUT / "python" / "lanner", tree / "lanner", ignore=shutil.ignore_patterns("__pycache__"))
        needed = libraries_of([*programs, *opened_by_name], TOOLS)
        self.libraries = {one for one in needed if not one.name.startswith(SHARED)}
        self.names = {one.name: "liblanner-" + one.resolve().name.removeprefix("lib") for one in self.libraries}
        for file in programs:
            self.add(file, Path("bin", file.name))
        for file in self.libraries:
            self.add(file, Path("lib", self.names[file.name]))
        for file in opened_by_name:
            self.add(file, Path("lib", file.name))

    def add(self, file: Path, name: Path) -> Path:
        copy = self.tree / "lanner" / name
        if copy.exists():
            return copy
        copy.parent.mkdir(parents=True, exist_ok=True)
        output_of(tool("strip"), "-o", copy, file)
        copy.chmod(0o755)
        if file.name.startswith("libucs."):
            forget_ucx_modules(copy)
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
