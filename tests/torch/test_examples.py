import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

MODELS = Path(__file__).parents[2] / "models"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(str(MODELS / script), run_name="__main__")

    return run


def test_citations_are_classified_without_the_test_labels(run):
    run("citations/generate.py", "graph.npz")
    with np.load("graph.npz") as archive:
        data = dict(archive)
    truth = data["labels"].copy()
    data["labels"][data["test"]] = -1
    np.savez("graph.npz", **data)
    run("citations/train.py", "graph.npz", "classes.txt", "--epochs", "10")
    assert np.mean((np.loadtxt("classes.txt") == truth)[data["test"]]) > 0.9


def test_digits_are_learned_from_sums(run, capsys):
    run("addition/generate.py", "digits.npz")
    run("addition/train.py", "digits.npz", "--epochs", "3")
    score = re.match(r"([\d.]+)% of 100 test", capsys.readouterr().out)
    assert float(score[1]) > 30  # by chance, 10
