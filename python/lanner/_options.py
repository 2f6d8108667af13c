"""The commands' options as keyword arguments. A list or a mapping stands for its form with commas."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

PathLike = str | os.PathLike[str]
Format = Literal["coco", "yolo", "voc", "labelme"]


class DataOptions(TypedDict, total=False):
    format: Format | Literal["masks"]
    class_map: str | Mapping[str, str] | Mapping[int, str]
    images: PathLike
    box_format: Literal["xywh", "xyxy", "cxcywh"]
    exif: Literal["apply", "ignore"]
    unlabelled: Literal["background", "skip"]
    bands: str | Sequence[int]
    crowd_as_objects: bool
    rescale_labels: bool
    max_discard: float | str


class Resources(TypedDict, total=False):
    device: str
    memory: int | str
    host_memory: int | str
    threads: int
    workers: int
    micro_batch: int
    precision: Literal["auto", "fp32", "fp16", "bf16"]
    kernels: Literal["tuned", "reference"]


class ModelOptions(TypedDict, total=False):
    size: int | str
    classes: PathLike | Sequence[str]


class CheckOptions(DataOptions, total=False):
    preview: PathLike
    report: PathLike
    size: int | str
    labels_only: bool
    threads: int


class TrainOptions(DataOptions, Resources, total=False):
    config: PathLike
    model: str
    weights: PathLike
    size: int | str
    optimizer: Literal["sgd", "adamw"]
    batch: int
    lr: float
    seed: int
    epochs: float
    steps: int
    time: str
    lr_steps: str | Sequence[int | str]
    augment: str | Sequence[str]
    average: Literal["on", "off"]
    norm_group: int
    eval_every: int | str
    checkpoint_every: int | str
    patience: int | str
    strict: bool
    extend: bool


class LoadOptions(Resources, ModelOptions):
    pass


class EvaluateOptions(DataOptions, LoadOptions, total=False):
    split: str
    report: PathLike
    truth: PathLike
    results: PathLike
    iou_type: Literal["bbox", "segm"]


class PredictOptions(LoadOptions, total=False):
    threshold: float
    max_detections: int
    tile: int
    every: int
    labels: Format
    no_pictures: bool


class ExportOptions(ModelOptions, total=False):
    profile: Literal["standard", "epd"]
    raw: bool
    canvas: str
    images: PathLike
    max_detections: int
    threads: int


def text_of(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        return ",".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(str, value)) or "none"
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def words_of(paths: Sequence[PathLike | None], options: Mapping[str, object]) -> list[bytes]:
    """As a command line has them. None leaves one out."""
    named = [f"--{name.replace('_', '-')}={text_of(value)}" for name, value in options.items() if value is not None]
    # A path that begins with a dash would be taken for an option.
    given = [os.fsdecode(path) for path in paths if path is not None]
    return [os.fsencode(word) for word in (*(f"./{path}" if path.startswith("-") else path for path in given), *named)]
