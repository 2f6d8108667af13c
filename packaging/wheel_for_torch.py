"""usage: wheel_for_torch.py PYTHON FOLDER

Builds a wheel for the torch that PYTHON imports, with every other library inside it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from _libraries import CHECKOUT, libraries_of

TOOLS = CHECKOUT / ".toolchain" / "wheel"
# These must be one in a process, so they are torch's and the system's.
SHARED = ("libgomp.so", "libgcc_s.so")


def output_of(*words: str | Path) -> str:
    return subprocess.check_output(words, text=True).strip()


def build(python: str, folder: Path) -> Path:
    """Gives the unpacked wheel."""
    settings = {
        "CXX": str(TOOLS / "bin" / "x86_64-conda-linux-gnu-g++"),
        "CMAKE_PREFIX_PATH": str(TOOLS),
        # For Debian's Python, whose headers reach into this folder.
        "CXXFLAGS": "-idirafter /usr/include",
        "LDFLAGS": f"-Wl,-rpath,{TOOLS / 'lib'}",
        "PATH": f"{TOOLS / 'bin'}:{os.environ['PATH']}",
        "CMAKE_BUILD_PARALLEL_LEVEL": output_of(CHECKOUT / "toolchain" / "jobs"),
    }
    command = [
        python,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "-Ccmake.args=--fresh",  # or it would keep the torch of an earlier build
        f"-Cbuild-dir={CHECKOUT / 'build' / 'wheel'}",
        "-w",
        str(folder),
        str(CHECKOUT),
    ]
    subprocess.run(command, env=os.environ | settings, check=True)
    output_of("wheel", "unpack", "--dest", folder / "unpacked", *folder.glob("*.whl"))
    return next((folder / "unpacked").iterdir())


def bundle(tree: Path) -> set[Path]:
    """Each library gets a name of its own, so that it is never taken for another package's, nor that for it."""
    own = [tree / "lanner" / "bin" / "lanner", *tree.glob("lanner/_core*.so")]
    libraries = {file for file in libraries_of(own, TOOLS) if not file.name.startswith(SHARED)}
    folder = tree / "lanner.libs"
    folder.mkdir()
    names = {file.name: "liblanner-" + file.resolve().name.removeprefix("lib") for file in libraries}
    for file in libraries:
        shutil.copy(file, folder / names[file.name])
    for file in [*own, *folder.iterdir()]:
        for needed in set(output_of("patchelf", "--print-needed", file).split()) & names.keys():
            output_of("patchelf", "--replace-needed", needed, names[needed], file)
        if file.parent == folder:
            output_of("patchelf", "--set-soname", file.name, file)
        path = ":".join(f"$ORIGIN/{os.path.relpath(place, file.parent)}" for place in (folder, tree / "torch" / "lib"))
        output_of("patchelf", "--force-rpath", "--set-rpath", path, file)
    return libraries


def copy_licences(libraries: set[Path], folder: Path) -> None:
    """Of the packages that they, and the headers, the schema and the script that are compiled in, come from."""
    wanted = {str(file.resolve().relative_to(TOOLS)) for file in libraries}
    for record in TOOLS.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if wanted.isdisjoint(package["files"]) and package["name"] not in (
            "cli11",
            "indicators",
            "nanobind",
            "nlohmann_json",
            "onnx",
            "plotly",
        ):
            continue
        target = folder / package["name"]
        target.mkdir(parents=True)
        (target / "NOTICE").write_text(
            f"{package['name']} {package['version']}, from conda-forge: {package['license']}\n"
        )
        if (texts := Path(package["extracted_package_dir"], "info", "licenses")).is_dir():
            shutil.copytree(texts, target, dirs_exist_ok=True)


def main(python: str, out: Path) -> None:
    torch = output_of(python, "-c", "import importlib.metadata as m; print(m.version('torch'))")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        tree = build(python, Path(scratch))
        info = next(tree.glob("*.dist-info"))
        copy_licences(bundle(tree), info / "licenses")
        metadata = (info / "METADATA").read_text()
        (info / "METADATA").write_text(
            metadata.replace("Requires-Dist:", f"Requires-Dist: torch=={torch}\nRequires-Dist:", 1)
        )
        (info / "WHEEL").write_text((info / "WHEEL").read_text().replace("-linux_x86_64", "-manylinux_2_28_x86_64"))
        print(output_of("wheel", "pack", "--dest-dir", out, tree))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
