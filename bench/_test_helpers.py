"""Once this is imported, so can the tests' oracles and generators of data be."""

import sys
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / "tests" / folder) for folder in ("cli", "parity")]
