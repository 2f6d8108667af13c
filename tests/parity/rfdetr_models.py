"""The rfdetr package's models, with seeded weights and no download."""

from typing import Any

import rfdetr
import torch
from rfdetr import config as configs
from rfdetr.models import build_criterion_from_config, build_model_from_config

MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def class_name(model: str) -> str:
    return "RFDETR" + "".join(word.title() for word in model.split("-")[2:])


def build(model: str, classes: int, **settings: object) -> tuple[Any, Any, Any]:
    """The settings, the network and the criterion."""
    kind = getattr(configs, class_name(model) + "Config")
    config = kind(pretrain_weights=None, device="cpu", num_classes=classes, **settings)
    training = (configs.SegmentationTrainConfig if "seg" in model else configs.TrainConfig)(dataset_dir=".")
    return config, build_model_from_config(config), build_criterion_from_config(config, training)[0]


def add_noise(network: Any) -> None:
    """A new model has zeros, ones and copies, which would hide mistakes."""
    for name, value in network.state_dict().items():
        if value.is_floating_point():
            spread = 0.3 / value[0].numel() ** 0.5 if value.dim() > 1 else 0.1
            value.add_(torch.randn_like(value), alpha=3 * spread if "class_embed" in name else spread)


def checkpoint(config: Any, network: Any, names: list[str]) -> dict[str, Any]:
    """What the package's trainer keeps of its best model."""
    return {"model": network.state_dict(), "args": {"class_names": names}, "model_config": config.model_dump()}


def predictor(model: str, file: object, classes: int, **settings: object) -> Any:
    return getattr(rfdetr, class_name(model))(pretrain_weights=str(file), device="cpu", num_classes=classes, **settings)
