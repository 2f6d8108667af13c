"""toolchain/setup and toolchain/run, in a scratch checkout, with a mock installer."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

MOCK_INSTALLER = """#!/bin/sh
printf '%s\\n' "$@" "HOME=$HOME" "CONDARC=${CONDARC:-}" > call
echo "the installer speaks"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2" && touch "$2/$MARK" && [ "$MARK" != interrupted ]
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "checkout"
    shutil.copytree(Path(__file__).parents[2] / "toolchain", folder / "toolchain")
    (folder / "micromamba").write_text(MOCK_INSTALLER)
    (folder / "micromamba").chmod(0o755)
    (folder / "nvidia-smi").write_text("#!/bin/sh\nexit 9\n")
    (folder / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return folder


def run_setup(checkout, mark):
    env = os.environ | {"LANNER_INSTALLER": str(checkout / "micromamba"), "MARK": mark, "CONDARC": "/their/condarc"}
    return subprocess.run(["toolchain/setup", "build"], cwd=checkout, env=env, capture_output=True, text=True)


def set_up(checkout, mark):
    """Gives the exit code, and the marks of the installations that the environment now holds."""
    code = run_setup(checkout, mark).returncode
    return code, [name for name in os.listdir(checkout / ".toolchain/build") if name != ".ready"]


def test_it_installs_once_from_conda_forge_alone(checkout):
    assert set_up(checkout, "first") == (0, ["first"])
    call = (checkout / "call").read_text().splitlines()
    expected = {"--override-channels", "conda-forge", f"HOME={checkout}/.toolchain/home"}
    assert expected | {"CONDARC="} <= set(call)
    assert set_up(checkout, "second") == (0, ["first"])


def test_an_interrupted_set_up_is_redone(checkout):
    assert set_up(checkout, "interrupted") == (1, ["interrupted"])
    assert set_up(checkout, "second") == (0, ["second"])


@pytest.mark.parametrize("mark", ["first", "interrupted"])
def test_the_installer_is_heard_only_when_it_fails(checkout, mark):
    result = run_setup(checkout, mark)
    assert ("the installer speaks" in result.stdout + result.stderr) == (mark == "interrupted")
    assert (checkout / ".toolchain/setup.log").read_text() == "the installer speaks\n"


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


@pytest.mark.parametrize(
    ("cards", "wanted"),
    [
        (["5.0, 580.65.06"], "12.9"),
        (["8.6, 590.1", "6.1, 590.1"], "12.9"),
        (["7.5, 550.54.14"], "12.9"),
        (["7.5, 580.65.06"], "13.0"),
        (["12.0, 595.2"], "13.0"),
        (["7.5, 515.65"], "cpu"),
        (["3.5, 470.2"], "cpu"),
        (None, "cpu"),
    ],
)
def test_libtorch_follows_the_card_unless_it_is_chosen(checkout, cards, wanted):
    answer = "exit 9" if cards is None else "\n".join(f"echo '{card}'" for card in cards)
    (checkout / "nvidia-smi").write_text(f"#!/bin/sh\n{answer}\n")

    def variant(*words):
        return subprocess.run(
            ["toolchain/variant", *words], cwd=checkout, capture_output=True, text=True
        ).stdout.strip()

    set_up(checkout, "first")
    call = (checkout / "call").read_text()
    assert {"cpu": "* cpu_", "12.9": "cuda129", "13.0": "cuda130"}[wanted] in call
    assert ("libcudnn >=9,<9.11" in call) == (wanted == "12.9")
    assert [variant(), variant("12.9"), variant(), variant("11"), variant("auto")] == [
        wanted,
        "12.9",
        "12.9",
        "",
        wanted,
    ]


@pytest.mark.parametrize(
    ("machine", "wanted"),
    [
        ("x86_64", {"gxx_linux-64 14.*", "libtorch 2.10.* cpu_mkl*"}),
        ("aarch64", {"gxx_linux-aarch64 14.*", "libtorch 2.10.* cpu_generic*"}),
    ],
)
def test_the_packages_suit_the_processor(checkout, machine, wanted):
    (checkout / "uname").write_text(f"#!/bin/sh\necho Linux {machine}\n")
    (checkout / "uname").chmod(0o755)
    assert set_up(checkout, "first")[0] == 0
    assert wanted <= set((checkout / "call").read_text().splitlines())
