"""What pip calls. It sets up the toolchain in the source folder, and builds the wheel that `make wheel` would.

With `-Clibraries=installed`, scikit-build-core builds against the compiler and the libraries that are there instead.
"""

import importlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]
FOR_INSTALLED_LIBRARIES = ["scikit-build-core>=0.11", "nanobind>=2.4,<3", "onnx>=1.21,<2", "plotly>=5.24,<8"]

Settings = dict[str, Any] | None


def _uses_installed(settings: Settings) -> bool:
    return (settings or {}).get("libraries") == "installed"


def _by_scikit_build(hook: str, folder: str, settings: Settings) -> str:
    own = {name: value for name, value in (settings or {}).items() if name != "libraries"}
    return str(getattr(importlib.import_module("scikit_build_core.build"), hook)(folder, own))


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return FOR_INSTALLED_LIBRARIES if _uses_installed(config_settings) else []


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    if _uses_installed(config_settings):
        return _by_scikit_build("build_wheel", wheel_directory, config_settings)
    subprocess.run([CHECKOUT / "toolchain" / "setup", "wheel"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        command = "wheel", "python", CHECKOUT / "packaging" / "wheels.py", scratch, "--like", sys.executable
        subprocess.run([CHECKOUT / "toolchain" / "run", *command], check=True)
        wheel = next(Path(scratch).glob("*.whl"))
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def get_requires_for_build_sdist(config_settings: Settings = None) -> list[str]:
    return FOR_INSTALLED_LIBRARIES[:1]


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    return _by_scikit_build("build_sdist", sdist_directory, config_settings)
