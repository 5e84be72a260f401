"""The default learner on a config's rules as written, and with every hinge linear.

python -m benchmarks.hinges CONFIG... [--per VARIABLE]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from psllite import Model
from psllite._util.diagnostics import collect
from psllite._util.display import text_table
from psllite.config import load


def measure(config: Path, linear: bool, per: tuple[str, ...]) -> list[object]:
    """CPU seconds to learn, and the first metric on the test data before and after."""
    training, test = load(config, phase="learn"), load(config)
    changes = {"squared": False} if linear else {}
    model = Model([r if r.hard else replace(r, per=per, **changes) for r in training.rules])

    def score(rules: Model) -> float:
        metrics = next(iter(rules.infer(test.store).evaluate(test.evaluations).values()))
        return next(iter(metrics.values()))

    with collect(hold=True):
        before = score(model)
        model.learn(training.store, evaluations=training.evaluations, steps=1)  # loads the code
        began = time.process_time()
        learned = model.learn(training.store, evaluations=training.evaluations)
        return [round(time.process_time() - began, 2), before, score(learned)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", type=Path, nargs="+")
    parser.add_argument("--per", nargs="*", default=[], help="learn a weight for each constant")
    options = parser.parse_args()
    rows = [
        [config.parent.name, name, *measure(config, name == "linear", tuple(options.per))]
        for config in options.configs
        for name in ("as written", "linear")
    ]
    print(text_table(["model", "hinges", "CPU seconds", "given weights", "learned"], rows))
