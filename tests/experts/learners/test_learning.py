"""The learners find what is there to find. The oracle scores 0.95 on both synthetic processes."""

import runpy

import pytest

from benchmarks.synthetic import accuracy, examples, items, paired, regional
from psllite._util.bundled import bundled
from psllite.experts import BatchPSL, GlobalAverage, Hedge


@pytest.mark.parametrize("process", [regional, paired])
def test_both_learners_come_near_the_oracle_and_gl_avg_does_not(process):
    training, test = examples(items(400)), items(200, seed=1)
    assert accuracy(Hedge(process()).fit(training), test) > 0.87
    assert accuracy(BatchPSL(process(), batch=67, steps=5).fit(training), test) > 0.87
    assert accuracy(GlobalAverage(process()).fit(training), test) < 0.7


def test_hedge_recovers_after_the_experts_swap_skills():
    learner, test = Hedge(regional()).fit(examples(items(300))), items(200, seed=1, shift=1)
    assert accuracy(learner, test) < 0.45
    assert accuracy(learner.fit(examples(items(400, seed=2, shift=1))), test) > 0.87


def test_the_digits_example_beats_the_best_fixed_pipeline(tmp_path):
    digits = runpy.run_path(str(bundled("models") / "digits" / "digits.py"))
    process, training, test = digits["prepare"]([1, 1])
    learner = Hedge(process).fit((case.image, case.reward) for case in training[:200])
    score, episodes = digits["score"](learner, test[:25])
    assert score > digits["best_pipeline"](process, test[:25])[0] + 0.1
    digits["plot_trust"](process, test[:25], {"hedge": episodes}, str(tmp_path / "trust.png"))
    assert (tmp_path / "trust.png").read_bytes().startswith(b"\x89PNG")
