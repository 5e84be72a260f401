"""Expert-process learners on synthetic processes.

python -m benchmarks.experts accuracy | scale | stability [RUNG...]
"""

import argparse
import functools
import time

import numpy as np

from benchmarks import synthetic
from psllite import experts
from psllite._util.display import text_table
from psllite.experts.learners.hedge import RUNGS

LEARNERS = {
    "Gl-Avg": experts.GlobalAverage,
    "Loc-Avg": experts.LocalAverage,
    **{f"hedge, {rung}": functools.partial(experts.Hedge, rung=rung) for rung in RUNGS},
    "PSL": experts.BatchPSL,
    "PSL, published": functools.partial(experts.BatchPSL, published=True),
}


def accuracy() -> None:
    """Mean of three seeds, on 500 new inputs, after 600 episodes; then 300 with swapped skills."""
    rows = []
    for name, kind in LEARNERS.items():
        scores = []
        for seed in range(3):
            training, test = synthetic.items(600, seed), synthetic.items(500, seed + 100)
            regional = kind(synthetic.regional(), seed=seed).fit(synthetic.examples(training))
            paired = kind(synthetic.paired(), seed=seed).fit(synthetic.examples(training))
            before = [synthetic.accuracy(learner, test) for learner in (regional, paired)]
            regional.fit(synthetic.examples(synthetic.items(300, seed + 200, shift=1)))
            swapped = synthetic.accuracy(regional, synthetic.items(500, seed + 300, shift=1))
            scores.append([*before, swapped])
        rows.append([name, *np.mean(scores, axis=0).round(2).tolist()])
    print(text_table(["learner", "regional", "paired", "after the swap"], rows))


def scale() -> None:
    """CPU time of an episode of 20 candidates, writes to the store included, as history grows."""
    rng = np.random.default_rng(0)
    tools = {
        name: lambda points, cut=cut: {at: bool(x[0] > cut) for at, x in enumerate(points)}
        for name, cut in zip("abc", (0.3, 0.5, 0.7), strict=True)
    }
    kernel = experts.Kernel("place", lambda points, at: points[at], on="candidate", scale=0.2)
    step = experts.Step(
        "label", tools, budget=2, kernels=[kernel], candidates=lambda points: range(len(points))
    )
    learner = experts.Hedge(experts.Process([step]))

    def reward(proposal: experts.Proposal) -> bool:
        x, y = proposal.state[proposal.candidate]
        return bool(proposal.action == (x > y))

    held, rows = 0, []
    for size in 10_000, 100_000:
        learner.fit((rng.random((500, 2)), reward) for _ in range((size - held) // 500))
        start = time.process_time()
        learner.fit((rng.random((20, 2)), reward) for _ in range(500))
        rows.append([size, (time.process_time() - start) / 500 * 1000])
        held = size + 10_000
    print(text_table(["candidates in history", "ms an episode"], rows))


def stability(rungs: list[str]) -> None:
    """100,000 episodes of the regional process, with a window of 1,000."""
    for rung in rungs or RUNGS:
        learner = experts.Hedge(synthetic.regional(), rung=rung, window=1000)
        learner.fit(synthetic.examples(synthetic.items(100_000)))
        finite = np.isfinite(list(learner.weights["guess"].values())).all()
        score = synthetic.accuracy(learner, synthetic.items(2000, 1))
        print(f"{rung}: accuracy {score:.3f}, weights finite: {finite}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "scale", "stability"])
    parser.add_argument("rungs", nargs="*")
    options = parser.parse_args()
    if options.what == "stability":
        stability(options.rungs)
    else:
        {"accuracy": accuracy, "scale": scale}[options.what]()
