"""usage: gpu_bundle.py TORCH FOLDER

Writes FOLDER/gpu-bundle.tar.xz: Lanner for PyPI's torch of that version, with its libraries and the checks of a GPU.
"""

import lzma
import platform
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from _libraries import CHECKOUT, SHARED, copy_licences, libraries_of, output_of
from _pip_torch import TOOLS, build, tool, torch_from_pypi

MOST_BYTES = 56 * 2**20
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


def lay_out(program: Path, version: str, tree: Path) -> None:
    """As in a checkout, so that the scripts find the program."""
    for folder in "build/bin", "lib", "bench":
        (tree / folder).mkdir(parents=True)
    libraries = {file for file in libraries_of([program], TOOLS) if not file.name.startswith(SHARED)}
    copies = [Path(shutil.copy(file, tree / "lib" / file.name)) for file in libraries]
    own = Path(shutil.copy(program, tree / "build" / "bin"))
    output_of(tool("strip"), own, *copies)
    output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../../lib", own)
    copy_licences(libraries, TOOLS, tree / "licenses")
    shutil.copy(CHECKOUT / "LICENSE", tree)
    for name in SCRIPTS:
        shutil.copy(CHECKOUT / "bench" / f"{name}.py", tree / "bench")
    (tree / "torch-version").write_text(version + "\n")
    (tree / "check").write_text(CHECK)
    (tree / "check").chmod(0o755)


def main(version: str, out: Path) -> None:
    program = build(torch_from_pypi(version)) / "bin" / "lanner"
    out.mkdir(parents=True, exist_ok=True)
    archive = out / "gpu-bundle.tar.xz"
    for_machine_code = [{"id": lzma.FILTER_X86}] if platform.machine() == "x86_64" else []
    for_machine_code.append({"id": lzma.FILTER_LZMA2, "preset": 8})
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
