"""Which shared libraries a program loads."""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def libraries_of(programs: Iterable[Path], prefix: Path) -> set[Path]:
    """Those under `prefix`, however indirectly they are needed, by the names that they are asked for under."""
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    found = (Path(os.path.normpath(path)) for path in re.findall(r"=> (/.*) \(0x", listing))
    return {path for path in found if path.is_relative_to(prefix)}
