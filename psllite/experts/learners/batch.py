"""Batch learning with PSL (the paper's Batch-PSL)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.checks import check_count, check_range
from psllite._util.diagnostics import collect, warn
from psllite._util.progress import Progress
from psllite.errors import RuleError
from psllite.evaluation.evaluators import Evaluation
from psllite.experts.history import evidence, relations
from psllite.experts.history.candidates import Candidates
from psllite.experts.history.dependencies import bonus, dependencies
from psllite.experts.history.window import History
from psllite.experts.learners import rule_files
from psllite.experts.learners.base import Learner
from psllite.experts.learners.rule_files import PHASES, Rules
from psllite.experts.process import Process
from psllite.experts.running import sampling, voting
from psllite.experts.running.episode import Episode
from psllite.experts.running.rewards import Reward
from psllite.experts.running.step_run import Belief, StepRun, Trust, spans, tally
from psllite.grounding import Potentials, ground
from psllite.language import Program, parse_rules
from psllite.learning import Options, learn
from psllite.model import Model
from psllite.solvers import Status, solve
from psllite.store import Store

_BATCHES = 10
_SMALLEST_BATCH = 20
# The perceptron needs only each rule's energy, which settles long before the values do.
_PERCEPTRON_TOLERANCE = 1e-2
_CHUNK = 4000  # candidates grounded at once, give or take an episode


class BatchPSL(Learner):
    """Finds W(e, d) by PSL inference, and learns the rule weights again after each batch.

    The ``a_priori`` rules choose whom to ask, and the ``a_posteriori`` rules weigh the answers.
    Each is a file, a `Model`, a list of those, or a dict of such by step. A bare file name that
    does not exist is looked for in the bundled ``ep_rules``. If the a posteriori rules mention
    Q(D, A), it scores the actions in place of a vote by W.

    ``published`` selects the paper's form: its five rule families alone, pairs drawn by eq. 1, and
    weights by approximate maximum likelihood.

    ``batch`` is the number of episodes between two learnings: by default a tenth of those given to
    `fit`, or of the history, and at least 20. Learning takes ``steps`` steps on the last ``sample``
    candidates, pulled towards the written weights by ``regularization``. Similar holds each
    candidate's nearest ``neighbours``. Other options are `Learner`'s.
    """

    def __init__(
        self,
        process: Process,
        *,
        a_priori: Rules = None,
        a_posteriori: Rules = None,
        published: bool = False,
        batch: int | None = None,
        sample: int = 2000,
        steps: int = 20,
        regularization: float = 1.0,
        neighbours: int = evidence.NEIGHBOURS,
        **options: Any,
    ) -> None:
        counts = {"batch": batch, "sample": sample, "steps": steps, "neighbours": neighbours}
        for name, count in counts.items():
            if name != "batch" or count is not None:
                check_count(name, count)
                counts[name] = int(count or 0)
        check_range("regularization", regularization, 0)
        self._regularization, self._published = float(regularization), bool(published)
        self._batch, self._sample, self._steps, self._neighbours = batch, sample, steps, neighbours
        self._counts, self._given = counts, dict(zip(PHASES, (a_priori, a_posteriori), strict=True))
        super().__init__(process, **options)

    def _prepare(self) -> None:
        known = self._live.store.relations
        own = {known[key].name: known[key].arity for key in self._live.foreign(known)}
        self._written = {
            phase: rule_files.programs(self.process, phase, given, self._published, own)
            for phase, given in self._given.items()
        }
        self._copied: tuple[dict[str, int], Store] = {}, Store()
        self._settings.update(
            self._counts,
            regularization=self._regularization,
            published=self._published,
            **_texts(self._written),
        )
        self._programs = {phase: dict(programs) for phase, programs in self._written.items()}
        self._learned_cuts: dict[str, float | None] = {}
        self._learned_at = 0
        saved = self._saved()
        if saved and saved["settings"] == self._settings:
            self._programs = {
                phase: {step: Program(parse_rules(text)) for step, text in texts.items()}
                for phase, texts in saved["state"]["rules"].items()
            }
            self._learned_cuts = saved["state"]["cuts"]
            self._learned_at = saved["state"]["learned_at"]
        elif self.episodes:
            self._refit()
        self._rule_texts = _texts(self._programs)

    @property
    def models(self) -> dict[tuple[str, str], Model]:
        """The rules with learned weights, by step and ``"a_priori"`` or ``"a_posteriori"``."""
        return {
            (step, phase): Model(program.rules)
            for phase, programs in self._programs.items()
            for step, program in programs.items()
        }

    def learn(self, episode: Episode, reward: Reward | None) -> None:
        super().learn(episode, reward)
        if self.episodes - self._learned_at >= self._batch_size(self._learned_at):
            self.refit()

    def refit(self) -> None:
        """Learn the rule weights, and any cut, from the history now."""
        with self._editing():
            self._refit()

    def _refit(self) -> None:
        programs = {phase: dict(own) for phase, own in self._programs.items()}
        cuts = dict(self._learned_cuts)
        for history in self._histories:
            name, rows = history.step.name, history.rows[-self._sample :]
            if np.isnan(rows.worth).all():
                continue
            for phase in PHASES:
                potentials = self._ground(history, rows, self._written[phase][name])
                programs[phase][name] = self._learn_weights(potentials)
            if isinstance(objective := self._cuts.get(name), str):
                learned = potentials.reweighted(programs["a_posteriori"][name])
                cuts[name] = _best_cut(rows, self._belief(learned, rows), objective)
        self._programs, self._learned_cuts, self._learned_at = programs, cuts, self.episodes
        self._rule_texts = _texts(programs)

    def _batch_size(self, episodes: int) -> int:
        return self._batch or max(_SMALLEST_BATCH, math.ceil(episodes / _BATCHES))

    def _fit(self, examples: list[tuple[Any, Reward | None]], progress: Progress) -> None:
        size = self._batch_size(len(examples))
        for start in range(0, len(examples), size):
            states, rewards = zip(*examples[start : start + size], strict=True)
            for episode, reward in zip(self.run_many(states), rewards, strict=True):
                super().learn(episode, reward)
            self.refit()
            progress("episodes", start + len(states), len(examples))

    def _background(self) -> Store:
        """The caller's relations that the rules mention, as they stand now."""
        programs = (program for own in self._written.values() for program in own.values())
        mentioned = dict.fromkeys(name for program in programs for name in program.arities)
        live = self._live.store
        with live.lock:
            revisions = {name: live.revision(name) for name in self._live.foreign(mentioned)}
            if revisions != self._copied[0]:
                store = Store()
                for name in revisions:
                    one = live.relation(name)
                    store.declare(
                        one.name, types=one.types, numeric=one.numeric, symmetric=one.symmetric
                    )
                    store.observe(name, list(live.rows(name)))
                self._copied = revisions, store
        return self._copied[1].copy()

    def _ground(self, history: History, rows: Candidates, program: Program) -> Potentials:
        store, wanted = self._background(), program.arities
        relations.write_observed(store, history, rows, wanted)
        evidence.write(store, history, rows, wanted, self._neighbours)
        for name, arity in wanted.items():
            store.declare(name, arity, open=name in ("W", "Q"))
        # Rules often have no ground rules here: MD2 in the last step, or all at the start.
        with collect(hold=True):
            return ground(program, store)

    def _learn_weights(self, potentials: Potentials) -> Program:
        if not len(potentials):
            return potentials.program
        goal = "Q" if "Q" in potentials.program.arities else "W"
        if np.isnan(potentials.truth()[potentials.columns.get(goal, slice(0))]).all():
            return potentials.program
        options = Options(
            method="perceptron" if self._published else "gradient",
            loss=None if self._published else "squared",
            evaluations=Evaluation(goal, "continuous", primary=True),
            steps=self._steps,
            regularization=self._regularization,
            seed=self._seed,
            tolerance=_PERCEPTRON_TOLERANCE if self._published else 1e-4,
        )
        with collect(hold=True):
            return learn(potentials, options).program

    def _belief(self, potentials: Potentials, rows: Candidates) -> Belief:
        solution = solve(potentials.problem)
        if solution.status is Status.INFEASIBLE:
            raise RuleError("the hard rules of the expert process cannot all hold")
        if solution.status is not Status.OPTIMAL:
            warn(
                "iteration-limit",
                "inference stopped at its iteration limit, so the experts' weights may be rough",
            )
        values = np.clip(solution.values, 0.0, 1.0)
        w = values[potentials.columns["W"]].reshape(rows.actions.T.shape).T
        if "Q" not in potentials.program.arities:
            return Belief(w if self._published else voting.vote_weights(w), w)
        listed = evidence.proposed(rows)[0]
        scores = np.zeros(listed.shape)
        scores[listed] = values[potentials.columns.get("Q", slice(0))]
        return Belief(w, w, scores)

    def _infer(self, history: History, rows: Candidates, phase: str) -> Belief:
        """Whole episodes are grounded a chunk at a time, which bounds the memory."""
        program = self._programs[phase][history.step.name]
        w, votes = np.zeros((2, *rows.actions.shape))
        scores = np.zeros((len(rows), rows.actions.max(initial=0) + 1))
        firsts = np.flatnonzero(rows.row == 0)
        starts = firsts[np.unique(firsts // _CHUNK, return_index=True)[1]].tolist()
        for start, stop in zip(starts, [*starts[1:], len(rows)], strict=False):
            chunk = rows[start:stop]
            belief = self._belief(self._ground(history, chunk, program), chunk)
            w[start:stop], votes[start:stop] = belief.posterior, belief.votes
            if belief.scores is not None:
                scores[start:stop, : belief.scores.shape[1]] = belief.scores
        return Belief(votes, w, scores if "Q" in program.arities else None)

    def _trust(self, history: History, rows: Candidates) -> Trust:
        if not len(history):
            return Trust(*np.full((2, *rows.actions.shape), 0.5))
        w = self._infer(history, rows, "a_priori").posterior
        assert w is not None
        if self._published or history.step.budget is None:
            return Trust(w, w)
        found = dependencies(history, rows, ["origin", "MD3"] if history.previous else ["MD3"])
        return Trust(w, w, bonus(found, rows))

    def _weigh(self, history: History, runs: Sequence[StepRun]) -> list[Belief]:
        rows = Candidates.join([run.rows for run in runs])
        belief = self._infer(history, rows, "a_posteriori")
        return [belief[span] for _, span in spans(runs)]

    def _shares(
        self, history: History, run: StepRun, budget: int, rng: np.random.Generator | None
    ) -> Floats:
        if not self._published or rng is None:
            return super()._shares(history, run, budget, rng)
        shares = sampling.proportional(self._summed(run, run.trust.weights))
        return sampling.with_floor(shares, self._floor(history))

    def _cut(self, history: History) -> float | None:
        cut = self._cuts.get(history.step.name)
        return self._learned_cuts.get(history.step.name) if isinstance(cut, str) else cut

    def _state(self) -> Any:
        return {
            "rules": self._rule_texts,
            "cuts": self._learned_cuts,
            "learned_at": self._learned_at,
        }

    @classmethod
    def _revive(cls, settings: dict[str, Any]) -> dict[str, Any]:
        rules = {
            phase: {step: Model(text) for step, text in settings[phase].items()} for phase in PHASES
        }
        return {**settings, **rules}


def _texts(programs: dict[str, dict[str, Program]]) -> dict[str, dict[str, str]]:
    return {
        phase: {step: str(program) for step, program in own.items()}
        for phase, own in programs.items()
    }


def _best_cut(rows: Candidates, belief: Belief, objective: str) -> float | None:
    """The cut for past candidates, voted on again under the new weights."""
    slots = np.unique(rows.episode * (rows.slot.max() + 1) + rows.slot, return_inverse=True)[1]
    q = tally(rows.actions, belief, slots)
    conflicts: list[list[int]] = [[] for _ in q]
    for row, other in relations.rivals(rows):
        conflicts[slots[row]].append(slots[other])
    rewards = evidence.proposed(replace(rows, worth=rows.rewards))[1]
    acting = rewards[np.arange(len(rows)), voting.leaders(q)[0][slots]]
    outcomes = np.column_stack([acting, rows.outcomes[:, 1]])
    return voting.learn_cut(voting.leads(q, conflicts)[slots], outcomes, objective)
