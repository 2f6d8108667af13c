"""The commands' options as keywords. `make reference` writes this file from the option tables in src/."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

PathLike = str | os.PathLike[str]
Format = Literal["coco", "yolo", "voc", "labelme", "cvat", "label-studio"]


class Resources(TypedDict, total=False):
    device: str
    memory: float | str
    host_memory: float | str
    threads: int
    workers: int
    micro_batch: int
    precision: Literal["auto", "fp32", "fp16", "bf16"]
    deterministic: bool
    kernels: Literal["tuned", "reference"]


class DataOptions(TypedDict, total=False):
    format: Literal[
        "coco",
        "labelme",
        "voc",
        "yolo",
        "cvat",
        "label-studio",
        "via",
        "createml",
        "vott",
        "csv",
        "open-images",
        "kitti",
        "dota",
        "mot",
        "cityscapes",
        "panoptic",
        "masks",
    ]
    task: Literal["boxes", "masks", "keypoints", "oriented"]
    class_map: str | Mapping[str, str] | Mapping[int, str]
    images: PathLike
    box_format: Literal["xywh", "xyxy", "cxcywh"]
    exif: Literal["apply", "ignore"]
    unlabelled: PathLike | Sequence[PathLike]
    bands: str | Sequence[float | str]
    crowd_as_objects: bool
    rescale_labels: bool
    max_discard: float | str


class ModelOptions(TypedDict, total=False):
    size: float | str
    classes: PathLike | Sequence[str]


class LoadOptions(Resources, ModelOptions, total=False):
    pass


class CheckOptions(DataOptions, total=False):
    preview: PathLike
    report: PathLike
    size: float | str
    labels_only: bool
    threads: int


class TrainOptions(Resources, DataOptions, total=False):
    config: PathLike
    model: str
    fps: float
    weights: PathLike
    teacher: PathLike
    size: float | str
    tile: int
    optimizer: Literal["sgd", "adamw", "muon"]
    batch: int
    batching: Literal["canvas", "shuffled"]
    lr: float
    seed: int
    epochs: float
    steps: int
    time: str
    lr_steps: str | Sequence[float | str]
    augment: str | Sequence[float | str]
    average: Literal["on", "off"]
    norm_group: int
    views: int
    head_width: int
    trained_blocks: int
    crops: Literal["fitted", "square"]
    crossing: Literal["on", "off"]
    refiner: Literal["on", "off"]
    edges: Literal["on", "off"]
    eval_every: float | str
    checkpoint_every: float | str
    patience: float | str
    strict: bool
    extend: bool


class EvaluateOptions(Resources, DataOptions, ModelOptions, total=False):
    split: str
    report: PathLike
    threshold: float | str | Mapping[str, float]
    tile: int
    save_results: PathLike
    truth: PathLike
    results: PathLike
    iou_type: Literal["bbox", "segm", "keypoints", "obb"]


class PredictOptions(Resources, ModelOptions, total=False):
    threshold: float | str | Mapping[str, float]
    only: PathLike | Sequence[str]
    iou: float
    max_detections: int
    row_per_class: bool
    tile: int
    every: int
    track: bool
    line: str | Sequence[float | str]
    labels: Literal["coco", "yolo", "voc", "labelme", "cvat", "label-studio"]
    top: int
    rank: bool
    no_pictures: bool


class ExportOptions(ModelOptions, total=False):
    profile: Literal["standard", "epd", "fixed"]
    precision: Literal["fp32", "fp16", "int8"]
    raw: bool
    canvas: str
    batch: int
    max_detections: int
    row_per_class: bool
    opset: int
    images: PathLike | Sequence[PathLike]
    data: PathLike
    threads: int


class ConvertOptions(Resources, DataOptions, total=False):
    apply: PathLike
    outline: bool


class AuditOptions(Resources, DataOptions, total=False):
    time: str
    size: float | str
    weights: PathLike
    seed: int


class CompareOptions(Resources, DataOptions, total=False):
    out: PathLike
    data: PathLike
    split: str
