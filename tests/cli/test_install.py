"""`make install`, the C++ library, what the packages declare, and the shell's helpers."""

import re
import subprocess
import tomllib

import pytest
from blobs import write_blobs
from programs import CHECKOUT, COMPILER, Program


def in_toolchain(*words):
    return subprocess.check_output([CHECKOUT / "toolchain" / "run", "build", *words], text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed") / "a prefix"
    said = in_toolchain("python", CHECKOUT / "packaging" / "install.py", folder)
    assert f"export PATH='{folder}/bin':$PATH" in said
    return folder


def test_the_installed_program_loads_nothing_from_the_checkout(prefix):
    listing = subprocess.check_output(["ldd", prefix / "bin" / "lanner"], text=True)
    assert f"{prefix}/bin/../lib/lanner/lib/libtorch_cpu.so" in listing
    assert str(CHECKOUT) not in listing


def test_the_example_builds_against_the_installed_tree(prefix, tmp_path):
    compiler = f"-DCMAKE_CXX_COMPILER={COMPILER}"
    in_toolchain(
        "cmake",
        "-S",
        CHECKOUT / "examples" / "library",
        "-B",
        tmp_path,
        "-GNinja",
        compiler,
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    in_toolchain("cmake", "--build", tmp_path)
    assert ".toolchain/build/include" not in (tmp_path / "build.ninja").read_text()
    example = Program(tmp_path / "train_and_find", tmp_path)
    write_blobs(tmp_path / "data")
    assert example("data", "run", 3, "data/val/images/0.jpg").stdout.startswith("finished after 3 steps\n")
    assert "class-out-of-range" in example(write_blobs(tmp_path / "bad", class_id=15), "r", 3, "x", expect=1).stderr


def test_the_api_headers_need_no_libtorch(prefix):
    headers, seen = [*prefix.glob("include/lanner/api/*.h")], set()
    assert headers
    for header in headers:
        text = header.read_text()
        assert not re.search(r"#include <(ATen|c10|torch)/", text), header
        fresh = set(re.findall(r'#include "(.+)"', text)) - seen
        seen |= fresh
        headers += [prefix / "include" / name for name in fresh]


def test_the_packages_agree_on_versions(lanner):
    recipe = (CHECKOUT / "packaging" / "recipe.yaml").read_text().replace("${{ target_platform }}", "linux-64")
    version = lanner.json("--version")["version"]
    assert tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"] == version
    assert f"version: {version}\n" in recipe
    for line in (CHECKOUT / "toolchain" / "build.txt").read_text().splitlines():
        assert line.startswith(("#", "ccache", "gtest", "python")) or f"- {line}\n" in recipe


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("pr", "predict"),
        ("train data --mem", "--memory"),
        ("train data --model yolo", "yolov6-n yolov6-s"),
        ("export run --profile ''", "standard epd fixed"),
        ("check da", ""),
    ],
)
def test_bash_completes(lanner, typed, offered):
    ask = f'COMP_WORDS=(lanner {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _lanner; echo "${{COMPREPLY[*]}}"'
    assert (
        subprocess.check_output(["bash", "-c", lanner("completion", "bash").stdout + ask], text=True) == offered + "\n"
    )


def test_a_mistyped_model_gets_the_nearest(lanner):
    assert "is mask-rcnn-r50" in lanner("plan", ".", "--model", "maskrcnn_r50", expect=2).stderr
