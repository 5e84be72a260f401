"""The trust model of the batch learner: PSL inference, with rule weights learned in batches."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.diagnostics import collect, warn
from psllite.errors import RuleError
from psllite.evaluation.evaluators import Evaluation
from psllite.experts.history import atoms, evidence, relations
from psllite.experts.history.candidates import UNASKED, Candidates
from psllite.experts.history.dependencies import bonus, dependencies
from psllite.experts.history.live import LiveHistory
from psllite.experts.history.window import History
from psllite.experts.learners.trust import SMALLEST_BATCH, Calibrate, TrustModel, best_cut
from psllite.experts.running import voting
from psllite.experts.running.step_run import Belief, StepRun, Trust, by_action, spans
from psllite.grounding import Potentials, ground
from psllite.grounding.forms import Form
from psllite.grounding.grounder import joins_of
from psllite.language import Program, parse_rules
from psllite.learning import LearningOptions, learn
from psllite.problem import Status
from psllite.questions import Run, SoftQuestion
from psllite.relational.plans import Plan
from psllite.store import Partition, Store

Programs = dict[str, dict[str, Program]]
"""By phase, and then by step."""

_BATCHES = 10
_CHUNK = 4000  # candidates grounded at once, give or take an episode


class Grounder:
    """Rules see the evidence for the candidates, and those of the caller's relations they name."""

    def __init__(self, live: LiveHistory, programs: Iterable[Program], neighbours: int) -> None:
        self._live, self._neighbours = live, neighbours
        self._mentioned = dict.fromkeys(name for program in programs for name in program.arities)
        self._copied: tuple[dict[str, int], Store] = {}, Store()

    def _background(self) -> Store:
        live = self._live.store
        with live.lock:
            revisions = {name: live.revision(name) for name in self._live.foreign(self._mentioned)}
            if revisions != self._copied[0]:
                self._copied = revisions, atoms.copy_of(live, revisions, [Partition.OBSERVED])
            return self._copied[1].copy()

    def ground(
        self, history: History, rows: Candidates, program: Program, given: Mapping[str, Floats]
    ) -> Potentials:
        """``given`` has more relations over (E, D), as (rows, E). With Advice, Ask is a target."""
        store, wanted = self._background(), program.arities
        relations.write_observed(store, history, rows, wanted)
        evidence.write(store, history, rows, wanted, self._neighbours)
        axes = [history.experts, relations.names_of(history, rows)]
        for name, values in given.items():
            if name.upper() in wanted and name not in store:
                atoms.add_array(store, name, axes, values.T)
        targets = ["W", "Q"]
        if "Advice" in given:
            targets.append("ASK")
            everyone = np.ones(rows.actions.T.shape)
            atoms.add_array(store, "Ask", axes, everyone, partition=Partition.TARGET)
        for name, arity in wanted.items():
            if name not in store or store.relation(name).open != (name in targets):
                store.declare(name, arity, open=name in targets)
        # Rules often have no ground rules here: MD2 in the last step, or all at the start.
        with collect(hold=True):
            return ground(program, store, joins=_joins)


def _joins(form: Form) -> list[Plan] | None:
    """None for a rule that needs a relation without atoms. Planning its joins would take time."""
    starved = any(slot.driver and not len(form.listing(slot.atom)) for slot in form.slots)
    return None if starved else joins_of(form)


def _solved(potentials: Potentials, rows: Candidates, target: str) -> tuple[Floats, Floats]:
    """A target over (E, D) as (rows, E), and Q in the order of `evidence.proposed`."""
    solution = SoftQuestion().solve(potentials.problem, None, Run())
    if solution.status is Status.INFEASIBLE:
        raise RuleError("the hard rules of the expert process cannot all hold")
    if solution.status is not Status.OPTIMAL:
        warn(
            "iteration-limit",
            "inference stopped at its iteration limit, so the experts' weights may be rough",
        )
    values, columns = np.clip(solution.values, 0.0, 1.0), potentials.columns
    by_expert = values[columns[target]].reshape(rows.actions.T.shape)
    return by_expert.T, values[columns.get("Q", slice(0))]


class RuleModel(TrustModel):
    """``settings`` are the learner's. ``programs`` are the ``written`` ones, reweighted."""

    _learning: Mapping[str, Any] = {"method": "gradient", "loss": "squared", "tolerance": 1e-4}

    def __init__(self, settings: Mapping[str, Any], written: Programs, grounder: Grounder) -> None:
        super().__init__(settings["p_min"])
        self._settings, self._written, self._grounder = settings, written, grounder
        self.sample = settings["sample"]
        self.programs = {phase: dict(programs) for phase, programs in written.items()}
        self._texts = texts(written)
        self._cuts: dict[str, float | None] = {}

    def state(self) -> Any:
        return {"rules": self._texts, "cuts": dict(self._cuts), "learned_at": self.fitted_at}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.programs = {
            phase: {step: Program(parse_rules(text)) for step, text in own.items()}
            for phase, own in state["rules"].items()
        }
        self._texts, self._cuts = state["rules"], dict(state["cuts"])
        self.fitted_at, self.resumed = state["learned_at"], True

    def batch(self, examples: int) -> int:
        return int(self._settings["batch"] or max(SMALLEST_BATCH, math.ceil(examples / _BATCHES)))

    def interval(self, episodes: int) -> int:
        return self.batch(min(episodes, self._settings["window"]))

    def ends_with_refit(self, episodes: int) -> bool:
        return True

    def refit(self, histories: Sequence[History], calibrate: Calibrate) -> None:
        """The a priori weights come first, since the posterior is learned on what they give."""
        rewarded = [history for history in histories if history.scored.any()]
        for history in rewarded:
            self._learn(history, history.rows[-self.sample :], "a_priori", {})
        chances = calibrate()
        for history in rewarded:
            name, rows, given = history.step.name, history.rows[-self.sample :], {}
            if name in chances:
                rows = rows[-len(chances[name]) :]
                given = self._evidence(rows, chances[name])
            learned = self._learn(history, rows, "a_posteriori", given)
            if isinstance(objective := self._settings["cut"].get(name), str):
                belief = self._belief(history, rows, given, *_solved(learned, rows, "W"))
                self._cuts[name] = best_cut(rows, belief, objective)
        self._texts = texts(self.programs)

    def _learn(
        self, history: History, rows: Candidates, phase: str, given: Mapping[str, Floats]
    ) -> Potentials:
        """Learn the weights of one phase, and return its ground rules with them."""
        program = self._written[phase][history.step.name]
        potentials = self._grounder.ground(history, rows, program, given)
        goal = "Q" if "Q" in program.arities else "W"
        has_truth = not np.isnan(potentials.truth()[potentials.columns.get(goal, slice(0))]).all()
        if len(potentials) and has_truth and not all(rule.frozen for rule in program.rules):
            chosen = {name: self._settings[name] for name in ("steps", "regularization", "seed")}
            evaluation = Evaluation(goal, "continuous", primary=True)
            options = LearningOptions(evaluations=evaluation, **chosen, **self._learning)
            with collect(hold=True):
                program = learn(potentials, options).program
        self.programs[phase][history.step.name] = program
        return potentials.reweighted(program)

    def cut(self, history: History, objective: str, calibrated: float | None) -> float | None:
        return self._cuts.get(history.step.name)

    def trust(self, history: History, rows: Candidates) -> Trust:
        if not len(history):
            return Trust(*np.full((2, *rows.actions.shape), 0.5))
        w = self._infer(history, rows, "a_priori", {})[0]
        if self.draws_by_weight or not history.step.budget:
            return Trust(w, w)
        found = dependencies(history, rows, ["origin", "MD3"] if history.previous else ["MD3"])
        return Trust(w, w, bonus(found, rows))

    def weigh(self, history: History, runs: Sequence[StepRun]) -> list[Belief]:
        rows = Candidates.join([run.rows for run in runs])
        given = self._evidence(rows, _calibrated(runs))
        w, q = self._infer(history, rows, "a_posteriori", given)
        belief = self._belief(history, rows, given, w, q)
        return [belief[span] for _, span in spans(runs)]

    def review(self, history: History, runs: Sequence[StepRun], advice: Floats) -> Floats:
        rows, wishes = Candidates.join([run.rows for run in runs]), advice.copy()
        given = self._evidence(rows, _calibrated(runs))
        given["Advice"] = np.repeat(advice, [len(run.rows) for run in runs], axis=0)
        asks = self._infer(history, rows, "asking", given)[0]
        for at, (run, span) in enumerate(spans(runs)):
            if len(run.rows):
                wishes[at] = asks[span].mean(axis=0)
        return wishes

    def _evidence(self, rows: Candidates, posterior: Floats | None) -> dict[str, Floats]:
        """The relation Posterior. Until it is learned, a share of the votes stands in."""
        asked = rows.actions != UNASKED
        if posterior is None:
            if not self._settings.keys() & {"cost", "cap", "calibrate"}:
                return {}
            agreeing = (rows.actions[:, :, None] == rows.actions[:, None, :]).sum(axis=2)
            posterior = agreeing / (1 + asked.sum(axis=1, keepdims=True))
        return {"Posterior": np.where(asked, posterior, np.nan)}

    def _belief(
        self, history: History, rows: Candidates, given: Mapping[str, Floats], w: Floats, q: Floats
    ) -> Belief:
        wanted = self.programs["a_posteriori"][history.step.name].arities
        calibrated = "POSTERIOR" in wanted and bool(given)
        if "Q" in wanted:
            scores = by_action(rows.actions, given["Posterior"] if calibrated else 0 * w)
            scores[evidence.proposed(rows)[0]] = q
            return Belief(w, w, scores, calibrated)
        if calibrated:  # W has weighed the other answers already
            return Belief.from_chances(rows.actions, w)
        return Belief(self._votes(history, rows, w), w)

    def _votes(self, history: History, rows: Candidates, w: Floats) -> Floats:
        return voting.vote_weights(w) * voting.independent_shares(rows.actions, history.dependence)

    def _infer(
        self, history: History, rows: Candidates, phase: str, given: Mapping[str, Floats]
    ) -> tuple[Floats, Floats]:
        """`_solved` for a phase. Whole episodes are grounded a chunk at a time, to bound memory."""
        program = self.programs[phase][history.step.name]
        values, q = np.zeros(rows.actions.shape), [np.empty(0)]
        firsts = np.union1d(np.flatnonzero(rows.row == 0), np.arange(len(rows))[:1])
        starts = firsts[np.unique(firsts // _CHUNK, return_index=True)[1]].tolist()
        for span in map(slice, starts, [*starts[1:], len(rows)]):
            chunk, own = rows[span], {name: column[span] for name, column in given.items()}
            potentials = self._grounder.ground(history, chunk, program, own)
            values[span], scores = _solved(potentials, chunk, "ASK" if phase == "asking" else "W")
            q.append(scores)
        return values, np.concatenate(q)


class PublishedRuleModel(RuleModel):
    """The paper's form: a plain vote, pairs drawn by eq. 1, and approximate maximum likelihood."""

    # The perceptron needs only each rule's energy, which settles long before the values do.
    _learning: Mapping[str, Any] = {"method": "perceptron", "tolerance": 1e-2}
    draws_by_weight = True

    def _votes(self, history: History, rows: Candidates, w: Floats) -> Floats:
        return w


def _calibrated(runs: Sequence[StepRun]) -> Floats | None:
    """The learned posterior of these runs' rows; None if none of them has one."""
    if all(run.calibrated is None for run in runs):
        return None
    return np.concatenate(
        [0.0 * run.rows.actions if run.calibrated is None else run.calibrated for run in runs]
    )


def texts(programs: Programs) -> dict[str, dict[str, str]]:
    return {
        phase: {step: str(program) for step, program in own.items()}
        for phase, own in programs.items()
    }
