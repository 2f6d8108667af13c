"""The table of ratios that every benchmark prints."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass
class Row:
    work: str
    beside: str
    ratio: str
    target: str
    figures: str


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def faster(work: str, beside: str, ours: Sequence[float], theirs: Sequence[float], target: str, unit: str = "s") -> Row:
    """From each round's times. A peer that ran only once is compared with every round."""
    ratios = [theirs[index % len(theirs)] / own for index, own in enumerate(ours)]
    figures = f"{statistics.median(ours):.3g} and {statistics.median(theirs):.3g} {unit}"
    return Row(work, beside, spread(ratios), target, figures)


def print_table(rows: Iterable[Row]) -> None:
    print("| Work | Beside | Times as fast | Target | Lanner's and theirs |\n|---|---|---|---|---|")
    for row in rows:
        print(f"| {row.work} | {row.beside} | {row.ratio} | {row.target} | {row.figures} |", flush=True)
