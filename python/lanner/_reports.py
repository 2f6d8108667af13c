"""The results: the commands' JSON documents."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from ._options import PathLike

Shape = Literal["bbox", "segm", "keypoints", "obb"]


class Example(TypedDict):
    """Where a problem is."""

    file: str
    line: NotRequired[int]
    record: NotRequired[str]
    excerpt: NotRequired[str]


class Diagnostic(TypedDict):
    """One kind of error, warning or note. `lanner explain CODE` says what its `code` means."""

    code: str
    severity: Literal["error", "warning", "note"]
    count: int
    message: str
    help: str
    examples: list[Example]


class Report(TypedDict):
    diagnostics: list[Diagnostic]


class CheckReport(Report):
    """What `check` and `convert` return: the data as training would use it."""

    format: str
    classes: list[str]
    splits: dict[str, dict[str, int]]
    details: dict[str, Any]
    corrections: NotRequired[int]


class Planned(Report):
    recipe: dict[str, Any]
    plan: dict[str, Any]
    memory: dict[str, int]
    planning_seconds: float


class PlanReport(Planned):
    """What `plan` returns."""

    expected_step_seconds: float
    expected_seconds: float


class Evaluated(Report):
    metrics: dict[Shape, dict[str, float | None]]
    details: dict[Shape, dict[str, Any]]
    reported: dict[str, float] | None


class EvaluationReport(Evaluated):
    """What `evaluate` returns. `reported` judges the rows that `predict` gives."""

    images: int
    per_image: NotRequired[list[dict[str, Any]]]


class TrainReport(Planned, Evaluated):
    """What `train` returns. Its `metrics` are those of the best weights. It serves wherever a model is wanted."""

    run: str
    """The run's folder, as an absolute path."""
    status: Literal["finished", "stopped", "failed"]
    steps: int
    seconds: float
    step_seconds: float
    recoveries: list[dict[str, Any]]
    limits: list[dict[str, str]]
    frames_per_second: float | None


class PredictReport(Report):
    """What `predict` returns. `images` counts the `frames` of videos too."""

    images: int
    frames: int
    detections: int
    predictions: str
    threshold: float
    class_thresholds: dict[str, float]
    milliseconds_per_image: float
    to_label: NotRequired[str]
    lines: NotRequired[str]
    dropped_frames: NotRequired[int]
    counts: NotRequired[dict[str, int]]
    crossings: NotRequired[dict[str, list[int]]]
    brief_tracks: NotRequired[int]
    labels: NotRequired[str]


class ExportReport(Report):
    """What `export` returns. It serves wherever an ONNX file is wanted."""

    file: str
    bytes: int
    profile: str
    classes: list[str]
    verification: dict[str, float]
    labels: NotRequired[str]
    canvas: NotRequired[list[int]]
    batch: NotRequired[int]
    max_detections: NotRequired[int]
    precision: str
    opset: int
    milliseconds_per_image: float
    reduction: NotRequired[dict[str, float | None]]


class AuditReport(Report):
    """What `audit` returns. `suspects` counts them by their kind."""

    images: int
    objects: int
    suspects: dict[str, int]
    probable: int
    AP50: float | None
    seconds: float
    audit: str
    page: str
    predictions: str


class CompareReport(Report):
    """What `compare` returns."""

    verdict: str
    take: str | None
    runs: list[str]
    frames_per_second: list[float]
    differing_images: list[dict[str, Any]]
    images: int
    kind: Shape
    recipe: dict[str, list[str]]
    data: dict[str, list[str]]
    all: dict[str, Any]
    reported: list[dict[str, float]]
    classes: list[dict[str, Any]]


ModelLike = PathLike | TrainReport | ExportReport
"""A run folder, a weights or ONNX file, the name of a model that has COCO weights, or what `train` or `export` gave."""

# Where each of those results names its model.
MODEL_KEYS: dict[Any, str] = {TrainReport: "run", ExportReport: "file"}


def path_of(model: Any) -> Any:
    """Of a ModelLike."""
    return next(model[key] for key in MODEL_KEYS.values() if key in model) if isinstance(model, Mapping) else model
