"""Repair a damaged digit, then classify it, under a budget of calls.

python models/digits/digits.py [--budget 1,1] [--plot trust.png]
"""

import argparse
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from psllite import experts
from psllite._util.display import text_table

Image = np.ndarray

DAMAGE: dict[str, Callable[[Image, np.random.Generator], Image]] = {
    "none": lambda image, rng: image,
    "inverted": lambda image, rng: 1 - image,
    "speckled": lambda image, rng: np.where(rng.random(image.shape) < 0.08, 1.0, image),
    "shifted": lambda image, rng: np.roll(image, rng.choice([-2, 2]), axis=1),
    "turned": lambda image, rng: np.rot90(image),
    "faded": lambda image, rng: image * rng.uniform(0.2, 0.4),
}


def despeckle(image: Image) -> Image:
    """Dim the pixels that have little ink around them."""
    around = ndimage.uniform_filter(image, 3, mode="constant") * 9 - image
    return image * np.clip(around / 1.5, 0, 1)


def centre(image: Image) -> Image:
    """Roll the emptiest two columns to the edges."""
    ink = image.sum(axis=0)
    return np.roll(image, -int(np.argmin(ink + np.roll(ink, 1))), axis=1)


REPAIRS: dict[str, Callable[[Image], Image]] = {
    "keep": lambda image: image,
    "invert": lambda image: 1 - image,
    "despeckle": despeckle,
    "centre": centre,
    "turn back": lambda image: np.rot90(image, -1),
    "brighten": lambda image: image / image.max(),
}

# The kernels see pixels only, never the kind of damage.
KERNELS = [
    experts.Kernel("tone", lambda image: [image.mean(), image.max()], scale=0.15),
    experts.Kernel("columns", lambda image: image.mean(axis=0), scale=0.5),
    experts.Kernel("pixels", lambda image: image - image.mean(), "cosine", threshold=0.6),
]


class Case(NamedTuple):
    image: Image
    digit: int
    damage: str

    def reward(self, proposal: experts.Proposal) -> bool | None:
        """Nobody says whether a repair was right: it inherits what the classifier earned."""
        return proposal.action == self.digit if proposal.step == "classify" else None


def prepare(
    budgets: Sequence[int], seed: int = 0
) -> tuple[experts.Process, list[Case], list[Case]]:
    """The process, training cases and test cases. Classifiers are fitted on other images."""
    rng = np.random.default_rng(seed)
    data = load_digits()
    images, digits = data.images / 16, data.target
    fitting, training, testing = np.split(rng.permutation(len(digits)), [500, 1300])
    classifiers = {
        "svm": SVC(),
        "neighbours": KNeighborsClassifier(3),
        "logistic": LogisticRegression(max_iter=1000),
        "bayes": GaussianNB(),
    }
    for classifier in classifiers.values():
        classifier.fit(images[fitting].reshape(len(fitting), -1), digits[fitting])
    classify = {
        name: lambda image, classifier=classifier: int(classifier.predict(image.reshape(1, -1))[0])
        for name, classifier in classifiers.items()
    }
    repairs, readings = budgets
    process = experts.Process(
        [
            experts.Step("repair", REPAIRS, budget=repairs, kernels=KERNELS, carry=repairs),
            experts.Step("classify", classify, budget=readings, kernels=KERNELS),
        ]
    )

    def damaged(numbers: np.ndarray) -> list[Case]:
        kinds = rng.choice(list(DAMAGE), len(numbers)).tolist()
        return [
            Case(DAMAGE[kind](images[number], rng), int(digits[number]), kind)
            for number, kind in zip(numbers, kinds, strict=True)
        ]

    return process, damaged(training), damaged(testing)


def score(learner: experts.Learner, cases: Sequence[Case]) -> tuple[float, list[experts.Episode]]:
    episodes = learner.run_many([case.image for case in cases], explore=False)
    right = [episode.output == case.digit for episode, case in zip(episodes, cases, strict=True)]
    return float(np.mean(right)), episodes


def best_pipeline(process: experts.Process, cases: Sequence[Case]) -> tuple[float, tuple[str, ...]]:
    """Chosen on the cases that it is scored on, which flatters it."""
    repair, classify = (step.experts for step in process.steps)
    return max(
        (float(np.mean([classify[b](repair[a](c.image)) == c.digit for c in cases])), (a, b))
        for a, b in itertools.product(repair, classify)
    )


def plot_trust(
    process: experts.Process,
    cases: Sequence[Case],
    runs: dict[str, list[experts.Episode]],
    path: str,
) -> None:
    """For each learner and step: how often each expert was asked, by kind of damage."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6 * len(runs)), layout="constrained")
    grid = figure.subplots(len(runs), len(process.steps), squeeze=False, sharey=True)
    totals = Counter(case.damage for case in cases)
    for row, (name, episodes) in zip(grid, runs.items(), strict=True):
        for index, (axes, step) in enumerate(zip(row, process.steps, strict=True)):
            asked = Counter(
                (case.damage, expert)
                for case, episode in zip(cases, episodes, strict=True)
                for expert in {expert for _, expert in episode.rounds[index].asked}
            )
            shares = [[asked[d, e] / max(1, totals[d]) for e in step.experts] for d in DAMAGE]
            image = axes.imshow(shares, vmin=0, vmax=1, cmap="Blues", aspect="auto")
            axes.set_xticks(range(len(step.experts)), list(step.experts), rotation=30, ha="right")
            axes.set_yticks(range(len(DAMAGE)), list(DAMAGE))
            axes.set_title(f"{name}: {step.name}")
        row[0].set_ylabel("damage")
    figure.colorbar(image, ax=grid, label="share of test images on which the expert was asked")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--budget", default="1,1", help="calls to repair and to classify an image")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", metavar="FILE", default="trust.png")
    options = parser.parse_args()
    budgets = options.budget.split(",")
    if len(budgets) != 2 or not all(part.isdecimal() and int(part) for part in budgets):
        parser.error("--budget takes two whole numbers of at least 1, such as 2,3")
    process, training, testing = prepare([int(part) for part in budgets], options.seed)

    accuracy, names = best_pipeline(process, testing)
    rows: list[list[object]] = [[f"best fixed pipeline ({', '.join(names)})", accuracy, 2.0]]
    runs = {}
    for name, kind in {
        "majority vote": experts.MajorityVote,
        "Gl-Avg": experts.GlobalAverage,
        "Loc-Avg": experts.LocalAverage,
        "hedge": experts.Hedge,
        "PSL": experts.BatchPSL,
    }.items():
        learner = kind(process, seed=options.seed)
        learner.fit((case.image, case.reward) for case in training)
        accuracy, runs[name] = score(learner, testing)
        rows.append([name, accuracy, float(np.mean([episode.calls for episode in runs[name]]))])
    print(text_table(["method", "accuracy", "calls"], rows))
    plot_trust(process, testing, {name: runs[name] for name in ("hedge", "PSL")}, options.plot)
    print(f"Who was trusted where: {options.plot}")


if __name__ == "__main__":
    main()
