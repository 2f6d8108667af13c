"""Under pip, the program finds the libraries that NVIDIA's packages open by bare name, however it is started."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from programs import CHECKOUT

LIBRARY = CHECKOUT / "build" / "mocks" / "libnccl.so.2"
# In the program's place: it opens a library as NVRTC opens its builtins, and tells which file that was.
PROGRAM = f"""#!{sys.executable} -S
import ctypes, json
ctypes.CDLL("libopened-late.so.1")
print(json.dumps({{"file": next(line.split()[-1] for line in open("/proc/self/maps") if "opened-late" in line)}}))
"""
FROM_PYTHON = "import json, lanner; print(json.dumps(lanner.{}))"
STARTS = {
    "command": ("-c", "from lanner.__main__ import main; main()"),
    "module": ("-m", "lanner"),
    "train": ("-c", FROM_PYTHON.format("train('data', 'run')")),
    "plan": ("-c", FROM_PYTHON.format("plan('data')")),
    "audit": ("-c", FROM_PYTHON.format("audit('data', out='audit')")),
}


def install(root, cuda, folders):
    """Lanner and a torch in `site`, and the library in each of the folders."""
    shutil.copytree(CHECKOUT / "python" / "lanner", root / "site" / "lanner")
    texts = {"lanner/bin/lanner": PROGRAM, "torch/__init__.py": "raise ImportError", "torch/version.py": f"{cuda = }"}
    for name, text in texts.items():
        (root / "site" / name).parent.mkdir(exist_ok=True)
        (root / "site" / name).write_text(text)
    (root / "site" / "lanner" / "bin" / "lanner").chmod(0o755)
    for folder in "toolkit", *folders:
        (root / folder).mkdir(parents=True)
        shutil.copy(LIBRARY, root / folder / "libopened-late.so.1")


def folder_used(root, start="module"):
    variables = {"PYTHONPATH": f"{root / 'site'}:{root / 'system'}", "LD_LIBRARY_PATH": str(root / "toolkit")}
    output = subprocess.check_output([sys.executable, "-S", *STARTS[start]], env=os.environ | variables, cwd=root)
    return os.path.relpath(os.path.dirname(json.loads(output)["file"]), root)


@pytest.mark.parametrize("start", STARTS)
def test_each_start_takes_pips_library_before_a_toolkits(tmp_path, start):
    install(tmp_path, "13.0", ["site/nvidia/cu13/lib"])
    assert folder_used(tmp_path, start) == "site/nvidia/cu13/lib"


@pytest.mark.parametrize(
    ("cuda", "wanted", "left_over"),
    [
        ("12.6", "site/nvidia/cuda_nvrtc/lib", ["site/nvidia/cu13/lib"]),
        ("13.0", "site/nvidia/cu13/lib", ["site/nvidia/cublas/lib"]),
        ("13.0", "system/nvidia/cudnn/lib", []),
        (None, "site/torch/lib", ["site/nvidia/cublas/lib"]),
    ],
)
def test_the_library_is_that_of_torchs_own_cuda(tmp_path, cuda, wanted, left_over):
    install(tmp_path, cuda, [wanted, *left_over])
    assert folder_used(tmp_path) == wanted


def test_the_users_own_folders_are_still_searched(tmp_path):
    install(tmp_path, None, ["site/nvidia/cublas/lib"])
    assert folder_used(tmp_path) == "toolkit"
