"""Learning curves, score against budget, and weight by kernel and meta-dependency."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from psllite._util.progress import Progress
from psllite.experts.figures import new_figure, save_figure
from psllite.experts.learners.base import Learner
from psllite.experts.learners.batch import BatchPSL
from psllite.experts.learners.hedge import Hedge
from psllite.experts.linking.annotator import WITH_KERNELS, train
from psllite.experts.linking.comparison import Comparison
from psllite.experts.linking.documents import Document, check_labelled
from psllite.experts.linking.experiment import Metered, cross_validation, evaluate
from psllite.experts.linking.linkers import as_linkers
from psllite.language import Rule, Variable

_METHODS = ("psl", "hedge", "gl-avg")
_BUDGETS = ((1, 1), (1, 2), (2, 2), (2, 4), (4, 4))
_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
Shares = dict[tuple[str, str], float]


def save_plots(
    documents: Sequence[Document],
    folder: Path,
    methods: Sequence[str],
    progress: Progress,
    **options: Any,
) -> list[Path]:
    """Train on three quarters of the documents, and score on the rest. Options are `train`'s."""
    new_figure(1, 1)  # a missing matplotlib should be reported before the work starts
    methods, seed = methods or _METHODS, options["seed"]
    training, test = cross_validation(check_labelled(documents), 4, seed)[0]
    training = [training[at] for at in np.random.default_rng(seed).permutation(len(training))]
    linkers = as_linkers(options["linkers"], documents)
    options["linkers"] = {name: Metered(linker) for name, linker in linkers.items()}
    sizes = sorted({max(1, round(share * len(training))) for share in _SHARES})
    budgets = [budget for budget in _BUDGETS if budget[0] < len(linkers) >= budget[1]]
    runs: list[Comparison] = []
    plan = [*((size, None) for size in sizes), *((len(training), budget) for budget in budgets)]
    for size, budget in plan:
        progress("experiments", len(runs), len(plan))
        runs.append(evaluate(training[:size], test=test, methods=methods, budget=budget, **options))
    rules = options.pop("rules")
    weights = {
        name: kernel_weights(
            train(training, method=name, rules=rules if name == "psl" else None, **options).learner
        )
        for name in methods
        if name in WITH_KERNELS
    }
    by_size, by_budget = runs[: len(sizes)], [*runs[len(sizes) :], runs[len(sizes) - 1]]
    figures = {
        "learning-curves": _curves(by_size, list(map(str, sizes)), "training documents"),
        "budget": _curves(
            by_budget,
            [*(f"{spot},{link}" for spot, link in budgets), "all"],
            "calls for a document: to find mentions, to link them",
        ),
    }
    panels = {
        f"{name}: {part}": shares
        for name, parts in weights.items()
        for part, shares in parts.items()
    }
    if panels:
        figures["weights"] = _heat_maps(panels)
    for name, figure in figures.items():
        save_figure(figure, folder / f"{name}.png")
    return [folder / f"{name}.png" for name in figures]


def _curves(runs: Sequence[Comparison], ticks: Sequence[str], label: str) -> Any:
    figure = new_figure(6, 4)
    axes, places = figure.subplots(), range(len(runs))
    for method in runs[0].methods:
        scores = [run.methods[method].score for run in runs]
        axes.plot(places, [score.f1 for score in scores], marker="o", label=method)
        low, high = zip(*(score.interval for score in scores), strict=True)
        axes.fill_between(places, low, high, alpha=0.1)
    if best := runs[0].best_linker:
        # A dollar sign in a linker's name would start a formula.
        name = f"best linker alone ({best})".replace("$", r"\$")
        axes.axhline(runs[0].linkers[best].score.f1, color="grey", linestyle="--", label=name)
    axes.set_xticks(places, ticks)
    axes.set(xlabel=label, ylabel=f"F1 on {len(runs[0].documents):,} held-out documents, with 95%")
    axes.legend()
    return figure


def _heat_maps(panels: Mapping[str, Mapping[tuple[str, str], float]]) -> Any:
    rows = [list(dict.fromkeys(kind for kind, _ in shares)) for shares in panels.values()]
    kernels = list(dict.fromkeys(kernel for shares in panels.values() for _, kernel in shares))
    heights = [len(kinds) + 0.5 for kinds in rows]
    figure = new_figure(3.5 + 0.8 * len(kernels), 0.25 * sum(heights) + 0.6 * len(panels) + 0.5)
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    figure.suptitle("Share of the weight, by meta-dependency and kernel")
    for axes, (title, shares), kinds in zip(grid, panels.items(), rows, strict=True):
        table = np.array([[shares.get((kind, key), np.nan) for key in kernels] for kind in kinds])
        axes.imshow(table, cmap="Blues", vmin=0, vmax=1.6 * np.nanmax(table), aspect="auto")
        for row, column in np.argwhere(~np.isnan(table)):
            axes.text(column, row, f"{table[row, column]:.0%}", ha="center", va="center")
        axes.set_xticks(range(len(kernels)), kernels)
        axes.set_yticks(range(len(kinds)), kinds)
        axes.set_title(title, fontsize="medium", loc="left")
    return figure


def kernel_weights(learner: Learner) -> dict[str, Shares]:
    """For each of the learner's models, the share of each (meta-dependency, kernel)."""
    parts: dict[str, Shares] = {}
    if isinstance(learner, Hedge):
        for step, weights in learner.weights.items():
            parts[step] = _shares((key[1:], weight) for key, weight in weights.items())
    if isinstance(learner, BatchPSL):
        for (step, phase), model in learner.models.items():
            entries = (entry for rule in model.rules for entry in _by_kernel(rule))
            parts[f"{step}, {phase.replace('_', ' ')}"] = _shares(entries)
    return {name: shares for name, shares in parts.items() if shares}


def _by_kernel(rule: Rule) -> list[tuple[tuple[str, str], float]]:
    """The weights of a rule that has one for each kernel K, under its first atom with a K."""
    if "K" not in rule.per:
        return []
    name = next(atom.predicate for atom in rule.atoms() if Variable("K") in atom.arguments)
    return [((name, key[rule.per.index("K")]), weight) for key, weight in rule.weights]


def _shares(entries: Iterable[tuple[tuple[str, str], float]]) -> Shares:
    sums: Shares = defaultdict(float)
    for key, weight in entries:
        sums[key] += weight
    total = sum(sums.values())
    return {key: weight / total for key, weight in sums.items()} if total else {}
