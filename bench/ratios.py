"""Every speed ratio, in one table. docs/benchmarks.md has the methods."""

import itertools

import detr_speed
import evaluation
import loader
import prediction
import start_up
import time_to_accuracy
import training_step
import two_ranks
from _table import print_table

if __name__ == "__main__":
    parts = training_step, detr_speed, time_to_accuracy, prediction, evaluation, loader, start_up, two_ranks
    print_table(itertools.chain.from_iterable(part.rows() for part in parts))
