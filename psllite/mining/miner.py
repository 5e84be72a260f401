"""`psllite.mine`: from a store to a model."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from psllite._util.checks import check_count, checked_keywords
from psllite._util.diagnostics import warn
from psllite._util.display import counted
from psllite._util.memory import limit_in_bytes
from psllite._util.progress import Progress, silent
from psllite._util.spelling import did_you_mean
from psllite.errors import DataError, OptionError
from psllite.language import Rule, Variable, parse_rules, rule_label
from psllite.mining.heads import LABELS, head_of, labels_of
from psllite.mining.learner import Learner, Mined
from psllite.mining.schedule import Schedule, most_rules
from psllite.mining.writing import Writer
from psllite.model import Model, _check_call, _rules_of
from psllite.problem import Deadline
from psllite.ranking.features import Formula
from psllite.ranking.graph import Graph, Label
from psllite.ranking.reading import NoFeatureError, Reader, chooses_one, formula_of
from psllite.store import Relation, Store
from psllite.tables.cells import is_constant

_FEWEST_FACTS = 12
_TABLE_ENTRIES = 600_000  # for one table of every head together


@checked_keywords
def mine(
    store: Store,
    predicate: str | Iterable[str],
    *,
    relations: str | Iterable[str] | None = None,
    rules: int | None = None,
    start: Model | os.PathLike[str] | str | Rule | Iterable[str | Rule] | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    memory_limit: float | str | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn weighted rules that predict a predicate, or several, from all of the store.

    It learns from the predicate's observations and truth. Three arguments are read as head,
    relation and tail, and each relation gets its own rules, or only those in ``relations``.
    ``rules`` is the most that one relation gets, besides its prior. The rules of ``start`` are
    kept as they are, and the new ones add to them. The same ``seed`` gives the same rules, unless
    ``time_limit`` cuts the search short.
    """
    _check_call(store, progress)
    check_count("seed", seed, 0)
    if rules is not None:
        check_count("rules", rules)
    deadline, memory, store = Deadline(time_limit), limit_in_bytes(memory_limit), store.copy()
    own = () if start is None else _rules_of(start)
    labels = list(labels_of(store))
    wanted = _wanted(store, labels, predicate, relations)
    schedule = Schedule(store, len(wanted), memory, deadline, progress)
    reader = Reader(own, store, labels)
    graph = reader.graph
    graph.cached_bytes = min(graph.cached_bytes, memory / 20)
    givens = {labels.index(label): _given(reader, label) for label in wanted}
    learners_of = partial(_learners, graph, len(labels), givens, rules, seed)
    with threadpool_limits(1, user_api="blas"):  # the heads already share out the cores
        results = _learn(graph, learners_of, schedule)
    atoms = [atom for rule in own for atom in rule.atoms()]
    names = {one.name for atom in atoms for one in atom.arguments if isinstance(one, Variable)}
    taken = {*store.relations, *(atom.key for atom in atoms), *names}
    chosen = [Label.of(next(rule.atoms())) for rule in own if chooses_one(rule)]
    progress("writing the rules", 0, None)
    mined = parse_rules(Writer(graph, taken).text(results, chosen), "<mined>")
    return Model([*own, *mined], functions=start.functions if isinstance(start, Model) else None)


def _wanted(
    store: Store,
    labels: Sequence[Label],
    predicates: str | Iterable[str],
    relations: str | Iterable[str] | None,
) -> list[Label]:
    """The labels that are to be predicted."""
    heads: list[Label] = []
    for name in [predicates] if isinstance(predicates, str) else predicates:
        relation = store.relation(name)
        if relation.numeric or relation.arity > 3:
            raise OptionError(
                f"cannot mine {relation.name}: it must have values from 0 to 1, and one or two "
                "arguments, or else head, relation and tail"
            )
        if not any(len(relation.atoms(part)) for part in ("observed", "truth")):
            raise DataError(f"{relation.name} has no observations and no truth to learn from")
        found = [
            one for one in labels if one.predicate == relation.name.upper() and not one.negated
        ]
        if not found or (relation.arity == 3 and _middle_is_an_end(relation)):
            raise DataError(
                f"the middle argument of {relation.name} has too many values to be a relation; "
                "give its columns in the order head, relation, tail"
            )
        heads += [label for label in found if label not in heads]
    if relations is not None:
        known = {label.pattern[1] or "" for label in heads if len(label.pattern) == 3}
        texts = [str(relations)] if is_constant(relations) else list(map(str, relations))
        for text in texts:
            if text not in known:
                raise OptionError(f"no fact has the relation {text!r}{did_you_mean(text, known)}")
        heads = [label for label in heads if len(label.pattern) < 3 or label.pattern[1] in texts]
    if not heads:
        raise OptionError("name at least one predicate, or relation, to mine")
    return heads


def _middle_is_an_end(relation: Relation) -> bool:
    """As in (head, tail, relation): it shares one end's constants, and the other has fewer."""
    first, middle, last = map(np.unique, relation.atoms("observed").ids)
    fewer, more = sorted((first, last), key=len)
    return len(middle) > 2 * len(fewer) and np.isin(middle, more).mean() > 0.5


def _given(reader: Reader, head: Label) -> Formula:
    """What the user's own rules add to a pair's log-odds."""
    parts = []
    for number, rule in reader.rules_about(head).items():
        try:
            parts += [] if chooses_one(rule) else [reader.part(rule, head)]
        except NoFeatureError:
            warn(
                "unweighed-rule",
                f"{rule_label(number, rule)} is kept, but it is no path from one argument of its "
                "head to the other, so the mined weights do not allow for it",
                rule.location,
            )
    return formula_of(parts)


def _learners(
    graph: Graph, labels: int, givens: dict[int, Formula], rules: int | None, seed: int,
    graded: bool,
) -> list[Learner]:  # fmt: skip
    """One for each label that ``givens`` has the number of."""
    randoms = [np.random.default_rng([seed, place]) for place in range(len(givens))]
    heads = [head_of(graph, *pair, graded) for pair in zip(givens, randoms, strict=True)]
    most, facts = most_rules(len(heads)), sum(len(head.xs) for head in heads) + 1
    return [
        Learner(
            graph, head, givens[head.number], labels,
            max(_TABLE_ENTRIES * len(head.xs) // facts, 200), min(rules or most, most), random,
        )
        for head, random in zip(heads, randoms, strict=True)
    ]  # fmt: skip


def _learn(
    graph: Graph, learners_of: Callable[[bool], list[Learner]], schedule: Schedule
) -> list[Mined]:
    """Each head's rules, or only its prior if no head's rules beat chance.

    Soft values with no zeros may be ratings. If nothing predicts them, they are taken as facts.
    """
    learners = learners_of(True)
    if results := schedule.run(graph, learners):
        return results
    rated = any(one.head.kind == LABELS and one.head.values.all() for one in learners)
    if rated and (results := schedule.run(graph, learners_of(False))):
        return results
    facts = sum(int((one.head.values > 0).sum()) for one in learners)
    reason = "no rule predicts the held-out facts better than chance"
    if facts < _FEWEST_FACTS:
        reason = f"{counted(facts, 'fact')} cannot both suggest a rule and test it"
    elif schedule.cut_short:
        reason = "the time limit came before any rule was found"
    warn("nothing-mined", f"{reason}, so the result has only the base rate")
    return [one.base_rate() for one in learners]
