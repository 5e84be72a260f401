"""What happened to one input."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from psllite.experts.history.candidates import UNASKED
from psllite.experts.running.calls import Failure

if TYPE_CHECKING:
    from psllite.experts.running.step_run import StepRun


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
    """One step of an episode."""

    def __init__(self, run: StepRun) -> None:
        self._run = run

    @property
    def step(self) -> str:
        return self._run.name

    @property
    def states(self) -> list[Any]:
        """The states that came in, the most promising first."""
        return [state.value for state in self._run.states]

    @property
    def asked(self) -> list[tuple[int, str]]:
        """The calls made, as (index into ``states``, expert)."""
        run = self._run
        return [(state, run.experts[expert]) for state, expert in run.pairs]

    @property
    def chances(self) -> dict[str, float]:
        """The chance that each expert had of being asked."""
        run = self._run
        return dict(zip(run.experts, run.expert_chances.tolist(), strict=True))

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

    def __repr__(self) -> str:
        return f"Round({self.step!r}, asked={self.asked})"


@dataclass(eq=False)
class Episode:
    """A run on one input. ``output`` is None if some step left no state to go on with."""

    output: Any
    rounds: tuple[Round, ...]
    _maker: object = field(default=None, repr=False)
    _learned: bool = field(default=False, repr=False)

    @property
    def calls(self) -> int:
        return sum(len(part._run.pairs) for part in self.rounds)

    @property
    def failures(self) -> list[Failure]:
        return [failure for part in self.rounds for failure in part._run.failures]
