"""The `lanner` command: this process becomes the program that lies beside the package."""

import importlib.util
import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).with_name("bin") / "lanner"
    torch = importlib.util.find_spec("torch")
    # The program looks for torch beside this package, and it may be installed elsewhere.
    if torch and torch.origin and Path(torch.origin).parents[1] != Path(__file__).parents[1]:
        folders = (str(Path(torch.origin).with_name("lib")), os.environ.get("LD_LIBRARY_PATH"))
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    # pip's torch has GNU's OpenMP, whose waiting threads would otherwise spin for milliseconds beside other programs.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
