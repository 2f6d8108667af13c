"""One function for each command. An exception in `progress` or `on_event` stops the work, and is then raised."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack, cast

from ._arguments import checked
from ._call import run
from ._events import OnEvent, OnProgress
from ._listener import Listener
from ._options import (
    AuditOptions,
    CheckOptions,
    CompareOptions,
    ConvertOptions,
    EvaluateOptions,
    ExportOptions,
    Format,
    PathLike,
    PredictOptions,
    TrainOptions,
)
from ._pages import shown_as
from ._program import run_apart
from ._reports import (
    AuditReport,
    CheckReport,
    CompareReport,
    EvaluationReport,
    ExportReport,
    ModelLike,
    PlanReport,
    PredictReport,
    TrainReport,
    path_of,
)

Data = PathLike | Sequence[PathLike]
"""One dataset, or several to join."""


@checked("check")
def check(data: Data, *, progress: OnProgress = None, **options: Unpack[CheckOptions]) -> CheckReport:
    """Finds a dataset's format, classes and problems. Raises RefusedError for one that cannot be trained on."""
    return cast(CheckReport, run("check", {"DATA": data}, options, progress))


@checked("convert")
def convert(
    data: Data, to: Format, out: PathLike, *, progress: OnProgress = None, **options: Unpack[ConvertOptions]
) -> CheckReport:
    """Writes the checked dataset in another format."""
    return cast(CheckReport, run("convert", {"DATA": data}, {"to": to, "out": out, **options}, progress))


@checked("plan")
def plan(
    data: Data, out: PathLike | None = None, *, progress: OnProgress = None, **options: Unpack[TrainOptions]
) -> PlanReport:
    """Rehearses a run's worst case, and trains nothing. `out` is ignored, so that it takes what `train` takes."""
    return cast(PlanReport, run_apart("plan", data, options, Listener(progress)))


@checked("train")
def train(
    data: Data, out: PathLike, *, progress: OnProgress = None, on_event: OnEvent = None, **options: Unpack[TrainOptions]
) -> TrainReport:
    """Checks, plans, trains and evaluates, in a supervised process of its own.

    `out` is the run's folder. Ctrl-C saves a checkpoint first, and the same call again resumes. Training waits for
    `on_event`, and an exception in it stops the run at a checkpoint.
    """
    document = run_apart("train", data, {"out": out, **options}, Listener(progress, on_event))
    document["run"] = os.path.abspath(out)
    return cast(TrainReport, shown_as(document, Path(out, "report.html")))


@checked("eval")
def evaluate(
    model: ModelLike | None = None,
    data: Data | None = None,
    *,
    progress: OnProgress = None,
    **options: Unpack[EvaluateOptions],
) -> EvaluationReport:
    """COCO's figures for a model on a dataset, by default its run's own, or for the files `truth` and `results`."""
    return cast(EvaluationReport, run("eval", {"MODEL": path_of(model), "DATA": data}, options, progress))


@checked("predict")
def predict(
    model: ModelLike,
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    progress: OnProgress = None,
    **options: Unpack[PredictOptions],
) -> PredictReport:
    """Finds objects in images, videos or a stream, and writes them to `out`. For results in memory, see `load`."""
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return cast(
        PredictReport, run("predict", {"MODEL": path_of(model), "PATH": list(paths)}, {"out": out, **options}, progress)
    )


@checked("export")
def export(
    model: ModelLike, out: PathLike, *, progress: OnProgress = None, **options: Unpack[ExportOptions]
) -> ExportReport:
    """Writes an ONNX file, once ONNX Runtime has given the model's own results with it."""
    return cast(ExportReport, run("export", {"MODEL": path_of(model)}, {"out": out, **options}, progress))


@checked("audit")
def audit(data: Data, out: PathLike, *, progress: OnProgress = None, **options: Unpack[AuditOptions]) -> AuditReport:
    """Ranks the labels that are probably wrong, and writes audit.json and audit.html in `out`."""
    document = run_apart("audit", data, {"out": out, **options}, Listener(progress))
    return cast(AuditReport, shown_as(document, Path(out, "audit.html")))


@checked("compare")
def compare(*runs: ModelLike, progress: OnProgress = None, **options: Unpack[CompareOptions]) -> CompareReport:
    """What differs between runs, and each one's AP beside the first's, on the same images."""
    return cast(CompareReport, run("compare", {"RUN": list(map(path_of, runs))}, options, progress))
