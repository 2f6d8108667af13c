"""Eager PyTorch's yolov6-n for training_step.py. See _peer_step.py."""

import _test_helpers  # noqa: F401
import torch
from _peer_step import Batch, Losses, Settings, serve
from plain_yolov6 import Network, losses
from safetensors.torch import load_file


def main(settings: Settings) -> None:
    state = {name: value.clone() for name, value in load_file(settings.weights).items()}
    trained = {name: torch.nn.Parameter(value) for name, value in state.items() if "running_" not in name}
    state |= trained

    def losses_of(batch: Batch) -> Losses:
        truth = [(target["boxes"], target["labels"] - 1) for target in batch[1]]
        return losses(Network(state, training=True)(torch.stack(batch[0])), truth, "siou")

    sgd = {"momentum": 0.937, "weight_decay": 5e-4, "nesterov": True}
    serve(settings, torch.nn.ParameterList(trained.values()), losses_of, sgd)


if __name__ == "__main__":
    main(Settings.given())
