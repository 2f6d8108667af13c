"""A labelled dataset, for a look."""

import copy
from collections.abc import Sequence
from typing import Self, Unpack, overload

from ._arguments import checked, type_name
from ._call import listening, turn, values_of
from ._detections import Detections, Skeleton, Vocabulary
from ._errors import UsageError, argument_error
from ._events import OnProgress
from ._functions import Data
from ._options import DataOptions


class Dataset(Sequence[Detections]):
    """The checked images of any format that Lanner reads, each with its labels as Detections of score 1.

    Index it by an image's number, a slice or a split's name: `dataset["train"][0]`.

    Regions that are marked as crowds are left out. Raises RefusedError for data that cannot be trained on.
    """

    @checked("check")
    def __init__(self, data: Data, *, progress: OnProgress = None, **options: Unpack[DataOptions]) -> None:
        with listening(progress) as listen:
            from . import _core

            self._dataset = _core.Dataset()
            facts = self._dataset.open(values_of({"DATA": data}, options), listen)
        self.format: str = facts["format"]
        """That of its labels, such as "coco"."""
        self.classes: list[str] = facts["classes"]
        self.has_masks: bool = facts["masks"]
        self._vocabulary = Vocabulary.of(facts, is_labelled=True)
        self.has_obb: bool = self._vocabulary.has_obb
        self.skeletons: dict[str, Skeleton] = dict(self._vocabulary.skeletons)
        self._split_names: list[str] = list(facts["splits"])
        self._places = [(split, row) for split, count in enumerate(facts["splits"].values()) for row in range(count)]

    @property
    def splits(self) -> dict[str, Self]:
        """The images of "train", "val" and "test", where it has them."""
        parts = {name: [one for one in self._places if one[0] == index] for index, name in enumerate(self._split_names)}
        return {name: self._with(places) for name, places in parts.items() if places}

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, index: int) -> Detections: ...
    @overload
    def __getitem__(self, index: slice | str) -> Self: ...
    def __getitem__(self, index: int | slice | str) -> Detections | Self:
        """An image by its number, or part of the dataset by a slice or a split's name."""
        if isinstance(index, str):
            if index not in self.splits:
                raise UsageError(f"there is no split called {index}: give one of {', '.join(self.splits)}")
            return self.splits[index]
        if isinstance(index, slice):
            return self._with(self._places[index])
        if not hasattr(index, "__index__"):
            raise argument_error("bad-value", f"an index cannot be {type_name(index)}", "give int, a slice or a split")
        place = self._places[index]
        with turn():
            return self._vocabulary.detections(self._dataset.image(*place))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(part)} {name}" for name, part in self.splits.items())
        return f"<{self.format} dataset of {sizes or 0} images, with the classes {self.classes}>"

    def _with(self, places: list[tuple[int, int]]) -> Self:
        part = copy.copy(self)
        part._places = places
        return part
