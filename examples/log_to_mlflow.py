"""Trains, and logs the run to MLflow. usage: python log_to_mlflow.py DATA RUN [OPTION=VALUE...]

For Weights & Biases, call `wandb.init()`, and `wandb.log(figures, step=event.step)` in place of `log_metrics`.
"""

import sys
from typing import Any

import mlflow

import lanner


def log(event: lanner.Event) -> None:
    if isinstance(event, lanner.StepEvent):
        mlflow.log_metrics({"lr": event.lr, "loss": event.loss, **event.losses}, step=event.step)
    elif isinstance(event, lanner.EvaluationEvent):
        mlflow.log_metrics(event.metrics, step=event.step)


options: dict[str, Any] = dict(word.split("=", 1) for word in sys.argv[3:])
with mlflow.start_run():
    mlflow.log_params(lanner.train(sys.argv[1], sys.argv[2], on_event=log, **options)["recipe"])
