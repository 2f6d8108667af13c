"""Eager PyTorch's yolov6-n for training_step.py: DATA WEIGHTS STEPS RATE THREADS. Prints each step's seconds."""

import sys

import torch
from _peer_step import read_images, time_steps
from _plain_yolov6 import Network, losses
from safetensors.torch import load_file


def main(data: str, weights: str, steps: str, rate: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    state = {name: value.clone().requires_grad_("running_" not in name) for name, value in load_file(weights).items()}
    trained = [value for value in state.values() if value.requires_grad]
    optimizer = torch.optim.SGD(trained, lr=float(rate), momentum=0.937, weight_decay=5e-4, nesterov=True)
    images, targets = read_images(data)
    pixels, truth = torch.stack(images), [(target["boxes"], target["labels"] - 1) for target in targets]
    time_steps(int(steps), optimizer, lambda: losses(Network(state, training=True)(pixels), truth, "siou"))


if __name__ == "__main__":
    main(*sys.argv[1:])
