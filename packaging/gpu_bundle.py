"""usage: gpu_bundle.py TORCH FOLDER

Writes FOLDER/gpu-bundle.tar.xz: Lanner for PyPI's torch of that version, with its libraries and the checks of a GPU.
"""

import lzma
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from _libraries import CHECKOUT, libraries_of
from wheel_for_torch import SHARED, TOOLS, copy_licences, output_of

MOST_BYTES = 50 * 2**20
SCRIPTS = (
    "_gpu_check",
    "_gpu_trials",
    "_harness",
    "_peer_step",
    "_table",
    "_torchvision_step",
    "training_step",
)
CHECK = """#!/bin/sh
# usage: check [--device cpu] --out DIR
exec "${PYTHON:-python3}" "$(dirname "$0")/bench/_gpu_check.py" --with-own-torch "$@"
"""


def torch_folder(version: str) -> Path:
    """Its headers and libraries. NVIDIA's own libraries are needed only to run."""
    folder = CHECKOUT / ".toolchain" / f"torch-{version}"
    if (folder / ".ready").exists():
        return folder / "torch"
    with tempfile.TemporaryDirectory() as scratch:
        platform = ("--python-version", "3.12", "--platform", "manylinux_2_28_x86_64", "--only-binary", ":all:")
        download = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch)
        subprocess.run([*download, *platform, f"torch=={version}.*"], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(
                folder, [name for name in wheel.namelist() if name.startswith(("torch/lib/", "torch/include/"))]
            )
    (folder / ".ready").touch()
    return folder / "torch"


def build(version: str) -> Path:
    folder = CHECKOUT / "build" / f"gpu-bundle-{version}"
    settings = {
        "CMAKE_CXX_COMPILER": TOOLS / "bin" / "x86_64-conda-linux-gnu-g++",
        "CMAKE_CXX_COMPILER_LAUNCHER": TOOLS / "bin" / "ccache",
        "CMAKE_PREFIX_PATH": f"{torch_folder(version)};{TOOLS}",
        "CMAKE_EXE_LINKER_FLAGS": f"-Wl,-rpath,{TOOLS / 'lib'}",
        "Python_EXECUTABLE": TOOLS / "bin" / "python",
        "LANNER_WHOLE_LAYERS": "ON",
    }
    run = (CHECKOUT / "toolchain" / "run", "wheel")
    if not (folder / "build.ninja").exists():
        options = (f"-D{name}={value}" for name, value in settings.items())
        subprocess.run(
            [*run, "cmake", "-S", CHECKOUT, "-B", folder, "-GNinja", "--log-level=WARNING", *options], check=True
        )
    subprocess.run(
        [*run, "ninja", "-C", folder, "-j", output_of(CHECKOUT / "toolchain" / "jobs"), "lanner"], check=True
    )
    return folder / "bin" / "lanner"


def lay_out(program: Path, version: str, tree: Path) -> None:
    """As in a checkout, so that the scripts find the program."""
    for folder in "build/bin", "lib", "bench":
        (tree / folder).mkdir(parents=True)
    libraries = {file for file in libraries_of([program], TOOLS) if not file.name.startswith(SHARED)}
    copies = [Path(shutil.copy(file, tree / "lib" / file.name)) for file in libraries]
    own = Path(shutil.copy(program, tree / "build" / "bin"))
    output_of(TOOLS / "bin" / "x86_64-conda-linux-gnu-strip", own, *copies)
    output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../../lib", own)
    copy_licences(libraries, tree / "licenses")
    shutil.copy(CHECKOUT / "LICENSE", tree)
    for name in SCRIPTS:
        shutil.copy(CHECKOUT / "bench" / f"{name}.py", tree / "bench")
    (tree / "torch-version").write_text(version + "\n")
    (tree / "check").write_text(CHECK)
    (tree / "check").chmod(0o755)


def main(version: str, out: Path) -> None:
    program = build(version)
    out.mkdir(parents=True, exist_ok=True)
    archive = out / "gpu-bundle.tar.xz"
    for_machine_code = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 8}]
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(program, version, Path(scratch))
        with (
            lzma.open(archive, "wb", filters=for_machine_code) as packed,
            tarfile.open(fileobj=packed, mode="w") as tar,
        ):
            for entry in sorted(Path(scratch).iterdir()):
                tar.add(entry, entry.name)
    print(f"{archive}: {archive.stat().st_size / 2**20:.1f} MiB")
    if archive.stat().st_size > MOST_BYTES:
        sys.exit(f"it is over its limit of {MOST_BYTES // 2**20} MiB")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
