"""What a call tells while it works."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """How far a task has come. Its last update has a `fraction` of 1."""

    task: str
    fraction: float
    detail: str
    seconds_left: float | None

    def __str__(self) -> str:
        return f"{self.task} {self.fraction:4.0%}  {self.detail}"


@dataclass(frozen=True)
class StepEvent:
    """The weights have been updated. After a recovery, steps may come again."""

    step: int
    epoch: float
    """Passes over the training images so far."""
    seconds: float
    lr: float
    loss: float
    losses: dict[str, float]
    """The terms of `loss`."""


@dataclass(frozen=True)
class EpochEvent:
    """A pass over the training images is complete."""

    step: int
    epoch: int
    loss: float
    """The mean over its steps."""


@dataclass(frozen=True)
class EvaluationEvent:
    """The weights have been judged on the validation images."""

    step: int
    epoch: float
    metrics: dict[str, float]
    """COCO's twelve by their names, and those of masks with "mask_" in front."""
    is_best: bool


Event = StepEvent | EpochEvent | EvaluationEvent
"""What `train` gives to `on_event`."""
OnEvent = Callable[[Event], object] | None
OnProgress = Callable[[Progress], object] | bool | None
"""A function for each update. With None or True there is a bar, in a terminal or a notebook; with False, nothing."""
