"""Whatever `plan` accepts, `train` finishes under its figure: for many draws of data, options and budget."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from _draws import draw, hold


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="the first draw's seed")
    parser.add_argument("--small", action="store_true", help="only draws that take seconds")
    arguments = parser.parse_args()
    broken = []
    for seed in range(arguments.first, arguments.first + arguments.draws):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["LANNER_CACHE"] = f"{scratch}/cache"
            one = draw(seed, Path(scratch, "data"), arguments.small)
            try:
                outcome = hold(one, Path(scratch, "run"))
            except AssertionError as error:
                broken.append(seed)
                outcome = f"BROKEN: {error}"
        print(f"{seed}: {one.description}\n  {outcome}", flush=True)
    print(f"the promise held in {arguments.draws - len(broken)} of {arguments.draws} draws")
    sys.exit(f"broken for the seeds {broken}" if broken else 0)


if __name__ == "__main__":
    main()
