"""What happened to one input."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from psllite.experts.history.candidates import SILENT, UNASKED
from psllite.experts.running.calls import Failure
from psllite.experts.running.step_run import StepRun

_REASONS = {
    "not worth the price": "no other expert was expected to be worth its price",
    "cap": "another call could have broken the cap",
    "budget": "the step's budget of calls was used",
    "all asked": "there was no one left to ask",
    "rules": "the rules held the next call back",
    "no history": "there is too little history to plan on",
}


class Proposal(NamedTuple):
    """What a reward function judges. ``candidate`` is None for an unsplit state."""

    step: str
    state: Any
    candidate: Any
    action: Any


class Decision(NamedTuple):
    """The action chosen for a candidate (None is silence), and its normalised Q."""

    candidate: Any
    action: Any
    score: float


class Opinion(NamedTuple):
    """The estimated chance that an expert is right, before and after the step's calls."""

    state: Any
    candidate: Any
    expert: str
    asked: bool
    action: Any
    prior: float
    posterior: float


class Round:
    """One step of an episode.

    ``states`` came in, the most promising first. ``asked`` has the calls made, as (index into
    ``states``, expert), and ``cost`` what they cost, failed ones included. ``stopped`` says why no
    one else was asked: ``"not worth the price"``, ``"cap"``, ``"budget"``, ``"all asked"``,
    ``"rules"`` or ``"no history"``.
    """

    def __init__(self, run: StepRun) -> None:
        self._run = run
        self.step, self.cost, self.stopped = run.name, run.cost, run.stopped
        self.states = [state.value for state in run.states]
        self.asked = [(state, run.experts[expert]) for state, expert in run.pairs]

    @property
    def believed(self) -> list[str]:
        """The experts who proposed an action that was taken, in the order of asking."""
        run = self._run
        taken = run.taken & (run.rows.actions > SILENT)
        return list(dict.fromkeys(run.experts[e] for _, e in run.pairs if taken[:, e].any()))

    @property
    def chances(self) -> dict[str, float]:
        """The chance that each expert had of being asked."""
        return dict(zip(self._run.experts, self._run.expert_chances.tolist(), strict=True))

    @property
    def decisions(self) -> list[Decision]:
        run = self._run
        return [
            Decision(run.candidates[slot], run.options[slot][at], float(run.q[slot, at]))
            for slot, at in enumerate(run.chosen.tolist())
        ]

    @property
    def opinions(self) -> list[Opinion]:
        """One for each expert and candidate. An expert that failed counts as not asked."""
        run = self._run
        priors, posteriors = run.trust.prior.tolist(), run.posterior.tolist()
        actions = run.rows.actions.tolist()
        return [
            Opinion(
                run.states[state].value,
                run.candidates[slot],
                expert,
                action != UNASKED,
                run.options[slot][max(action, 0)],
                prior,
                posterior,
            )
            for row, (state, slot) in enumerate(zip(run.owners.tolist(), run.slots, strict=True))
            for expert, action, prior, posterior in zip(
                run.experts, actions[row], priors[row], posteriors[row], strict=True
            )
        ]

    def _lines(self) -> list[str]:
        run, lines = self._run, [f"Step {self.step}:"]
        errors = {failure.expert: failure.cause for failure in run.failures}
        for state, expert in run.pairs:
            name, reply = run.experts[expert], run.answered.get((state, expert))
            said = f"said {reply.action!r:.80}" if reply else f"failed ({errors[name]!r:.80})"
            cost, explored = run.costs[expert], run.rows.chances[:1, expert] < 1
            paid = "" if math.isnan(cost) else f", for {cost:.3g}"
            lines.append(f"  {name} {said}{paid}{', asked to explore' if explored.any() else ''}")
        believed = ", ".join(self.believed) or "no one"
        return [*lines, f"  Stopped because {_REASONS[self.stopped]}.", f"  Believed {believed}."]

    def __repr__(self) -> str:
        return f"Round({self.step!r}, asked={self.asked})"


@dataclass(eq=False)
class Episode:
    """A run on one input. ``output`` is None if some step left no state to go on with.

    ``id`` is what `Learner.feedback` takes. It is random, so a restart never gives one out twice.
    """

    id: str
    output: Any
    rounds: tuple[Round, ...]
    _maker: object = field(default=None, repr=False)
    _learned: bool = field(default=False, repr=False)

    @property
    def calls(self) -> int:
        return sum(len(part.asked) for part in self.rounds)

    @property
    def cost(self) -> float:
        return sum(part.cost for part in self.rounds)

    @property
    def confidence(self) -> float:
        """The chance that the output is right; over several candidates, the mean chance."""
        run = self.rounds[-1]._run
        taken = run.taken
        if self.output is None or not taken.any():
            return 0.0
        return float((run.posterior * taken).max(axis=1)[taken.any(axis=1)].mean())

    def explain(self) -> str:
        """Who was asked and what they said, why the asking stopped, and who was believed."""
        lines = [line for part in self.rounds for line in part._lines()]
        outcome = f"Output {self.output!r:.80}, with confidence {self.confidence:.2f}."
        return "\n".join([*lines, outcome])

    @property
    def failures(self) -> list[Failure]:
        return [failure for part in self.rounds for failure in part._run.failures]
