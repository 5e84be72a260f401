"""One step of one episode: its candidates, the answers, the vote and the states that go on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, combinations
from numbers import Real
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.errors import DataError
from psllite.experts.history.candidates import SILENT, UNASKED, Fact, objects
from psllite.experts.history.window import History
from psllite.experts.kernels import extract
from psllite.experts.process import Step
from psllite.experts.running import voting
from psllite.experts.running.actions import labels, place
from psllite.experts.running.calls import Failure, Reply, Response, Unavailable
from psllite.store import constant_text


@dataclass(frozen=True)
class State:
    """``answer`` holds the action for each candidate of the run that it came from."""

    value: Any
    answer: Indices | None = None
    source: StepRun | None = None


@dataclass
class Context:
    """What the steps of one episode share."""

    number: int  # the one that it would get if it were learned from next
    explore: bool
    seed: Sequence[int]
    luck: float  # spread evenly over [0, 1) among the inputs
    spent: float = 0.0  # on the earlier steps
    debited: float = 0.0  # from the learner's account, before the calls were made

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


@dataclass(frozen=True)
class Trust:
    """A learner's view of the experts before asking. Arrays start with (candidates, ...)."""

    weights: Floats  # w(e, d), by which pairs are drawn
    prior: Floats  # the chance of being right
    bonus: Floats | None = None  # added to the weights while exploring
    memo: Mapping[str, Floats] = field(default_factory=dict)  # for the learner's later use

    def __getitem__(self, rows: slice | Indices) -> Trust:
        bonus = None if self.bonus is None else self.bonus[rows]
        memo = {name: values[rows] for name, values in self.memo.items()}
        return Trust(self.weights[rows], self.prior[rows], bonus, memo)


@dataclass(frozen=True)
class Belief:
    """A learner's view after asking: the weight of each vote, or else each action's own score."""

    votes: Floats
    posterior: Floats | None = None
    scores: Floats | None = None  # (candidates, actions)
    silence: bool = False  # whether silence has a score of its own, or what the best action leaves

    @classmethod
    def from_chances(cls, actions: Indices, chances: Floats) -> Belief:
        """From each answer's chance of being right, given all the others."""
        return cls(chances, chances, by_action(actions, chances), silence=True)

    def __getitem__(self, rows: slice) -> Belief:
        posterior, scores = (
            None if one is None else one[rows] for one in (self.posterior, self.scores)
        )
        return Belief(self.votes[rows], posterior, scores, self.silence)


class StepRun:
    """Rows are (state, candidate); a *slot* is a candidate, which several states may share.

    It holds no callables, so an episode can be kept for as long as its rewards take.
    """

    # Set in this order, as the step goes on.
    trust: Trust
    shares: Floats  # (states, E): P(state, e)
    chances: Floats  # (states, E): of being among those asked
    q: Floats  # (slots, actions)
    chosen: Indices
    posterior: Floats

    def __init__(
        self, history: History, states: Sequence[State], context: Context, availability: Floats
    ) -> None:
        self.context, self.availability = context, availability
        self.name, self.experts, self.states = history.step.name, history.experts, states
        self.pairs: list[tuple[int, int]] = []
        self.answered: dict[tuple[int, int], Response] = {}
        self.failures: list[Failure] = []
        self.tried, self.heard = np.zeros((2, len(self.experts)), dtype=bool)
        self.cost, self.costs = 0.0, np.full(len(self.experts), np.nan)  # in all, and by expert
        self.stopped = "all asked"
        self.calibrated: Floats | None = None  # the learned posterior, given the answers so far
        split = history.step.candidates
        self.listed = [_listed(split, state.value, self.name) for state in states]

    @property
    def expert_chances(self) -> Floats:
        return np.minimum(self.chances.sum(axis=0), 1.0)

    @property
    def asked_share(self) -> float:
        """iw: the summed P(state, e) of the pairs that were asked."""
        return max(1e-9, sum(float(self.shares[pair]) for pair in self.pairs))

    @property
    def taken(self) -> Mask:
        """(rows, E): whose action was chosen."""
        return self.rows.actions == self.chosen[self.slots, None]

    def preview(self, history: History) -> None:
        """Set out the rows by which pairs are drawn. A state with none stands for itself."""
        probes = history.step.probes
        keys = [
            (_listed(probes, state.value, self.name) if probes else listed) or [_WHOLE]
            for state, listed in zip(self.states, self.listed, strict=True)
        ]
        self._set_out(history, keys)

    def _set_out(self, history: History, keys: list[list[Any]]) -> None:
        self.keys = keys
        slots = {key: at for at, key in enumerate(dict.fromkeys(k for ks in keys for k in ks))}
        self.candidates = list(slots)
        self.slots = np.array([slots[key] for own in keys for key in own], dtype=np.int64)
        self.owners = np.repeat(np.arange(len(keys)), [len(own) for own in keys])
        self.rows = history.blank(len(self.slots))
        self.rows.slot, self.rows.episode[:] = self.slots, self.context.number
        start = 0
        for state, own in zip(self.states, keys, strict=True):
            span = slice(start, start + len(own))
            start = span.stop
            for number, kernel in enumerate(history.kernels if own else ()):
                if kernel.on == "state":
                    features = [extract(kernel, state.value)] * len(own)
                else:
                    features = [
                        None if key is _WHOLE else extract(kernel, state.value, key) for key in own
                    ]
                self.rows.features[span, number] = objects(features)
            for name, function in history.step.facts.items():
                for facts, key in zip(self.rows.facts[span], own, strict=True):
                    if key is not _WHOLE:
                        facts.extend(_facts(name, (), function(state.value, key)))
            if state.source is not None and own:
                self.rows.origins[span] = state.source.origins(state, own)
        self._state_facts = self.rows.facts

    def hear(self, history: History, state: int, expert: int, reply: Reply) -> None:
        """Note one call. If it reports no cost, it costs the expert's price."""
        self.tried[expert], cost = True, None
        if isinstance(reply, Response):
            self.answered[state, expert], self.heard[expert], cost = reply, True, reply.cost
        elif isinstance(reply.error, Unavailable):
            return
        else:
            self.failures.append(reply)
        history.roster.note(expert, isinstance(reply, Response), cost)
        self.pairs.append((state, expert))
        paid = history.roster.prices[expert] if cost is None else cost
        if not math.isnan(paid):
            self.cost += float(paid)
            self.costs[expert] = paid + np.fmax(self.costs[expert], 0.0)

    def record(self, history: History) -> bool:
        """Enter the answers. True if they changed the rows, so that trust must be found again."""
        split, self.calibrated = history.step.candidates is not None, None
        answers = [(*pair, reply, _actions(reply, split)) for pair, reply in self.answered.items()]
        found: list[dict[Any, Any]] = [{} for _ in self.states]
        for state, _, _, actions in answers:
            found[state].update(dict.fromkeys([*self.listed[state], *actions]))
        keys = [list(own) for own in found]
        changed = keys != getattr(self, "keys", None)
        if changed:
            self._set_out(history, keys)
        self.options: list[list[Any]] = [[None] for _ in self.candidates]
        starts, slots = [0, *accumulate(map(len, keys))], self.slots.tolist()
        for state, expert, reply, actions in answers:
            for row, key in enumerate(keys[state], starts[state]):
                if (sure := reply.confidence) is not None:
                    sure = sure.get(key) if isinstance(sure, Mapping) else sure
                    self.rows.confidences[row, expert] = np.nan if sure is None else sure
                options = self.options[slots[row]]
                self.rows.actions[row, expert] = place(
                    actions.get(key), options, history.step.agree
                )
        texts = [labels(actions) for actions in self.options]
        self.rows.labels = objects(texts[slot] for slot in self.slots)
        self.rows.costs[:], self.rows.facts = self.costs, objects(map(list, self._state_facts))
        self._relate(history.step)
        return changed

    def _relate(self, step: Step) -> None:
        self.conflicts: list[list[int]] = [[] for _ in self.candidates]
        if step.conflict is not None:
            spoken = [slot for slot, actions in enumerate(self.options) if len(actions) > 1]
            for first, second in combinations(spoken, 2):
                if step.conflict(self.candidates[first], self.candidates[second]):
                    self.conflicts[first].append(second)
                    self.conflicts[second].append(first)
        for row, (state, slot) in enumerate(zip(self.owners.tolist(), self.slots, strict=True)):
            if self.conflicts[slot]:
                rivals = np.isin(self.slots, self.conflicts[slot])
                self.rows.conflicts[row] = np.flatnonzero(rivals).tolist()
            subject, facts = (self.states[state].value, self.candidates[slot]), self.rows.facts[row]
            for name, judge in step.action_facts.items():
                for at in sorted(set(self.rows.actions[row].tolist()) - {UNASKED, SILENT}):
                    value = judge(*subject, self.options[slot][at])
                    facts.extend(_facts(name, (self.rows.labels[row][at],), value))

    def decide(self, belief: Belief, cut: float | None, history: History) -> None:
        self.q = tally(self.rows.actions, belief, self.slots)
        self.chosen = voting.choose(self.q, cut, self.conflicts)
        self.rows.lead = voting.leads(self.q, self.conflicts)[self.slots]
        asked, prior = self.rows.actions != UNASKED, self.trust.prior
        own = self.q[self.slots[:, None], np.maximum(self.rows.actions, 0)]
        if belief.scores is not None:
            self.posterior = np.where(asked, own, prior)
        elif belief.posterior is not None:
            self.posterior = belief.posterior
        else:
            shares = voting.independent_shares(self.rows.actions, history.dependence)
            someone_right = 1 - np.prod((1 - prior) ** shares, axis=1, keepdims=True)
            self.posterior = np.where(asked, own * someone_right, prior)

    def follow(self, experts: Indices, cut: float | None) -> None:
        """Decide again, with the action of each row's expert for certain. −1 leaves a row be."""
        if len(rows := np.flatnonzero(experts >= 0)):
            q = self.q.copy()
            q[self.slots[rows]] = 0.0
            q[self.slots[rows], self.rows.actions[rows, experts[rows]]] = 1.0
            self.chosen = voting.choose(q, cut, self.conflicts)

    def outputs(self, step: Step, count: int) -> list[State]:
        """The combined answer, then the asked pairs' own by mean Q: ``count`` distinct ones."""
        if not self.answered:
            return []
        own = self._own_answers() if count > 1 or len(self.states) > 1 else []
        # The combined answer continues the state whose experts agree with it most.
        base = max(own, key=lambda output: (output[1] == self.chosen).sum())[0] if own else 0
        own.sort(key=lambda output: -self.q[np.arange(len(self.q)), output[1]].sum())
        states: dict[bytes, State] = {}
        for state, answer in [(base, self.chosen), *own]:
            if len(states) == count or answer.tobytes() in states:
                continue
            value: Any = {
                self.candidates[slot]: self.options[slot][at]
                for slot, at in enumerate(answer.tolist())
                if at != SILENT
            }
            if step.candidates is None:
                value = value.get(None)
            if step.advance is not None:
                value = step.advance(self.states[state].value, value)
            states[answer.tobytes()] = State(value, answer, self)
        return [state for state in states.values() if state.value is not None]

    def _own_answers(self) -> list[tuple[int, Indices]]:
        """For each call that was answered, its state and its action for each slot."""
        answers = []
        for state, expert in self.answered:
            answer, mine = np.full(len(self.candidates), SILENT), self.owners == state
            answer[self.slots[mine]] = self.rows.actions[mine, expert]
            answers.append((state, answer))
        return answers

    def adopted(self, state: State) -> Floats:
        """(rows, E): 1 where the expert's action is part of a state that this run led to."""
        assert state.answer is not None
        return (self.rows.actions == state.answer[self.slots][:, None]) * 1.0

    def parents(self, keys: Sequence[Any]) -> Floats:
        """(keys, rows): the rows that each candidate of the next step stems from.

        A candidate that both steps have stems from itself, and any other from all of them.
        """
        slots = {key: slot for slot, key in enumerate(self.candidates)}
        own = np.array([slots.get(key, -1) for key in keys], dtype=np.int64)[:, None]
        return ((own == self.slots) | (own < 0)) * 1.0

    def origins(self, state: State, keys: Sequence[Any]) -> Floats:
        """(keys, E): how far each expert produced these candidates of a state that went on."""
        parents = self.parents(keys)
        answered = parents @ (self.rows.actions != UNASKED)
        return parents @ self.adopted(state) / np.maximum(answered, 1)


def spans(runs: Sequence[StepRun]) -> Iterator[tuple[StepRun, slice]]:
    """Each run, and where its rows are among all of theirs."""
    start = 0
    for run in runs:
        yield run, slice(start, start + len(run.rows))
        start += len(run.rows)


def tally(actions: Indices, belief: Belief, slots: Indices) -> Floats:
    """Q for each slot and action."""
    shape = int(slots.max(initial=-1)) + 1, int(actions.max(initial=0)) + 1
    if belief.scores is None:
        return voting.q_values(actions, belief.votes, slots, shape)
    q = np.zeros(shape)
    np.maximum.at(q, slots, belief.scores[:, : shape[1]])
    if not belief.silence:
        q[:, SILENT] = 0
        q[:, SILENT] = 1 - q.max(axis=1)
    return q


def by_action(actions: Indices, chances: Floats) -> Floats:
    """(rows, actions), from the chance that each expert's action is right."""
    scores = np.zeros((len(actions), actions.max(initial=0) + 1))
    row, expert = np.nonzero(actions != UNASKED)
    scores[row, actions[row, expert]] = chances[row, expert]
    return scores


_WHOLE = object()


def _actions(reply: Response, split: bool) -> dict[Any, Any]:
    """``{candidate: action}``. An unsplit state is the candidate None."""
    if not split:
        return {None: reply.action}
    return {key: action for key, action in (reply.action or {}).items() if action is not None}


def _listed(split: Callable[[Any], Iterable[Any]] | None, state: Any, step: str) -> list[Any]:
    if split is None:
        return [None]
    keys = split(state)
    if not isinstance(keys, Iterable):
        raise DataError(f"step {step!r}: candidates must come as a list, not {keys!r:.80}")
    keys = list(keys)
    try:
        return list(dict.fromkeys(keys))
    except TypeError as error:
        raise DataError(f"step {step!r}: candidates must be hashable ({error})") from error


def _facts(name: str, prefix: tuple[str, ...], given: Any) -> Iterator[Fact]:
    if given is None:
        return
    if not isinstance(given, Mapping):
        given = {given: 1.0} if isinstance(given, str) else {(): given}
    atoms = {}
    for key, value in given.items():
        if not isinstance(value, Real | np.bool_) or not 0 <= float(value) <= 1:
            raise DataError(f"fact {name}: a value must be from 0 to 1, not {value!r:.80}")
        arguments = tuple(map(constant_text, key if isinstance(key, tuple) else (key,)))
        if arguments in atoms:
            raise DataError(f"fact {name}: two keys are the same constants, {arguments}")
        atoms[arguments] = float(value)
    yield from ((name, (*prefix, *arguments), value) for arguments, value in atoms.items())
