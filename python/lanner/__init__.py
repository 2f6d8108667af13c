"""Train object detectors and instance segmenters on your own images.

Options are those of the `lanner` command, with underscores, and each result is that command's JSON document.
Warnings go to `logging.getLogger("lanner")`, and notes and the plan go there at INFO.
"""

import importlib
from typing import TYPE_CHECKING

from ._errors import ArgumentError, BugError, DivergedError, Error, MachineError, RefusedError, StoppedError, UsageError
from ._events import EpochEvent, EvaluationEvent, Event, Progress, StepEvent
from ._functions import audit, check, compare, convert, evaluate, export, plan, predict, train
from ._pages import report
from ._reports import (
    AuditReport,
    CheckReport,
    CompareReport,
    Diagnostic,
    EvaluationReport,
    ExportReport,
    PlanReport,
    PredictReport,
    TrainReport,
)

if TYPE_CHECKING:
    from ._dataset import Dataset
    from ._detections import Detection, Detections, Names, Skeleton, Source
    from ._model import Model, load
    from ._tracker import Tracker
else:
    # The `lanner` command imports this package, and should not wait for NumPy.
    _WITH_NUMPY = {
        "Dataset": "_dataset",
        "Detection": "_detections",
        "Detections": "_detections",
        "Model": "_model",
        "Names": "_detections",
        "Skeleton": "_detections",
        "Source": "_detections",
        "Tracker": "_tracker",
        "load": "_model",
    }

    def __getattr__(name: str) -> object:
        if name not in _WITH_NUMPY:
            raise AttributeError(f"module 'lanner' has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_WITH_NUMPY[name]}", __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "AuditReport",
    "BugError",
    "CheckReport",
    "CompareReport",
    "Dataset",
    "Detection",
    "Detections",
    "Diagnostic",
    "DivergedError",
    "EpochEvent",
    "Error",
    "EvaluationEvent",
    "EvaluationReport",
    "Event",
    "ExportReport",
    "MachineError",
    "Model",
    "Names",
    "PlanReport",
    "PredictReport",
    "Progress",
    "RefusedError",
    "Skeleton",
    "Source",
    "StepEvent",
    "StoppedError",
    "Tracker",
    "TrainReport",
    "UsageError",
    "audit",
    "check",
    "compare",
    "convert",
    "evaluate",
    "export",
    "load",
    "plan",
    "predict",
    "report",
    "train",
]
