"""usage: gpu_bundle.py TORCH FOLDER

Writes FOLDER/gpu-bundle.tar.xz: Lanner for PyPI's torch of that version, with its libraries and the checks of a GPU.
"""

import itertools
import lzma
import platform
import shutil
import struct
import sys
import tarfile
import tempfile
from pathlib import Path

from _libraries import CHECKOUT, copy_licences
from _package import Package
from _pip_torch import TOOLS, build, torch_from_pypi

MOST_BYTES = 50 * 2**20
BENCHMARKS = (
    "_harness",
    "_peer_step",
    "_rfdetr_side",
    "_table",
    "_test_helpers",
    "_torchvision_step",
    "detr_speed",
    "training_step",
)
CHECK = """#!/bin/sh
# usage: check [--device cpu] --out DIR
exec "${PYTHON:-python3}" "$(dirname "$0")/packaging/gpu_check/try_all.py" --with-own-torch "$@"
"""
# What the command that pip writes does.
COMMAND = """#!/bin/sh
PYTHONPATH="$(dirname "$0")/../../python${PYTHONPATH:+:$PYTHONPATH}" exec "${PYTHON:-python3}" -P -m lanner "$@"
"""


def blank_locales(library: Path) -> None:
    """Of ICU's data, Lanner reads only what normalises text. That data is a header, a table of names and places, and
    the items, of which ICU takes a blank one for a missing one."""
    data = bytearray(library.read_bytes())
    header = data.index(b"CmnD") - 12
    table = header + struct.unpack_from("<H", data, header)[0]
    count = struct.unpack_from("<I", data, table)[0]
    for (name, start), (_, end) in itertools.pairwise(
        struct.iter_unpack("<II", data[table + 4 : table + 4 + 8 * count])
    ):
        if data[table + name : data.index(0, table + name)].endswith((b".res", b".dict", b".cnv")):
            data[table + start : table + end] = bytes(end - start)
    library.write_bytes(data)


def lay_out(program: Path, version: str, tree: Path) -> None:
    """As in a checkout, so that the scripts find the command."""
    for folder in "build/bin", "bench", "tests/parity":
        (tree / folder).mkdir(parents=True)
    package = Package(tree / "python", [program])
    blank_locales(next(tree.glob("python/lanner/lib/liblanner-icudata.so*")))
    copy_licences(package.libraries, TOOLS, tree / "licenses")
    shutil.copy(CHECKOUT / "LICENSE", tree)
    for name in BENCHMARKS:
        shutil.copy(CHECKOUT / "bench" / f"{name}.py", tree / "bench")
    shutil.copy(CHECKOUT / "tests" / "parity" / "rfdetr_models.py", tree / "tests" / "parity")
    checks = Path("packaging", "gpu_check")
    shutil.copytree(CHECKOUT / checks, tree / checks, ignore=shutil.ignore_patterns("__pycache__"))
    (tree / "torch-version").write_text(version + "\n")
    for file, text in (tree / "check", CHECK), (tree / "build" / "bin" / "lanner", COMMAND):
        file.write_text(text)
        file.chmod(0o755)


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
