"""What a learner came to rely on, by meta-dependency and kernel."""

from collections import defaultdict
from collections.abc import Iterable

from psllite.experts.learners.base import Learner
from psllite.experts.learners.batch import BatchPSL
from psllite.experts.learners.hedge import Hedge
from psllite.language import Rule, Variable

Shares = dict[tuple[str, str], float]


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
