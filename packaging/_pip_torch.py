"""Builds Lanner against a torch from pip, with the compiler and the other libraries of .toolchain/wheel."""

import hashlib
import platform
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from _libraries import CHECKOUT, output_of

TOOLS = CHECKOUT / ".toolchain" / "wheel"
PLATFORM = f"manylinux_2_28_{platform.machine()}"


@dataclass(frozen=True)
class Torch:
    folder: Path
    version: str


def tool(name: str) -> Path:
    return TOOLS / "bin" / f"{platform.machine()}-conda-linux-gnu-{name}"


def torch_from_pypi(version: str) -> Torch:
    """Its headers and libraries, which are alike for every Python. NVIDIA's own libraries are needed only to run."""
    folder = CHECKOUT / ".toolchain" / f"torch-{version}"
    stamp = folder / "version"
    if not stamp.exists():
        with tempfile.TemporaryDirectory() as scratch:
            kind = ("--python-version", "3.12", "--platform", PLATFORM, "--only-binary", ":all:")
            download = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch)
            subprocess.run([*download, *kind, f"torch=={version}.*"], check=True)
            file = next(Path(scratch).glob("*.whl"))
            with zipfile.ZipFile(file) as wheel:
                wanted = [name for name in wheel.namelist() if name.startswith(("torch/lib/", "torch/include/"))]
                wheel.extractall(folder, wanted)
        stamp.write_text(file.name.split("-")[1])
    return Torch(folder / "torch", stamp.read_text())


def build(torch: Torch, python: str | None = None) -> Path:
    """Gives the build folder, which has the program, and the module for the version of Python if one is named."""
    folder = CHECKOUT / "build" / f"torch-{torch.version}-{hashlib.sha256(bytes(torch.folder)).hexdigest()[:8]}"
    settings = {
        "CMAKE_CXX_COMPILER": tool("g++"),
        "CMAKE_CXX_COMPILER_LAUNCHER": TOOLS / "bin" / "ccache",
        "CMAKE_PREFIX_PATH": f"{torch.folder};{TOOLS}",
        "CMAKE_EXE_LINKER_FLAGS": f"-Wl,-rpath,{TOOLS / 'lib'}",
        "CMAKE_MODULE_LINKER_FLAGS": f"-Wl,-rpath,{TOOLS / 'lib'}",
        "LANNER_ANY_TORCH": "ON",
        "LANNER_TOOLS_PYTHON": TOOLS / "bin" / "python",
        "LANNER_WHOLE_LAYERS": "ON",
    }
    if python:
        # Of conda-forge, since the Python that will import it may have no headers.
        subprocess.run([CHECKOUT / "toolchain" / "setup", f"python-{python}"], check=True)
        settings |= {"LANNER_PYTHON": "ON", "Python_EXECUTABLE": TOOLS.with_name(f"python-{python}") / "bin" / "python"}
    options = ["--fresh", "-GNinja", "--log-level=WARNING", *(f"-D{name}={value}" for name, value in settings.items())]
    subprocess.run(["cmake", "-S", CHECKOUT, "-B", folder, *options], check=True)
    targets = ("lanner", "lanner_python") if python else ("lanner",)
    subprocess.run(["ninja", "-C", folder, "-j", output_of(CHECKOUT / "toolchain" / "jobs"), *targets], check=True)
    return folder
