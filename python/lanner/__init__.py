"""Train object detectors and instance segmenters on your own images.

Options are those of the `lanner` command, with underscores, and each result is that command's JSON document.
"""

from ._call import Progress
from ._errors import BugError, DivergedError, Error, MachineError, RefusedError, StoppedError, UsageError
from ._functions import audit, check, compare, convert, evaluate, export, plan, predict, train
from ._model import Detections, Model, load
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

__version__ = "0.1.0"

__all__ = [
    "AuditReport",
    "BugError",
    "CheckReport",
    "CompareReport",
    "Detections",
    "Diagnostic",
    "DivergedError",
    "Error",
    "EvaluationReport",
    "ExportReport",
    "MachineError",
    "Model",
    "PlanReport",
    "PredictReport",
    "Progress",
    "RefusedError",
    "StoppedError",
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
    "train",
]
