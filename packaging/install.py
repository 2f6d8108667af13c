"""Installs the program and the C++ library under a prefix, with a copy of all that they load from the toolchain."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from _libraries import CHECKOUT, caption_fonts, libraries_of

BUILD = CHECKOUT / "build"
TOOLS = CHECKOUT / ".toolchain" / "build"
# What is started, or loaded by name, at run time.
UNLINKED = (
    "bin/ffmpeg",
    "bin/ffprobe",
    "bin/mpiexec",
    "bin/hydra_pmi_proxy",
    "lib/libmpi.so.12",
    "lib/ucx/*.so.0",
    "lib/libmkl_*.so.*",
    "lib/libcudnn*.so.9",
    "lib/libnvrtc*.so.*",
    "lib/libnccl.so.2",
    "lib/libcaffe2_nvrtc.so",
)
# What Lanner's own headers include.
HEADERS = (
    "include/fmt/*",
    "include/nlohmann/**/*.hpp",
    "include/opencv4/opencv2/core/**/*.h*",
    "include/opencv4/opencv2/core.hpp",
    "include/opencv4/opencv2/cvconfig.h",
    "include/opencv4/opencv2/opencv_modules.hpp",
)


def copy(file: Path, private: Path) -> None:
    """A link stays one, or its library would be loaded twice."""
    target = private / file.relative_to(TOOLS)
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if file.is_symlink():
        copy(file.resolve(), private)
        target.symlink_to(os.path.relpath(file.resolve(), file.parent))
        return
    try:
        target.hardlink_to(file)
    except OSError:
        shutil.copy2(file, target)


def main(prefix: Path) -> None:
    subprocess.run(["cmake", "--install", BUILD, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL)
    private = prefix / "lib" / "lanner"
    shutil.rmtree(private, ignore_errors=True)
    unlinked = {file for pattern in UNLINKED for file in TOOLS.glob(pattern)}
    files = unlinked | libraries_of([BUILD / "bin" / "lanner", BUILD / "lib" / "liblanner.so", *unlinked], TOOLS)
    # ldd lists a library under only the first of the names that it is asked for by.
    libraries = {file.resolve() for file in files}
    for file in files | {name for name in TOOLS.glob("lib/*.so.*") if name.resolve() in libraries}:
        copy(file, private)
    for file in caption_fonts(TOOLS):
        copy(file, private)
    for pattern in (*HEADERS, "lib/libfmt.so", "lib/libopencv_core.so"):
        for file in TOOLS.glob(pattern):
            copy(file, private)
    print(f"installed {prefix / 'bin' / 'lanner'}")
    if prefix / "bin" not in map(Path, os.get_exec_path()):
        print(f"That folder is not on your PATH. To add it: export PATH={shlex.quote(str(prefix / 'bin'))}:$PATH")


if __name__ == "__main__":
    main(Path(sys.argv[1]).expanduser().absolute())
