"""Hungarian matching beside SciPy's."""

import subprocess

import numpy as np
import probe
import pytest
from safetensors.numpy import load_file, save_file
from scipy.optimize import linear_sum_assignment

SHAPES = [(300, 1), (300, 14), (100, 100), (100, 180), (1, 7), (1, 1), (5, 0), (0, 5), *[(6, 5), (5, 6)] * 20]


def drawn(kind, shape, random):
    if kind == "ties":
        return random.integers(0, 3, shape)
    if kind == "alike":  # every row wants the same few columns, so chains of exchanges are long
        return random.random((shape[0], 1)) * random.random(shape[1]) + 1e-3 * random.random(shape)
    costs = random.normal(0, 5, shape)
    if kind == "broken":
        costs[random.random(shape) < 0.6] = random.choice([np.nan, np.inf, -np.inf])
    return costs


@pytest.mark.parametrize("kind", ["plain", "ties", "alike", "broken"])
def test_it_costs_what_scipys_does(tmp_path, kind):
    random = np.random.default_rng(0)
    problems = {str(index): drawn(kind, shape, random).astype(np.float32) for index, shape in enumerate(SHAPES)}
    save_file(problems, tmp_path / "costs")
    subprocess.run([probe.PROBE, "assignment", tmp_path / "costs", tmp_path / "columns"], check=True)
    answers = load_file(tmp_path / "columns")
    for name, given in problems.items():
        costs = np.where(np.isfinite(given), given, 1e6).astype(np.float64)
        rows = np.flatnonzero(answers[name] >= 0)
        columns = answers[name][rows].astype(int)
        assert len(set(columns)) == len(columns) == min(costs.shape)
        theirs = linear_sum_assignment(costs)
        assert costs[rows, columns].sum() == pytest.approx(costs[theirs].sum(), rel=0, abs=1e-6)
        if kind == "plain":
            assert (rows.tolist(), columns.tolist()) == (theirs[0].tolist(), theirs[1].tolist())
