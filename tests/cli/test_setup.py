"""toolchain/setup and toolchain/run, in a scratch checkout, with a mock installer."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

MOCK_INSTALLER = """#!/bin/sh
printf '%s\\n' "$@" "HOME=$HOME" "CONDARC=${CONDARC:-}" > call
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2" && touch "$2/$MARK" && [ "$MARK" != interrupted ]
"""


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path.resolve() / "checkout"
    shutil.copytree(Path(__file__).parents[2] / "toolchain", folder / "toolchain")
    (folder / "micromamba").write_text(MOCK_INSTALLER)
    (folder / "micromamba").chmod(0o755)
    return folder


def set_up(checkout, mark):
    """Gives the exit code, and the marks of the installations that the environment now holds."""
    env = os.environ | {"LANNER_INSTALLER": str(checkout / "micromamba"), "MARK": mark, "CONDARC": "/their/condarc"}
    code = subprocess.run(["toolchain/setup", "build"], cwd=checkout, env=env, capture_output=True).returncode
    return code, [name for name in os.listdir(checkout / ".toolchain/build") if name != ".ready"]


def test_it_installs_once_from_conda_forge_alone(checkout):
    assert set_up(checkout, "first") == (0, ["first"])
    call = (checkout / "call").read_text().splitlines()
    expected = {"--override-channels", "conda-forge", "libtorch 2.10.* cpu_mkl*", f"HOME={checkout}/.toolchain/home"}
    assert expected | {"CONDARC="} <= set(call)
    assert set_up(checkout, "second") == (0, ["first"])


def test_an_interrupted_set_up_is_redone(checkout):
    assert set_up(checkout, "interrupted") == (1, ["interrupted"])
    assert set_up(checkout, "second") == (0, ["second"])


def test_new_packages_or_a_moved_checkout_redo_it(checkout):
    set_up(checkout, "first")
    with (checkout / "toolchain/build.txt").open("a") as packages:
        packages.write("libzip >=1\n")
    assert set_up(checkout, "second") == (0, ["second"])
    assert set_up(checkout.rename(checkout.with_name("moved")), "third") == (0, ["third"])


def test_commands_run_without_the_settings_of_an_activated_environment(checkout):
    theirs = dict.fromkeys(
        ["CONDA_PREFIX", "CXXFLAGS", "PYTHONPATH", "CMAKE_PREFIX_PATH", "LD_LIBRARY_PATH"], "/theirs"
    )
    env = os.environ | theirs | {"https_proxy": "kept"}
    seen = subprocess.check_output(["toolchain/run", "build", "env"], cwd=checkout, env=env, text=True)
    assert "/theirs" not in seen
    assert "https_proxy=kept" in seen
    assert f"PATH={checkout}/.toolchain/build/bin:" in seen
