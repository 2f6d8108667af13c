"""The results: the commands' JSON documents."""

from typing import Any, Literal, NotRequired, TypedDict

Shape = Literal["bbox", "segm", "keypoints", "obb"]


class Example(TypedDict):
    file: str
    line: NotRequired[int]
    record: NotRequired[str]
    excerpt: NotRequired[str]


class Diagnostic(TypedDict):
    code: str
    severity: Literal["error", "warning", "note"]
    count: int
    message: str
    help: str
    examples: list[Example]


class Report(TypedDict):
    diagnostics: list[Diagnostic]


class CheckReport(Report):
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
    expected_step_seconds: float
    expected_seconds: float


class Evaluated(Report):
    metrics: dict[Shape, dict[str, float | None]]
    details: dict[Shape, dict[str, Any]]
    reported: dict[str, float] | None


class EvaluationReport(Evaluated):
    images: int
    per_image: NotRequired[list[dict[str, Any]]]


class TrainReport(Planned, Evaluated):
    status: Literal["finished", "stopped", "failed"]
    steps: int
    seconds: float
    step_seconds: float
    recoveries: list[dict[str, Any]]
    limits: list[dict[str, str]]
    frames_per_second: float | None


class PredictReport(Report):
    images: int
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
    runs: list[str]
    images: int
    kind: Shape
    recipe: dict[str, list[str]]
    data: dict[str, list[str]]
    all: dict[str, Any]
    reported: list[dict[str, float]]
    classes: list[dict[str, Any]]
