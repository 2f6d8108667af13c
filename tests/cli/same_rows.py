"""Compares what two runs of one model give for an image: every row, with its mask."""

from dataclasses import dataclass

import numpy as np

Rows = dict[str, np.ndarray]


@dataclass
class Rounding:
    """How far the same row may differ: in any coordinate, in its score, and on average over its mask."""

    box: float = 0.1
    score: float = 0.002
    mask: float = 0.01


def of_image(outputs: Rows, index: int) -> Rows:
    """The rows in use, of a fixed file's outputs."""
    count = outputs["count"].ravel()[index]
    return {name: rows[index, :count] for name, rows in outputs.items() if name != "count"}


def are_alike(own: Rows, other: Rows, rounding: Rounding) -> np.ndarray:
    """[own, other]: whether two rows have the same class and score."""
    gaps = np.abs(own["scores"][:, None] - other["scores"])
    return (own["labels"][:, None] == other["labels"]) & (gaps <= rounding.score)


def has_twin(own: Rows, other: Rows, rounding: Rounding) -> np.ndarray:
    """For each of `own` rows, in whatever order the other's are."""
    twins = are_alike(own, other, rounding) & (np.abs(own["boxes"][:, None] - other["boxes"]).max(2) <= rounding.box)
    if "masks" in own and "masks" in other:
        twins &= np.abs(own["masks"][:, None] - other["masks"]).mean((2, 3)) <= rounding.mask
    for name in {"keypoints", "obb"} & own.keys() & other.keys():
        twins &= np.abs(own[name][:, None] - other[name]).reshape(*twins.shape, -1).max(2) <= rounding.box
    return twins.any(1)


def assert_same_rows(found: Rows, wanted: Rows, rounding: Rounding, limit: int) -> None:
    """The one exception is a row that ties with the last of a full list, which has room for only one of the two."""
    assert len(wanted["scores"]) > 0
    assert len(found["scores"]) == len(wanted["scores"])
    for own, other in (found, wanted), (wanted, found):
        is_at_limit = (len(other["scores"]) == limit) & np.isclose(own["scores"], other["scores"][-1], rtol=1e-4)
        is_alone = ~has_twin(own, other, rounding) & ~is_at_limit
        assert not is_alone.any(), (np.flatnonzero(is_alone), own["scores"], own["boxes"], other["boxes"])
